//! An object of the file. It remembers which keys were asked for, so the rest are the unknown ones.

use std::cell::RefCell;
use std::collections::HashMap;

use super::tree::{Node, Value};
use super::{Field, Reader, Result, is_slip};

const INCLUDE: &str = "$include";

/// Stands for a section that the file does not have.
static ABSENT: Node = Node { line: 1, value: Value::Null };

pub(in crate::config) struct Section<'a> {
    field: Field<'a>,
    known: RefCell<Vec<&'static str>>,
}

/// A key that nothing asked for.
pub(in crate::config) struct Unknown<'a> {
    pub key: &'a str,
    pub field: Field<'a>,
    pub nearest: &'static str,
}

impl<'a> Section<'a> {
    pub(super) fn new(field: Field<'a>) -> Self {
        if let Some((key, node)) = field.entries().find(|(key, _)| *key == INCLUDE) {
            let refusal = field.child(key, node).message(
                "is not followed and may hide a restriction, so commands are refused; \
                 put the included settings in its place",
            );
            field.reader.warn(refusal.clone());
            field.reader.include.borrow_mut().get_or_insert(refusal);
        }
        Self { field, known: RefCell::default() }
    }

    pub fn reader(&self) -> &'a Reader<'a> {
        self.field.reader
    }

    pub fn includes(&self) -> bool {
        self.field.entries().any(|(key, _)| key == INCLUDE)
    }

    pub fn get(&self, key: &'static str) -> Result<Option<Field<'a>>> {
        self.accept(&[key]);
        self.field.find(key)
    }

    /// The value of a key that has an older spelling.
    pub fn get_or_alias(&self, key: &'static str, alias: &'static str) -> Result<Option<Field<'a>>> {
        let field = self.get(key)?;
        let aliased = self.get(alias)?;
        if let (Some(field), Some(aliased)) = (&field, &aliased) {
            aliased.agree_with(field)?;
        }
        Ok(field.or(aliased))
    }

    /// The object under `key`, which is empty if there is none.
    pub fn section(&self, key: &'static str) -> Result<Self> {
        self.get(key)?.map_or_else(|| Ok(Self::new(self.field.child(key, &ABSENT))), |field| field.section())
    }

    /// Overwrites `target` if the key is there, which is how an agent's keys fall back one by one.
    pub fn set<T>(&self, key: &'static str, target: &mut T, read: impl FnOnce(&Field<'a>) -> Result<T>) -> Result<()> {
        if let Some(field) = self.get(key)? {
            *target = read(&field)?;
        }
        Ok(())
    }

    pub fn set_some<T>(
        &self,
        key: &'static str,
        target: &mut Option<T>,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<()> {
        self.set(key, target, |field| read(field).map(Some))
    }

    /// Every entry of an object whose keys the user chooses.
    pub fn all(&self) -> Result<Vec<(String, Field<'a>)>> {
        let mut seen = HashMap::new();
        let mut all = Vec::new();
        for (key, node) in self.field.entries().filter(|(key, _)| *key != INCLUDE) {
            let field = self.field.child(key, node);
            match seen.insert(key, field.clone()) {
                Some(earlier) => field.agree_with(&earlier)?,
                None => all.push((key.to_owned(), field)),
            }
        }
        Ok(all)
    }

    /// Counts keys as known without reading them.
    pub fn accept(&self, keys: &[&'static str]) {
        self.known.borrow_mut().extend(keys);
    }

    pub fn unknown(&self) -> Vec<Unknown<'a>> {
        let known = self.known.borrow();
        let unknown = self.field.entries().filter(|(key, _)| *key != INCLUDE && !known.contains(key));
        unknown
            .map(|(key, node)| {
                let typed = super::shown(key).to_lowercase();
                let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
                let nearest = known.iter().copied().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
                Unknown { key, field: self.field.child(key, node), nearest: nearest.unwrap_or_default() }
            })
            .collect()
    }

    /// For a section that is ours alone.
    pub fn warn_of_unknown(&self) {
        self.unknown().iter().for_each(Unknown::warn);
    }

    /// For a section that we share with OpenClaw, where only a near miss of our keys is likely to be a mistake.
    pub fn warn_of_slips(&self) {
        self.unknown().iter().filter(|unknown| is_slip(unknown.key, unknown.nearest)).for_each(Unknown::warn);
    }

    pub fn warn_if_misplaced(&self, key: &str, place: &str) {
        if let Some((key, node)) = self.field.entries().find(|(name, _)| *name == key) {
            self.field.child(key, node).warn(format_args!("has no effect here; move it to {place}"));
        }
    }
}

impl Unknown<'_> {
    fn warn(&self) {
        self.field.warn(format_args!("is unknown and ignored; the nearest valid key is {}", self.nearest));
    }

    /// Warns of the key, and gives the message for the calls that it might have been meant to restrict.
    pub fn refusal(&self) -> String {
        let predicate = format!(
            "is unknown and may be a restriction, so the commands that it covers are refused; \
             remove or correct it (the nearest valid key is {})",
            self.nearest
        );
        self.field.warn(&predicate);
        self.field.message(predicate)
    }
}
