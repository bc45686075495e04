//! The gateway's handle on a worker: what it holds, and its life up to the proof of its end.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use meanwhile_engine::hosting::Facts;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::bytes::Bytes;

use super::calls::{MAX_OPEN_CALLS, OpenCall};
use super::wire::Down;
use super::{Channel, Ending};
use crate::gateway::Gateway;

/// How long a worker that was told to stop has, beyond its sessions' grace. Giving it up loses their output, so this is
/// longer than it takes to notice a link that has fallen silent.
const STOP_MARGIN: Duration = Duration::from_secs(10);

pub(crate) struct Worker {
    outgoing: mpsc::Sender<Bytes>,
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
    pub calls: HashMap<u64, OpenCall>,
    /// The sessions that it holds, which are all that it may speak of.
    pub sessions: HashMap<String, Facts>,
    /// Those whose `exec` was answered for it, while its link was down.
    pub answered_early: HashSet<String>,
    leases: usize,
    pub last_call: u64,
    /// Whether it takes no new work.
    pub leaving: bool,
}

impl State {
    /// The `exec` of this session, until the worker has answered it.
    pub fn start_of(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.calls.values_mut().find(|call| call.starts_it && call.session.as_deref() == Some(id))
    }
}

/// Keeps a worker from counting as idle.
pub(crate) struct Lease(pub Arc<Worker>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.lock().leases -= 1;
        self.0.changed.notify_waiters();
    }
}

impl Worker {
    /// A worker that takes calls at once, and makes them when its channel is open.
    pub fn start(
        gateway: &Arc<Gateway>,
        reachable: watch::Receiver<bool>,
        open: impl Future<Output = Result<Channel, String>> + Send + 'static,
    ) -> Arc<Self> {
        // Room for each call, its cancellation, and the pings.
        let (outgoing, queued) = mpsc::channel(3 * MAX_OPEN_CALLS);
        let (state, changed, missed_pings, abandon) = Default::default();
        let worker = Arc::new(Self {
            outgoing,
            state,
            reachable,
            ended: watch::Sender::new(None),
            changed,
            missed_pings,
            abandon,
        });
        let (this, gateway) = (worker.clone(), gateway.clone());
        tokio::spawn(async move {
            let ending = match open.await {
                Ok(channel) => this.converse(&gateway, channel, queued).await,
                Err(complaint) => Ending { confirmed: true, complaint },
            };
            this.state.lock().leaving = true;
            this.lose_sessions(&gateway, &ending);
            this.ended.send_replace(Some(ending));
            this.state.lock().calls.clear();
            this.changed.notify_waiters();
            gateway.changed.notify_waiters();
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

    pub fn session_ids(&self) -> Vec<String> {
        self.state.lock().sessions.keys().cloned().collect()
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        self.state.lock().leases += 1;
        self.changed.notify_waiters();
        Lease(self.clone())
    }

    /// Asks again whenever its calls, its sessions or its link have changed.
    pub(super) async fn until(&self, mut holds: impl FnMut() -> bool) {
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
    pub async fn stop(&self) -> Vec<String> {
        let held = self.session_ids();
        let grace = {
            let mut state = self.state.lock();
            state.leaving = true;
            state.sessions.values().map(|facts| facts.settings.kill_grace_ms).max().unwrap_or_default()
        };
        self.post(&Down::Stop);
        self.changed.notify_waiters();
        let stopped = async {
            tokio::select! {
                _ = self.ended() => {}
                () = self.fair_chance(Duration::from_millis(grace) + STOP_MARGIN) => self.abandon.notify_one(),
            }
            self.ended().await.confirmed
        };
        tokio::select! {
            biased;
            confirmed = stopped => if confirmed { Vec::new() } else { held },
            () = self.unreachable() => self.session_ids(),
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

    /// Waits until it has ended, or has been idle for this long.
    pub async fn idle_for(&self, patience: Duration) {
        loop {
            let changed = self.changed.notified();
            if self.has_ended() {
                return;
            } else if !self.is_idle() {
                changed.await;
            } else if timeout(patience, changed).await.is_err() && self.is_idle() {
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

    pub(super) fn post(&self, message: &Down) {
        if let Ok(frame) = serde_json::to_vec(message) {
            let _ = self.outgoing.try_send(frame.into());
        }
    }
}
