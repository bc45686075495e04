//! Which queued events each recipient of wakes has been told of.
//!
//! Telling consumes nothing. The record is kept with the event, so it ends when the event leaves its queue.

use std::sync::Arc;

use meanwhile_engine::hosting::Event;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::{Events, MAX_INBOXES, News, State};

/// Conversations that share an agent are few. Past this, the first of them may hear of an event again.
const MAX_TOLD: usize = 32;

/// One place that an agent's wakes go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Recipient {
    Webhook,
    /// The wake command, run for the events of one thread or for those of none.
    Command(Option<String>),
    /// A conversation whose hook waits.
    Hook(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Announcement {
    /// The client's thread that the event belongs to.
    thread: Option<String>,
    told: Vec<Recipient>,
}

impl Announcement {
    /// What came from no connection, such as a scheduled job, goes to the thread that the agent last called from.
    pub fn new(state: &State, agent: &str, connection: Option<u64>) -> Self {
        Self { thread: state.latest_threads.get(agent).filter(|_| connection.is_none()).cloned(), told: Vec::new() }
    }

    fn is_owed_to(&self, recipient: &Recipient) -> bool {
        !self.told.contains(recipient) && !matches!(recipient, Recipient::Command(thread) if *thread != self.thread)
    }
}

impl Events {
    /// The agents that have events.
    pub fn agents(&self) -> Vec<String> {
        self.state.lock().inboxes.keys().cloned().collect()
    }

    /// Says which thread the agent's newest event belongs to.
    pub fn set_thread(&self, agent: &str, thread: &str) {
        if let Some(newest) = self.state.lock().inboxes.get_mut(agent).and_then(|inbox| inbox.queue.back_mut()) {
            newest.announcement.thread = Some(thread.into());
        }
    }

    /// Notes the thread that the agent last called from.
    pub fn saw_thread(&self, agent: &str, thread: &str) {
        let threads = &mut self.state.lock().latest_threads;
        if threads.len() >= MAX_INBOXES && !threads.contains_key(agent) {
            threads.extract_if(|_, _| true).next();
        }
        threads.insert(agent.into(), thread.into());
    }

    /// The news from now on.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<News>> {
        self.news.subscribe()
    }

    /// The thread of each of the agent's events.
    pub fn threads(&self, agent: &str) -> Vec<Option<String>> {
        let state = self.state.lock();
        let queue = state.inboxes.get(agent).into_iter().flat_map(|inbox| &inbox.queue);
        queue.map(|queued| queued.announcement.thread.clone()).collect()
    }

    /// The agent's events, up to the id `last`, that the recipient has yet to hear of.
    pub fn untold(&self, agent: &str, recipient: &Recipient, last: u64) -> Vec<Event> {
        let state = self.state.lock();
        let queue = state.inboxes.get(agent).into_iter().flat_map(|inbox| &inbox.queue);
        let owed = queue.filter(|queued| queued.event.id <= last && queued.announcement.is_owed_to(recipient));
        owed.map(|queued| queued.event.clone()).collect()
    }

    /// Records that it has heard of them.
    pub fn mark_told(&self, agent: &str, recipient: &Recipient, last: u64) {
        let mut state = self.state.lock();
        let queue = state.inboxes.get_mut(agent).into_iter().flat_map(|inbox| &mut inbox.queue);
        for queued in queue.filter(|queued| queued.event.id <= last && queued.announcement.is_owed_to(recipient)) {
            let told = &mut queued.announcement.told;
            if told.len() >= MAX_TOLD {
                told.remove(0);
            }
            told.push(recipient.clone());
        }
    }
}
