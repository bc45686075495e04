//! Arithmetic and `[[ ]]`. bash evaluates a variable's text there, and `a[$(command)]` in that text runs the command.
//! So they are understood only where every value is known to be a number.

use super::Walk;
use crate::shell::arg::{Arg, HOLE, Kind};
use crate::shell::parse::{Atom, Doubt, Word, is_name};

const NOT_A_NUMBER: Doubt = "it does arithmetic on text that may not be a number, which can run commands";

impl Walk {
    pub(super) fn arithmetic(&mut self, atoms: &[Atom]) {
        let mut text = String::new();
        for atom in atoms {
            text.push(atom.bare().unwrap_or(HOLE));
            if atom.bare().is_none() && !self.value(std::slice::from_ref(atom)).is_number() {
                self.doubt(NOT_A_NUMBER);
            }
        }
        self.spend(text.len());
        let comparisons = ["==", "!="].iter().fold(text.clone(), |text, operator| text.replace(operator, " "));
        let assigns = comparisons.contains('=') || text.contains("++") || text.contains("--");
        let terms = text.split(|char: char| !char.is_ascii_alphanumeric() && !matches!(char, '_' | '#' | HOLE));
        for term in terms.filter(|term| term.contains(|char: char| char.is_ascii_alphabetic() || char == '_')) {
            if term.starts_with(|char: char| char.is_ascii_digit()) && !term.contains(HOLE) {
                continue;
            }
            if !is_name(term) || !self.scope.value(term).is_number() {
                self.doubt(NOT_A_NUMBER);
            } else if assigns {
                self.set(term, &Arg::hole(Kind::Number), false);
            }
        }
    }

    /// The inside of `for ((…))`, which may start by giving a new variable a number.
    pub(super) fn loop_header(&mut self, header: &Word) {
        let bare = || header.atoms.iter().map_while(Atom::bare);
        let name: String = bare().take_while(|char| *char != '=').collect();
        let end = header.atoms.iter().position(|atom| atom.bare() == Some(';')).unwrap_or_default();
        match header.atoms.get(name.len() + 1..end) {
            Some(first) if is_name(name.trim()) && first.first().is_some_and(|atom| atom.bare() != Some('=')) => {
                self.arithmetic(first);
                self.set(name.trim(), &Arg::hole(Kind::Number), false);
                self.scope.bind(name.trim(), Arg::hole(Kind::Number));
                self.arithmetic(&header.atoms[end..]);
            }
            _ => self.arithmetic(&header.atoms),
        }
    }

    pub(super) fn extended_test(&mut self, words: &[Word]) {
        let values: Vec<_> = words.iter().map(|word| self.value(&word.atoms)).collect();
        for (at, word) in words.iter().enumerate() {
            let before = values.get(at.wrapping_sub(1));
            let after = values.get(at + 1);
            match word.source.as_str() {
                "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"
                    if !before.into_iter().chain(after).all(Arg::is_number) =>
                {
                    self.doubt(NOT_A_NUMBER);
                }
                "-v" | "-R" if !after.and_then(Arg::known).is_some_and(is_name) => self.doubt(NOT_A_NUMBER),
                _ => {}
            }
        }
    }
}
