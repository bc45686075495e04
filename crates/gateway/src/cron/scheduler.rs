//! Sleeps until the wall clock reaches the next job, and fires what is due.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use meanwhile_engine::hosting::{Event, EventKind, span};
use meanwhile_engine::{Refusal, Reply};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::CRON;
use super::book::{self, Outcome, Run};
use super::job::{Command, Job, Work};
use crate::access::{Client, Policy};
use crate::gateway::{Gateway, Stage};
use crate::home::SESSION_HOME_VARIABLE;
use crate::service::suspension::LEAVING;
use crate::store::now;
use crate::tasks::final_state;

/// The pause after the disk or the timer has failed.
const RETRY: Duration = Duration::from_secs(1);

/// The pauses double up to this, as a damaged file is read again at each try.
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// How long a call or a stop waits for runs to be recorded. After a stop, the next gateway reports the rest as lost.
const RECORD_PATIENCE: Duration = Duration::from_secs(2);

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
    /// The tasks that claim or fire runs. A run that has been claimed must be fired or given back.
    pub(super) claims: TaskTracker,
}

impl Scheduler {
    /// Waits until each run that was claimed is recorded or given back.
    pub async fn finish(&self) {
        self.claims.close();
        let _ = timeout(RECORD_PATIENCE, self.claims.wait()).await;
    }
}

impl Gateway {
    /// Fires jobs until it is dropped.
    pub(crate) async fn run_schedule(self: &Arc<Self>) {
        let mut pause = RETRY;
        loop {
            self.suspension.released().await;
            let Err(cause) = self.fire_due_and_sleep().await else {
                pause = RETRY;
                continue;
            };
            tracing::warn!("the schedule is held up: {cause}");
            let _ = timeout(pause, self.scheduler.replan.notified()).await;
            pause = LONGEST_RETRY.min(pause * 2);
        }
    }

    /// Starts a run of each job that is due, and says when the next one is.
    async fn fire_due(self: Arc<Self>) -> Result<Option<i64>, Refusal> {
        let pass = self.store.read(|db| book::claim_due(db, now())).await?;
        for run in pass.runs {
            let gateway = self.clone();
            self.scheduler.claims.spawn(async move { gateway.fire(run).await });
        }
        if pass.spent {
            self.store.flush_later();
        }
        Ok(pass.next_at)
    }

    async fn fire_due_and_sleep(self: &Arc<Self>) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        match self.scheduler.claims.spawn(self.clone().fire_due()).await?? {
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
        // Since the run was claimed, the gateway may have been suspended, or begun to leave.
        let mut stage = self.stage.subscribe();
        let is_leaving = tokio::select! {
            biased;
            _ = stage.wait_for(|stage| *stage != Stage::Serving) => true,
            () = self.suspension.released() => false,
        };
        if is_leaving {
            self.store.post(move |db| book::give_back(db, &run, now()));
            return Arc::new(Outcome::Refused(Refusal::new(LEAVING)));
        }
        let outcome = Arc::new(self.work(&run).await.unwrap_or_else(|refusal| {
            self.tell_of(&run.job, format!("did not run. {refusal}"));
            Outcome::Refused(refusal)
        }));
        // Whoever waits for the outcome gets it, however long the disk takes to mend.
        let recording = self.scheduler.claims.spawn(self.clone().record(run, outcome.clone()));
        let _ = timeout(RECORD_PATIENCE, recording).await;
        outcome
    }

    /// Until this is written the job counts as running, and cannot fire again.
    async fn record(self: Arc<Self>, run: Run, outcome: Arc<Outcome>) {
        while let settled = outcome.clone()
            && let Err(cause) = self.store.run_unsynced(move |db| book::settle(db, run.id, &settled)).await
        {
            tracing::warn!("cannot record a run of {}: {cause}", run.job.id);
            sleep(RETRY).await;
        }
        self.changed.notify_waiters();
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
        self.store.read_briefly(move |db| book::is_due_by(db, Some(&agent), by)).await.unwrap_or_default()
    }

    /// Whether leaving would miss a job, or lose what one had to say.
    pub(crate) async fn is_kept_by_jobs(&self) -> bool {
        let scheduled = self.store.read(|db| book::is_due_by(db, None, i64::MAX)).await.unwrap_or_default();
        let is_recent = now() - self.scheduler.last_event_at.load(Ordering::Relaxed) < UNREAD_EVENT_MS;
        scheduled || (is_recent && self.events.holds(EventKind::Cron))
    }
}

#[cfg(test)]
mod tests {
    use meanwhile_engine::hosting::Caller;

    use super::*;
    use crate::config::ConfigFile;
    use crate::cron::job::Definition;
    use crate::cron::schedule::Schedule;
    use crate::home::Home;

    #[tokio::test]
    async fn runs_that_are_claimed_as_the_gateway_leaves_are_due_for_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().into());
        let config = ConfigFile::open(home.config(), false).unwrap();
        let gateway = Gateway::new(home, config, Caller::default(), false);
        for (id, schedule) in [("once", Schedule::At(1000)), ("often", Schedule::Every(60_000))] {
            let definition = Definition { name: None, schedule, work: Work::Text("hi".into()) };
            let job = Job { id: id.into(), agent: "a".into(), next_at: 1000, definition };
            gateway.store.run(move |db| book::save(db, &job, 0)).await.unwrap();
        }
        // One poll starts the claim, and then the schedule is dropped, as by a stop.
        assert!(futures_util::FutureExt::now_or_never(gateway.run_schedule()).is_none());
        assert_eq!(gateway.scheduler.claims.len(), 1);
        gateway.begin_stopping();
        gateway.scheduler.claims.close();
        gateway.scheduler.claims.wait().await;

        assert_eq!(gateway.events.queued(), 0);
        assert!(gateway.store.read(|db| book::runs(db, None, None, 10)).await.unwrap().is_empty());
        let next = gateway.store.read(|db| book::claim_due(db, now())).await.unwrap();
        assert_eq!(next.runs.iter().map(|run| run.due_at).collect::<Vec<_>>(), [1000, 1000]);
    }
}
