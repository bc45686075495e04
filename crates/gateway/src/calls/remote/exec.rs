//! `exec` on a worker.

use std::time::Duration;

use meanwhile_engine::hosting::{Job, Notice, Shelf, Wake};
use meanwhile_engine::{Action, ProcessRequest, Refusal, Reply};
use tokio::time::Instant;

use super::UNREACHABLE;
use crate::access::Client;
use crate::gateway::Gateway;
use crate::worker::wire::{MAX_CHARS, Request};
use crate::worker::{Answer, Lease};

/// For an agent that cannot come back to a session, there is nothing better to do than wait for the link.
const FOREGROUND_PATIENCE: Duration = Duration::from_secs(24 * 3600);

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
        let (wake, warnings) = (job.wake, job.request.warnings.clone());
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
                (reply.notes, reply.details.warnings) = (vec![sent, UNREACHABLE.into()], warnings);
                Ok(reply)
            }
            Answer::Gone if self.directory.lock().get(&id).is_some_and(|entry| entry.worker.is_none()) => {
                let mut reply = self.engine.process(ProcessRequest::new(&id, Action::Poll(0))).await;
                reply.details.warnings = warnings;
                if wake == Wake::Never {
                    self.engine.process(ProcessRequest::new(id, Action::Remove)).await;
                    reply.details.session_id = None;
                }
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
}
