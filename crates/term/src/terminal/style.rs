//! Rows as runs of styled text.

use std::ops::Not;

use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::color::Colors;
use alacritty_terminal::vte::ansi::{Color, Rgb};
use serde::{Deserialize, Serialize};

use super::{palette, screen};

/// Text in one style.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Span {
    /// The characters.
    pub text: String,
    /// The text's colour: `"0"` to `"15"`, `"#rrggbb"`, or none for the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fg: Option<String>,
    /// The background, in the same form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bg: Option<String>,
    /// Bold.
    #[serde(skip_serializing_if = "Not::not")]
    pub bold: bool,
    /// Faint.
    #[serde(skip_serializing_if = "Not::not")]
    pub dim: bool,
    /// Italic.
    #[serde(skip_serializing_if = "Not::not")]
    pub italic: bool,
    /// Underlined in any way.
    #[serde(skip_serializing_if = "Not::not")]
    pub underline: bool,
    /// With the two colours swapped.
    #[serde(skip_serializing_if = "Not::not")]
    pub inverse: bool,
}

impl Span {
    /// Text in the default style.
    pub fn plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A colour other than the default.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Colour {
    Indexed(u8),
    Direct(u8, u8, u8),
}

impl Colour {
    pub fn of(colour: Color) -> Option<Self> {
        match colour {
            Color::Named(name) => u8::try_from(name as usize).ok().map(Self::Indexed),
            Color::Indexed(index) => Some(Self::Indexed(index)),
            Color::Spec(Rgb { r, g, b }) => Some(Self::Direct(r, g, b)),
        }
    }

    fn name(self, set: &Colors) -> String {
        let Rgb { r, g, b } = match self {
            Self::Indexed(index @ ..16) => return index.to_string(),
            Self::Indexed(index) => palette::colour(set, index.into()),
            Self::Direct(r, g, b) => Rgb { r, g, b },
        };
        format!("#{r:02x}{g:02x}{b:02x}")
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Style {
    fg: Option<Colour>,
    bg: Option<Colour>,
    flags: Flags,
}

impl Style {
    fn of(cell: &Cell) -> Self {
        let shown =
            Flags::BOLD | Flags::DIM | Flags::ITALIC | Flags::ALL_UNDERLINES | Flags::INVERSE | Flags::STRIKEOUT;
        Self { fg: Colour::of(cell.fg), bg: Colour::of(cell.bg), flags: cell.flags & shown }
    }
}

/// The runs of one style in a row, without unstyled blanks at its end.
fn runs(row: &[Cell]) -> impl Iterator<Item = (Style, String)> {
    let plain = Style::of(&Cell::default());
    let is_blank = |cell: &&Cell| {
        matches!(cell.c, ' ' | '\t') && cell.zerowidth().is_none_or(<[char]>::is_empty) && Style::of(cell) == plain
    };
    let used = &row[..row.len() - row.iter().rev().take_while(is_blank).count()];
    used.chunk_by(|one, next| Style::of(one) == Style::of(next)).map(|run| (Style::of(&run[0]), screen::text(run)))
}

pub fn spans(row: &[Cell], set: &Colors) -> Vec<Span> {
    let span = |(Style { fg, bg, flags }, text)| Span {
        text,
        fg: fg.map(|colour| colour.name(set)),
        bg: bg.map(|colour| colour.name(set)),
        bold: flags.contains(Flags::BOLD),
        dim: flags.contains(Flags::DIM),
        italic: flags.contains(Flags::ITALIC),
        underline: flags.intersects(Flags::ALL_UNDERLINES),
        inverse: flags.contains(Flags::INVERSE),
    };
    runs(row).map(span).collect()
}
