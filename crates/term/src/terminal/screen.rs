//! The screen as plain text, with the cursor and what stands out.

use std::collections::BTreeMap;

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};
use serde::{Deserialize, Serialize};

use super::emulator::Term;
use super::style::Colour;

/// What a person would see on the terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Screen {
    /// Every row, without trailing blanks.
    pub lines: Vec<String>,
    /// Where the cursor is.
    pub cursor: Cursor,
    /// Whether this is a full-screen display.
    pub alternate_screen: bool,
    /// Text in inverse video, or on another background than most of the screen.
    pub highlighted: Vec<Highlight>,
    /// The width.
    pub cols: u16,
    /// The height.
    pub rows: u16,
}

/// A cell's place, counted from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// From the top.
    pub row: u16,
    /// From the left.
    pub col: u16,
}

/// Text that stands out, such as the chosen item of a menu.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Highlight {
    /// Its row, from 0.
    pub row: u16,
    /// Its first column, from 0.
    pub col: u16,
    /// The text, without blanks around it.
    pub text: String,
}

impl Screen {
    pub(super) fn of(term: &Term) -> Self {
        let point = term.grid().cursor.point;
        Self {
            lines: rows(term).map(|row| text(row).trim_end_matches(' ').to_owned()).collect(),
            cursor: Cursor { row: point.line.0 as u16, col: point.column.0 as u16 },
            alternate_screen: term.mode().contains(TermMode::ALT_SCREEN),
            highlighted: highlights(term),
            cols: term.columns() as u16,
            rows: term.screen_lines() as u16,
        }
    }
}

pub fn rows(term: &Term) -> impl Iterator<Item = &[Cell]> {
    (0..term.screen_lines()).map(|row| &term.grid()[Line::from(row)][..])
}

/// The characters that `cells` show.
pub fn text(cells: &[Cell]) -> String {
    let mut text = String::new();
    for cell in cells.iter().filter(|cell| !is_spacer(cell)) {
        if cell.flags.contains(Flags::HIDDEN) {
            text.push_str(if cell.flags.contains(Flags::WIDE_CHAR) { "  " } else { " " });
        } else {
            text.push(if cell.c == '\t' { ' ' } else { cell.c });
            text.extend(cell.zerowidth().unwrap_or_default());
        }
    }
    text
}

/// The cursor's line with wrapped rows joined: the text before the cursor, and the rest.
pub fn around_cursor(term: &Term) -> (String, String) {
    let rows: Vec<_> = rows(term).collect();
    let wraps = |row: &[Cell]| row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
    let cursor = &term.grid().cursor;
    let row = cursor.point.line.0 as usize;
    let first = (0..row).rev().take_while(|&above| wraps(rows[above])).last().unwrap_or(row);
    let last = (row..rows.len()).find(|&below| !wraps(rows[below])).unwrap_or(rows.len() - 1);
    let cells = rows[first..=last].concat();
    let column = cursor.point.column.0 + usize::from(cursor.input_needs_wrap);
    let (before, after) = cells.split_at((row - first) * term.columns() + column);
    (text(before), text(after))
}

fn is_spacer(cell: &Cell) -> bool {
    cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER)
}

fn highlights(term: &Term) -> Vec<Highlight> {
    let look = |cell: &Cell| (cell.flags.contains(Flags::INVERSE), Colour::of(cell.bg));
    let mut cells_by_background = BTreeMap::new();
    for cell in rows(term).flatten() {
        *cells_by_background.entry(Colour::of(cell.bg)).or_insert(0) += 1;
    }
    let dominant = cells_by_background.into_iter().rev().max_by_key(|&(_, cells)| cells).and_then(|(colour, _)| colour);
    let mut found = Vec::new();
    for (row, cells) in rows(term).enumerate() {
        let mut col = 0;
        for run in cells.chunk_by(|one, next| look(one) == look(next)) {
            if look(&run[0]) != (false, dominant) {
                let shown = text(run);
                let text = shown.trim_matches(' ').to_owned();
                let blanks = shown.len() - shown.trim_start_matches(' ').len();
                if !text.is_empty() {
                    found.push(Highlight { row: row as u16, col: (col + blanks) as u16, text });
                }
            }
            col += run.len();
        }
    }
    found
}
