//! Calls into a worker. Each is made once, whatever its link does.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_engine::hosting::Wake;
use meanwhile_engine::{ProcessRequest, Reply};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::Worker;
use super::wire::{Down, Request, consumes};

/// Calls that wait for their answers.
pub(super) const MAX_OPEN_CALLS: usize = 4096;

/// Between tries to stop a session whose command is still being started.
const STOP_RETRY: Duration = Duration::from_millis(20);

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
    /// Sends a call, and gives its number and the way to its answer.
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
            consumes: matches!(&request, Request::Process(request) if consumes(request)),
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
}
