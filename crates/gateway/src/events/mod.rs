//! Each agent's queue of events, and the heartbeats that announce them.
//!
//! An event leaves its queue once: delivered, withdrawn because a result said the same, or dropped and counted.

mod announcing;
mod restart;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use meanwhile_engine::hosting::{Event, EventKind, count, now_ms};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use self::announcing::Announcement;
pub(crate) use self::announcing::Recipient;
use crate::access::Client;

const MAX_QUEUED: usize = 100;

/// Agents that never come back for their events must not pile up.
const MAX_INBOXES: usize = 4096;

/// The text of the events in one result. More would crowd out the result itself, so the rest wait for the next.
const MAX_DELIVERED_BYTES: usize = 16_000;

pub(crate) const HEARTBEAT_WINDOW: Duration = Duration::from_millis(250);

/// How far a follower may fall behind before it is told that it has missed some.
const FOLLOWER_BACKLOG: usize = 1024;

/// What a follower is shown.
pub(crate) enum News {
    Event { agent: String, event: Box<Event> },
    Heartbeat { agent: String },
}

pub(crate) struct Events {
    state: Mutex<State>,
    news: broadcast::Sender<Arc<News>>,
}

#[derive(Default)]
struct State {
    inboxes: HashMap<String, Inbox>,
    open_connections: HashSet<u64>,
    /// The agents for whom a heartbeat is about to be sent.
    beating: HashSet<String>,
    /// The thread that each agent last called from.
    latest_threads: HashMap<String, String>,
    last_id: u64,
}

#[derive(Default)]
struct Inbox {
    queue: VecDeque<Queued>,
    dropped: u64,
}

struct Queued {
    event: Event,
    connection: Option<u64>,
    announcement: Announcement,
}

impl State {
    /// Whether news of a command from this connection may go to the client.
    fn is_for(open: &HashSet<u64>, origin: Option<u64>, client: &Client) -> bool {
        origin == client.connection || origin.is_none_or(|origin| !open.contains(&origin))
    }

    fn retain(&mut self, agent: &str, keep: impl FnMut(&Queued) -> bool) {
        if let Some(inbox) = self.inboxes.get_mut(agent) {
            inbox.queue.retain(keep);
        }
        self.remove_if_empty(agent);
    }

    fn remove_if_empty(&mut self, agent: &str) {
        if self.inboxes.get(agent).is_some_and(|inbox| inbox.queue.is_empty() && inbox.dropped == 0) {
            self.inboxes.remove(agent);
        }
    }
}

impl Events {
    pub fn new() -> Arc<Self> {
        // Ids go on rising over a restart, so one that a client kept never means another event.
        let state = State { last_id: now_ms().saturating_mul(1000), ..State::default() };
        Arc::new(Self { state: Mutex::new(state), news: broadcast::Sender::new(FOLLOWER_BACKLOG) })
    }

    pub fn connection_opened(&self, connection: u64) {
        self.state.lock().open_connections.insert(connection);
    }

    pub fn connection_closed(&self, connection: u64) {
        self.state.lock().open_connections.remove(&connection);
    }

    /// Whether news of a command that came from this connection may go to the client.
    pub fn is_for(&self, origin: Option<u64>, client: &Client) -> bool {
        State::is_for(&self.state.lock().open_connections, origin, client)
    }

    /// Queues an event, and asks for a heartbeat.
    pub fn push(self: &Arc<Self>, agent: &str, connection: Option<u64>, mut event: Event) {
        let mut state = self.state.lock();
        state.last_id += 1;
        event.id = state.last_id;
        if state.inboxes.len() >= MAX_INBOXES && !state.inboxes.contains_key(agent) {
            let newest = |inbox: &Inbox| inbox.queue.back().map(|queued| queued.event.id);
            let stalest = state.inboxes.iter().min_by_key(|(_, inbox)| newest(inbox)).map(|(agent, _)| agent.clone());
            state.inboxes.remove(&stalest.unwrap_or_default());
            tracing::warn!("{MAX_INBOXES} agents have unread events; those of the longest absent were dropped");
        }
        let announcement = Announcement::new(&state, agent, connection);
        let inbox = state.inboxes.entry(agent.into()).or_default();
        if inbox.queue.len() >= MAX_QUEUED {
            inbox.queue.pop_front();
            inbox.dropped += 1;
        }
        inbox.queue.push_back(Queued { event: event.clone(), connection, announcement });
        if state.beating.insert(agent.into()) {
            tokio::spawn(self.clone().beat(agent.into(), event.id));
        }
        let _ = self.news.send(Arc::new(News::Event { agent: agent.into(), event: Box::new(event) }));
    }

    /// Sends one heartbeat for the events from `first` on, unless the agent has had them all by then.
    async fn beat(self: Arc<Self>, agent: String, first: u64) {
        tokio::time::sleep(HEARTBEAT_WINDOW).await;
        let mut state = self.state.lock();
        state.beating.remove(&agent);
        if state.inboxes.get(&agent).and_then(|inbox| inbox.queue.back()).is_some_and(|last| last.event.id >= first) {
            let _ = self.news.send(Arc::new(News::Heartbeat { agent }));
        }
    }

    /// Removes the agent's events that are no longer news.
    pub fn withdraw(&self, agent: &str, stale: impl Fn(&Event) -> bool) {
        self.state.lock().retain(agent, |queued| !stale(&queued.event));
    }

    /// Consumes the agent's events that have these ids, and says how many. The count of dropped events has the id 0.
    pub fn acknowledge(&self, agent: &str, is_named: impl Fn(u64) -> bool) -> usize {
        let mut state = self.state.lock();
        let Some(inbox) = state.inboxes.get_mut(agent) else { return 0 };
        let of_dropped = is_named(0) && std::mem::take(&mut inbox.dropped) > 0;
        let named = inbox.queue.iter().filter(|queued| is_named(queued.event.id)).count();
        state.retain(agent, |queued| !is_named(queued.event.id));
        named + usize::from(of_dropped)
    }

    /// The id of the newest event.
    pub fn newest(&self) -> u64 {
        self.state.lock().last_id
    }

    /// How many events wait, for all agents.
    pub fn queued(&self) -> usize {
        self.state.lock().inboxes.values().map(|inbox| inbox.queue.len()).sum()
    }

    /// Whether any agent has an event of this kind.
    pub fn holds(&self, kind: EventKind) -> bool {
        self.state.lock().inboxes.values().flat_map(|inbox| &inbox.queue).any(|queued| queued.event.kind == kind)
    }

    /// Whether the agent has such an event.
    pub fn has(&self, agent: &str, is_such: impl Fn(&Event) -> bool) -> bool {
        self.state
            .lock()
            .inboxes
            .get(agent)
            .is_some_and(|inbox| inbox.queue.iter().any(|queued| is_such(&queued.event)))
    }

    pub fn has_any_for(&self, client: &Client) -> bool {
        let state = self.state.lock();
        let is_theirs = |queued: &Queued| State::is_for(&state.open_connections, queued.connection, client);
        state.inboxes.get(&client.agent).is_some_and(|inbox| inbox.dropped > 0 || inbox.queue.iter().any(is_theirs))
    }

    /// Takes the client's events up to the id `newest`, and says how many more of them wait.
    pub fn take(&self, client: &Client, newest: u64) -> (Vec<Event>, u64) {
        let state = &mut *self.state.lock();
        let Some(inbox) = state.inboxes.get_mut(&client.agent) else { return (Vec::new(), 0) };
        let mut taken = Vec::from_iter(dropped(std::mem::take(&mut inbox.dropped)));
        let (mut bytes, mut waiting) = (0, 0);
        inbox.queue.retain(|queued| {
            if queued.event.id > newest || !State::is_for(&state.open_connections, queued.connection, client) {
                return true;
            }
            let full = bytes > MAX_DELIVERED_BYTES;
            if full {
                waiting += 1;
            } else {
                bytes += queued.event.text.len();
                taken.push(queued.event.clone());
            }
            full
        });
        state.remove_if_empty(&client.agent);
        (taken, waiting)
    }

    /// The queued events that the client may see, oldest first, and the news that follows them. Nothing is consumed.
    pub fn follow(&self, client: &Client) -> (Vec<(String, Event)>, broadcast::Receiver<Arc<News>>) {
        let state = self.state.lock();
        let mut queued = Vec::new();
        for (agent, inbox) in state.inboxes.iter().filter(|(agent, _)| client.may_see(agent)) {
            let events =
                dropped(inbox.dropped).into_iter().chain(inbox.queue.iter().map(|queued| queued.event.clone()));
            queued.extend(events.map(|event| (agent.clone(), event)));
        }
        queued.sort_by_key(|(_, event)| event.id);
        (queued, self.news.subscribe())
    }
}

/// The event that stands for those that were lost, if any were.
pub(crate) fn dropped(number: u64) -> Option<Event> {
    (number > 0).then(|| {
        let text = format!(
            "the queue was full, and dropped {}. process list shows the sessions.",
            count(number, "older event")
        );
        let mut event = Event::new(EventKind::Dropped, text);
        event.dropped = Some(number);
        event
    })
}

/// An event as a follower gets it.
pub(crate) fn event_fields(agent: &str, event: &Event) -> Value {
    let mut fields = json!(event);
    fields["agent"] = agent.into();
    fields
}

pub(crate) fn heartbeat_fields(agent: &str) -> Value {
    json!({"kind": "heartbeat", "agent": agent})
}
