//! What the gateway concludes about the sessions of a worker that it cannot hear.

use std::collections::BTreeMap;

use meanwhile_engine::Cleanup;
use meanwhile_engine::hosting::{Event, Record, Shelf};

use super::inbound::is_removed;
use super::{Ending, Worker};
use crate::gateway::Gateway;

impl Worker {
    /// While the link is down, nobody can tell what became of the sessions that were to be stopped. This never ends.
    pub(super) async fn doubt_stops(&self, gateway: &Gateway) {
        self.until(|| {
            if !self.is_reachable() {
                self.session_ids().iter().for_each(|id| self.doubt_stop(gateway, id));
            }
            false
        })
        .await;
    }

    fn doubt_stop(&self, gateway: &Gateway, id: &str) {
        let is_cancelled =
            self.state.lock().start_of(id).is_some_and(|start| start.is_foreground && start.reply.is_closed());
        let is_stopping = is_cancelled || !self.takes_work() || is_removed(gateway, id);
        if let Some(entry) = gateway.directory.lock().get_mut(id).filter(|it| is_stopping && it.standing.is_live()) {
            entry.standing.details.cleanup = Some(Cleanup::Uncertain);
            gateway.changed.notify_waiters();
        }
    }

    /// Ends the sessions that it still held when it ended. Each owner gets one event for all of theirs.
    pub(super) fn lose_sessions(&self, gateway: &Gateway, ending: &Ending) {
        let cleanup = if ending.confirmed { Cleanup::Confirmed } else { Cleanup::Uncertain };
        let sessions = std::mem::take(&mut self.state.lock().sessions);
        if !sessions.is_empty() {
            tracing::warn!("a worker ended with {} sessions, which are lost", sessions.len());
        }
        let mut events: BTreeMap<String, (Option<u64>, Vec<Event>)> = BTreeMap::new();
        for (id, facts) in sessions {
            let known =
                gateway.directory.lock().get(&id).map(|it| (it.standing.clone(), it.owner.clone(), it.connection));
            let Some((standing, owner, connection)) = known else { continue };
            let is_news = standing.shelf != Shelf::Foreground && standing.details.exit_reason.is_none();
            let shelf = if standing.shelf == Shelf::Foreground { Shelf::Background } else { standing.shelf };
            let event = self.hand_over(gateway, Record::from_hearsay(facts, shelf, &standing.details, cleanup));
            if let Some(event) = event.filter(|_| is_news) {
                events.entry(owner).or_insert((connection, Vec::new())).1.push(event);
            }
        }
        for (owner, (connection, events)) in events {
            if let Some(event) = merge(events) {
                gateway.events.push(&owner, connection, event);
            }
        }
    }
}

fn merge(mut events: Vec<Event>) -> Option<Event> {
    if events.len() < 2 {
        return events.pop();
    }
    let ids: Vec<_> = events.iter().filter_map(|event| event.session_id.clone()).collect();
    let mut event = events.pop()?;
    let doubt = if event.cleanup == Some(Cleanup::Confirmed) { "" } else { " Their processes may still run." };
    event.text =
        format!("sessions {} were lost: their worker went away. They may be half done.{doubt}", ids.join(", "));
    (event.session_id, event.name, event.tail) = (None, None, None);
    Some(event)
}
