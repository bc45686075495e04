//! Output as it comes, for a person who looks on.

use super::{Bookmark, Transcript};
use crate::text::{count_chars, count_newlines, split_chars, split_last_line};

/// Takes a terminal's cursor back to the start of its line, and clears that.
const REDRAW: &str = "\r\x1b[K";
/// After that, takes it to the line before, and clears that too.
const REDRAW_PREVIOUS: &str = "\x1b[A\x1b[K";

/// A reader who is far behind catches up in steps of this size.
const STEP_CHARS: u64 = 1_000_000;

impl Transcript {
    /// Whether the next [`follow`](Self::follow) is only a step towards the end.
    pub fn is_far_ahead_of(&self, bookmark: &Bookmark) -> bool {
        self.step_end(bookmark) < self.store.end()
    }

    fn step_end(&self, bookmark: &Bookmark) -> u64 {
        let end = bookmark.position.saturating_add(STEP_CHARS);
        let dropped = self.dropped();
        // A step takes in a gap whole, so that it is marked once.
        if dropped.contains(&end) { dropped.end } else { end }
    }

    /// The size of the gap in the next [`follow`](Self::follow).
    pub fn gap_ahead_of(&self, bookmark: &Bookmark) -> u64 {
        let dropped = self.dropped();
        dropped.end.min(self.step_end(bookmark)).saturating_sub(dropped.start.max(self.first_change(bookmark)))
    }

    /// The text that is new to the reader, with any gap marked. With `unfinished` that includes the unfinished line,
    /// and lines that have been rewritten are redrawn as on a terminal. Without it, they are given again.
    pub fn follow(&self, bookmark: &mut Bookmark, unfinished: bool) -> String {
        let mut next = Bookmark { is_append_only: !unfinished, ..self.end() };
        if self.is_far_ahead_of(bookmark) {
            next.position = self.step_end(bookmark);
            next.shown.clear();
        } else if !unfinished {
            next.shown.truncate(split_last_line(&next.shown).0.len());
        }
        let end = next.position + count_chars(&next.shown) as u64;
        let dropped = self.dropped();
        let start = self.first_change(bookmark).min(end);
        let (kept, stale) = split_chars(&bookmark.shown, start.saturating_sub(bookmark.position) as usize);
        let mut text = String::new();
        if !stale.is_empty() && !bookmark.is_append_only {
            // Where there is a gap, the reader may have had a marker in place of these lines.
            let lines = if dropped.is_empty() || dropped.end <= start { count_newlines(stale) } else { 0 };
            text = REDRAW.to_owned() + &REDRAW_PREVIOUS.repeat(lines as usize);
        } else if dropped.contains(&start) && !split_last_line(kept).1.is_empty() {
            text.push('\n');
        }
        *bookmark = next;
        text + &self.excerpt(&self.retained(start..end), start..end).text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stream;

    fn followed(pieces: &[&str], unfinished: bool) -> Vec<String> {
        let (mut transcript, mut bookmark) = (Transcript::new(100, 100, false), Bookmark::default());
        let follow = |piece: &&str| {
            transcript.feed(Stream::Stdout, piece.as_bytes());
            transcript.follow(&mut bookmark, unfinished)
        };
        pieces.iter().map(follow).collect()
    }

    #[test]
    fn a_file_gets_whole_lines_and_a_terminal_every_frame() {
        let pieces = ["a\n1", "0%", "\r20%", "\n"];
        assert_eq!(followed(&pieces, false), ["a\n", "", "", "20%\n"]);
        assert_eq!(followed(&pieces, true), ["a\n1", "0%", "\r\x1b[K20%", "\n"]);
    }

    #[test]
    fn what_a_slow_bookmark_missed_is_counted() {
        let texts = followed(&[&"123456789\n".repeat(3), &"123456789\n".repeat(20)], false);
        assert_eq!(texts[1], format!("[110 characters dropped]\n{}", "123456789\n".repeat(9)));
    }
}
