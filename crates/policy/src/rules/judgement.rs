//! What is judged, and the answer.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// What becomes of a command. The later is the stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

/// A command, with all else that decides what it does.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub command: &'a str,
    /// The directory whose contents read-only commands may read.
    pub caller_dir: Option<&'a Path>,
    /// Where it starts, by `workdir` and `state`; absolute if local. With none, it starts in `caller_dir`.
    pub workdir: Option<&'a Path>,
    /// What the call's `env` and its `state` add.
    pub env: &'a BTreeMap<String, String>,
    /// Whether this machine's files are the ones that it sees.
    pub is_local: bool,
    /// The allow rules that a person stored for this agent and directory.
    pub stored: &'a [String],
}

/// A decision and its grounds.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    pub decision: Decision,
    /// The text that decided.
    pub part: Option<String>,
    /// Each text that needs consent, if the decision is to ask.
    pub asked: Vec<String>,
    /// The rule or key that decided.
    pub rule: Option<String>,
    /// One sentence that names both.
    pub reason: String,
    /// Names alone, for the audit trail.
    pub programs: Vec<String>,
    pub is_understood: bool,
    /// What `askFallback` says of an [`Ask`](Decision::Ask) that nobody answers.
    pub fallback_allows: bool,
    /// The narrowest rules that would allow it; empty if it may not be remembered.
    pub always: Vec<String>,
}

impl Judgement {
    /// A decision with no grounds but its reason.
    pub fn new(decision: Decision, reason: String) -> Self {
        Self {
            decision,
            part: None,
            asked: Vec::new(),
            rule: None,
            reason,
            programs: Vec::new(),
            is_understood: true,
            fallback_allows: false,
            always: Vec::new(),
        }
    }
}
