//! The cursor's line: text and a cursor, edited by columns as a terminal would. Tabs stay until an edit needs blanks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthChar;

use super::{Stream, Writers};
use crate::text::{count_chars, split_chars};

/// A longer line wraps unseen: its start moves to the store, out of the cursor's reach. This bounds an edit's cost.
const MAX_LINE_CHARS: usize = 16_384;
/// Edits can double the characters of a line, and a tab can become eight. This leaves room for the lines around it.
pub const MAX_LINE_BYTES: usize = 16 * MAX_LINE_CHARS;
/// Wider than any screen. It bounds the work and the blanks that one cursor move can ask for.
pub const MAX_MOVE_COLUMNS: usize = 1024;
const TAB_COLUMNS: usize = 8;
/// Further into a line, a tab over old text moves by one column, since finding the next stop would be slow.
const MAX_TABBED_BYTES: usize = 512;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Line {
    text: String,
    chars: usize,
    pub writers: Writers,
    /// The bytes from the character under the cursor to the end.
    #[serde(skip)]
    ahead: usize,
    /// How many columns further right the cursor is: past the end, or inside a wide character.
    #[serde(skip)]
    overhang: usize,
    #[serde(skip)]
    has_tabs: bool,
}

impl Line {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn chars(&self) -> usize {
        self.chars
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor()]
    }

    pub fn column(&self) -> usize {
        columns(self.before_cursor()) + self.overhang
    }

    /// Becomes a line of a terminal's screen, with the cursor at its start.
    pub fn load(&mut self, text: &str) {
        self.clear();
        self.writers[Stream::Stdout as usize] = true;
        self.append(text);
        self.move_to(0);
    }

    pub fn is_sound(&self) -> bool {
        self.text.len() <= MAX_LINE_BYTES && self.chars == count_chars(&self.text) && !self.text.contains('\n')
    }

    /// Writes text with no newline at the cursor, and returns what does not fit in the line.
    pub fn write<'a>(&mut self, stream: Stream, mut text: &'a str) -> &'a str {
        self.writers[stream as usize] = true;
        self.fill_overhang();
        while self.ahead > 0 && !text.is_empty() {
            self.expand_tabs();
            if self.chars >= 2 * MAX_LINE_CHARS {
                return text;
            }
            text = self.overwrite(text);
            if !text.is_empty() {
                self.fill_overhang();
            }
        }
        let (fitting, rest) = split_chars(text, MAX_LINE_CHARS.saturating_sub(self.chars));
        self.append(fitting);
        rest
    }

    /// Adds the newline. The line is to be stored and cleared next.
    pub fn end(&mut self, stream: Stream) {
        self.writers[stream as usize] = true;
        self.text.push('\n');
    }

    pub fn clear(&mut self) {
        self.text.clear();
        *self = Self { text: std::mem::take(&mut self.text), ..Self::default() };
    }

    pub fn shrink(&mut self) {
        self.text.shrink_to_fit();
    }

    pub fn move_to(&mut self, column: usize) {
        self.ahead = self.text.len();
        self.overhang = 0;
        if column > 0 {
            self.move_right(column);
        }
    }

    pub fn move_to_end(&mut self) {
        self.ahead = 0;
        self.overhang = 0;
    }

    pub fn move_right(&mut self, columns: usize) {
        if self.ahead > 0 {
            self.expand_tabs();
        }
        self.overhang = (self.overhang + columns).min(MAX_MOVE_COLUMNS);
        for next in self.text[self.cursor()..].chars() {
            let Some(left) = self.overhang.checked_sub(width(next)) else { break };
            self.overhang = left;
            self.ahead -= next.len_utf8();
        }
    }

    pub fn move_left(&mut self, columns: usize) {
        self.expand_tabs();
        let columns = columns.min(MAX_MOVE_COLUMNS);
        for previous in self.text[..self.cursor()].chars().rev() {
            if self.overhang >= columns {
                break;
            }
            self.overhang += width(previous);
            self.ahead += previous.len_utf8();
        }
        self.overhang = self.overhang.saturating_sub(columns);
    }

    pub fn erase_right(&mut self) {
        self.replace(self.cursor()..self.text.len(), "");
        self.ahead = 0;
    }

    /// Blanks the line up to the cursor, the character under it included.
    pub fn erase_left(&mut self) {
        self.expand_tabs();
        let cursor = self.cursor();
        let end = cursor + cell_bytes(&self.text[cursor..], 1);
        if end == self.text.len() {
            return self.erase_all();
        }
        let column = columns(&self.text[..cursor]) + self.overhang;
        self.replace(0..end, &" ".repeat(columns(&self.text[..end])));
        self.ahead = self.text.len() - column;
        self.overhang = 0;
    }

    pub fn erase_all(&mut self) {
        let column = self.column();
        self.clear();
        self.move_right(column);
    }

    fn cursor(&self) -> usize {
        self.text.len() - self.ahead
    }

    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        self.chars += count_chars(text);
        self.has_tabs = self.has_tabs || memchr::memchr(b'\t', text.as_bytes()).is_some();
    }

    /// Turns tabs into the blanks that they showed as. While there are any, the cursor is at an end of the text.
    fn expand_tabs(&mut self) {
        if std::mem::take(&mut self.has_tabs) {
            let mut expanded = String::new();
            for part in self.text.split_inclusive('\t') {
                let word = part.trim_end_matches('\t');
                expanded.push_str(word);
                expanded.extend(std::iter::repeat_n(' ', columns(part) - columns(word)));
            }
            self.ahead = if self.ahead > 0 { expanded.len() } else { 0 };
            self.chars = count_chars(&expanded);
            self.text = expanded;
        }
    }

    /// Puts blanks under the cursor's overhang, so that it stands between two characters.
    fn fill_overhang(&mut self) {
        if self.overhang > 0 {
            let cursor = self.cursor();
            let cell = cursor..cursor + cell_bytes(&self.text[cursor..], 1);
            self.replace(cell.clone(), &" ".repeat(columns(&self.text[cell]).max(self.overhang)));
            self.ahead = self.text.len() - cursor - self.overhang;
            self.overhang = 0;
        }
    }

    /// Writes at least one character over the old text, and returns the others.
    fn overwrite<'a>(&mut self, text: &'a str) -> &'a str {
        let cursor = self.cursor();
        if let Some(rest) = text.strip_prefix('\t') {
            self.move_right(if cursor > MAX_TABBED_BYTES { 1 } else { TAB_COLUMNS - self.column() % TAB_COLUMNS });
            return rest;
        }
        let old = &self.text[cursor..];
        // ASCII over ASCII goes in one step, short of a last old character that may carry combining marks.
        let pairs = text.bytes().zip(old.bytes());
        let both_ascii = pairs.take_while(|&(new, old)| (new | old).is_ascii() && new != b'\t').count();
        let marks_may_follow = old.as_bytes().get(both_ascii).is_some_and(|byte| !byte.is_ascii());
        let run = both_ascii.saturating_sub(marks_may_follow.into());
        if run > 0 {
            self.text.replace_range(cursor..cursor + run, &text[..run]);
            self.ahead -= run;
            return &text[run..];
        }
        let (new, rest) = text.split_at(text.ceil_char_boundary(1));
        let covered = cell_bytes(old, columns(new));
        let half_covered = columns(&old[..covered]).saturating_sub(columns(new));
        self.replace(cursor..cursor + covered, new);
        if half_covered > 0 {
            self.replace(cursor + new.len()..cursor + new.len(), &" ".repeat(half_covered));
        }
        self.ahead = self.text.len() - cursor - new.len();
        rest
    }

    fn replace(&mut self, range: Range<usize>, with: &str) {
        self.chars = (self.chars + count_chars(with)).saturating_sub(count_chars(&self.text[range.clone()]));
        self.text.replace_range(range, with);
    }
}

fn width(character: char) -> usize {
    character.width().unwrap_or(1)
}

/// The width of text that starts at a tab stop.
pub fn columns(text: &str) -> usize {
    if text.is_ascii() && !text.contains('\t') {
        return text.len();
    }
    text.chars().fold(0, |column, character| match character {
        '\t' => (column + 1).next_multiple_of(TAB_COLUMNS),
        _ => column + width(character),
    })
}

/// The bytes of the characters that touch the first `columns` columns, with their combining marks.
fn cell_bytes(text: &str, columns: usize) -> usize {
    let mut covered = 0;
    for (at, character) in text.char_indices() {
        if covered >= columns && width(character) > 0 {
            return at;
        }
        covered += width(character);
    }
    text.len()
}
