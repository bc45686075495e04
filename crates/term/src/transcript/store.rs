//! Text that can no longer change, and the caps on it.
//!
//! The start of the output is kept for good. Recent text is kept by stream, so that a flood on one cannot push the
//! other's unpolled text out. Memory is freed a piece at a time; readers clip to the exact caps. With a reserve,
//! what leaves the recent text goes there.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::fragment::Fragment;
use super::piece::{Allocate, Piece, Pieces};
use super::reserve::Reserve;
use super::{Stream, Writers};
use crate::text::{count_chars, count_newlines};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Store {
    head_cap: u64,
    tail_cap: u64,
    pending_cap: u64,
    chars: u64,
    newlines: u64,
    head: Pieces,
    recent: [Pieces; 2],
    /// It stays on the machine that made it.
    #[serde(skip)]
    reserve: Option<Reserve>,
}

impl Store {
    pub fn new(retained: u64, pending_cap: u64) -> Self {
        Self { head_cap: retained / 10, tail_cap: retained - retained / 10, pending_cap, ..Self::default() }
    }

    /// It has to come before any text.
    pub fn keep_reserve(&mut self, max_chars: u64, max_bytes: usize, grow: Allocate) {
        self.reserve = Some(Reserve::new(self.head_cap, max_chars, max_bytes, grow));
    }

    pub fn reserve(&self) -> Option<&Reserve> {
        self.reserve.as_ref()
    }

    pub fn trim_reserve(&mut self, bytes: usize) {
        self.reserve.iter_mut().for_each(|reserve| reserve.trim(bytes));
    }

    /// The position after the stored text.
    pub fn end(&self) -> u64 {
        self.chars
    }

    pub fn held_bytes(&self) -> usize {
        let pieces = self.recent.iter().chain([&self.head]).flat_map(|pieces| &pieces.pieces);
        pieces.map(|piece| size_of::<Piece>() + piece.text.len()).sum()
    }

    pub fn newlines(&self) -> u64 {
        self.newlines
    }

    /// Adds text, and frees what neither the log nor a poll can reach any more.
    pub fn push(&mut self, text: &str, writers: Writers) {
        let chars = count_chars(text) as u64;
        let fragment = Fragment { text, start: self.chars, chars, line: self.newlines, writers };
        if let Some(start) = fragment.clip(0..self.head_cap) {
            self.head.push(start, String::with_capacity);
        }
        let allocate = self.reserve.as_ref().and_then(Reserve::growth).unwrap_or(String::with_capacity);
        self.recent[charged_stream(writers) as usize].push(fragment, allocate);
        self.chars += chars;
        self.newlines += count_newlines(text);
        self.fill_reserve(false);
        for stream in [Stream::Stdout, Stream::Stderr] {
            let needed = self.needed_from(stream);
            self.recent[stream as usize].free_before(needed);
        }
    }

    /// Frees all that is beyond the caps.
    pub fn shrink(&mut self) {
        self.fill_reserve(true);
        self.head.shrink(0);
        for stream in [Stream::Stdout, Stream::Stderr] {
            let needed = self.needed_from(stream);
            self.recent[stream as usize].shrink(needed);
        }
    }

    /// What the log has lost once `produced` characters exist. If nothing, an empty range at the end of the head.
    pub fn dropped(&self, produced: u64) -> Range<u64> {
        match self.reserve.as_ref().map(Reserve::gap) {
            Some(gap) if gap.is_empty() => self.head_cap..self.head_cap,
            Some(gap) => gap,
            None => self.head_cap..produced.saturating_sub(self.tail_cap).max(self.head_cap),
        }
    }

    fn head(&self, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
        self.head.within(range)
    }

    pub fn recent(&self, stream: Stream, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
        self.recent[stream as usize].within(range)
    }

    /// All that is still in memory within `range`, in order.
    pub fn held(&self, range: Range<u64>) -> Vec<Fragment<'_>> {
        let mut fragments: Vec<_> = self.head(range.clone()).collect();
        fragments.extend(self.reserve.iter().flat_map(|reserve| reserve.within(range.clone())));
        let in_order = fragments.len();
        let recent = range.start.max(self.reserve.as_ref().map_or(self.head_cap, Reserve::end))..range.end;
        fragments.extend(self.recent.iter().flat_map(|pieces| pieces.within(recent.clone())));
        fragments[in_order..].sort_by_key(|fragment| fragment.start);
        fragments
    }

    pub fn has_newline_at(&self, position: u64) -> bool {
        self.held(position..position + 1).iter().any(|found| found.text == "\n")
    }

    /// Where the text of `stream` that a poll may give starts, if `unfinished` more characters follow the stored ones.
    pub fn pending_from(&self, stream: Stream, unfinished: u64) -> u64 {
        let Pieces { pieces, pushed_chars } = &self.recent[stream as usize];
        let excess = pushed_chars.saturating_add(unfinished).saturating_sub(self.pending_cap);
        match pieces.get(pieces.partition_point(|piece| piece.pushed_before.saturating_add(piece.chars) <= excess)) {
            Some(piece) => piece.start.saturating_add(excess.saturating_sub(piece.pushed_before)),
            None => self.chars.saturating_add(excess.saturating_sub(*pushed_chars)),
        }
    }

    /// Whether its numbers agree with its text, with each other, and with the caps of `empty`.
    pub fn is_sound(&self, empty: &Self) -> bool {
        let caps = |store: &Self| (store.head_cap, store.tail_cap, store.pending_cap);
        let all = || self.recent.iter().chain([&self.head]);
        let fits = |piece: &std::sync::Arc<Piece>| {
            piece.chars == count_chars(&piece.text) as u64
                && piece.chars > 0
                && piece.start.max(piece.pushed_before).saturating_add(piece.chars) <= self.chars
                && piece.line.saturating_add(count_newlines(&piece.text)) <= self.newlines
        };
        let follows = |a: &Fragment, b: &Fragment| a.end() <= b.start && a.line + count_newlines(a.text) <= b.line;
        let in_order = |pieces: &Pieces| pieces.pieces.iter().map(|piece| piece.fragment()).is_sorted_by(follows);
        let held_chars = || all().flat_map(|pieces| &pieces.pieces).map(|piece| piece.chars).sum::<u64>();
        caps(self) == caps(empty)
            && self.newlines <= self.chars
            && self.chars < u64::MAX / 4
            && all()
                .all(|pieces| pieces.pushed_chars <= self.chars && pieces.pieces.iter().all(fits) && in_order(pieces))
            && held_chars() <= self.head_cap + self.tail_cap + 2 * self.pending_cap + 2
            && self.held(0..u64::MAX).is_sorted_by(follows)
    }

    /// Moves on to the reserve each piece that lies before the recent text, and if `exactly`, part of the next.
    fn fill_reserve(&mut self, exactly: bool) {
        let Some(reserve) = &mut self.reserve else { return };
        let limit = self.chars.saturating_sub(self.tail_cap);
        while let start = reserve.end()
            && start < limit
            && let Some(pieces) =
                self.recent.iter_mut().find(|it| it.end_at(start).is_some_and(|end| exactly || end <= limit))
            && let Some(piece) = pieces.settled_at(start)
            && let Some(part) = piece.fragment().clip(start..limit)
        {
            reserve.push(if part.chars == piece.chars { piece.clone() } else { Piece::new(part, 0) });
        }
    }

    fn needed_from(&self, stream: Stream) -> u64 {
        // The last character is needed under any cap, to tell whether the last line has ended.
        let needed = self.chars.saturating_sub(self.tail_cap.max(1)).min(self.pending_from(stream, 0));
        self.reserve.as_ref().map_or(needed, |reserve| needed.min(reserve.end()))
    }
}

/// The stream whose cap a line counts against. One that both wrote goes with stderr, which seldom floods.
pub fn charged_stream(writers: Writers) -> Stream {
    if writers[Stream::Stderr as usize] { Stream::Stderr } else { Stream::Stdout }
}
