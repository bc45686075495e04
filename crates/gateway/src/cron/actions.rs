//! What each action of the tool does. A person at the command line reaches every agent's jobs.

use std::sync::Arc;

use meanwhile_policy::Policy;
use meanwhile_tools::words::{count, label, table};
use meanwhile_tools::{Args, Details, FollowUp, HostKind, Refusal, Reply};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::Cron;
use super::tool::{self, Edit};
use crate::client::Client;
use crate::jobs::book::{self, Outcome, Stored};
use crate::jobs::{Job, Work, iso};
use crate::store::now;

/// An agent that adds jobs in a loop must not fill the disk.
const MAX_JOBS: i64 = 10_000;

const DEFAULT_LIMIT: u64 = 50;

/// The rows in a result's text, and the characters of a job's work in each. A model has to read them.
const MAX_ROWS: usize = 100;
const LISTED_CHARS: usize = 100;

/// The work of the store may fail, or find that the call must be refused.
type Checked<T> = rusqlite::Result<Result<T, Refusal>>;

impl Cron {
    pub async fn call(self: &Arc<Self>, client: &Client, policy: &Policy, arguments: Value) -> Result<Reply, Refusal> {
        self.calls.sessions.masks.check_job(client, policy, &arguments)?;
        let (action, mut args) = tool::read(arguments)?;
        let id = args.text("jobId").map(|id| id.trim().to_owned());
        let mut limit = || args.whole("limit", 1..=MAX_JOBS as u64).unwrap_or(DEFAULT_LIMIT) as i64;
        let mut reply = match (action, id) {
            ("add", _) => self.add_job(client, policy, self.read_edit(&mut args, client, policy).await?).await,
            ("list", None) => self.list_jobs(client, limit()).await,
            ("runs", id) => self.list_runs(client, id, limit()).await,
            (_, None) => Err(Refusal::new(format!("{action} needs a `jobId`. The action list shows yours."))),
            ("list", Some(id)) => {
                let masked = self.masked(client, vec![self.job(client, &id).await?]).await;
                masked.first().map(show_job).ok_or_else(|| gone(&id))
            }
            ("update", Some(id)) => {
                self.update_job(client, &id, self.read_edit(&mut args, client, policy).await?).await
            }
            ("remove", Some(id)) => self.remove_job(client, &id).await,
            ("run", Some(id)) => self.run_job(client, policy, &id).await,
            _ => Err(Refusal::new(format!("Unknown `action` \"{action}\"."))),
        }?;
        reply.details.warnings.extend(args.warnings);
        Ok(reply)
    }

    async fn read_edit(&self, args: &mut Args, client: &Client, policy: &Policy) -> Result<Edit, Refusal> {
        if args.has("command") {
            policy.allow("exec")?;
        }
        let runs_here = policy.sandbox().is_none() && policy.agent.host() != HostKind::Node;
        let has_toolchains = policy.sandbox().is_some_and(|sandbox| sandbox.toolchains);
        let (client, warning) = if (runs_here || has_toolchains) && args.has("command") {
            client.logged_in(policy).await
        } else {
            (std::borrow::Cow::Borrowed(client), None)
        };
        args.warnings.extend(warning);
        let mut edit = Edit::read(args, &client.caller, runs_here, now()).await?;
        edit.clients = policy.clients.clone();
        edit.codex = client.followed_codex(policy).map(|codex| (**codex).clone());
        if let Some(request) = edit.request() {
            self.calls.refuse_if_denied(&client, policy, request).await?;
        }
        Ok(edit)
    }

    async fn add_job(self: &Arc<Self>, client: &Client, policy: &Policy, edit: Edit) -> Result<Reply, Refusal> {
        let (definition, warnings) = edit.apply(None)?;
        let agent = client.agent.to_string();
        let next_at = definition.schedule.first(now())?;
        let add = move |db: &Connection| {
            if book::count(db, Some(&agent))? >= MAX_JOBS {
                return Ok(Err(Refusal::new(format!("This agent has {MAX_JOBS} jobs, the limit. Remove some first."))));
            }
            let job = Job { id: book::new_id(db)?, agent, next_at, definition };
            book::save(db, &job, now()).map(|()| Ok(job))
        };
        let job = self.change_jobs(add).await?;
        let mut reply = saved("Added", &job, warnings);
        if self.calls.wakes.follow_up(client, policy) == FollowUp::Asks && matches!(job.definition.work, Work::Text(_))
        {
            let wait = client.voice.pick("process wait", "`meanwhile wait`");
            reply
                .notes
                .push(format!("Nothing will wake you: it comes with your next result after that, or to {wait}."));
        }
        Ok(reply)
    }

    async fn update_job(self: &Arc<Self>, client: &Client, id: &str, edit: Edit) -> Result<Reply, Refusal> {
        let id = self.job(client, id).await?.id;
        // It is read again with the write, because it may fire or be changed in between.
        let update = move |db: &Connection| {
            let Some(Ok(old)) = book::find(db, None, &id)? else { return Ok(Err(gone(&id))) };
            let edited = edit.apply(Some(old.definition.clone())).and_then(|(definition, warnings)| {
                let keeps_time = definition.schedule == old.definition.schedule;
                let next_at = if keeps_time { old.next_at } else { definition.schedule.first(now())? };
                Ok((Job { next_at, definition, ..old }, warnings))
            });
            edited.iter().try_for_each(|(job, _)| book::save(db, job, now())).map(|()| edited)
        };
        let (job, warnings) = self.change_jobs(update).await?;
        self.store.flush().await;
        Ok(saved("Updated", &job, warnings))
    }

    async fn remove_job(self: &Arc<Self>, client: &Client, id: &str) -> Result<Reply, Refusal> {
        let title = self.stored(client, id).await?.map_or_else(|unreadable| unreadable.id, |job| job.title());
        let doomed = id.to_owned();
        self.change_jobs(move |db| book::remove(db, &doomed).map(Ok)).await?;
        self.store.flush().await;
        Ok(answer(format!("Removed {title}."), json!({"jobId": id})))
    }

    /// Makes a change durably. The scheduler and the waits hear of it even if the call is cancelled.
    async fn change_jobs<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Connection) -> Checked<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let cron = self.clone();
        let change_and_tell = move |db: &mut Connection| {
            let changed = change(db);
            cron.replan.notify_one();
            cron.calls.sessions.changed.notify_waiters();
            changed
        };
        self.store.run(change_and_tell).await?
    }

    async fn run_job(self: &Arc<Self>, client: &Client, policy: &Policy, id: &str) -> Result<Reply, Refusal> {
        let mut job = self.job(client, id).await?;
        let cron = self.clone();
        job.definition.work.follow(&policy.clients);
        self.calls.gate.check()?;
        if let Work::Command(command) = &job.definition.work
            && let Some(sandbox) = client.followed_codex(policy).map(|codex| codex.sandbox()).transpose()?.flatten()
            && command.codex.as_ref().and_then(|codex| codex.sandbox().ok()?) != Some(sandbox)
        {
            return Err(Refusal::new(
                "Nothing ran: this job does not run in the sandbox that Codex has now. Run its command with exec.",
            ));
        }
        let title = job.title();
        let mut fields = json!({"jobId": job.id});
        let busy =
            Refusal::new(format!("{title} still runs, and never overlaps itself. The action runs shows its session."));
        // A run that has been claimed must be fired and settled, even if the call is cancelled.
        let firing = self.claims.spawn(async move {
            let run = cron.store.run_unsynced(|db| book::claim(db, job, now())).await?.ok_or(busy)?;
            Ok(cron.fire(run).await)
        });
        let outcome: Result<_, Refusal> = firing.await.map_err(|error| Refusal::new(error.to_string()))?;
        match &*outcome? {
            Outcome::Session(session) => {
                fields["state"] = "running".into();
                let mut reply = answer(format!("Started {title} as session {session}."), fields);
                reply.details.session_id = Some(session.clone());
                Ok(reply)
            }
            Outcome::Ended(state, _) => {
                fields["state"] = (*state).into();
                Ok(answer(format!("Ran {title}: {state}."), fields))
            }
            Outcome::Refused(refusal) => Err(refusal.clone()),
        }
    }

    pub async fn list_jobs(&self, client: &Client, limit: i64) -> Result<Reply, Refusal> {
        let agent = client.only_agent();
        let query = move |db: &mut Connection| {
            Ok((book::jobs(db, agent.as_deref(), limit)?, book::count(db, agent.as_deref())?))
        };
        let (stored, total) = self.store.read(query).await?;
        let now = now();
        let jobs = self.masked(client, stored.iter().flatten().cloned().collect()).await;
        let row = |job: &Job| {
            let agent = if client.overseer { label(&job.agent, 60) } else { String::new() };
            [job.title(), agent, job.definition.schedule.words(), job.next_words(now), job.work_words(LISTED_CHARS)]
        };
        let rows: Vec<_> = jobs.iter().take(MAX_ROWS).map(row).collect();
        let fields: Vec<_> = jobs.iter().map(|job| job.fields(LISTED_CHARS)).collect();
        let text = if rows.is_empty() { "No jobs.".into() } else { table(&rows) };
        let mut reply = answer(text, json!({"jobs": fields, "total": total}));
        let unreadable = stored.iter().filter_map(|job| job.as_ref().err()).take(MAX_ROWS);
        reply.details.warnings.extend(unreadable.map(|job| job.refusal().to_string()));
        if total > (rows.len() + reply.details.warnings.len()) as i64 {
            reply.notes.push(format!("These are the {} soonest of {}.", rows.len(), count(total as u64, "job")));
        }
        Ok(reply)
    }

    async fn masked(&self, client: &Client, jobs: Vec<Job>) -> Vec<Job> {
        self.calls.sessions.masks.mask_jobs(client, &self.calls.setup.policy(&client.agent), jobs).await
    }

    async fn list_runs(&self, client: &Client, id: Option<String>, limit: i64) -> Result<Reply, Refusal> {
        let agent = client.only_agent();
        let job = id.clone();
        let runs = self.store.read(move |db| book::runs(db, agent.as_deref(), job.as_deref(), limit)).await?;
        if let Some(id) = id.filter(|_| runs.is_empty()) {
            self.job(client, &id).await?;
        }
        let row = |run: &Value| {
            let text = |field: &str| label(run[field].as_str().unwrap_or_default(), 200);
            let end = run["exitCode"].as_i64().map_or_else(|| text("error"), |code| format!("exit code {code}"));
            [text("jobId"), iso(run["startedAt"].as_i64().unwrap_or_default()), text("state"), text("sessionId"), end]
        };
        let rows: Vec<_> = runs.iter().take(MAX_ROWS).map(row).collect();
        let mut reply = answer(if rows.is_empty() { "No runs.".into() } else { table(&rows) }, json!({"runs": runs}));
        reply.notes.extend((runs.len() > rows.len()).then(|| format!("These are the {MAX_ROWS} newest.")));
        Ok(reply)
    }

    async fn job(&self, client: &Client, id: &str) -> Result<Job, Refusal> {
        self.stored(client, id).await?.map_err(|unreadable| unreadable.refusal())
    }

    /// The job's row, or else an error that lists real ones.
    async fn stored(&self, client: &Client, id: &str) -> Result<Stored, Refusal> {
        const SUGGESTED: i64 = 10;
        let agent = client.only_agent();
        let wanted = id.to_owned();
        let query = move |db: &mut Connection| match book::find(db, agent.as_deref(), &wanted)? {
            Some(job) => Ok((Some(job), Vec::new())),
            None => Ok((None, book::jobs(db, agent.as_deref(), SUGGESTED)?)),
        };
        let (job, others) = self.store.read(query).await?;
        job.ok_or_else(|| {
            let ids: Vec<_> = others.into_iter().flatten().map(|job| job.id).collect();
            let real =
                if ids.is_empty() { "You have none".into() } else { format!("Your next are {}", ids.join(", ")) };
            Refusal::new(format!("{} {real}.", gone(id)))
        })
    }
}

fn gone(id: &str) -> Refusal {
    Refusal::new(format!("There is no job {:?}; one with `at` is deleted when it has run.", label(id, 60)))
}

fn answer(text: String, fields: Value) -> Reply {
    let mut details = Details::default();
    details.other = fields.as_object().cloned().unwrap_or_default();
    Reply::saying(text, details)
}

fn saved(verb: &str, job: &Job, warnings: Vec<String>) -> Reply {
    let text =
        format!("{verb} {} ({}). Next: {}.", job.title(), job.definition.schedule.words(), job.next_words(now()));
    let mut reply = answer(text, json!({"jobId": job.id, "nextRunAt": job.next_at}));
    reply.details.warnings = warnings;
    reply
}

fn show_job(job: &Job) -> Reply {
    let fields = job.fields(usize::MAX);
    let schedule = job.definition.schedule.words();
    let mut text =
        format!("{} ({schedule}). Next: {}.\n{}", job.title(), job.next_words(now()), job.work_words(20_000));
    if let Some(workdir) = fields["workdir"].as_str() {
        text += &format!("\nworkdir: {}", label(workdir, 1000));
    }
    answer(text, json!({"jobs": [fields], "total": 1}))
}
