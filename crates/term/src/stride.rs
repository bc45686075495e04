//! Works on many bytes at once, with the processor's vector instructions.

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

/// Lowers the case of ASCII letters, and leaves all other bytes.
pub fn make_lowercase(bytes: &mut [u8]) {
    let (parts, rest) = bytes.as_chunks_mut();
    for part in parts {
        let bytes = u8x16::from_array(*part);
        let is_capital = bytes.max(u8x16::splat(b'A')).min(u8x16::splat(b'Z')).simd_eq(bytes);
        *part = (bytes | (is_capital & u8x16::splat(b'a' - b'A'))).to_array();
    }
    rest.make_ascii_lowercase();
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_capitals_are_lowered() {
        let every_byte = Vec::from_iter((0..=u8::MAX).chain(*b"Rest"));
        let mut lowered = every_byte.clone();
        super::make_lowercase(&mut lowered);
        assert_eq!(lowered, every_byte.to_ascii_lowercase());
    }
}
