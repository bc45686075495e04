//! Tests many bytes at once, with the processor's vector instructions.

use wide::u8x16;

pub const STRIDE: usize = 64;

/// A bit for each byte that passes the test, with the first byte's lowest.
#[inline(always)]
pub fn bits_where(bytes: &[u8; STRIDE], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let parts = bytes.as_chunks().0.iter().map(|&part| u64::from(test(u8x16::from_array(part)).to_bitmask()));
    parts.enumerate().fold(0, |bits, (index, part)| bits | part << (16 * index))
}

#[inline(always)]
pub fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}
