//! Which worker holds each session that is not on this machine, and who hears what happens to them all.

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_session::{Machine, Notice, SessionId, Snapshot};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::attempt::Attempt;
use super::handle::Worker;

/// What the hosts say unasked.
#[derive(Debug)]
pub enum Message {
    Notice(Box<Notice>),
    /// These sessions went with their worker, and now stand so.
    Lost(Vec<(SessionId, Snapshot)>),
    /// A link has dropped or come back, or a worker has ended.
    HostsChanged,
    /// A sandboxed command has asked its proxy for a host.
    Connection(Box<Attempt>),
}

/// Whether a session can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Reachable,
    /// The link to its node is down.
    Unreachable,
    /// The same, and it is to be stopped, so nobody can tell what has become of its processes.
    StopInDoubt,
}

pub(crate) struct Roster {
    /// This machine, to which a worker's sessions move when they finish or are lost.
    pub machine: Machine,
    pub listener: Arc<dyn Fn(Message) + Send + Sync>,
    pub(super) workers: Mutex<HashMap<SessionId, Arc<Worker>>>,
    /// The workers that still hold the reserves of sessions which have moved here.
    pub(super) reserves: Mutex<HashMap<SessionId, Arc<Worker>>>,
    /// Wakes the commands that wait for a slot.
    pub freed: Notify,
}

impl Roster {
    pub fn new(listener: impl Fn(Message) + Send + Sync + 'static) -> Arc<Self> {
        let listener = Arc::new(listener);
        let hears = listener.clone();
        let machine = Machine::new(move |notice| hears(Message::Notice(Box::new(notice))));
        Arc::new(Self {
            machine,
            listener,
            workers: Mutex::default(),
            reserves: Mutex::default(),
            freed: Notify::new(),
        })
    }

    /// The worker that holds a finished session's reserve.
    pub fn reserve_of(&self, id: &SessionId) -> Option<Arc<Worker>> {
        self.reserves.lock().get(id).cloned()
    }

    pub fn worker_of(&self, id: &SessionId) -> Option<Arc<Worker>> {
        self.workers.lock().get(id).cloned()
    }
}
