//! Draws a session's screen on the person's terminal. Every escape is made here: none of the command's gets through.

use meanwhile_session::View;
use meanwhile_term::Span;

use super::tty::Tty;
use crate::print;

/// Application cursor keys, the mouse, and bracketed paste: what decides the bytes that the person's terminal sends.
const INPUT_MODES: [u16; 6] = [1, 1000, 1002, 1003, 1006, 2004];
pub const RESET_MODES: &str = "\x1b[?1;1000;1002;1003;1006;2004l";
const CURSOR_VISIBLE: u16 = 25;

const HINT: &str = " Ctrl-] detaches ";
const WITHHELD: &str = " Your password was not sent ";
const UNREACHABLE: &str = " Its node is unreachable. Ctrl-] detaches ";

pub struct Canvas {
    drawn: View,
    /// Lies over the top right corner, since the session has every row.
    label: &'static str,
}

impl Canvas {
    pub fn new() -> Self {
        Self { drawn: View::default(), label: HINT }
    }

    /// Shows a frame, or that none can be had for now.
    pub fn draw(&mut self, view: Option<View>) {
        match view {
            Some(view) => self.paint(view, if self.is_stale() { "" } else { self.label }),
            None => self.paint(self.drawn.clone(), UNREACHABLE),
        }
    }

    /// Whether the last frame could not be had.
    pub fn is_stale(&self) -> bool {
        self.label == UNREACHABLE
    }

    /// Draws every row again, for a terminal that has changed size when the session could not.
    pub fn redraw(&mut self) {
        let view = self.drawn.clone();
        self.drawn.spans.clear();
        self.paint(view, self.label);
    }

    /// Says so until the next key.
    pub fn say_withheld(&mut self) {
        self.paint(self.drawn.clone(), WITHHELD);
    }

    pub fn hide_hint(&mut self) {
        if [HINT, WITHHELD].contains(&self.label) && self.drawn.cols > 0 {
            self.paint(self.drawn.clone(), "");
        }
    }

    /// Redraws the rows that have changed.
    fn paint(&mut self, view: View, label: &'static str) {
        // No wrapping, in case the session is wider than this terminal for a moment.
        let mut out = String::from("\x1b[?7;25l");
        if (view.cols, view.rows) != (self.drawn.cols, self.drawn.rows) {
            out += "\x1b[0m\x1b[2J";
            self.drawn.spans.clear();
        }
        for (row, spans) in view.spans.iter().enumerate() {
            if self.drawn.spans.get(row) != Some(spans) || (row == 0 && label != self.label) {
                out += &format!("\x1b[{}H\x1b[0m\x1b[2K", row + 1);
                out.extend(spans.iter().map(|span| style(span) + &inert(&span.text)));
            }
        }
        if !label.is_empty() {
            // The session may be wider than this terminal, and stays so while its node is unreachable.
            let cols = Tty::usable_size().map_or(view.cols, |(cols, _)| cols.min(view.cols));
            out += &format!("\x1b[1;{}H\x1b[0;7m{label}\x1b[0m", usize::from(cols).saturating_sub(label.len()) + 1);
        }
        let wanted = |view: &View| INPUT_MODES.into_iter().filter(|mode| view.modes.contains(mode)).collect::<Vec<_>>();
        if wanted(&view) != wanted(&self.drawn) {
            out += RESET_MODES;
            out.extend(wanted(&view).iter().map(|mode| format!("\x1b[?{mode}h")));
        }
        if let Some(cursor) = &view.cursor {
            out += &format!("\x1b[{};{}H", cursor.row.saturating_add(1), cursor.col.saturating_add(1));
        }
        if view.modes.contains(&CURSOR_VISIBLE) {
            out += "\x1b[?25h";
        }
        print::escapes(&out);
        self.drawn = view;
        self.label = label;
    }

    /// What was last drawn, as plain lines.
    pub fn text(&self) -> String {
        let line = |spans: &Vec<Span>| spans.iter().map(|span| inert(&span.text)).collect::<String>();
        self.drawn.spans.iter().map(line).collect::<Vec<_>>().join("\n").trim_end().into()
    }
}

fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn style(span: &Span) -> String {
    let flags =
        [(span.bold, ";1"), (span.dim, ";2"), (span.italic, ";3"), (span.underline, ";4"), (span.inverse, ";7")];
    let flags: String = flags.into_iter().filter_map(|(set, code)| set.then_some(code)).collect();
    let [fg, bg] =
        [(&span.fg, 30), (&span.bg, 40)].map(|(name, base)| name.as_deref().and_then(|name| colour(name, base)));
    format!("\x1b[0{flags}{}{}m", fg.unwrap_or_default(), bg.unwrap_or_default())
}

fn colour(name: &str, base: u8) -> Option<String> {
    if let Some(hex) = name.strip_prefix('#') {
        let [_, red, green, blue] = u32::from_str_radix(hex, 16).ok()?.to_be_bytes();
        return Some(format!(";{};2;{red};{green};{blue}", base + 8));
    }
    match name.parse::<u8>().ok()? {
        index @ ..8 => Some(format!(";{}", base + index)),
        index @ 8..16 => Some(format!(";{}", base + 52 + index)),
        _ => None,
    }
}
