//! The gateway's handle on a worker: calls into it, and its life from the first byte to the proof of its end.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use meanwhile_engine::hosting::{Facts, Wake};
use meanwhile_engine::{Action, ProcessRequest, Reply};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, FramedWrite};

use super::wire::{self, Down, Request};
use super::{Channel, Ending};
use crate::gateway::Gateway;

/// Calls that wait for their answers. The queue has room for each, its cancellation, and the pings.
const MAX_OPEN_CALLS: usize = 4096;

/// A worker that has work to do is asked this often whether it lives, and given up after this many silences.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const MAX_MISSED_PINGS: u32 = 5;

/// A container's runtime may have to unpack an image first.
const START_PATIENCE: Duration = Duration::from_secs(60);

/// Between tries to stop a session whose command is still being started.
const STOP_RETRY: Duration = Duration::from_millis(20);

/// How long a worker that was told to stop has, beyond its sessions' grace.
const STOP_MARGIN: Duration = Duration::from_secs(4);

pub(crate) struct Worker {
    outgoing: mpsc::Sender<Bytes>,
    pub(super) state: Mutex<State>,
    /// False while the link to its node is down.
    reachable: watch::Receiver<bool>,
    ended: watch::Sender<Option<Ending>>,
    /// Wakes whoever waits for it to be idle or busy.
    pub(super) changed: Notify,
    missed_pings: AtomicU32,
    /// Ends it without its consent.
    abandon: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub calls: HashMap<u64, OpenCall>,
    /// The sessions that it holds, which are all that it may speak of.
    pub sessions: HashMap<String, Facts>,
    /// Those whose `exec` was answered for it, while its link was down.
    pub answered_early: HashSet<String>,
    leases: usize,
    last_call: u64,
    /// Whether it takes no new work.
    leaving: bool,
}

impl State {
    /// The `exec` of this session, until the worker has answered it.
    pub fn start_of(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.calls.values_mut().find(|call| call.starts_it && call.session.as_deref() == Some(id))
    }
}

pub(super) struct OpenCall {
    pub session: Option<String>,
    pub starts_it: bool,
    /// For an `exec`: whether cancelling it stops its command.
    pub is_foreground: bool,
    /// For an `exec`: what the worker has said of its session ahead of the answer.
    pub was_forgotten: bool,
    pub was_announced: bool,
    /// Whether the output in its answer is gone from the worker.
    pub consumes: bool,
    pub reply: oneshot::Sender<Reply>,
}

pub(crate) enum Answer {
    Reply(Box<Reply>),
    /// The link is down. The call will be made once, when it is back.
    Unreachable,
    /// The worker has ended, and the gateway's engine has what is left of its sessions.
    Gone,
    /// Too many calls are open, so this one was not made.
    Overloaded,
}

/// Keeps a worker from counting as idle.
pub(crate) struct Lease(pub Arc<Worker>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.lock().leases -= 1;
        self.0.changed.notify_waiters();
    }
}

/// Cancels a call when dropped, unless it has been answered.
struct Cancel<'a>(&'a Worker, Option<u64>);

impl Drop for Cancel<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.1.filter(|call| self.0.state.lock().calls.contains_key(call)) {
            self.0.post(&Down::Cancel(call));
            self.0.changed.notify_waiters();
        }
    }
}

impl Worker {
    /// A worker that takes calls at once, and makes them when its channel is open.
    pub fn start(
        gateway: &Arc<Gateway>,
        reachable: watch::Receiver<bool>,
        open: impl Future<Output = Result<Channel, String>> + Send + 'static,
    ) -> Arc<Self> {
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

    /// Whether a call takes the output that it gives.
    pub fn consumes(request: &ProcessRequest) -> bool {
        !request.onlooker && matches!(request.action, Action::Poll(_) | Action::Wait(_) | Action::Send(_, Some(_)))
    }

    /// Sends a call, which is made once whatever the link does.
    pub(super) fn begin(&self, request: Request) -> Result<(u64, oneshot::Receiver<Reply>), Answer> {
        let (reply, answer) = oneshot::channel();
        let mut state = self.state.lock();
        if self.has_ended() {
            return Err(Answer::Gone);
        } else if state.calls.len() >= MAX_OPEN_CALLS {
            return Err(Answer::Overloaded);
        }
        if let Request::Exec(job, _) = &request {
            state.sessions.insert(job.id.clone(), job.facts());
        }
        let open = OpenCall {
            session: request.session().map(str::to_owned),
            starts_it: matches!(request, Request::Exec(..)),
            is_foreground: matches!(&request, Request::Exec(job, _) if !job.request.background),
            was_forgotten: false,
            was_announced: false,
            consumes: matches!(&request, Request::Process(request) if Self::consumes(request)),
            reply,
        };
        state.last_call += 1;
        let call = state.last_call;
        state.calls.insert(call, open);
        self.post(&Down::Call(call, request));
        self.changed.notify_waiters();
        Ok((call, answer))
    }

    /// Makes a call. While the link is down it waits until `deadline`. Dropping the future cancels the call.
    pub async fn ask(&self, request: Request, deadline: Instant) -> Answer {
        let becomes_session = matches!(&request, Request::Exec(job, _) if job.wake != Wake::Never);
        let (call, answer) = match self.begin(request) {
            Ok(begun) => begun,
            Err(answer) => return answer,
        };
        let mut cancel = Cancel(self, Some(call));
        let out_of_reach = async {
            sleep_until(deadline).await;
            self.unreachable().await;
        };
        tokio::select! {
            biased;
            reply = answer => reply.map_or(Answer::Gone, |reply| Answer::Reply(Box::new(reply))),
            () = out_of_reach => {
                let state = &mut *self.state.lock();
                if let Some(open) = state.calls.get_mut(&call).filter(|_| becomes_session) {
                    (cancel.1, open.is_foreground) = (None, false);
                    state.answered_early.extend(open.session.clone().filter(|_| !open.was_announced));
                }
                Answer::Unreachable
            }
        }
    }

    /// Makes a `kill` or `remove`. It goes on without its caller, also past a worker that has yet to start the command.
    pub async fn ask_to_stop(self: &Arc<Self>, request: ProcessRequest) -> Answer {
        let this = self.clone();
        let insisting = tokio::spawn(async move {
            loop {
                let is_starting = this.state.lock().start_of(&request.session_id).is_some();
                let answer = match this.begin(Request::Process(Box::new(request.clone()))) {
                    Ok((_, answer)) => answer.await,
                    Err(answer) => return answer,
                };
                match answer {
                    Ok(reply) if reply.is_error() && is_starting => sleep(STOP_RETRY).await,
                    Ok(reply) => return Answer::Reply(Box::new(reply)),
                    Err(_) => return Answer::Gone,
                }
            }
        });
        tokio::select! {
            biased;
            answer = insisting => answer.unwrap_or(Answer::Gone),
            () = self.unreachable() => Answer::Unreachable,
        }
    }

    /// Whether calls about this session can be made. One that was answered early is in the foreground as far as the
    /// worker knows, so that its `exec` would repeat what a poll took.
    pub fn is_ready_for(&self, id: &str) -> bool {
        let mut state = self.state.lock();
        self.has_ended()
            || (self.is_reachable() && !(state.answered_early.contains(id) && state.start_of(id).is_some()))
    }

    pub async fn ready_for(&self, id: &str) {
        self.until(|| self.is_ready_for(id)).await;
    }

    /// Asks again whenever its calls, its sessions or its link have changed.
    async fn until(&self, mut holds: impl FnMut() -> bool) {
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
            if timeout(Duration::from_millis(grace) + STOP_MARGIN, self.ended()).await.is_err() {
                self.abandon.notify_one();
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
        let ending = self.ended.subscribe().wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone());
        ending.unwrap_or(Ending { confirmed: false, complaint: String::new() })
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

    async fn unreachable(&self) {
        if self.reachable.clone().wait_for(|reachable| !reachable).await.is_err() {
            // A sandbox has no link that could drop.
            std::future::pending().await
        }
    }

    fn post(&self, message: &Down) {
        if let Ok(frame) = serde_json::to_vec(message) {
            let _ = self.outgoing.try_send(frame.into());
        }
    }

    async fn converse(&self, gateway: &Gateway, channel: Channel, queued: mpsc::Receiver<Bytes>) -> Ending {
        let Channel { reader, writer, close } = channel;
        let fault = tokio::select! {
            fault = self.listen(gateway, reader) => fault.err(),
            () = speak(writer, queued) => None,
            () = self.until(|| {
                self.doubt_stops(gateway);
                false
            }) => None,
            () = self.abandon.notified() => Some("it did not stop when told to".into()),
        };
        self.state.lock().leaving = true;
        let Ending { confirmed, complaint } = close.await;
        let reasons: Vec<_> = fault.into_iter().chain([complaint]).filter(|reason| !reason.is_empty()).collect();
        Ending { confirmed, complaint: reasons.join("; ") }
    }

    /// Takes in what it says, until it ends or gives cause to be ended.
    async fn listen(&self, gateway: &Gateway, reader: impl AsyncRead + Unpin) -> Result<(), String> {
        let mut reader = BufReader::new(reader);
        let too_slow = async {
            sleep(START_PATIENCE).await;
            if !self.is_reachable() {
                std::future::pending().await
            }
        };
        tokio::select! {
            said = wire::read_marked(&mut reader) => match said {
                Some(said) => wire::check_greeting(&said)?,
                None => return Ok(()),
            },
            () = too_slow => return Err(format!("it did not start within {START_PATIENCE:?}")),
        }
        let mut frames = FramedRead::new(reader, wire::frames());
        let read = async {
            while let Some(frame) = frames.next().await {
                self.missed_pings.store(0, Ordering::Relaxed);
                self.take_in(gateway, &frame.map_err(|error| format!("it sent a bad frame ({error})"))?)?;
                // An answer leaves first, or it would carry the events that came after it.
                tokio::task::yield_now().await;
            }
            Ok(())
        };
        tokio::select! {
            outcome = read => outcome,
            () = self.stalled() => Err("it stopped answering".into()),
        }
    }

    /// Ends when it has work and does not answer. An idle worker is left in peace.
    async fn stalled(&self) {
        let mut link = self.reachable.clone();
        loop {
            let changed = self.changed.notified();
            let has_work = {
                let state = self.state.lock();
                !state.sessions.is_empty() || !state.calls.is_empty()
            };
            if !has_work {
                changed.await;
                continue;
            }
            sleep(PING_INTERVAL).await;
            // Behind a link that is down, was down or is busy, silence may be the link's.
            if link.has_changed().unwrap_or(false) | !*link.borrow_and_update() {
                self.missed_pings.store(0, Ordering::Relaxed);
            } else if self.missed_pings.fetch_add(1, Ordering::Relaxed) > MAX_MISSED_PINGS {
                return;
            } else {
                self.post(&Down::Ping);
            }
        }
    }
}

/// Writes what is queued. After a failed write it waits, so that what the worker said last is still read.
async fn speak(writer: impl AsyncWrite + Unpin, mut queued: mpsc::Receiver<Bytes>) {
    let mut frames = FramedWrite::new(writer, wire::frames());
    while let Some(frame) = queued.recv().await {
        if frames.send(frame).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
