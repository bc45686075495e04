//! Text without its colour codes, and the way back to the bytes that it came from.

use std::borrow::Cow;
use std::ops::Range;

use crate::escape::ESC;
use crate::stride::{STRIDE, bits_where, equal};

/// Room for two true colours and every attribute.
const MAX_PARAMETER_BYTES: usize = 96;

const SHORT_RUN_BYTES: usize = 32;

pub(super) struct Uncoloured<'a> {
    pub text: Cow<'a, [u8]>,
    /// For each code: where it stood in `text`, and how many bytes have been taken out, with its own.
    gaps: Vec<(usize, usize)>,
}

impl<'a> Uncoloured<'a> {
    /// What may yet become a colour code is left off the end.
    pub fn of(raw: &'a [u8]) -> Self {
        let near_end = raw.len().saturating_sub(MAX_PARAMETER_BYTES + 2);
        let last_escape = memchr::memrchr(ESC, &raw[near_end..]).map(|at| near_end + at);
        let raw = &raw[..last_escape.filter(|&at| measure(&raw[at..]) == Code::Open).unwrap_or(raw.len())];
        if memchr::memchr(ESC, raw).is_none() {
            return Self { text: Cow::Borrowed(raw), gaps: Vec::new() };
        }
        let mut text = vec![0; raw.len()];
        let mut gaps = Vec::with_capacity(raw.len() / 8);
        let mut length = 0;
        let mut copied = 0;
        for_each_code(raw, |code| {
            let run = code.start - copied;
            // Codes are often a few bytes apart, and a copy of a fixed size needs no call.
            match raw[copied..].first_chunk::<SHORT_RUN_BYTES>().filter(|_| run <= SHORT_RUN_BYTES) {
                Some(more) => text[length..length + SHORT_RUN_BYTES].copy_from_slice(more),
                None => text[length..length + run].copy_from_slice(&raw[copied..code.start]),
            }
            length += run;
            copied = code.end;
            gaps.push((length, copied - length));
        });
        text.truncate(length);
        text.extend_from_slice(&raw[copied..]);
        Self { text: Cow::Owned(text), gaps }
    }

    /// Where the byte at this place in `text` was.
    pub fn raw_start(&self, at: usize) -> usize {
        let before = self.gaps.partition_point(|&(place, _)| place <= at);
        at + self.gaps[..before].last().map_or(0, |&(_, taken)| taken)
    }
}

/// Gives the place of each colour code, in order.
#[inline(always)]
pub(super) fn for_each_code(raw: &[u8], mut take: impl FnMut(Range<usize>)) {
    let (blocks, rest) = raw.as_chunks::<STRIDE>();
    let mut last = [0; STRIDE];
    last[..rest.len()].copy_from_slice(rest);
    for index in 0..=blocks.len() {
        let mut escapes = bits_where(blocks.get(index).unwrap_or(&last), |bytes| equal(bytes, ESC));
        while escapes != 0 {
            let at = index * STRIDE + escapes.trailing_zeros() as usize;
            if let Code::Whole(length) = measure(&raw[at..]) {
                take(at..at + length);
            }
            escapes &= escapes - 1;
        }
    }
}

#[derive(PartialEq)]
enum Code {
    Whole(usize),
    Open,
    Other,
}

/// grep follows each colour with an erasure, and `tput sgr0` also chooses the character set.
#[inline(always)]
fn measure(escape: &[u8]) -> Code {
    match escape {
        [_, b'[', b'0'..=b'9', b'm', ..] => Code::Whole(4),
        [_, b'[', b'0'..=b'9', b'0'..=b'9', b'm', ..] => Code::Whole(5),
        [_] | [_, b'('] => Code::Open,
        [_, b'(', b'B', ..] => Code::Whole(3),
        [_, b'[', rest @ ..] => {
            let count = rest.iter().take(MAX_PARAMETER_BYTES).take_while(|byte| matches!(byte, b'0'..=b';')).count();
            match rest.get(count) {
                None => Code::Open,
                Some(b'm' | b'K') => Code::Whole(count + 3),
                Some(_) => Code::Other,
            }
        }
        _ => Code::Other,
    }
}
