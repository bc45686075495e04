//! Suspension: a promise to the host that nothing runs and nothing will start, for as long as a lease lasts.
//!
//! An `exec` is counted from the moment that it is let in, so none slips between a look at the blockers and the hold.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use meanwhile_engine::hosting::{Shelf, count, label, millis, now_ms, span, table};
use meanwhile_engine::{Cleanup, Refusal, Reply};
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::directory::Entry;
use crate::gateway::{Gateway, Stage};
use crate::link::report;

/// A host that suspends the gateway and then dies must not leave it refusing work for good.
const LEASE: Duration = Duration::from_secs(120);

/// What new work is told once the gateway is on its way out.
pub(crate) const LEAVING: &str = "Nothing ran: the gateway is stopping or restarting. Try again in a moment.";

#[derive(Default)]
pub(crate) struct Suspension {
    /// When the lease ends.
    until: watch::Sender<Option<Instant>>,
    /// The `exec` calls that have been let in and have not answered.
    open_execs: AtomicUsize,
}

/// An `exec` call that has been let in, counted until it is dropped.
pub(crate) struct OpenExec<'a>(&'a Gateway);

/// Something that a suspension or a restart would cut short.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blocker {
    /// `starting`, `foreground`, `background`, `leftovers`, `removed` or `uncertain`.
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    message: String,
}

impl Suspension {
    /// Whether new work is refused: the gateway drains, or is suspended.
    pub fn is_held(&self) -> bool {
        self.left().is_some()
    }

    /// Waits until it is not held.
    pub async fn released(&self) {
        let mut changes = self.until.subscribe();
        while let Some(left) = self.left() {
            let _ = timeout_at(Instant::now() + left, changes.changed()).await;
        }
    }

    fn left(&self) -> Option<Duration> {
        self.until.borrow().and_then(|until| until.checked_duration_since(Instant::now()))
    }

    fn hold(&self, lease: Duration) {
        self.until.send_replace(Some(Instant::now() + lease));
    }
}

impl Gateway {
    /// Lets an `exec` in, unless the gateway is suspended or on its way out.
    pub(crate) fn let_exec_in(&self) -> Result<OpenExec<'_>, Refusal> {
        if *self.stage.borrow() != Stage::Serving {
            return Err(Refusal::new(LEAVING));
        }
        if let Some(left) = self.suspension.left() {
            return Err(Refusal::new(format!(
                "Nothing ran: the gateway is suspended. Try again after `meanwhile resume`, or in {}, when the \
                 suspension ends unless it is renewed.",
                span(millis(left))
            )));
        }
        self.suspension.open_execs.fetch_add(1, Ordering::Relaxed);
        Ok(OpenExec(self))
    }

    /// Every tree whose end is not confirmed. `force` leaves out those whose end could not be established.
    pub(crate) fn blockers(&self, force: bool) -> Vec<Blocker> {
        let directory = self.directory.lock();
        let live = directory.all().filter(|entry| entry.standing.is_live()).map(Blocker::of);
        let mut blockers: Vec<_> = live.filter(|blocker| !(force && blocker.kind == "uncertain")).collect();
        blockers.sort_by(|a, b| a.session_id.cmp(&b.session_id));
        if blockers.is_empty() && self.suspension.open_execs.load(Ordering::Relaxed) > 0 {
            let message = "a command is about to start".into();
            blockers.push(Blocker { kind: "starting", session_id: None, agent: None, message });
        }
        blockers
    }

    /// Takes or renews the lease, if nothing blocks it or the blockers are to be drained.
    pub(crate) fn suspend(&self, drain: bool, force: bool) -> Reply {
        let blockers = self.blockers(force);
        let blocked = listing(&blockers);
        if !blockers.is_empty() && !drain && !self.suspension.is_held() {
            let text = format!("Busy, and not suspended. --drain refuses new commands while these end.\n{blocked}");
            return report(text, json!({"status": "busy", "blockers": blockers}));
        }
        if !self.suspension.is_held() {
            tracing::info!("suspended");
        }
        self.suspension.hold(LEASE);
        let terms = format!("exec is refused for {}, or until `meanwhile resume`", span(millis(LEASE)));
        let (status, text) = match blockers.len() {
            0 => ("ready", format!("Ready: {terms}. Repeat this to renew it.")),
            _ => ("draining", format!("Draining: {terms}. Repeat this until it is ready.\n{blocked}")),
        };
        let lease = json!({"durationMs": millis(LEASE), "expiresAt": now_ms() + millis(LEASE)});
        report(text, json!({"status": status, "blockers": blockers, "lease": lease}))
    }

    pub(crate) fn resume(&self) -> Reply {
        let resumed = self.suspension.is_held();
        self.suspension.until.send_replace(None);
        if resumed {
            tracing::info!("resumed");
        }
        let text = if resumed { "The gateway takes commands again." } else { "The gateway was not suspended." };
        report(text, json!({"status": "running", "resumed": resumed}))
    }
}

impl Drop for OpenExec<'_> {
    fn drop(&mut self) {
        self.0.suspension.open_execs.fetch_sub(1, Ordering::Relaxed);
        self.0.changed.notify_waiters();
    }
}

impl Blocker {
    fn of(entry: &Entry) -> Self {
        let details = &entry.standing.details;
        let (kind, state) = match (details.cleanup, entry.standing.shelf) {
            (Some(Cleanup::Uncertain), _) => ("uncertain", "may have left processes; --force overrides it"),
            (_, Shelf::Removed) => ("removed", "was removed, and is not yet confirmed gone"),
            (Some(_), _) => ("leftovers", "has ended, and left processes running"),
            (None, Shelf::Foreground) => ("foreground", "is running, and its call waits for it"),
            (None, _) => ("background", "is running"),
        };
        let message = format!("{} {state}", details.name.as_deref().unwrap_or("it"));
        Self { kind, session_id: Some(entry.id().into()), agent: Some(entry.owner.clone()), message }
    }
}

/// The blockers, for a person.
pub(crate) fn listing(blockers: &[Blocker]) -> String {
    let row = |blocker: &Blocker| {
        let agent = label(blocker.agent.as_deref().unwrap_or_default(), 60);
        [format!("  {}", blocker.session_id.as_deref().unwrap_or_default()), agent, blocker.message.clone()]
    };
    let rows: Vec<_> = blockers.iter().map(row).collect();
    format!("Blocked by {}:\n{}", count(blockers.len() as u64, "session"), table(&rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lease_that_is_not_renewed_runs_out() {
        let suspension = Suspension::default();
        suspension.hold(LEASE);
        assert!(suspension.is_held());
        suspension.hold(Duration::from_millis(10));
        assert!(tokio::time::timeout(LEASE / 4, suspension.released()).await.is_ok());
        assert!(!suspension.is_held());
    }
}
