//! `process` on a worker.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_engine::hosting::{Effect, Shelf, millis};
use meanwhile_engine::{Action, Cleanup, ProcessRequest, Refusal, Reply, WokeOn};
use tokio::time::{Instant, timeout_at};

use super::UNREACHABLE;
use crate::gateway::Gateway;
use crate::worker::wire::{MAX_CHARS, Request};
use crate::worker::{Answer, Worker};

/// Once the link is back, how long any call waits for the worker to catch up with a command that was sent before.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(2);

const CATCHING_UP: &str = "Its node is back, and has yet to report on it.";

impl Gateway {
    pub(super) async fn ask_engine(&self, request: ProcessRequest) -> Result<Reply, Refusal> {
        let worker = self.directory.lock().get(&request.session_id).and_then(|entry| entry.worker.clone());
        if let Some(worker) = worker
            && let Some(reply) = self.ask_worker(&worker, request.clone()).await?
        {
            return Ok(reply);
        }
        Ok(self.engine.process(request).await)
    }

    /// `None` if the session has moved to the gateway's engine meanwhile.
    async fn ask_worker(&self, worker: &Arc<Worker>, mut request: ProcessRequest) -> Result<Option<Reply>, Refusal> {
        let (id, warnings) = (request.session_id.clone(), request.warnings.clone());
        request.max_chars = request.max_chars.min(MAX_CHARS);
        let (effect, hides) = (request.action.effect(), matches!(request.action, Action::Remove));
        let (stops, changes_it) = (effect == Effect::Stops, effect == Effect::Changes);
        let waits = matches!(request.action, Action::Wait(_) | Action::Send(_, Some(_)));
        let mut none = 0;
        let patience_ms = request.action.patience_ms().unwrap_or(&mut none);
        let deadline = Instant::now() + Duration::from_millis(*patience_ms);
        // Only a stop is queued for a link that is down: nothing else should take effect at some unknown time.
        if !stops && !worker.is_ready_for(&id) {
            let least = Instant::now() + if worker.is_reachable() { CATCH_UP_PATIENCE } else { Duration::ZERO };
            let _ = timeout_at(if changes_it { least } else { least.max(deadline) }, worker.ready_for(&id)).await;
            *patience_ms = millis(deadline.saturating_duration_since(Instant::now()));
        }
        let why = || if worker.is_reachable() { CATCHING_UP } else { UNREACHABLE };
        let has_moved = || self.directory.lock().get(&id).is_some_and(|entry| entry.worker.is_none());
        let answer = if has_moved() {
            Answer::Gone
        } else if stops {
            worker.ask_to_stop(request).await
        } else if worker.is_ready_for(&id) {
            worker.ask(Request::Process(Box::new(request)), deadline).await
        } else if changes_it {
            return Err(Refusal::new(format!("Nothing was sent to session {id}. {} Try again later.", why())));
        } else {
            Answer::Unreachable
        };
        match answer {
            Answer::Reply(reply) if reply.is_error() && has_moved() => Ok(None),
            Answer::Reply(reply) => Ok(Some(*reply)),
            Answer::Gone => Ok(None),
            Answer::Overloaded => Err(Refusal::new("Too many calls are open on its worker. Wait for one to end.")),
            // The session's end got through, and the link broke before the answer did.
            Answer::Unreachable if stops && !hides && has_moved() => {
                let mut look = ProcessRequest::new(id, Action::Poll(0));
                (look.onlooker, look.warnings) = (true, warnings);
                let mut reply = self.engine.process(look).await;
                (reply.body, reply.details.output) = Default::default();
                Ok(Some(reply))
            }
            Answer::Unreachable if has_moved() && !changes_it => Ok(None),
            Answer::Unreachable => {
                let mut reply = self.amend(&id, |standing| {
                    if stops && standing.is_live() {
                        standing.details.cleanup = Some(Cleanup::Uncertain);
                    }
                    if hides {
                        standing.shelf = Shelf::Removed;
                    }
                });
                reply.notes.push(why().into());
                reply.details.warnings = warnings;
                reply.details.unreachable = Some(!worker.is_reachable());
                reply.details.woke_on = waits.then_some(WokeOn::Timeout);
                if stops && reply.details.cleanup == Some(Cleanup::Uncertain) {
                    reply.notes.push("Cleanup is uncertain: it will be stopped when the link is back.".into());
                } else if changes_it {
                    reply.notes.push("What you sent arrives once, when the link is back. Do not send it again.".into());
                } else {
                    reply.notes.push("Its output is kept there. Call process wait, or ask again later.".into());
                }
                Ok(Some(reply))
            }
        }
    }
}
