//! Carries the queues through a restart.

use std::collections::HashMap;

use meanwhile_engine::hosting::Event;
use serde::{Deserialize, Serialize};

use super::{Announcement, Events, Queued};

/// The next version reads this, so a new field needs a default.
#[derive(Serialize, Deserialize)]
struct Packed {
    last_id: u64,
    events: Vec<(String, Event, Announcement)>,
    dropped: Vec<(String, u64)>,
    latest_threads: HashMap<String, String>,
}

impl Events {
    /// Every queue, for the gateway that follows this one.
    pub fn pack(&self) -> Vec<u8> {
        let state = self.state.lock();
        let (last_id, latest_threads) = (state.last_id, state.latest_threads.clone());
        let mut packed = Packed { last_id, events: Vec::new(), dropped: Vec::new(), latest_threads };
        for (agent, inbox) in &state.inboxes {
            let copy = |queued: &Queued| (agent.clone(), queued.event.clone(), queued.announcement.clone());
            packed.events.extend(inbox.queue.iter().map(copy));
            packed.dropped.push((agent.clone(), inbox.dropped));
        }
        serde_json::to_vec(&packed).unwrap_or_default()
    }

    /// Takes over the queues of the gateway before this one. It comes before any new event.
    pub fn unpack(&self, packed: &[u8]) {
        let Ok(Packed { last_id, events, dropped, latest_threads }) = serde_json::from_slice(packed) else {
            return tracing::warn!("this version cannot read the events from before the restart; they are lost");
        };
        let mut state = self.state.lock();
        state.last_id = state.last_id.max(last_id);
        state.latest_threads = latest_threads;
        for (agent, dropped) in dropped {
            state.inboxes.entry(agent).or_default().dropped = dropped;
        }
        for (agent, event, announcement) in events {
            state.inboxes.entry(agent).or_default().queue.push_back(Queued { event, connection: None, announcement });
        }
    }
}
