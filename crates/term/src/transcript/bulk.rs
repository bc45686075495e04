//! The quick way through a flood: text with nothing in it but colours and CRLF becomes one token.
//!
//! It gives the text that the lexer and the cleaner would, and leaves to them whatever else it meets.

use std::borrow::Cow;
use std::cell::RefCell;

use crate::escape::{self, ESC, Extent};
use crate::lexer::{C1_LEAD, Sink, Token, text_ends, text_length};
use crate::stride::STRIDE;

/// Less than this is not worth a second way.
pub const MIN_BYTES: usize = 4 * STRIDE;

/// The longest escape that is removed here, with the byte after it.
const ESCAPE_BYTES: usize = 64;

/// Most runs of text between two colours fit in this.
const SHORT_RUN: usize = STRIDE / 2;

/// What one step may read, and write. These cover all that its indices could be, so that none needs a check.
type Source = [u8; 3 * STRIDE];
type Target = [u8; 5 * STRIDE];

thread_local! {
    static STRIPPED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Gives `sink` as much of `bytes` as it can, and returns the rest. No character or escape may be open before them.
pub fn feed<'a>(bytes: &'a [u8], sink: &mut impl Sink) -> &'a [u8] {
    STRIPPED.with_borrow_mut(|stripped| {
        let plain = text_length(bytes);
        let (taken, text) = if plain == bytes.len() { (plain, bytes) } else { strip(bytes, plain, stripped) };
        // The last character may be incomplete, so the lexer gets it, unless an escape has shown where it ends.
        let last =
            bytes[..taken].iter().rev().take(4).take_while(|byte| !byte.is_ascii()).position(|&byte| byte >= 0xc0);
        let held = last.map_or(0, |before| before + 1);
        let text = &text[..text.len() - held];
        match encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(text) {
            Some(Cow::Borrowed(text)) if !text.is_empty() => {
                sink.take(Token::Text(text));
                &bytes[taken - held..]
            }
            _ => bytes,
        }
    })
}

/// Returns how many bytes it took, and their text. The first `plain` ones are text as they are.
fn strip<'a>(bytes: &[u8], plain: usize, stripped: &'a mut Vec<u8>) -> (usize, &'a [u8]) {
    stripped.resize(stripped.len().max(bytes.len() + size_of::<Target>()), 0);
    stripped[..plain].copy_from_slice(&bytes[..plain]);
    let mut read = plain;
    let mut written = plain;
    let mut overhang = 0;
    let mut padded: Source;
    while read < bytes.len() {
        let rest = &bytes[read..];
        let source = if let Some(source) = rest.first_chunk() {
            source
        } else {
            // Blanks complete no escape or character.
            padded = [b' '; _];
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        };
        let target = stripped[written..].first_chunk_mut();
        let Some((length, next_overhang)) = target.and_then(|target| step(source, overhang, target)) else { break };
        read += STRIDE;
        written += length;
        overhang = next_overhang;
    }
    let padding = read.saturating_sub(bytes.len());
    (read + overhang - padding, &stripped[..written - padding])
}

/// Copies the text of one stride from `start` on. Returns its length, and how far an escape reaches into the next.
///
/// Each copy has a fixed size and so is a few instructions. The next one writes over what it took too much.
#[inline(always)]
fn step(source: &Source, mut start: usize, target: &mut Target) -> Option<(usize, usize)> {
    let mut ends = text_ends(source.first_chunk()?);
    let mut length = 0u8;
    while ends != 0 {
        let end = ends.trailing_zeros() as usize;
        ends &= ends - 1;
        let ahead = source[end..].first_chunk()?;
        let unseen = unseen_bytes(ahead)?;
        let (from, to) = (&source[start % (2 * STRIDE)..], &mut target[usize::from(length)..]);
        to[..SHORT_RUN].copy_from_slice(&from[..SHORT_RUN]);
        if end - start > SHORT_RUN {
            to[SHORT_RUN..STRIDE].copy_from_slice(&from[SHORT_RUN..STRIDE]);
        }
        length += (end - start) as u8;
        start = end + unseen;
    }
    let end = start.min(STRIDE);
    target[usize::from(length)..][..STRIDE].copy_from_slice(&source[end..][..STRIDE]);
    Some((usize::from(length) + STRIDE - end, start - end))
}

/// How many bytes at the end of a run of text leave no trace. `None` if they may do more than that.
#[inline(always)]
fn unseen_bytes(ahead: &[u8; ESCAPE_BYTES]) -> Option<usize> {
    let length = match ahead {
        _ if starts_like(ahead, b"\x1b[0m") => 4,
        _ if starts_like(ahead, b"\x1b[00m") => 5,
        _ if starts_like(ahead, b"\x1b[0000m") => 7,
        [ESC, ..] => match escape::measure(ahead) {
            Extent::Complete(length) if ahead[length - 1] == b'm' => length,
            _ => return None,
        },
        [b'\r', b'\n', ..] => 1,
        [C1_LEAD, 0xa0..=0xbf, ..] => 0,
        _ => return None,
    };
    // Two halves of a character must not be joined.
    (!matches!(ahead.get(length)?, 0x80..0xc0)).then_some(length)
}

/// Compares in one step, for the commonest colours. A zero in `shape` stands for any digit or separator.
#[inline(always)]
fn starts_like(bytes: &[u8; ESCAPE_BYTES], shape: &[u8]) -> bool {
    let mut wanted = [0; 8];
    wanted[..shape.len()].copy_from_slice(shape);
    let compared = wanted.map(|byte| match byte {
        0 => 0,
        b'0' => 0xf0,
        _ => 0xff,
    });
    let word = u64::from_le_bytes;
    bytes.first_chunk().is_some_and(|&start| word(start) & word(compared) == word(wanted))
}
