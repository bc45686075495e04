//! `wait` with no session: until the agent's next event or exit.

use std::time::Duration;

use meanwhile_engine::hosting::{Event, EventKind, Shelf, count};
use meanwhile_engine::{Cleanup, Details, Reading, Reply, WokeOn};
use tokio::time::{Instant, timeout_at};

use crate::access::Client;
use crate::directory::Entry;
use crate::gateway::Gateway;
use crate::store::now;

impl Gateway {
    pub(super) async fn wait_for_any(&self, client: &Client, timeout_ms: u64) -> Reply {
        let deadline = Instant::now() + Duration::from_millis(timeout_ms);
        let due_by = now().saturating_add_unsigned(timeout_ms);
        loop {
            let changed = self.changed.notified();
            let job_is_due = self.has_job_due(&client.agent, due_by).await;
            let mut reply = self.take_endings(client);
            let live = self.live_sessions(client);
            let woke_on = if self.events.has_any_for(client) {
                WokeOn::Event
            } else if reply.details.sessions.is_some() || (live == 0 && !job_is_due) {
                WokeOn::Exit
            } else if Instant::now() >= deadline {
                reply.notes.push("The wait ran out.".into());
                reply.notes.extend(self.blocked_note(client).await);
                WokeOn::Timeout
            } else {
                let _ = timeout_at(deadline, changed).await;
                continue;
            };
            reply.details.woke_on = Some(woke_on);
            reply.notes.push(if live == 0 {
                "Nothing is running.".into()
            } else {
                format!("{} still live.", count(live, "session"))
            });
            return reply;
        }
    }

    /// A prompt is an event only once, and an agent that overlooked it would wait for ever.
    async fn blocked_note(&self, client: &Client) -> Option<String> {
        let is_theirs = |entry: &&Entry| entry.owner == client.agent && entry.is_listed();
        let ids: Vec<String> = self.directory.lock().all().filter(is_theirs).map(|entry| entry.id().into()).collect();
        let sessions = self.summaries(&ids).await.into_iter();
        let blocked = sessions.filter(|session| session.input == Some(Reading::Blocked));
        let ids: Vec<_> = blocked.filter_map(|session| session.session_id).collect();
        (!ids.is_empty()).then(|| format!("Waiting for input: {}.", ids.join(", ")))
    }

    fn live_sessions(&self, client: &Client) -> u64 {
        // A worker's event arrives a moment before the standing that it brings about.
        let is_gone = |id: &str| {
            self.events
                .has(&client.agent, |event| event.is(EventKind::Exit, id) && event.cleanup == Some(Cleanup::Confirmed))
        };
        let is_live = |entry: &&Entry| entry.owner == client.agent && entry.is_listed() && entry.standing.is_live();
        self.directory.lock().all().filter(is_live).filter(|entry| !is_gone(entry.id())).count() as u64
    }

    /// The ends that no result has reported, so that one between two waits is not missed.
    fn take_endings(&self, client: &Client) -> Reply {
        let (mut lines, mut sessions) = (Vec::new(), Vec::new());
        for entry in self.directory.lock().all_mut() {
            let is_news = entry.standing.shelf == Shelf::Background && entry.has_ended() && !entry.end_reported;
            if !is_news || entry.owner != client.agent || !self.events.is_for(entry.connection, client) {
                continue;
            }
            entry.end_reported = true;
            let details = &entry.standing.details;
            if !self.events.has(&client.agent, |event| event.is(EventKind::Exit, entry.id())) {
                let ending = format!("{}.", details.ending().unwrap_or_default());
                lines.push(Event::about(details, EventKind::Exit, &ending).text);
            }
            sessions.push(details.clone());
        }
        let mut details = Details::default();
        details.sessions = (!sessions.is_empty()).then_some(sessions);
        Reply::saying(lines.join("\n"), details)
    }
}
