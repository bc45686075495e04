//! Stored text, in pieces that are shared and not copied: with the reserve, and with a copy that is searched.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Writers;
use super::fragment::Fragment;

/// Small writes are joined up to this size, which keeps both the bookkeeping and the excess over the caps small.
const PIECE_BYTES: usize = 16 * 1024;

/// What the allocator and the lists add to each piece.
const OVERHEAD_BYTES: usize = 64;

/// Makes an empty string with this capacity.
pub type Allocate = fn(usize) -> String;

/// Runs of text in the order of their positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pieces {
    pub pieces: VecDeque<Arc<Piece>>,
    pub pushed_chars: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub text: String,
    pub start: u64,
    pub chars: u64,
    pub line: u64,
    writers: Writers,
    pub pushed_before: u64,
}

impl Piece {
    pub fn new(fragment: Fragment, pushed_before: u64) -> Arc<Self> {
        Self::new_in(String::with_capacity(fragment.text.len()), fragment, pushed_before)
    }

    fn new_in(room: String, fragment: Fragment, pushed_before: u64) -> Arc<Self> {
        let Fragment { text, start, chars, line, writers } = fragment;
        Arc::new(Self { text: room + text, start, chars, line, writers, pushed_before })
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + OVERHEAD_BYTES + self.text.capacity()
    }

    pub fn fragment(&self) -> Fragment<'_> {
        Fragment { text: &self.text, start: self.start, chars: self.chars, line: self.line, writers: self.writers }
    }
}

impl Pieces {
    pub fn push(&mut self, fragment: Fragment, allocate: Allocate) {
        match self.pieces.back_mut() {
            Some(last)
                if last.fragment().end() == fragment.start
                    && last.writers == fragment.writers
                    && last.text.len() + fragment.text.len() <= PIECE_BYTES =>
            {
                let last = Arc::make_mut(last);
                last.text.push_str(fragment.text);
                last.chars += fragment.chars;
            }
            _ => self.pieces.push_back(Piece::new_in(allocate(fragment.text.len()), fragment, self.pushed_chars)),
        }
        self.pushed_chars += fragment.chars;
    }

    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
        within(&self.pieces, range)
    }

    /// The piece that holds this position, without room to grow.
    pub fn settled_at(&mut self, position: u64) -> Option<Arc<Piece>> {
        let place = self.pieces.partition_point(|piece| piece.fragment().end() <= position);
        let piece = self.pieces.get_mut(place).filter(|piece| piece.start <= position)?;
        Arc::get_mut(piece).into_iter().for_each(|piece| piece.text.shrink_to_fit());
        Some(piece.clone())
    }

    /// Where that piece ends.
    pub fn end_at(&self, position: u64) -> Option<u64> {
        let piece = self.pieces.get(self.pieces.partition_point(|piece| piece.fragment().end() <= position))?;
        (piece.start <= position).then(|| piece.fragment().end())
    }

    pub fn free_before(&mut self, position: u64) {
        while self.pieces.pop_front_if(|piece| piece.fragment().end() <= position).is_some() {}
    }

    pub fn shrink(&mut self, position: u64) {
        self.free_before(position);
        if let Some(first) = self.pieces.front_mut()
            && let Some(kept) = first.fragment().clip(position..u64::MAX)
        {
            *first = Piece::new(kept, first.pushed_before.saturating_add(kept.start - first.start));
        }
        self.pieces.iter_mut().filter_map(Arc::get_mut).for_each(|piece| piece.text.shrink_to_fit());
        self.pieces.shrink_to_fit();
    }
}

/// The text of these pieces that lies within `range`.
pub fn within(pieces: &VecDeque<Arc<Piece>>, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
    let first = pieces.partition_point(|piece| piece.fragment().end() <= range.start);
    pieces.range(first..).map_while(move |piece| piece.fragment().clip(range.clone()))
}
