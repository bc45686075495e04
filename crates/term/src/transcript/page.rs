//! Pages of the retained text, by line numbers that count from 0 and never shift.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Transcript;
use super::excerpt::{self, Excerpt};
use super::fragment::{Fragment, char_at, total_chars};
use crate::text::count_chars;

/// How many lines a page has when neither `offset` nor `limit` is given.
const DEFAULT_LINES: u64 = 200;

/// Some consecutive lines of a transcript.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// Their text. A page that touches the dropped part marks all of that part.
    pub excerpt: Excerpt,
    /// Their numbers.
    pub lines: Range<u64>,
    /// The next retained line, if there is one.
    pub next_offset: Option<u64>,
}

impl Transcript {
    /// Up to `limit` lines from `offset`, or without an offset the last `limit` (200).
    ///
    /// The page has as many whole lines as fit in `max` characters: the first ones with an offset, otherwise the last.
    /// If not even one fits, it has that line's start and end.
    pub fn page(&self, offset: Option<u64>, limit: Option<u64>, max: usize) -> Page {
        let total = self.total_lines();
        let mut lines = match offset {
            Some(offset) => offset.min(total)..offset.saturating_add(limit.unwrap_or(u64::MAX)).min(total),
            None => total.saturating_sub(limit.unwrap_or(DEFAULT_LINES))..total,
        };
        if lines.is_empty() {
            return Page { lines, ..Page::default() };
        }
        let all = self.retained(0..self.produced_chars());
        let asked = self.retained(self.positions(&all, &lines));
        if offset.is_some() {
            if let Some(first_left_out) = char_at(&asked, max as u64) {
                lines.end = first_left_out.line.clamp(lines.start + 1, lines.end);
            }
        } else if let Some(index) = total_chars(&asked).checked_sub((max as u64).saturating_add(1))
            && let Some(last_left_out) = char_at(&asked, index)
        {
            lines.start = last_left_out.line.saturating_add(1).clamp(lines.start, lines.end - 1);
        }
        let range = self.positions(&all, &lines);
        let next = all.iter().find_map(|fragment| fragment.clip(range.end..u64::MAX));
        Page {
            excerpt: self.excerpt(&excerpt::fit(&self.retained(range.clone()), max / 2, max), range),
            next_offset: next.map(|fragment| fragment.line.max(lines.end)),
            lines,
        }
    }

    /// Where `lines` lie. An edge within the dropped part is not known, and moves out to that part's edge.
    fn positions(&self, all: &[Fragment], lines: &Range<u64>) -> Range<u64> {
        let dropped = self.dropped();
        let start = line_start(all, lines.start).unwrap_or(dropped.start);
        if lines.end == self.total_lines() {
            return start..self.produced_chars();
        }
        start..line_start(all, lines.end).unwrap_or(dropped.end)
    }
}

/// The position at which a line starts, unless the newline before it was dropped.
pub(super) fn line_start(all: &[Fragment], line: u64) -> Option<u64> {
    if line == 0 {
        return Some(0);
    }
    let fragment = all[..all.partition_point(|fragment| fragment.line < line)].last()?;
    let newline =
        memchr::memchr_iter(b'\n', fragment.text.as_bytes()).nth((line - 1).checked_sub(fragment.line)? as usize)?;
    Some(fragment.start.saturating_add(count_chars(&fragment.text[..=newline]) as u64))
}
