//! Carries the queues through a restart.

use std::collections::HashMap;

use meanwhile_tools::{Event, News, Voice, render};
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::inbox::{Announcement, Queued};

/// The next version reads this, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
struct Packed {
    last_id: u64,
    events: Vec<(String, Event, Announcement)>,
    dropped: Vec<(String, u64)>,
    latest_threads: HashMap<String, String>,
    /// The row of each event that is a reminder.
    #[serde(default)]
    reminders: HashMap<u64, i64>,
}

impl Ledger {
    /// Every queue, for the gateway that follows this one.
    pub fn pack(&self) -> Vec<u8> {
        let threads = self.inboxes.latest_threads.iter().map(|(agent, thread)| (agent.to_string(), thread.clone()));
        let mut packed =
            Packed { last_id: self.inboxes.last_id, latest_threads: threads.collect(), ..Packed::default() };
        for (agent, inbox) in &self.inboxes.by_agent {
            for Queued { id, news, announcement, reminder, .. } in &inbox.queue {
                packed.events.push((
                    agent.to_string(),
                    render::event(Voice::Model, *id, news, false),
                    announcement.clone(),
                ));
                packed.reminders.extend(reminder.map(|row| (*id, row)));
            }
            packed.dropped.push((agent.to_string(), inbox.dropped));
        }
        serde_json::to_vec(&packed).unwrap_or_default()
    }

    /// Takes over the queues of the gateway before this one. It comes before any new event.
    pub fn unpack(&mut self, packed: &[u8]) -> serde_json::Result<()> {
        let Packed { last_id, events, dropped, latest_threads, reminders } = serde_json::from_slice(packed)?;
        let inboxes = &mut self.inboxes;
        inboxes.last_id = inboxes.last_id.max(last_id);
        latest_threads.iter().for_each(|(agent, thread)| inboxes.saw_thread(&agent.as_str().into(), thread));
        for (agent, dropped) in dropped {
            inboxes.by_agent.entry(agent.as_str().into()).or_default().dropped = dropped;
        }
        for (agent, event, announcement) in events {
            let id = event.id;
            let reminder = reminders.get(&event.id).copied();
            let queued = Queued { id, news: News::Worded(event.into()), connection: None, announcement, reminder };
            inboxes.by_agent.entry(agent.as_str().into()).or_default().queue.push_back(queued);
        }
        Ok(())
    }
}
