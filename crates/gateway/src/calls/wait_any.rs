//! `wait` with no session: until the agent's next event or exit.

use std::time::Duration;

use meanwhile_session::clock::millis;
use meanwhile_session::{SessionId, Snapshot};
use meanwhile_tools::{Reply, Summary, WokeOn, render};
use tokio::time::{Instant, timeout_at};

use super::Calls;
use crate::client::Client;
use crate::jobs;
use crate::store::now;

impl Calls {
    pub(super) async fn wait_for_any(&self, client: &Client, patience: Duration) -> Reply {
        let sessions = &self.sessions;
        let deadline = Instant::now() + patience;
        let due_by = now().saturating_add_unsigned(millis(patience));
        loop {
            let changed = sessions.changed.notified();
            let job_is_due = jobs::is_due(&self.store, &client.agent, due_by).await;
            let has_run_out = Instant::now() >= deadline;
            let blocked = if has_run_out { self.blocked(client).await } else { Vec::new() };
            let left = self.left_behind(client).await;
            // Nothing is awaited between taking the ends and giving them, so a cancel loses none.
            let endings = sessions.change(|ledger| ledger.take_endings(client));
            let (live, has_events) =
                sessions.read(|ledger| (ledger.running(&client.agent).count(), ledger.has_events_for(client)));
            let left = if left.len() == live { left } else { Vec::new() };
            let is_idle = left.len() == live && !left.iter().any(|it| may_have_news(&it.snapshot, due_by));
            let woke_on = if has_events {
                WokeOn::Event
            } else if !endings.is_empty() || (is_idle && !job_is_due) {
                WokeOn::Exit
            } else if self.network.has_untold_question(client, None) {
                WokeOn::Approval
            } else if has_run_out {
                WokeOn::Timeout
            } else {
                tokio::select! {
                    _ = timeout_at(deadline, changed) => {}
                    () = self.network.until_untold_question(client, None) => {}
                }
                continue;
            };
            let mut reply = render::waited_for_any(woke_on, &endings, &blocked, live, &left);
            self.network.tell_of_questions(client, &mut reply);
            return reply;
        }
    }

    /// The agent's live sessions as they stand now, if the shell of each has ended.
    async fn left_behind(&self, client: &Client) -> Vec<Summary> {
        let mut left: Vec<_> = self.sessions.read(|ledger| {
            let running = || ledger.running(&client.agent).map(|entry| &entry.session);
            if running().all(|it| it.snapshot.life.has_ended()) { running().cloned().collect() } else { Vec::new() }
        });
        if !left.is_empty() {
            let ids: Vec<_> = left.iter().map(|session| session.profile.id.clone()).collect();
            let mut snapshots = self.sessions.hosts.snapshots(&ids).await;
            for session in &mut left {
                if let Some(snapshot) = snapshots.remove(&session.profile.id) {
                    session.snapshot = snapshot;
                }
            }
            left.sort_by_key(|session| session.snapshot.started_at);
        }
        left
    }

    /// A prompt is an event only once, and an agent that overlooked it would wait for ever.
    async fn blocked(&self, client: &Client) -> Vec<SessionId> {
        let ids: Vec<_> =
            self.sessions.read(|ledger| ledger.running(&client.agent).map(|entry| entry.id().clone()).collect());
        let snapshots = self.sessions.hosts.snapshots(&ids).await;
        let waits = |snapshot: &Snapshot| snapshot.blocked_at().is_some() || snapshot.asking().is_some();
        ids.into_iter().filter(|id| snapshots.get(id).is_some_and(waits)).collect()
    }
}

/// Whether what a shell left running can still make an event by this time of day.
fn may_have_news(snapshot: &Snapshot, time: i64) -> bool {
    snapshot.is_watched || snapshot.timeout_at.is_some_and(|deadline| deadline <= time.unsigned_abs())
}
