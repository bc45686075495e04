//! Sleeps until the wall clock reaches the next job, and fires what is due.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use meanwhile_engine::hosting::{Event, EventKind, span};
use meanwhile_engine::{Refusal, Reply};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::CRON;
use super::book::{self, Outcome, Run};
use super::job::{Command, Job, Work};
use crate::calls::Policy;
use crate::client::Client;
use crate::gateway::Gateway;
use crate::home::SESSION_HOME_VARIABLE;
use crate::store::now;
use crate::tasks::final_state;

/// The pause after the disk or the timer has failed.
const RETRY: Duration = Duration::from_secs(1);

/// A reminder that is later than this says so.
const LATE_MS: u64 = 60_000;

/// How long an on-demand gateway stays for a job's event to be read. Events end with their gateway.
const UNREAD_EVENT_MS: i64 = 86_400_000;

/// What an event shows of a command that left no session to read.
const EVENT_OUTPUT_CHARS: usize = 2000;

#[derive(Default)]
pub(crate) struct Scheduler {
    /// Told when the jobs have changed.
    pub(super) replan: Notify,
    last_event_at: AtomicI64,
}

impl Gateway {
    /// Fires jobs until it is dropped.
    pub(crate) async fn run_schedule(self: &Arc<Self>) {
        loop {
            self.suspension.released().await;
            if let Err(cause) = self.fire_due_and_sleep().await {
                tracing::warn!("the schedule is held up: {cause}");
                sleep(RETRY).await;
            }
        }
    }

    async fn fire_due_and_sleep(self: &Arc<Self>) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let pass = self.store.read(|db| book::claim_due(db, now())).await?;
        for run in pass.runs {
            let gateway = self.clone();
            tokio::spawn(async move { gateway.fire(run).await });
        }
        if pass.spent {
            self.store.scrub_later();
        }
        match pass.next_at {
            Some(time) => tokio::select! {
                rung = meanwhile_proc::wall_clock_alarm(time) => rung?,
                () = self.scheduler.replan.notified() => {}
            },
            None => self.scheduler.replan.notified().await,
        }
        Ok(())
    }

    /// Does a run's work under its agent's policy as it is now, and records the outcome.
    pub(super) async fn fire(self: &Arc<Self>, run: Run) -> Arc<Outcome> {
        // The gateway may have been suspended since the run was claimed.
        self.suspension.released().await;
        let outcome = Arc::new(self.work(&run).await.unwrap_or_else(|refusal| {
            self.tell_of(&run.job, format!("did not run. {refusal}"));
            Outcome::Refused(refusal)
        }));
        // Until this is written the job counts as running, and cannot fire again.
        while let settled = outcome.clone()
            && let Err(cause) = self.store.run_unsynced(move |db| book::settle(db, run.id, &settled)).await
        {
            tracing::warn!("cannot record a run of {}: {cause}", run.job.id);
            sleep(RETRY).await;
        }
        self.changed.notify_waiters();
        outcome
    }

    async fn work(self: &Arc<Self>, Run { job, due_at, stalled, .. }: &Run) -> Result<Outcome, Refusal> {
        stalled.clone().map_or(Ok(()), Err)?;
        let policy = self.policy(&job.agent);
        policy.allow(CRON.name)?;
        match &job.definition.work {
            Work::Text(text) => {
                let late = u64::try_from(now().saturating_sub(*due_at)).ok().filter(|late| *late > LATE_MS);
                let when = late.map_or("is due".into(), |late| format!("was due {} ago", span(late)));
                self.tell_of(job, format!("{when}: {text}"));
                Ok(Outcome::Ended("succeeded", None))
            }
            Work::Command(command) => {
                let reply = self.start_command(job, command, &policy).await?;
                match (&reply.details.error, &reply.details.session_id) {
                    (Some(error), _) => Err(Refusal::new(error)),
                    (None, Some(session)) => Ok(Outcome::Session(session.clone())),
                    // An agent that may not use `process` has no sessions, so it has run to its end.
                    (None, None) => {
                        let (state, ending) = (final_state(&reply.details), reply.details.ending().unwrap_or_default());
                        if state != Some("succeeded") || !reply.body.is_empty() {
                            self.tell_of(job, format!("{ending}.\n{}", reply.body).trim_end().into());
                        }
                        Ok(Outcome::Ended(state.unwrap_or("lost"), reply.details.exit_code))
                    }
                }
            }
        }
    }

    async fn start_command(self: &Arc<Self>, job: &Job, command: &Command, policy: &Policy) -> Result<Reply, Refusal> {
        policy.allow("exec")?;
        let mut caller = self.own.clone();
        (caller.cwd, caller.umask) = (Some(command.cwd.clone().into()), command.umask);
        caller.set_var(SESSION_HOME_VARIABLE, self.home.path());
        if let Some(path) = &command.path {
            caller.set_var("PATH", path);
        }
        let mut request = command.request();
        (request.title, request.max_chars) = (Some(job.title()), EVENT_OUTPUT_CHARS);
        self.exec(&Client::new(job.agent.clone(), Arc::new(caller))?, policy, request).await
    }

    fn tell_of(&self, job: &Job, what: String) {
        let mut event = Event::new(EventKind::Cron, format!("{} {what}", job.title()));
        (event.job_id, event.name) = (Some(job.id.clone()), job.definition.name.clone());
        self.events.push(&job.agent, None, event);
        self.scheduler.last_event_at.store(now(), Ordering::Relaxed);
        self.changed.notify_waiters();
    }

    /// Whether a job of the agent is firing, or falls due by then.
    pub(crate) async fn has_job_due(&self, agent: &str, by: i64) -> bool {
        let agent = agent.to_owned();
        self.store.read(move |db| book::is_due_by(db, Some(&agent), by)).await.unwrap_or_default()
    }

    /// Whether leaving would miss a job, or lose what one had to say.
    pub(crate) async fn is_kept_by_jobs(&self) -> bool {
        let scheduled = self.store.read(|db| book::is_due_by(db, None, i64::MAX)).await.unwrap_or_default();
        let is_recent = now() - self.scheduler.last_event_at.load(Ordering::Relaxed) < UNREAD_EVENT_MS;
        scheduled || (is_recent && self.events.holds(EventKind::Cron))
    }
}
