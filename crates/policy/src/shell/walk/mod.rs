//! Goes through every command of a text, whether or not it would be reached, and lists what each may do.

mod arithmetic;
mod builtins;
mod command;
mod expand;
mod flow;
mod guess;
mod scope;

use std::path::PathBuf;
use std::rc::Rc;

use self::scope::{Facts, Scope};
use super::parse::{Dialect, Doubt, MAX_DEPTH, TOO_LARGE, parse};
use super::part::{Act, Dirs, Part};

/// The work that one pass may do, counted in characters. Loops, variables and `eval` can multiply a text.
const BUDGET: usize = 2_000_000;
const COST_OF_PART: usize = 100;
const MAX_PASSES: usize = 4;

struct Walk {
    parts: Vec<Part>,
    dialect: Dialect,
    depth: usize,
    budget: usize,
    /// The text of the command at hand.
    source: Rc<str>,
    is_only_seen: bool,
    scope: Scope,
    dirs: Dirs,
    /// Where the last command leaves the shell if it succeeds, if it was `cd`.
    dirs_on_success: Option<Dirs>,
    has_moved: bool,
    has_deferred: bool,
    /// Whether this is the body of a loop.
    repeats: bool,
    /// Whether stdin may be something other than the session's.
    is_fed: bool,
    /// The here-document of the command at hand.
    document: Option<String>,
}

/// All that `text` may do.
pub fn analyse(text: &str, dialect: Dialect) -> Vec<Part> {
    // A later command can undo what was assumed at an earlier one, as in a loop. Then we go through it all again.
    let mut facts = Facts::default();
    for _ in 0..MAX_PASSES {
        let mut walk = Walk::new(text, dialect, facts.clone());
        walk.text(text);
        walk.scope.facts.wanders |= walk.has_moved && walk.has_deferred;
        if walk.budget == 0 {
            break;
        }
        if walk.scope.facts.add_nothing_to(&facts) {
            return walk.parts;
        }
        facts = walk.scope.facts;
    }
    let mut walk = Walk::new(text, dialect, facts);
    walk.doubt(TOO_LARGE);
    walk.guess(text);
    walk.parts
}

impl Walk {
    fn new(text: &str, dialect: Dialect, facts: Facts) -> Self {
        Self {
            parts: Vec::new(),
            dialect,
            depth: 0,
            budget: BUDGET,
            source: text.into(),
            is_only_seen: false,
            dirs: (!facts.wanders).then(|| [PathBuf::new()].into()),
            scope: Scope::new(facts),
            dirs_on_success: None,
            has_moved: false,
            has_deferred: false,
            repeats: false,
            is_fed: false,
            document: None,
        }
    }

    /// Whether the budget still covers this much work.
    fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0
    }

    fn add(&mut self, act: Act) {
        if self.spend(COST_OF_PART) {
            let is_only_seen = self.is_only_seen && !matches!(act, Act::Unclear(_));
            self.parts.push(Part { source: Rc::clone(&self.source), act, is_only_seen, whole: None });
        }
    }

    fn doubt(&mut self, why: Doubt) {
        self.add(Act::Unclear(why));
    }

    fn text(&mut self, text: &str) {
        if !self.spend(text.len()) {
            return;
        }
        match parse(text, self.dialect, self.depth) {
            Ok(script) => self.script(&script),
            Err(why) => {
                self.doubt(why);
                self.guess(text);
            }
        }
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.doubt(TOO_LARGE);
        } else if self.spend(1) {
            let source = Rc::clone(&self.source);
            self.depth += 1;
            walk(self);
            self.depth -= 1;
            self.source = source;
        }
    }

    /// Walks what may not run, so that nothing can rely on what it defines.
    fn branch(&mut self, walk: impl FnOnce(&mut Self)) {
        let mark = self.scope.mark();
        walk(self);
        self.scope.forget_since(mark);
        self.dirs_on_success = None;
    }

    /// Walks what runs in a process of its own.
    fn subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        let dirs = self.dirs.clone();
        let repeats = std::mem::take(&mut self.repeats);
        self.branch(walk);
        self.dirs = dirs;
        self.repeats = repeats;
    }

    /// Walks what runs at a time that is not known: a function's body or a trap.
    fn deferred(&mut self, walk: impl FnOnce(&mut Self)) {
        let before = self.scope.defer();
        self.has_deferred = true;
        self.is_fed = true;
        self.branch(walk);
        self.scope.resume(before);
    }

    fn only_seeing(&mut self, walk: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.is_only_seen, true);
        self.subshell(walk);
        self.is_only_seen = before;
    }
}
