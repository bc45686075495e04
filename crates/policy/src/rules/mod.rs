//! What may run: the rules, and the decision that they give on what the analyser finds.

mod case;
mod client;
mod files;
mod guard;
mod judge;
mod judgement;
mod pattern;
mod readable;
mod rule;
mod variables;

pub(crate) use self::client::{ClientGuard, Listed, Programs};
pub(crate) use self::guard::{Ask, Guard, Security, Setting};
pub use self::judgement::{Decision, Judgement, Subject};
pub(crate) use self::readable::Readable;
pub(crate) use self::rule::Rule;
