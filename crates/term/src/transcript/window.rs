//! The rows around one place in the retained text, for a person who scrolls through it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Transcript;
use super::page::line_start;
use crate::text::{count_chars, split_chars};

/// A window has at most this many rows, and about this many characters, on either side of its focus.
const REACH_ROWS: usize = 200;
const REACH_CHARS: u64 = 30_000;

/// The text is taken in steps that end at multiples of this, and a step without a newline ends a row.
/// So a very long line is broken at the same places in every window.
const STEP_CHARS: u64 = 2000;

/// The place that a window is around.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Focus {
    /// The newest text.
    End,
    /// The character that has this many before it.
    Position(u64),
    /// The start of the line with this number.
    Line(u64),
}

/// A line with its newline, or a part of a very long one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The number of its line, from 0.
    pub line: u64,
    /// The positions of its text.
    #[serde(flatten)]
    pub span: Range<u64>,
    /// That text.
    pub text: String,
}

/// Some rows, and where they lie in the whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    /// Each starts where the last one ends, or else where the dropped text does.
    pub rows: Vec<Row>,
    /// The positions of the dropped text.
    pub dropped: Range<u64>,
    /// How many characters there are, dropped ones included.
    pub chars: u64,
    /// Likewise the lines.
    pub lines: u64,
}

impl Transcript {
    /// The rows around the focus, or around the dropped text if that holds it.
    pub fn window(&self, focus: Focus) -> Window {
        let chars = self.produced_chars();
        let lines = self.total_lines();
        let dropped = self.dropped();
        let at = match focus {
            Focus::Position(position) => position.min(chars),
            Focus::Line(line) if line < lines => line_start(&self.retained(0..chars), line).unwrap_or(dropped.end),
            Focus::Line(_) | Focus::End => chars,
        };
        let mut rows = Vec::new();
        if dropped.is_empty() {
            self.add_rows(&mut rows, 0..chars, at);
        } else {
            if at < dropped.end + REACH_CHARS / 2 {
                self.add_rows(&mut rows, 0..dropped.start, at);
            }
            if at + REACH_CHARS / 2 >= dropped.start {
                self.add_rows(&mut rows, dropped.end..chars, at);
            }
        }
        keep_around(&mut rows, at, |row| row.span.end);
        Window { rows, dropped, chars, lines }
    }

    /// Adds the whole rows of an unbroken stretch of text that lie nearest to `at`.
    fn add_rows(&self, rows: &mut Vec<Row>, stretch: Range<u64>, at: u64) {
        let at = at.min(stretch.end).max(stretch.start);
        let start = (at.saturating_sub(REACH_CHARS) / STEP_CHARS * STEP_CHARS).max(stretch.start);
        let end = (at + REACH_CHARS).next_multiple_of(STEP_CHARS).min(stretch.end);
        let fragments = self.retained(start..end);
        let Some(first) = fragments.first() else { return };
        let text = String::from_iter(fragments.iter().map(|fragment| fragment.text));
        let mut parts = split_rows(&text, first.line, start);
        // The rows at the edges may go on beyond them.
        parts.retain(|(_, span, _)| {
            (span.start > start || start == stretch.start) && (span.end < end || end == stretch.end)
        });
        keep_around(&mut parts, at, |(_, span, _)| span.end);
        rows.extend(parts.into_iter().map(|(line, span, text)| Row { line, span, text: text.to_owned() }));
    }
}

fn keep_around<T>(rows: &mut Vec<T>, at: u64, end_of: impl Fn(&T) -> u64) {
    let before = rows.partition_point(|row| end_of(row) <= at);
    rows.truncate(before + REACH_ROWS);
    rows.drain(..before.saturating_sub(REACH_ROWS));
}

/// The line, positions and text of each row in a text that starts in this line and at this position.
fn split_rows(text: &str, first_line: u64, mut start: u64) -> Vec<(u64, Range<u64>, &str)> {
    let mut rows = Vec::new();
    for (line, mut rest) in (first_line..).zip(text.split_inclusive('\n')) {
        let line_end = start + count_chars(rest) as u64;
        while !rest.is_empty() {
            let end = (start.next_multiple_of(STEP_CHARS) + STEP_CHARS).min(line_end);
            let (row, after) = split_chars(rest, (end - start) as usize);
            rows.push((line, start..end, row));
            rest = after;
            start = end;
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stream;

    fn transcript(retained: usize, text: &str) -> Transcript {
        let mut transcript = Transcript::new(retained, 100, false);
        transcript.feed(Stream::Stdout, text.as_bytes());
        transcript.finish();
        transcript
    }

    #[test]
    fn windows_agree_on_their_rows_and_cover_the_text() {
        let lengths = (0..900).map(|line| if line % 300 == 7 { 70_001 } else { line * 37 % 400 });
        let text = lengths.map(|length| "é".repeat(length) + "\n").collect::<String>() + "unfinished";
        let transcript = transcript(1_000_000, &text);
        let mut rows: Vec<Row> = Vec::new();
        while let at = rows.last().map_or(0, |row| row.span.end)
            && at < transcript.produced_chars()
        {
            let (old, new): (Vec<_>, Vec<_>) =
                transcript.window(Focus::Position(at)).rows.into_iter().partition(|row| row.span.start < at);
            assert!(rows.ends_with(&old) && new[0].span.start == at, "at {at}");
            rows.extend(new);
        }
        assert_eq!(String::from_iter(rows.iter().map(|row| &*row.text)), text);
        assert!(rows.ends_with(&transcript.window(Focus::End).rows));
        assert_eq!(rows.last().unwrap().line, 900);
    }

    #[test]
    fn a_dropped_line_gives_both_sides_of_the_gap() {
        let window = transcript(40, &"123\n".repeat(100)).window(Focus::Line(50));
        assert_eq!(window.dropped, 4..364);
        assert_eq!(Vec::from_iter(window.rows.iter().map(|row| row.line)), [0, 91, 92, 93, 94, 95, 96, 97, 98, 99]);
    }
}
