//! The text between a log's start and its recent end, which would otherwise be dropped.
//!
//! Like the log itself, a full reserve keeps its first tenth and its newest nine tenths, so there is one gap at most.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Transcript;
use super::fragment::Fragment;
use super::piece::{Allocate, Piece, within};

/// A piece counts as at least this many characters, which bounds their number when two streams alternate.
const MIN_PIECE_CHARS: u64 = 64;

#[derive(Clone, Debug)]
pub struct Reserve {
    max_chars: u64,
    max_bytes: usize,
    grow: Allocate,
    /// From the end of the log's start to the end of the last piece that was taken in.
    span: Range<u64>,
    /// These go on from the start of the span, and the others reach its end.
    first: VecDeque<Arc<Piece>>,
    newest: VecDeque<Arc<Piece>>,
    charged_chars: u64,
    bytes: usize,
}

impl Reserve {
    pub fn new(start: u64, max_chars: u64, max_bytes: usize, grow: Allocate) -> Self {
        Self {
            max_chars,
            max_bytes,
            grow,
            span: start..start,
            first: [].into(),
            newest: [].into(),
            charged_chars: 0,
            bytes: 0,
        }
    }

    /// Where the next piece has to start.
    pub fn end(&self) -> u64 {
        self.span.end
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn chars(&self) -> u64 {
        let gap = self.gap();
        (self.span.end - self.span.start) - (gap.end - gap.start)
    }

    /// What it has let go of.
    pub fn gap(&self) -> Range<u64> {
        let start = self.first.back().map_or(self.span.start, |piece| piece.fragment().end());
        start..self.newest.front().map_or(self.span.end, |piece| piece.fragment().start)
    }

    /// How text gets its memory, until there is a gap. From then on it takes the place of older text.
    pub fn growth(&self) -> Option<Allocate> {
        self.gap().is_empty().then_some(self.grow)
    }

    pub fn push(&mut self, piece: Arc<Piece>) {
        let is_early = self.charged_chars < self.max_chars / 10 && self.bytes < self.max_bytes / 10;
        let goes_first = is_early && self.newest.is_empty() && self.gap().is_empty();
        self.span.end = piece.fragment().end();
        self.charged_chars += charge(&piece);
        self.bytes += piece.held_bytes();
        if goes_first {
            self.first.push_back(piece)
        } else {
            self.newest.push_back(piece)
        }
        self.trim(self.max_bytes);
    }

    /// Widens the gap until it holds no more than this.
    pub fn trim(&mut self, bytes: usize) {
        while (self.bytes > bytes || self.charged_chars > self.max_chars)
            && let Some(piece) = self.newest.pop_front().or_else(|| self.first.pop_back())
        {
            self.charged_chars -= charge(&piece);
            self.bytes -= piece.held_bytes();
        }
    }

    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
        within(&self.first, range.clone()).chain(within(&self.newest, range))
    }
}

fn charge(piece: &Piece) -> u64 {
    piece.fragment().chars.max(MIN_PIECE_CHARS)
}

impl Transcript {
    /// Keeps what the caps would drop, up to this many characters and bytes. It has to come before any output.
    ///
    /// While the reserve grows, `grow` stands in for [`String::with_capacity`].
    pub fn keep_reserve(&mut self, max_chars: u64, max_bytes: usize, grow: fn(usize) -> String) {
        self.store.keep_reserve(max_chars, max_bytes, grow);
    }

    /// The memory that its reserve takes, which [`held_bytes`](Self::held_bytes) leaves out.
    pub fn reserve_bytes(&self) -> usize {
        self.store.reserve().map_or(0, Reserve::bytes)
    }

    /// How many of the retained characters are in its reserve.
    pub fn reserve_chars(&self) -> usize {
        self.store.reserve().map_or(0, Reserve::chars) as usize
    }

    /// Drops all but this many bytes of its reserve.
    pub fn trim_reserve(&mut self, bytes: usize) {
        self.store.trim_reserve(bytes);
    }
}
