//! The gateway's handle on a worker: what it holds, and its life up to the proof of its end.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use meanwhile_session::{SessionId, Snapshot};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::calls::MAX_OPEN_CALLS;
use super::roster::{Message, Roster};
use crate::channel::{Channel, Ending};
use crate::streams::{Stream, Streams};
use crate::wire::{Down, Purpose, Up};

/// How long a worker that was told to stop has, beyond its sessions' grace. Giving it up loses their output, so this is
/// longer than it takes to notice a link that has fallen silent.
const STOP_MARGIN: Duration = Duration::from_secs(10);

pub(crate) struct Worker {
    pub(super) roster: Arc<Roster>,
    outgoing: mpsc::Sender<Down>,
    pub(super) streams: Arc<Streams>,
    pub(super) state: Mutex<State>,
    /// False while the link to its node is down.
    pub(super) reachable: watch::Receiver<bool>,
    ended: watch::Sender<Option<Ending>>,
    /// Wakes whoever waits for it to be idle or busy.
    pub(super) changed: Notify,
    pub(super) missed_pings: AtomicU32,
    /// Ends it without its consent.
    pub(super) abandon: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub calls: HashMap<u64, oneshot::Sender<Up>>,
    /// The sessions that it holds, which are all that it may speak of.
    pub sessions: HashMap<SessionId, Held>,
    /// The finished sessions whose reserves it keeps, as they ended. For these it stays, but counts as idle.
    pub reserves: HashMap<SessionId, Snapshot>,
    leases: usize,
    pub last_call: u64,
    /// Whether it takes no new work.
    pub leaving: bool,
}

/// A session that a worker holds.
#[derive(Clone)]
pub(super) struct Held {
    pub last_known: Snapshot,
    pub retained_chars: usize,
    pub pending_chars: usize,
    pub grace: Duration,
    pub is_stopping: bool,
}

/// Keeps a worker from counting as idle.
pub(crate) struct Lease(pub Arc<Worker>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.lock().leases -= 1;
        self.0.changed.notify_waiters();
        self.0.roster.freed.notify_waiters();
    }
}

impl Worker {
    /// A worker that takes calls at once, and makes them when its channel is open.
    pub fn new(
        roster: &Arc<Roster>,
        reachable: watch::Receiver<bool>,
        open: impl Future<Output = Result<Channel, String>> + Send + 'static,
    ) -> Arc<Self> {
        // Room for each call, its cancellation, and as many stops and releases.
        let (outgoing, queued) = mpsc::channel(4 * MAX_OPEN_CALLS);
        let worker = Arc::new(Self {
            roster: roster.clone(),
            outgoing,
            streams: Arc::default(),
            state: Mutex::default(),
            reachable,
            ended: watch::Sender::new(None),
            changed: Notify::new(),
            missed_pings: AtomicU32::new(0),
            abandon: Notify::new(),
        });
        let this = worker.clone();
        tokio::spawn(async move {
            let ending = match open.await {
                Ok(channel) => this.converse(channel, queued).await,
                Err(complaint) => Ending { confirmed: true, complaint },
            };
            this.state.lock().leaving = true;
            this.streams.lose();
            this.lose_sessions(&ending);
            this.ended.send_replace(Some(ending));
            this.state.lock().calls.clear();
            this.changed.notify_waiters();
            this.roster.freed.notify_waiters();
            (this.roster.listener)(Message::HostsChanged);
        });
        worker
    }

    pub fn is_reachable(&self) -> bool {
        *self.reachable.borrow()
    }

    pub fn takes_work(&self) -> bool {
        !self.state.lock().leaving
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.leases == 0 && state.sessions.is_empty()
    }

    /// Whether no command has processes, or is about to start.
    pub fn runs_nothing(&self) -> bool {
        let state = self.state.lock();
        self.has_ended() || (state.leases == 0 && state.sessions.values().all(|it| it.last_known.life.is_finished()))
    }

    pub fn keeps_reserves(&self) -> bool {
        !self.state.lock().reserves.is_empty()
    }

    /// Whether it has this session, and that may have processes.
    pub fn runs(&self, id: &SessionId) -> bool {
        self.state.lock().sessions.get(id).is_some_and(|held| !held.last_known.life.is_finished())
    }

    /// Its sessions that may have processes.
    pub fn live_ids(&self) -> Vec<SessionId> {
        let state = self.state.lock();
        state
            .sessions
            .iter()
            .filter(|(_, held)| !held.last_known.life.is_finished())
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        self.state.lock().leases += 1;
        self.changed.notify_waiters();
        Lease(self.clone())
    }

    /// Opens a byte stream, which keeps it from counting as idle. While its link is down, the stream only waits.
    pub fn open_stream(self: &Arc<Self>, purpose: Purpose) -> std::io::Result<Stream> {
        self.streams.open(purpose, self.lease())
    }

    /// Asks again whenever its calls, its sessions or its link have changed.
    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        let mut link = self.reachable.clone();
        loop {
            let changed = self.changed.notified();
            if holds() {
                return;
            }
            tokio::select! {
                () = changed => {}
                Ok(()) = link.changed() => {}
            }
        }
    }

    /// Stops it with all its sessions, and returns those whose end is not confirmed. If its link is down that is all
    /// of them, and it stops when the link is back.
    pub async fn stop(&self) -> Vec<SessionId> {
        let held = self.live_ids();
        let grace = {
            let mut state = self.state.lock();
            state.leaving = true;
            state.sessions.values().map(|held| held.grace).max().unwrap_or_default()
        };
        self.post(Down::Leave);
        self.changed.notify_waiters();
        let stopped = async {
            tokio::select! {
                _ = self.ended() => {}
                () = self.fair_chance(grace + STOP_MARGIN) => self.abandon.notify_one(),
            }
            self.ended().await.confirmed
        };
        tokio::select! {
            biased;
            confirmed = stopped => if confirmed { Vec::new() } else { held },
            () = self.unreachable() => self.live_ids(),
        }
    }

    pub async fn ended(&self) -> Ending {
        self.ended
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|ending| ending.clone())
            .unwrap_or_default()
    }

    /// Waits until it has ended, or has been idle and without reserves for this long.
    pub async fn idle_for(&self, patience: Duration) {
        let is_spare = || self.is_idle() && !self.keeps_reserves();
        loop {
            let changed = self.changed.notified();
            if self.has_ended() {
                return;
            } else if !is_spare() {
                changed.await;
            } else if timeout(patience, changed).await.is_err() && is_spare() {
                return;
            }
        }
    }

    /// Ends once the link has been up and not busy for this long, so that a delay can only be the worker's own.
    pub(super) async fn fair_chance(&self, patience: Duration) {
        let mut link = self.reachable.clone();
        loop {
            let is_up = *link.borrow_and_update();
            tokio::select! {
                Ok(()) = link.changed() => {}
                () = sleep(patience), if is_up => return,
                else => return,
            }
        }
    }

    pub(super) async fn unreachable(&self) {
        if self.reachable.clone().wait_for(|reachable| !reachable).await.is_err() {
            // A sandbox has no link that could drop.
            std::future::pending().await
        }
    }

    /// Queues a message. A worker that is this far behind is given up, since a message must never be skipped.
    pub(super) fn post(&self, message: Down) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.outgoing.try_send(message) {
            self.abandon.notify_one();
        }
    }
}
