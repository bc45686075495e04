//! Whose each session is, and how it stood when its engine last said. The engines hold everything else.

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_engine::hosting::{Ids, Job, Shelf, Standing};
use tokio::time::Instant;

use crate::access::Client;
use crate::worker::Worker;

pub(crate) struct Directory {
    ids: Ids,
    entries: HashMap<String, Entry>,
    admitted: u64,
    /// When a session was last forgotten.
    pub last_forgotten: Instant,
}

pub(crate) struct Entry {
    pub owner: String,
    /// The connection that started it.
    pub connection: Option<u64>,
    /// The client's thread that started it.
    pub thread: Option<String>,
    pub standing: Standing,
    /// Whether its owner has been told that it ended.
    pub end_reported: bool,
    /// The worker that holds it, unless the gateway's own engine does.
    pub worker: Option<Arc<Worker>>,
    /// Output that the worker gave to a call which had been given up by then.
    pub unpolled: String,
    /// Its place in the order of admission.
    order: u64,
}

impl Entry {
    pub fn id(&self) -> &str {
        self.standing.details.session_id.as_deref().unwrap_or_default()
    }

    pub fn is_listed(&self) -> bool {
        matches!(self.standing.shelf, Shelf::Foreground | Shelf::Background)
    }

    pub fn has_ended(&self) -> bool {
        self.standing.details.exit_reason.is_some()
    }
}

impl Directory {
    pub fn new() -> Self {
        Self { ids: Ids::default(), entries: HashMap::new(), admitted: 0, last_forgotten: Instant::now() }
    }

    pub fn issue_id(&mut self) -> String {
        self.ids.issue()
    }

    /// Enters a job that is about to start.
    pub fn admit(&mut self, job: &Job, client: &Client, worker: Option<Arc<Worker>>) {
        let facts = job.facts();
        let mut details = facts.details();
        details.command = Some(facts.command);
        self.admitted += 1;
        let entry = Entry {
            owner: job.owner.clone(),
            connection: client.connection,
            thread: client.thread.clone(),
            standing: Standing { shelf: Shelf::Foreground, details },
            end_reported: false,
            worker,
            unpolled: String::new(),
            order: self.admitted,
        };
        self.entries.insert(job.id.clone(), entry);
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.get(id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.get_mut(id)
    }

    pub fn forget(&mut self, id: &str) {
        self.entries.remove(id);
        self.last_forgotten = Instant::now();
    }

    pub fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.values_mut()
    }

    /// How many sessions are live, and how many finished ones are listed.
    pub fn live_and_finished(&self) -> (usize, usize) {
        let live = self.all().filter(|entry| entry.standing.is_live()).count();
        (live, self.all().filter(|entry| entry.is_listed() && !entry.standing.is_live()).count())
    }

    /// The sessions that a client can name, newest first.
    pub fn visible_to(&self, client: &Client) -> Vec<&Entry> {
        let is_visible = |entry: &&Entry| client.may_see(&entry.owner) && entry.standing.shelf != Shelf::Removed;
        let mut visible: Vec<_> = self.all().filter(is_visible).collect();
        visible.sort_by_key(|entry| std::cmp::Reverse(entry.order));
        visible
    }
}
