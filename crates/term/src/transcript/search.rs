//! Finds retained lines that match a pattern, and lists them as grep does.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::iter;

use super::fragment::Fragment;
use super::{Stream, Transcript, Writers};
use crate::Pattern;
use crate::text::{count_chars, split_chars};

/// A longer line is cut around its match, so that one minified file cannot fill the result.
const MAX_LINE_CHARS: usize = 1000;
/// Bounds the lines held back in case a match follows. Paging shows more.
const MAX_CONTEXT_LINES: usize = 1000;

/// The lines of a transcript that match a pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// `12:a match`, `13-its context`, and with context `--` between groups. `…` shows where a line was cut.
    pub text: String,
    /// The number and text of each match that is shown.
    pub matches: Vec<(u64, String)>,
    /// How many retained lines match, on this page or not.
    pub total_matches: u64,
    /// The line of the first match that did not fit.
    pub next_offset: Option<u64>,
    /// Characters that are gone, and so were not searched.
    pub dropped_chars: u64,
}

impl Transcript {
    /// Lists up to `limit` matching lines from line `offset` on, each with `context` lines around it, within `max`
    /// characters. The first match is shown even if its number alone is longer. With `stream`, only lines that it wrote
    /// to are looked at.
    pub fn search(
        &self,
        pattern: &Pattern,
        context: usize,
        stream: Option<Stream>,
        offset: Option<u64>,
        limit: Option<u64>,
        max: usize,
    ) -> Search {
        let dropped = self.dropped();
        let context = context.min(MAX_CONTEXT_LINES);
        let mut listing = Listing { search: Search::default(), room: max, width: (max / 2).min(MAX_LINE_CHARS) };
        let mut before = VecDeque::new();
        let (mut after, mut skipped) = (0, false);
        let fragments = self.retained(0..self.produced_chars());
        for row in rows(&fragments).filter(|row| stream.is_none_or(|stream| row.writers[stream as usize])) {
            let found = pattern.0.find(&row.text).map(|found| found.start());
            listing.search.total_matches += u64::from(found.is_some());
            if listing.search.next_offset.is_some() {
                continue;
            }
            if let Some(at) = found.filter(|_| row.number >= offset.unwrap_or(0)) {
                let wanted = limit.is_none_or(|limit| (listing.search.matches.len() as u64) < limit);
                if !(wanted && listing.add_match(&row, at, &before, skipped && context > 0)) {
                    listing.search.next_offset = Some(row.number);
                }
                before.clear();
                (after, skipped) = (context, false);
            } else if after > 0 && listing.add_context(&row) {
                after -= 1;
            } else {
                after = 0;
                before.push_back(row);
                skipped |= before.len() > context && before.pop_front().is_some();
            }
        }
        Search { dropped_chars: dropped.end - dropped.start, ..listing.search }
    }
}

struct Listing {
    search: Search,
    /// How many more characters the text may take.
    room: usize,
    /// How many characters of a line are shown.
    width: usize,
}

impl Listing {
    /// Adds a match after its context, if both fit. The first match always goes in, alone if need be.
    fn add_match(&mut self, row: &Row, at: usize, before: &VecDeque<Row>, separate: bool) -> bool {
        let first = self.search.matches.is_empty();
        let shown = cut(&row.text, at, self.width);
        let line = format!("{}:{shown}\n", row.number);
        let mut group = String::from(if separate && !first { "--\n" } else { "" });
        group.extend(before.iter().map(|row| self.context_line(row)));
        if !self.add(&(group + &line)) {
            if !first {
                return false;
            }
            self.room = self.room.max(count_chars(&line));
            self.add(&line);
        }
        self.search.matches.push((row.number, shown));
        true
    }

    fn add_context(&mut self, row: &Row) -> bool {
        self.add(&self.context_line(row))
    }

    fn context_line(&self, row: &Row) -> String {
        format!("{}-{}\n", row.number, cut(&row.text, 0, self.width))
    }

    fn add(&mut self, text: &str) -> bool {
        let Some(room) = self.room.checked_sub(count_chars(text)) else { return false };
        self.room = room;
        self.search.text.push_str(text);
        true
    }
}

/// At most `width` characters of `line`, from a little before byte `at`.
fn cut(line: &str, at: usize, width: usize) -> String {
    let skip = count_chars(&line[..at]).saturating_sub(width / 4).min(count_chars(line).saturating_sub(width));
    let (shown, rest) = split_chars(split_chars(line, skip).1, width);
    format!("{}{shown}{}", if skip > 0 { "…" } else { "" }, if rest.is_empty() { "" } else { "…" })
}

/// A line without its newline, or the part of one on either side of the dropped text.
struct Row<'a> {
    number: u64,
    text: Cow<'a, str>,
    writers: Writers,
}

fn rows<'a>(fragments: &'a [Fragment]) -> impl Iterator<Item = Row<'a>> {
    fragments.chunk_by(|one, next| one.end() == next.start).flat_map(|unbroken| {
        let mut parts = unbroken.iter().flat_map(|fragment| {
            let numbered = fragment.text.split_inclusive('\n').enumerate();
            numbered.map(|(index, part)| (fragment.line.saturating_add(index as u64), part, fragment.writers))
        });
        iter::from_fn(move || {
            let mut row = None;
            for (number, part, writers) in parts.by_ref() {
                let row = row.get_or_insert(Row { number, text: Cow::Borrowed(""), writers });
                row.text += part.strip_suffix('\n').unwrap_or(part);
                row.writers = [row.writers[0] | writers[0], row.writers[1] | writers[1]];
                if part.ends_with('\n') {
                    break;
                }
            }
            row
        })
    })
}
