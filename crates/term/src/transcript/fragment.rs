//! A borrowed run of a transcript's text that knows its place. Every way of reading works on lists of these.

use std::ops::Range;

use super::Writers;
use crate::text::{count_newlines, split_chars};

#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub text: &'a str,
    /// The position of its first character.
    pub start: u64,
    pub chars: u64,
    /// The number of the line that it starts in.
    pub line: u64,
    pub writers: Writers,
}

impl Fragment<'_> {
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.chars)
    }

    /// The part within `range`, unless that is empty.
    pub fn clip(self, range: Range<u64>) -> Option<Self> {
        let (start, end) = (range.start.max(self.start), range.end.min(self.end()));
        let chars = end.checked_sub(start).filter(|&chars| chars > 0)?;
        let (before, rest) = split_chars(self.text, (start - self.start) as usize);
        let text = if end == self.end() { rest } else { split_chars(rest, chars as usize).0 };
        Some(Self { text, start, chars, line: self.line.saturating_add(count_newlines(before)), ..self })
    }
}

pub fn total_chars(fragments: &[Fragment]) -> u64 {
    fragments.iter().fold(0, |total, fragment| total.saturating_add(fragment.chars))
}

/// The character that has `index` others before it.
pub fn char_at<'a>(fragments: &[Fragment<'a>], mut index: u64) -> Option<Fragment<'a>> {
    for fragment in fragments {
        if index < fragment.chars {
            let position = fragment.start.saturating_add(index);
            return fragment.clip(position..position.saturating_add(1));
        }
        index -= fragment.chars;
    }
    None
}
