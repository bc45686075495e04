//! Calls about sessions that a worker holds, and what they answer while its link is down.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_engine::hosting::{Job, Notice, Shelf, Standing, Wake, millis, now_ms, shorten};
use meanwhile_engine::{Action, Cleanup, Condition, Details, ProcessRequest, Refusal, Reply, Wait, WokeOn};
use meanwhile_term::Pattern;
use tokio::time::{Instant, timeout, timeout_at};

use crate::client::Client;
use crate::directory::Entry;
use crate::gateway::Gateway;
use crate::worker::wire::{MAX_CHARS, Request};
use crate::worker::{Answer, Lease, Worker};

/// After this a listing shows what was last heard of a worker's sessions.
const LIST_PATIENCE: Duration = Duration::from_secs(2);

/// For an agent that cannot come back to a session, there is nothing better to do than wait for the link.
const FOREGROUND_PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// Once the link is back, how long any call waits for the worker to catch up with a command that was sent before.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(2);

/// Output that a worker gave to calls which nobody heard any more.
const MAX_UNPOLLED_BYTES: usize = 4 * MAX_CHARS;

const CATCHING_UP: &str = "Its node is back, and has yet to report on it.";
const UNREACHABLE: &str = "Its node is unreachable. Nothing was stopped for that, and the link is being retried.";

impl Gateway {
    pub(crate) async fn run_on(
        &self,
        lease: Lease,
        client: &Client,
        mut job: Job,
        umask: Option<u32>,
    ) -> Result<Reply, Refusal> {
        let (worker, id) = (lease.0.clone(), job.id.clone());
        let settings = &mut job.settings;
        if settings.max_output_chars > MAX_CHARS || job.request.max_chars > MAX_CHARS {
            job.request.warnings.push(format!("output is limited to {MAX_CHARS} characters in a sandbox or on a node"));
        }
        for limit in
            [&mut settings.max_output_chars, &mut settings.pending_max_output_chars, &mut job.request.max_chars]
        {
            *limit = MAX_CHARS.min(*limit);
        }
        let wake = job.wake;
        let patience = match wake {
            Wake::Never => FOREGROUND_PATIENCE,
            _ => Duration::from_millis(job.request.yield_ms.unwrap_or(job.settings.background_ms)),
        };
        self.directory.lock().admit(&job, client, Some(worker.clone()));
        match worker.ask(Request::Exec(Box::new(job), umask), Instant::now() + patience).await {
            Answer::Reply(reply) => Ok(*reply),
            Answer::Unreachable if wake == Wake::Never => Err(Refusal::new(
                "Its node is unreachable, so how it ended is unknown. If it still runs, it is stopped when the link is back.",
            )),
            Answer::Unreachable => {
                let mut reply = self.amend(&id, |standing| standing.shelf = Shelf::Background);
                let sent = format!("Sent as session {id}; it runs once. Call process wait to learn how it ends.");
                reply.notes = vec![sent, UNREACHABLE.into()];
                Ok(reply)
            }
            Answer::Gone if self.directory.lock().get(&id).is_some_and(|entry| entry.worker.is_none()) => {
                let mut reply = self.engine.process(ProcessRequest::new(id, Action::Poll(0))).await;
                let complaint = worker.ended().await.complaint;
                reply.notes.extend((!complaint.is_empty()).then(|| format!("Its worker ended: {complaint}")));
                Ok(reply)
            }
            Answer::Gone | Answer::Overloaded => {
                self.hear(Notice::Forgotten(id));
                Err(Refusal::new("Nothing ran: the worker is ending, or has too many calls open. Try again."))
            }
        }
    }

    /// Asks whichever engine holds the session.
    pub(super) async fn ask_holder(&self, request: ProcessRequest) -> Result<Reply, Refusal> {
        let (id, consumes) = (request.session_id.clone(), Worker::consumes(&request));
        let may_have_unpolled = |entry: &Entry| entry.worker.is_some() || !entry.unpolled.is_empty();
        if !consumes || !self.directory.lock().get(&id).is_some_and(may_have_unpolled) {
            return self.ask_engine(request).await;
        }
        let mut reply = tokio::select! {
            biased;
            reply = self.ask_engine(request.clone()) => reply?,
            matched = self.unpolled_answers(&request) => {
                let mut poll = request.clone();
                poll.action = Action::Poll(0);
                let mut reply = self.ask_engine(poll).await?;
                if let Some(text) = matched {
                    reply.notes.insert(0, format!("Matched {:?}.", shorten(&text, 120)));
                    (reply.details.woke_on, reply.details.matched) = (Some(WokeOn::Pattern), Some(text));
                }
                reply
            }
        };
        if let (Some(output), None) = (&mut reply.details.output, &reply.details.tail)
            && let Some(entry) = self.directory.lock().get_mut(&id).filter(|entry| !entry.unpolled.is_empty())
        {
            let earlier = std::mem::take(&mut entry.unpolled);
            output.insert_str(0, &earlier);
            reply.body.insert_str(0, &earlier);
            reply.notes.retain(|note| !note.starts_with("No new output"));
        }
        Ok(reply)
    }

    /// Ends once output that is kept here is what a poll or wait is waiting for. Gives the text that its pattern matched.
    async fn unpolled_answers(&self, request: &ProcessRequest) -> Option<String> {
        loop {
            let changed = self.changed.notified();
            if let Some(entry) = self.directory.lock().get(&request.session_id).filter(|it| !it.unpolled.is_empty()) {
                match &request.action {
                    Action::Poll(1..) => return None,
                    Action::Wait(Wait { condition: Condition::Pattern(source), .. }) => {
                        if let Some(found) = Pattern::new(source).ok().and_then(|it| it.find(&entry.unpolled)) {
                            return Some(found.into());
                        }
                    }
                    _ => {}
                }
            }
            changed.await;
        }
    }

    async fn ask_engine(&self, request: ProcessRequest) -> Result<Reply, Refusal> {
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
        let id = request.session_id.clone();
        request.max_chars = request.max_chars.min(MAX_CHARS);
        let (stops, hides) =
            (matches!(request.action, Action::Kill | Action::Remove), matches!(request.action, Action::Remove));
        let waits = matches!(request.action, Action::Wait(_) | Action::Send(_, Some(_)));
        let changes_it = request.action.changes_session();
        let patience_ms = match &mut request.action {
            Action::Poll(timeout_ms) | Action::Wait(Wait { timeout_ms, .. }) => timeout_ms,
            Action::Send(_, Some(wait)) => &mut wait.timeout_ms,
            _ => &mut 0,
        };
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
                look.onlooker = true;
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

    /// Changes what is known of a session that cannot be asked, and answers with that.
    fn amend(&self, id: &str, change: impl FnOnce(&mut Standing)) -> Reply {
        let Some(mut standing) = self.directory.lock().get(id).map(|entry| entry.standing.clone()) else {
            return Refusal::new(format!("Session {id} has ended.")).into();
        };
        change(&mut standing);
        let mut reply = Reply::saying("", hearsay(&standing.details));
        reply.details.tail = None;
        if standing.shelf != Shelf::Foreground {
            self.hear(Notice::Changed(Box::new(standing)));
        }
        reply
    }

    pub(crate) fn keep_unpolled(&self, id: &str, output: &str) {
        if let Some(entry) = self.directory.lock().get_mut(id) {
            if entry.unpolled.len() + output.len() <= MAX_UNPOLLED_BYTES {
                entry.unpolled += output;
            } else {
                entry.unpolled = "[output for cancelled calls was left out here; the action log has it]\n".into();
            }
        }
        self.changed.notify_waiters();
    }

    /// The summaries of these sessions, in their order, from wherever they are.
    pub(crate) async fn summaries(&self, ids: &[String]) -> Vec<Details> {
        let mut by_worker: Vec<(Arc<Worker>, Vec<String>)> = Vec::new();
        for id in ids {
            let Some(worker) = self.directory.lock().get(id).and_then(|entry| entry.worker.clone()) else { continue };
            match by_worker.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &worker)) {
                Some((_, ids)) => ids.push(id.clone()),
                None => by_worker.push((worker, vec![id.clone()])),
            }
        }
        if by_worker.is_empty() {
            return self.engine.summaries(ids).await;
        }
        let heard =
            join_all(by_worker.into_iter().map(|(worker, ids)| async move { list_on(&worker, ids).await })).await;
        // Asked last, because a session that ends moves here.
        let local = self.engine.summaries(ids).await;
        let mut found: std::collections::HashMap<_, _> =
            heard.into_iter().flatten().chain(local).map(|details| (details.session_id.clone(), details)).collect();
        let directory = self.directory.lock();
        let last_heard = |id: &str| {
            let entry = directory.get(id).filter(|entry| entry.is_listed())?;
            let mut details = hearsay(&entry.standing.details);
            details.unreachable = Some(!entry.worker.as_ref()?.is_reachable());
            Some(details)
        };
        ids.iter().filter_map(|id| found.remove(&Some(id.clone())).or_else(|| last_heard(id))).collect()
    }
}

async fn list_on(worker: &Worker, ids: Vec<String>) -> Vec<Details> {
    if !worker.is_reachable() {
        return Vec::new();
    }
    let Ok(Answer::Reply(reply)) = timeout(LIST_PATIENCE, worker.ask(Request::List(ids), Instant::now())).await else {
        return Vec::new();
    };
    let mut sessions = reply.details.sessions.unwrap_or_default();
    sessions.retain_mut(|details| worker.vouch(details));
    sessions
}

/// What was last heard of a session, without the parts that change by the moment.
fn hearsay(details: &Details) -> Details {
    let mut details = details.clone();
    details.unreachable = Some(true);
    details.runtime_ms = details.duration_ms.or(details.started_at.map(|started| now_ms().saturating_sub(started)));
    (details.input, details.prompt, details.secret, details.idle_ms, details.waiting_for_input) = Default::default();
    details
}
