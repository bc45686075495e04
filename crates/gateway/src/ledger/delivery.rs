//! How events and ends reach their agent.

use std::collections::BTreeSet;

use meanwhile_policy::AgentId;
use meanwhile_session::SessionId;
use meanwhile_tools::{Event, EventKind, News, Retention, Summary, Voice, render};

use super::inbox::Queued;
use super::{Ledger, Origin};
use crate::client::Client;

/// The text of the events in one result. More would crowd out the result itself, so the rest wait for the next.
const MAX_DELIVERED_BYTES: usize = 16_000;

impl Ledger {
    pub fn connect(&mut self, connection: u64) {
        self.inboxes.open_connections.insert(connection);
    }

    /// From now on, the connection's events may go to its agent's other connections.
    pub fn disconnect(&mut self, connection: u64) {
        self.inboxes.open_connections.remove(&connection);
    }

    /// Notes the thread that the agent last called from.
    pub fn saw_thread(&mut self, agent: &AgentId, thread: &str) {
        self.inboxes.saw_thread(agent, thread);
    }

    /// Queues an event that is about no session. A reminder comes with its row, and is queued only once.
    pub fn tell(&mut self, agent: &AgentId, event: Event, reminder: Option<i64>) {
        if reminder.is_none() || !self.inboxes.of(agent).any(|queued| queued.reminder == reminder) {
            self.queue_stored(&Origin::agent(agent.clone()), News::Worded(event.into()), reminder);
        }
    }

    /// Takes the events for a result, and says how many more wait. The end of a session that the result shows
    /// `running` is left for the next, so that no result contradicts itself.
    pub fn deliver(&mut self, client: &Client, running: Option<&SessionId>) -> (Vec<Event>, u64) {
        let mut events = Vec::from_iter(render::dropped(self.inboxes.take_dropped(&client.agent)));
        let mut bytes = 0;
        let mut waiting = 0;
        let is_held = |queued: &Queued| {
            matches!(queued.news, News::Ended(_)) && running.is_some_and(|id| queued.news.is_about(id))
        };
        for queued in self.queued_for(client).filter(|queued| !is_held(queued)) {
            if bytes > MAX_DELIVERED_BYTES {
                waiting += 1;
                continue;
            }
            let event = self.render(client.voice, queued);
            bytes += event.text.len();
            events.push(event);
        }
        self.consume(&client.agent, &events.iter().map(|event| event.id).collect());
        (events, waiting)
    }

    /// Consumes the agent's events that have these ids, and says how many. The count of dropped events has the id 0.
    pub fn acknowledge(&mut self, agent: &AgentId, ids: &BTreeSet<u64>) -> usize {
        usize::from(ids.contains(&0) && self.inboxes.take_dropped(agent) > 0) + self.consume(agent, ids)
    }

    /// The ends that nothing has reported to the client, so that one between two waits is not missed. Each comes
    /// with whether an event tells of it too.
    pub fn take_endings(&mut self, client: &Client) -> Vec<(Summary, bool)> {
        let mut ended: Vec<_> = self.entries.values_mut().filter(|entry| entry.origin.agent == client.agent).collect();
        ended.retain(|entry| {
            entry.has_unreported_end() && self.inboxes.may_go(entry.origin.connection, client.connection)
        });
        ended.sort_by_key(|entry| entry.order);
        let endings = ended.into_iter().map(|entry| {
            let session = entry.session.clone();
            entry.note_reported(&session.snapshot);
            let mut told = self.inboxes.of(&client.agent).flat_map(|queued| queued.news.ended());
            (session, told.any(|told| told.profile.id == *entry.id()))
        });
        endings.collect()
    }

    pub fn has_events_for(&self, client: &Client) -> bool {
        self.queued_for(client).next().is_some()
            || self.inboxes.by_agent.get(&client.agent).is_some_and(|it| it.dropped > 0)
    }

    /// The queued events that the client may see, oldest first. Nothing is consumed.
    pub fn peek(&self, client: &Client) -> Vec<(AgentId, Event)> {
        let mut events = Vec::new();
        for (agent, inbox) in self.inboxes.by_agent.iter().filter(|(agent, _)| client.may_see(agent)) {
            let queued = inbox.queue.iter().map(|queued| self.render(client.voice, queued));
            events.extend(render::dropped(inbox.dropped).into_iter().chain(queued).map(|event| (agent.clone(), event)));
        }
        events.sort_by_key(|(_, event)| event.id);
        events
    }

    pub fn newest_event(&self) -> u64 {
        self.inboxes.last_id
    }

    /// Whether the agent has an event with this id or a later one.
    pub fn has_event_from(&self, agent: &AgentId, first: u64) -> bool {
        self.inboxes.of(agent).any(|queued| queued.id >= first)
    }

    /// Whether any event would end with the gateway.
    pub fn has_unstored_event(&self) -> bool {
        self.inboxes.all().any(|queued| queued.reminder.is_none())
    }

    /// Whether any agent has an event of this kind.
    pub fn holds(&self, kind: EventKind) -> bool {
        self.inboxes.all().any(|queued| queued.news.kind() == kind)
    }

    pub(super) fn render(&self, voice: Voice, queued: &Queued) -> Event {
        let is_kept =
            |session: &Summary| self.get(&session.profile.id).is_some_and(|it| it.retention != Retention::Removed);
        render::event(voice, queued.id, &queued.news, !queued.news.subject().is_some_and(is_kept))
    }

    fn queued_for(&self, client: &Client) -> impl Iterator<Item = &Queued> {
        let connection = client.connection;
        self.inboxes.of(&client.agent).filter(move |queued| self.inboxes.may_go(queued.connection, connection))
    }

    fn consume(&mut self, agent: &AgentId, ids: &BTreeSet<u64>) -> usize {
        let taken = self.inboxes.take(agent, |queued| ids.contains(&queued.id));
        taken.iter().flat_map(|queued| queued.news.ended()).for_each(|session| self.note_shown(session));
        taken.len()
    }
}
