//! Requests to a worker. Each is made once, whatever its link does, and a late answer is simply let go.

use std::sync::Arc;

use meanwhile_session::clock::now_ms;
use meanwhile_session::{Answer, Error, Request, SessionId, Snapshot};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::handle::{Held, Worker};
use super::roster::Reach;
use crate::wire::{Down, Start, Up};

/// Calls that wait for their answers.
pub(super) const MAX_OPEN_CALLS: usize = 4096;

/// Why a request got no answer.
#[derive(Debug)]
pub enum Failure {
    Session(Error),
    /// The link to its node is down. An act that `was_sent` is done once, when the link is back.
    Unreachable {
        was_sent: bool,
    },
    /// Its worker is ending or has too many calls open, so nothing was sent.
    Overloaded,
}

/// A call that has been sent. Dropping it cancels the wait.
pub(crate) struct OpenCall<'a> {
    worker: &'a Worker,
    number: u64,
    answer: oneshot::Receiver<Up>,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.worker.state.lock().calls.remove(&self.number).is_some() {
            self.worker.post(Down::Cancel(self.number));
        }
    }
}

impl OpenCall<'_> {
    /// What the worker says, or `None` if it ends first. While its link is down, this waits until `deadline`.
    async fn response(mut self, deadline: Instant) -> Result<Option<Up>, Failure> {
        let out_of_reach = async {
            sleep_until(deadline).await;
            self.worker.unreachable().await;
        };
        tokio::select! {
            biased;
            answer = &mut self.answer => Ok(answer.ok()),
            () = out_of_reach => Err(Failure::Unreachable { was_sent: true }),
        }
    }

    /// The same for a request to a session.
    pub async fn answer(self, deadline: Instant) -> Result<Option<Answer>, Failure> {
        match self.response(deadline).await? {
            Some(Up::Answer(_, answer)) => answer.map(|answer| Some(*answer)).map_err(Failure::Session),
            _ => Ok(None),
        }
    }
}

impl Worker {
    fn call(&self, message: impl FnOnce(u64) -> Down) -> Result<OpenCall<'_>, Failure> {
        let (sender, answer) = oneshot::channel();
        let mut state = self.state.lock();
        if self.has_ended() || state.calls.len() >= MAX_OPEN_CALLS {
            return Err(Failure::Overloaded);
        }
        state.last_call += 1;
        let number = state.last_call;
        state.calls.insert(number, sender);
        self.post(message(number));
        self.changed.notify_waiters();
        Ok(OpenCall { worker: self, number, answer })
    }

    /// Starts a session there, and sends its first request along.
    pub fn start(self: &Arc<Self>, id: &SessionId, start: Start, request: Request) -> Result<OpenCall<'_>, Failure> {
        let held = Held {
            last_known: Snapshot { started_at: now_ms(), ..Snapshot::default() },
            retained_chars: start.spec.retained_chars,
            pending_chars: start.spec.pending_chars,
            grace: start.spec.grace,
            is_stopping: false,
        };
        let call =
            self.call(|call| Down::Ask { call, id: id.clone(), start: Some(start.into()), request: request.into() })?;
        self.state.lock().sessions.insert(id.clone(), held);
        self.roster.workers.lock().insert(id.clone(), self.clone());
        Ok(call)
    }

    pub fn ask(&self, id: &SessionId, request: Request) -> Result<OpenCall<'_>, Failure> {
        self.call(|call| Down::Ask { call, id: id.clone(), start: None, request: request.into() })
    }

    /// How those of these sessions stand that it holds. `None` if it does not answer.
    pub async fn snapshots(&self, ids: Vec<SessionId>) -> Option<Vec<(SessionId, Snapshot)>> {
        let call = self.call(|call| Down::Snapshots { call, ids: ids.clone() }).ok()?;
        let Some(Up::Snapshots(_, mut snapshots)) = call.response(Instant::now()).await.ok()? else { return None };
        // It may have been taken over, and speak of another's session.
        let ids: std::collections::HashSet<_> = ids.into_iter().collect();
        snapshots.retain(|(id, _)| ids.contains(id));
        Some(snapshots)
    }

    /// Which of its own sessions has a connection from this local port.
    pub(super) async fn connector(&self, port: u16) -> Option<SessionId> {
        if let [only] = &self.live_ids()[..] {
            return Some(only.clone());
        }
        let call = self.call(|call| Down::Connector { call, port }).ok()?;
        let Some(Up::Connector(_, id)) = call.response(Instant::now()).await.ok()? else { return None };
        id.filter(|id| self.state.lock().sessions.contains_key(id))
    }

    /// Has a session stopped: now, or when the link is back.
    pub fn stop_session(&self, id: &SessionId) {
        if self.note_stop(id) {
            self.post(Down::Stop(id.clone()));
        }
    }

    /// Notes that a session is to be stopped, and says whether that is new.
    pub fn note_stop(&self, id: &SessionId) -> bool {
        self.state.lock().sessions.get_mut(id).is_some_and(|held| !std::mem::replace(&mut held.is_stopping, true))
    }

    /// Lets go of a session that has finished.
    pub fn release(&self, id: &SessionId) {
        self.state.lock().reserves.remove(id);
        self.roster.reserves.lock().remove(id);
        self.post(Down::Release(id.clone()));
        self.vacate(id);
    }

    pub fn trim_reserve(&self, id: &SessionId, bytes: usize) {
        if bytes == 0 && self.state.lock().reserves.contains_key(id) {
            self.release(id);
        } else {
            self.post(Down::TrimReserve(id.clone(), bytes));
        }
    }

    /// From now on, the session does not make it busy.
    pub(super) fn vacate(&self, id: &SessionId) {
        self.state.lock().sessions.remove(id);
        self.roster.workers.lock().remove(id);
        self.changed.notify_waiters();
        self.roster.freed.notify_waiters();
    }

    pub fn reach(&self, id: &SessionId) -> Reach {
        let state = self.state.lock();
        match state.sessions.get(id) {
            Some(held) if !self.is_reachable() && (held.is_stopping || state.leaving) => Reach::StopInDoubt,
            Some(_) if !self.is_reachable() => Reach::Unreachable,
            _ => Reach::Reachable,
        }
    }
}
