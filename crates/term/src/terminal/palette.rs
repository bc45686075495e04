//! The terminal's colours: xterm's, light on black, unless the program has set its own.

use alacritty_terminal::term::color::{COUNT, Colors};
use alacritty_terminal::vte::ansi::{NamedColor, Rgb};

const BASIC: [u32; 16] = [
    0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00,
    0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
];
const CUBE_LEVELS: [u32; 6] = [0, 95, 135, 175, 215, 255];

/// One of the 256 indexed colours or, after them, the foreground, the background or the cursor's.
pub fn colour(set: &Colors, index: usize) -> Rgb {
    if index < COUNT
        && let Some(colour) = set[index]
    {
        return colour;
    }
    let packed = match index {
        0..16 => BASIC[index],
        16..232 => [36, 6, 1].iter().fold(0, |packed, step| packed << 8 | CUBE_LEVELS[(index - 16) / step % 6]),
        232..256 => (8 + 10 * (index as u32 - 232)) * 0x010101,
        _ if index == NamedColor::Background as usize => BASIC[0],
        _ => BASIC[7],
    };
    let [_, r, g, b] = packed.to_be_bytes();
    Rgb { r, g, b }
}
