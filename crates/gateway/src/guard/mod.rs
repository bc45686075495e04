//! What stands between a command and its host while any rule is in force: the judgement, its record, and a person's word.
//!
//! Nothing runs unless its decision has been recorded.

mod approvals;
mod audit;
mod shown;
mod stored;

use std::sync::Arc;

use meanwhile_policy::{Decision, Judgement, Policy, Subject};
use meanwhile_session::threads::look_up;
use meanwhile_tools::{Refusal, RefusalKind};
use tokio::sync::Notify;

pub use self::approvals::Consent;
pub(crate) use self::approvals::Pending;
use self::approvals::Table;
pub(crate) use self::audit::prune as prune_audit;
pub(crate) use self::shown::Case;
pub(crate) use self::stored::StoredRule;
use crate::setup::Setup;
use crate::store::Store;

pub(crate) struct Guard {
    /// Wakes whoever waits for a new approval.
    pub asked: Notify,
    setup: Arc<Setup>,
    store: Arc<Store>,
    approvals: parking_lot::Mutex<Table>,
}

impl Guard {
    pub fn new(setup: Arc<Setup>, store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self { asked: Notify::new(), setup, store, approvals: parking_lot::Mutex::default() })
    }

    /// Judges a command, and records nothing. It leaves the thread, since it parses text and follows links.
    pub async fn judge(&self, policy: &Policy, case: &Arc<Case>) -> Result<Judgement, Refusal> {
        let stored = self.stored_for(&policy.id).await?;
        let policy = policy.clone();
        let case = case.clone();
        let judge = move || {
            let scope = if stored.is_empty() { String::new() } else { case.scope() };
            let stored: Vec<_> = stored.into_iter().filter(|(of, _)| *of == scope).map(|(_, rule)| rule).collect();
            let Case { command, caller_dir, workdir, env, is_local, .. } = &*case;
            let caller_dir = caller_dir.as_deref();
            let workdir = workdir.as_deref();
            let mut judgement =
                policy.judge(&Subject { command, caller_dir, workdir, env, is_local: *is_local, stored: &stored });
            // A rule that is remembered goes to the disk, and holds for one directory.
            if workdir.is_none() || judgement.always.iter().any(|rule| case.mask(rule) != *rule) {
                judgement.always.clear();
            }
            judgement.reason = case.mask(&judgement.reason);
            judgement.part = judgement.part.map(|part| case.mask(&part));
            judgement.asked = judgement.asked.iter().map(|part| case.mask(part)).collect();
            judgement
        };
        let stuck = || Refusal::new("Nothing ran: a path in the command did not answer, as on a mount that hangs.");
        look_up(judge).await.ok_or_else(stuck)
    }

    /// Records a judgement, and refuses if it denies.
    pub async fn enforce(&self, policy: &Policy, case: &Case, judgement: &Judgement) -> Result<(), Refusal> {
        let recorded = self.record(policy, case, judgement, judgement.decision, None).await;
        if judgement.decision == Decision::Deny { Err(denial(&judgement.reason)) } else { recorded }
    }
}

fn denial(why: &str) -> Refusal {
    let why = why.trim_end_matches('.');
    Refusal::of(RefusalKind::Forbidden, format!("Nothing ran: {why}. Do not try to get around that; ask the user."))
}
