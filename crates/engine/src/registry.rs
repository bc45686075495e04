//! The sessions of an engine, and how long finished ones are kept. Nothing live is ever evicted.
//!
//! Its lock is held only to look up, insert or remove, and never together with a session's.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use crate::job::Job;
use crate::notice::{Notice, Shelf};
use crate::session::Session;
use crate::{Refusal, Settings};

/// Foreground runs whose output did not fit, kept for each owner so that `log` can show the rest.
const MAX_OVERFLOW: usize = 5;

/// Receives notices. It must not call back into the engine.
pub(crate) type Listener = Arc<dyn Fn(Notice) + Send + Sync>;

pub(crate) struct Registry {
    pub listener: Listener,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    sessions: HashMap<String, Arc<Session>>,
    /// In the order in which they finished.
    finished: VecDeque<Finished>,
    live_by_owner: HashMap<String, usize>,
    closed: bool,
}

struct Finished {
    session: Arc<Session>,
    shelf: Shelf,
    chars: usize,
    expiry: AbortHandle,
}

impl Drop for Finished {
    fn drop(&mut self) {
        self.expiry.abort();
    }
}

/// One of an owner's `maxRunning` places, held from before a spawn until the tree is gone.
pub(crate) struct Place {
    registry: Arc<Registry>,
    owner: String,
}

impl Drop for Place {
    fn drop(&mut self) {
        let live = &mut self.registry.shelves.lock().live_by_owner;
        match live.get_mut(&self.owner) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(live.remove(&self.owner)),
        }
    }
}

impl Registry {
    pub fn new(listener: Listener) -> Arc<Self> {
        Arc::new(Self { listener, shelves: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, job: &Job) -> Result<Place, Refusal> {
        let mut shelves = self.shelves.lock();
        if shelves.closed {
            return Err(Refusal::new("meanwhile is stopping, so nothing ran. Try again."));
        }
        let live = shelves.live_by_owner.entry(job.owner.clone()).or_default();
        if *live >= job.settings.max_running {
            return Err(Refusal::new(format!(
                "{live} sessions are live, which is the limit, so nothing ran. \
                 Kill or wait for one, or raise tools.exec.maxRunning."
            )));
        }
        *live += 1;
        Ok(Place { registry: self.clone(), owner: job.owner.clone() })
    }

    /// Adds a session, and says whether the registry is still open.
    pub fn insert(&self, session: Arc<Session>) -> bool {
        let mut shelves = self.shelves.lock();
        shelves.sessions.insert(session.facts.id.clone(), session);
        !shelves.closed
    }

    pub fn get(&self, id: &str) -> Option<Arc<Session>> {
        self.shelves.lock().sessions.get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.shelves.lock().sessions.values().cloned().collect()
    }

    /// Admits nothing more.
    pub fn close(&self) {
        self.shelves.lock().closed = true;
    }

    /// Takes a session out without a notice.
    pub fn take(&self, id: &str) -> Option<Arc<Session>> {
        let mut shelves = self.shelves.lock();
        shelves.finished.retain(|finished| finished.session.facts.id != id);
        shelves.sessions.remove(id)
    }

    pub fn forget(&self, id: &str) {
        if self.take(id).is_some() {
            (self.listener)(Notice::Forgotten(id.into()));
        }
    }

    /// Starts the retention of a session whose processes are gone, or ends one that nobody wants.
    pub fn retire(self: &Arc<Self>, session: &Arc<Session>, shelf: Shelf, chars: usize) {
        let facts = &session.facts;
        match shelf {
            Shelf::Foreground => return,
            Shelf::Removed => return self.forget(&facts.id),
            Shelf::Background | Shelf::Overflow => {}
        }
        let (registry, id) = (Arc::downgrade(self), facts.id.clone());
        let expired = tokio::time::sleep(Duration::from_millis(facts.settings.cleanup_ms));
        let expiry = tokio::spawn(async move {
            expired.await;
            registry.upgrade().inspect(|registry| registry.forget(&id));
        });
        let evicted = {
            let mut shelves = self.shelves.lock();
            shelves.finished.push_back(Finished {
                session: session.clone(),
                shelf,
                chars,
                expiry: expiry.abort_handle(),
            });
            shelves.surplus(shelf, &facts.owner, &facts.settings)
        };
        for id in evicted {
            self.forget(&id);
        }
    }
}

impl Shelves {
    /// The oldest finished sessions on a shelf, beyond its limits. The newest is never among them.
    fn surplus(&self, shelf: Shelf, owner: &str, settings: &Settings) -> Vec<String> {
        let apart = shelf == Shelf::Overflow;
        let (max_count, max_chars) =
            if apart { (MAX_OVERFLOW, usize::MAX) } else { (settings.max_finished, settings.max_finished_chars) };
        let on_shelf = |kept: &&Finished| kept.shelf == shelf && (!apart || kept.session.facts.owner == owner);
        let mut chars = 0;
        let surplus = self.finished.iter().rev().filter(on_shelf).enumerate().filter(|(newer, kept)| {
            chars += kept.chars;
            *newer > 0 && (*newer >= max_count || chars > max_chars)
        });
        surplus.map(|(_, kept)| kept.session.facts.id.clone()).collect()
    }
}
