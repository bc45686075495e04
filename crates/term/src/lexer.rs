//! Splits one stream's bytes into text, control characters and whole escapes.
//!
//! However the bytes are split over reads, the tokens are the same, apart from where runs of text are cut.

use std::mem;

use wide::u8x16;

use crate::escape::{self, ESC, Extent, MAX_ESCAPE_BYTES};
use crate::stride::{STRIDE, bits_where, equal};

/// The first byte of U+0080 to U+00BF, of which the first half are control characters.
pub const C1_LEAD: u8 = 0xc2;

#[derive(Clone, Copy)]
pub enum Token<'a> {
    /// Not empty, and with no control character but tab and newline.
    Text(&'a str),
    /// The code of any other control character.
    Control(u8),
    /// A complete escape sequence, from its ESC on.
    Escape(&'a str),
}

/// Takes tokens. Unlike a closure, its method can be inlined at each place that yields one.
pub trait Sink {
    fn take(&mut self, token: Token<'_>);
}

#[derive(Debug, Default)]
pub struct Lexer {
    partial_char: Vec<u8>,
    open_escape: String,
}

impl Lexer {
    /// Returns how many invalid sequences became U+FFFD.
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut impl Sink) -> usize {
        let mut invalid = 0;
        if !self.partial_char.is_empty() {
            let continuing = bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
            let (continuation, rest) = bytes.split_at(continuing);
            self.partial_char.extend_from_slice(continuation);
            if rest.is_empty() && is_partial_char(&self.partial_char) {
                return 0;
            }
            let joined = mem::take(&mut self.partial_char);
            invalid += self.decode(&joined, sink);
            bytes = rest;
        }
        let partial_at = (bytes.len().saturating_sub(3)..bytes.len()).find(|&at| is_partial_char(&bytes[at..]));
        let (whole, partial) = bytes.split_at(partial_at.unwrap_or(bytes.len()));
        self.partial_char.extend_from_slice(partial);
        invalid + self.decode(whole, sink)
    }

    /// How many of the next bytes it needs, at most, to have no character or escape open. None outlasts a newline.
    pub fn settled_after(&self, bytes: &[u8]) -> Option<usize> {
        if self.partial_char.is_empty() && self.open_escape.is_empty() {
            return Some(0);
        }
        memchr::memchr(b'\n', bytes).map(|newline| newline + 1)
    }

    /// Gives up on an unfinished character or escape.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        let partial = mem::take(&mut self.partial_char);
        self.decode(&partial, sink);
        let mut open = self.open_escape.as_str();
        while !open.is_empty() {
            open = tokenize(escape::after_introducer(open), sink);
        }
        self.open_escape = String::new();
    }

    fn decode(&mut self, bytes: &[u8], sink: &mut impl Sink) -> usize {
        let (text, had_errors) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
        let mut rest = &*text;
        if !self.open_escape.is_empty() {
            // Only as much is copied as it takes to settle the open escape.
            let (start, after) = rest.split_at(rest.ceil_char_boundary(MAX_ESCAPE_BYTES));
            let joined = mem::take(&mut self.open_escape) + start;
            let open = tokenize(&joined, sink);
            if after.is_empty() {
                self.open_escape.push_str(open);
                rest = after;
            } else {
                rest = &rest[start.len() - open.len()..];
            }
        }
        self.open_escape.push_str(tokenize(rest, sink));
        if had_errors { text.matches(char::REPLACEMENT_CHARACTER).count() } else { 0 }
    }
}

fn is_partial_char(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
}

/// Yields the tokens of `text`, and returns the escape that is still open at its end.
pub fn tokenize<'a>(mut text: &'a str, sink: &mut impl Sink) -> &'a str {
    loop {
        let length = match text.as_bytes() {
            [] => return text,
            [ESC, ..] => match escape::measure(text.as_bytes()) {
                Extent::Complete(length) => {
                    sink.take(Token::Escape(&text[..length]));
                    length
                }
                Extent::Open => return text,
                Extent::Abandoned => text.len() - escape::after_introducer(text).len(),
            },
            &[C1_LEAD, code @ ..0xa0, ..] => {
                sink.take(Token::Control(code));
                2
            }
            &[code, ..] if code != C1_LEAD && ends_text(code) => {
                sink.take(Token::Control(code));
                1
            }
            [_, rest @ ..] => {
                let length = 1 + text_length(rest);
                sink.take(Token::Text(&text[..length]));
                length
            }
        };
        text = &text[length..];
    }
}

#[inline(always)]
fn ends_text(byte: u8) -> bool {
    ((byte < 0x20) & (byte != b'\n') & (byte != b'\t')) | (byte == 0x7f) | (byte == C1_LEAD)
}

/// The same for many bytes, with a bit for each.
#[inline(always)]
pub fn text_ends(bytes: &[u8; STRIDE]) -> u64 {
    bits_where(bytes, |bytes| {
        let is_control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
        (is_control & !(equal(bytes, b'\n') | equal(bytes, b'\t'))) | equal(bytes, 0x7f) | equal(bytes, C1_LEAD)
    })
}

#[inline(always)]
pub fn text_length(bytes: &[u8]) -> usize {
    for (index, stride) in bytes.as_chunks().0.iter().enumerate() {
        let ends = text_ends(stride);
        if ends != 0 {
            return index * STRIDE + ends.trailing_zeros() as usize;
        }
    }
    match bytes.last_chunk() {
        // The last stride overlaps the one before, in which nothing was found.
        Some(last) => bytes.len() - STRIDE + text_ends(last).trailing_zeros() as usize,
        None => bytes.iter().take_while(|&&byte| !ends_text(byte)).count(),
    }
}
