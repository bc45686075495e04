//! Redraws the screen on a real terminal, and leaves that ready for the program's next output.
//!
//! Every escape is made here: none of the program's own is replayed.

use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::Flags;

use super::emulator::Emulator;
use super::screen;
use super::style::{self, Colour, Style};

/// Plain text, ASCII, no margins, no origin or insert mode, and an empty screen.
const CLEAN_SLATE: &str = "\x1b[0m\x1b(B\x0f\x1b[r\x1b[?6l\x1b[4l\x1b[H\x1b[2J";

const MODES: [(TermMode, &str); 11] = [
    (TermMode::APP_CURSOR, "?1"),
    (TermMode::ORIGIN, "?6"),
    (TermMode::LINE_WRAP, "?7"),
    (TermMode::SHOW_CURSOR, "?25"),
    (TermMode::MOUSE_REPORT_CLICK, "?1000"),
    (TermMode::MOUSE_DRAG, "?1002"),
    (TermMode::MOUSE_MOTION, "?1003"),
    (TermMode::FOCUS_IN_OUT, "?1004"),
    (TermMode::SGR_MOUSE, "?1006"),
    (TermMode::BRACKETED_PASTE, "?2004"),
    (TermMode::INSERT, "4"),
];

const ATTRIBUTES: [(Flags, &str); 6] = [
    (Flags::BOLD, ";1"),
    (Flags::DIM, ";2"),
    (Flags::ITALIC, ";3"),
    (Flags::ALL_UNDERLINES, ";4"),
    (Flags::INVERSE, ";7"),
    (Flags::STRIKEOUT, ";9"),
];

pub fn paint(emulator: &Emulator) -> String {
    let (term, mode) = (&emulator.term, *emulator.term.mode());
    let mut out = String::from(if mode.contains(TermMode::ALT_SCREEN) { "\x1b[?1049h" } else { "" }) + CLEAN_SLATE;
    for (index, row) in screen::rows(term).enumerate() {
        out += &format!("\x1b[{}H", index + 1);
        out.extend(style::runs(row).map(|(style, text)| select(style) + &text));
    }
    if let Some((top, bottom)) = emulator.margins {
        out += &format!("\x1b[{top};{bottom}r");
    }
    // Resets come first, since resetting any mouse mode turns the mouse off.
    for (on, action) in [(false, 'l'), (true, 'h')] {
        let modes = MODES.iter().filter(|(flag, _)| mode.contains(*flag) == on);
        out.extend(modes.map(|(_, number)| format!("\x1b[{number}{action}")));
    }
    out += if mode.contains(TermMode::APP_KEYPAD) { "\x1b=" } else { "\x1b>" };
    let cursor = &term.grid().cursor;
    let origin = emulator.margins.filter(|_| mode.contains(TermMode::ORIGIN)).map_or(0, |(top, _)| top - 1);
    let row = (cursor.point.line.0 as usize).saturating_sub(origin);
    out + &format!("\x1b[{};{}H", row + 1, cursor.point.column.0 + 1) + &select(Style::of(&cursor.template))
}

/// The escape that selects exactly this style.
fn select(style: Style) -> String {
    let mut escape = String::from("\x1b[0");
    escape.extend(ATTRIBUTES.iter().filter(|(flag, _)| style.flags.intersects(*flag)).map(|(_, code)| *code));
    for (colour, base) in [(style.fg, 30), (style.bg, 40)] {
        escape += &match colour {
            None => continue,
            Some(Colour::Indexed(index @ ..8)) => format!(";{}", base + index),
            Some(Colour::Indexed(index @ 8..16)) => format!(";{}", base + 60 + index - 8),
            Some(Colour::Indexed(index)) => format!(";{};5;{index}", base + 8),
            Some(Colour::Direct(r, g, b)) => format!(";{};2;{r};{g};{b}", base + 8),
        };
    }
    escape + "m"
}
