//! Which of this machine's files the rules let a command read, for a sync that asks about thousands.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::files::{Files, PlacedGlob};
use super::guard::{Guard, Security};
use super::judgement::Subject;
use super::rule::{Covers, Rule};
use crate::shell::Reach;

/// One guard's word on the files in one folder.
#[derive(Clone, Debug)]
pub struct Readable {
    restricted: Vec<PlacedGlob>,
    /// Absent if what is not restricted needs no rule.
    allowed: Option<Vec<PlacedGlob>>,
}

impl Readable {
    /// It follows links. `is_free` says whether an allowlist leaves the caller's directory free to read.
    pub fn of(guard: &Guard, root: &Path, caller_dir: Option<&Path>, is_free: bool) -> Self {
        let env = &BTreeMap::new();
        let subject = Subject { command: "", caller_dir, workdir: None, env, is_local: true, stored: &[] };
        let files = Files::new(&subject);
        let place =
            |rule: &Arc<Rule>| if let Covers::Reads(glob) = &rule.covers { Some(glob.placed(&files)) } else { None };
        let needs_rule = guard.security.value != Security::Full && !(is_free && files.is_free(root, Reach::Contents));
        Self {
            restricted: guard.denied.iter().chain(&guard.asked).filter_map(place).collect(),
            allowed: needs_rule.then(|| guard.allowed.iter().filter_map(place).collect()),
        }
    }

    pub fn includes(&self, path: &Path) -> bool {
        let covers = |globs: &[PlacedGlob]| globs.iter().any(|glob| glob.matches(path));
        !covers(&self.restricted) && self.allowed.as_deref().is_none_or(covers)
    }
}
