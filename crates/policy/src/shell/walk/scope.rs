//! What is known of variables and functions.
//!
//! A name is bound only from a definition that is sure to have run, to the end of the list that holds it.

use std::collections::BTreeSet;

use crate::shell::arg::{Arg, Kind};

const MAX_BOUND: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;

/// The shell changes these by itself, or does not let them be set.
const VOLATILE: &str = "_ PWD OLDPWD REPLY OPTARG LINENO UID EUID PPID GROUPS FUNCNAME PIPESTATUS DIRSTACK SHELLOPTS \
    RANDOM SRANDOM SECONDS EPOCHSECONDS EPOCHREALTIME HISTCMD COLUMNS LINES";

/// In bash, these are numbers from the start.
pub(super) const COUNTERS: [&str; 2] = ["RANDOM", "SECONDS"];

/// What holds for the whole text.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Facts {
    /// The names that may change while they are bound.
    changed: BTreeSet<String>,
    /// The names that are ever given something other than a number.
    wordy: BTreeSet<String>,
    /// Whether the directory changes in a loop, or at a time that is not known.
    pub wanders: bool,
}

impl Facts {
    /// Whether a pass that started with `earlier` assumed nothing that these facts deny.
    pub fn add_nothing_to(&self, earlier: &Self) -> bool {
        self.wanders == earlier.wanders && (self.changed.is_empty() || self == earlier)
    }
}

pub(super) struct Scope {
    pub facts: Facts,
    /// Variables with their values, and functions with none.
    bound: Vec<(String, Option<Arg>)>,
    horizon: Horizon,
}

/// How far back the names in a scope still hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Horizon {
    /// The variables before this place are those of another time.
    floor: usize,
    /// The functions before this place are those of another shell.
    function_floor: usize,
    is_deferred: bool,
}

impl Scope {
    pub fn new(facts: Facts) -> Self {
        Self { facts, bound: Vec::new(), horizon: Horizon::default() }
    }

    pub fn mark(&self) -> usize {
        self.bound.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        self.bound.truncate(mark);
    }

    /// Hides the variables until [`resume`](Self::resume).
    pub fn defer(&mut self) -> Horizon {
        let hiding = Horizon { floor: self.mark(), is_deferred: true, ..self.horizon };
        std::mem::replace(&mut self.horizon, hiding)
    }

    /// Hides the variables and the functions until [`resume`](Self::resume).
    pub fn start_shell(&mut self) -> Horizon {
        let hiding = Horizon { floor: self.mark(), function_floor: self.mark(), ..self.horizon };
        std::mem::replace(&mut self.horizon, hiding)
    }

    pub fn resume(&mut self, before: Horizon) {
        self.horizon = before;
    }

    /// Notes that the name may be given this value, or be unset.
    pub fn change(&mut self, name: &str, value: &Arg) {
        if self.horizon.is_deferred || self.bound.iter().any(|(bound, _)| bound == name) {
            self.distrust(name);
        }
        if !value.is_number() && !self.facts.wordy.contains(name) {
            self.facts.wordy.insert(name.to_owned());
        }
    }

    pub fn distrust(&mut self, name: &str) {
        self.facts.changed.insert(name.to_owned());
    }

    pub fn bind(&mut self, name: &str, value: Arg) {
        let is_volatile = name.starts_with("BASH") || VOLATILE.split(' ').any(|volatile| volatile == name);
        if self.bound.len() < MAX_BOUND && value.text.len() <= MAX_VALUE_BYTES && !is_volatile {
            self.bound.push((name.to_owned(), Some(value)));
        }
    }

    pub fn value(&self, name: &str) -> Arg {
        let mut visible = self.bound.iter().skip(self.horizon.floor).rev();
        match visible.find(|(bound, _)| bound == name).and_then(|(_, value)| value.as_ref()) {
            Some(value) if !self.facts.changed.contains(name) => value.clone(),
            Some(_) if !self.facts.wordy.contains(name) => Arg::hole(Kind::Number),
            None if COUNTERS.contains(&name) && !self.facts.wordy.contains(name) => Arg::hole(Kind::Number),
            _ => Arg::hole(Kind::Unknown),
        }
    }

    pub fn define_function(&mut self, name: &str) {
        if self.bound.len() < MAX_BOUND {
            self.bound.push((name.to_owned(), None));
        }
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.bound.iter().skip(self.horizon.function_floor).any(|(bound, value)| bound == name && value.is_none())
            && !self.facts.changed.contains(name)
    }
}
