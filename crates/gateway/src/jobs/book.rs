//! Jobs and their runs in `state.db`. No job is held in memory, so their number costs nothing while none is due.
//!
//! A run is recorded together with its job's next time, before it fires: a crash can lose a command's run, but not repeat
//! one. A reminder is stored in the same step, and so is never lost.

use meanwhile_tools::Refusal;
use rusqlite::Error::ToSqlConversionFailure;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde_json::Value;

use super::job::{Job, Unreadable, Work};
use super::schedule::Schedule;
use crate::reminders::{self, Reminder};
use crate::store::fields;

/// Runs kept for each job, and for how long. That is long enough for a monthly job to show its last.
const MAX_RUNS: i64 = 50;
const RUN_RETENTION_MS: i64 = 35 * 86_400_000;

/// Calls get their turn at the store between batches.
const CLAIMED_AT_ONCE: i64 = 100;

/// A run that has been recorded, and is to be fired.
pub(crate) struct Run {
    pub id: i64,
    pub job: Job,
    pub due_at: i64,
    /// Whether the schedule made it, and not the action `run`.
    pub scheduled: bool,
    /// Why its job, which repeats, could not be given a next time.
    pub stalled: Option<Refusal>,
    /// The reminder that was stored with it, and its row.
    pub reminder: Option<(i64, Reminder)>,
}

/// A row of the jobs.
pub(crate) type Stored = std::result::Result<Job, Unreadable>;

/// What became of firing a run.
pub(crate) enum Outcome {
    /// It goes on as this session.
    Session(String),
    /// It is over, in this state and perhaps with an exit code.
    Ended(&'static str, Option<i32>),
    Refused(Refusal),
}

/// One look at the schedule.
#[derive(Default)]
pub(crate) struct Pass {
    pub runs: Vec<Run>,
    /// Whether a job had its only run, and was deleted.
    pub spent: bool,
    pub next_at: Option<i64>,
}

fn job(row: &Row) -> Result<Stored> {
    let text =
        |column| Ok::<_, rusqlite::Error>(String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()));
    let id = text("id")?.into_owned();
    let agent = text("agent")?.into_owned();
    Ok(match (row.get("next_at"), serde_json::from_str(&text("definition")?)) {
        (Ok(next_at), Ok(definition)) => Ok(Job { id, agent, next_at, definition }),
        _ => Err(Unreadable { id, agent }),
    })
}

/// The jobs that cannot be decoded. It reads them all.
pub(crate) fn unreadable(db: &mut Connection) -> Result<Vec<Unreadable>> {
    db.prepare("SELECT * FROM jobs")?.query_map([], job)?.filter_map(|job| job.map(Stored::err).transpose()).collect()
}

/// The jobs of this agent, or of all, soonest first.
pub(crate) fn jobs(db: &Connection, agent: Option<&str>, limit: i64) -> Result<Vec<Stored>> {
    let mut jobs = db.prepare("SELECT * FROM jobs WHERE ?1 IS NULL OR agent = ?1 ORDER BY next_at LIMIT ?2")?;
    jobs.query_map(params![agent, limit], job)?.collect()
}

pub(crate) fn count(db: &Connection, agent: Option<&str>) -> Result<i64> {
    match agent {
        Some(agent) => db.query_row("SELECT count(*) FROM jobs WHERE agent = ?", [agent], |row| row.get(0)),
        None => db.query_row("SELECT count(*) FROM jobs", [], |row| row.get(0)),
    }
}

pub(crate) fn find(db: &Connection, agent: Option<&str>, id: &str) -> Result<Option<Stored>> {
    db.query_row("SELECT * FROM jobs WHERE id = ?2 AND (?1 IS NULL OR agent = ?1)", params![agent, id], job).optional()
}

pub(crate) fn new_id(db: &Connection) -> Result<String> {
    loop {
        let id: String = db.query_row("SELECT 'job-' || lower(hex(randomblob(4)))", [], |row| row.get(0))?;
        if find(db, None, &id)?.is_none() {
            return Ok(id);
        }
    }
}

pub(crate) fn save(db: &Connection, job: &Job, now: i64) -> Result<()> {
    let definition = serde_json::to_string(&job.definition).map_err(|error| ToSqlConversionFailure(error.into()))?;
    let save = "REPLACE INTO jobs (id, agent, next_at, planned_at, definition) VALUES (?, ?, ?, ?, ?)";
    db.execute(save, params![job.id, job.agent, job.next_at, now, definition]).map(drop)
}

pub(crate) fn remove(db: &Connection, id: &str) -> Result<()> {
    db.execute("DELETE FROM jobs WHERE id = ?", [id]).map(drop)
}

fn plan(db: &Connection, id: &str, next_at: i64, now: i64) -> Result<()> {
    db.execute("UPDATE jobs SET next_at = ?, planned_at = ? WHERE id = ?", params![next_at, now, id]).map(drop)
}

/// Records a run for each job that is due, and gives the job its next time.
pub(crate) fn claim_due(db: &mut Connection, now: i64) -> Result<Pass> {
    /// A zone that has gone from the system may come back, and a row may be mended.
    const STALLED_RETRY_MS: i64 = 86_400_000;
    let change = db.transaction()?;
    follow_clock_back(&change, now)?;
    let due = "SELECT * FROM jobs WHERE next_at <= ? ORDER BY next_at LIMIT ?";
    let due: Vec<_> = change.prepare(due)?.query_map([now, CLAIMED_AT_ONCE], job)?.collect::<Result<_>>()?;
    let mut pass = Pass::default();
    for job in due {
        let job = match job {
            Ok(job) => job,
            Err(unreadable) => {
                plan(&change, &unreadable.id, now + STALLED_RETRY_MS, now)?;
                continue;
            }
        };
        let next = job.definition.schedule.after(job.next_at, now);
        match next {
            Ok(Some(next_at)) => plan(&change, &job.id, next_at, now)?,
            Ok(None) => remove(&change, &job.id)?,
            Err(_) => plan(&change, &job.id, now + STALLED_RETRY_MS, now)?,
        }
        pass.spent |= next == Ok(None);
        let due_at = job.next_at;
        if is_running(&change, &job.id)? {
            record(&change, job, due_at, now, "skipped")?;
        } else {
            pass.runs.push(Run {
                scheduled: true,
                stalled: next.err(),
                ..record(&change, job, due_at, now, "running")?
            });
        }
    }
    pass.next_at =
        change.query_row("SELECT min(next_at) FROM jobs WHERE typeof(next_at) = 'integer'", [], |row| row.get(0))?;
    change.commit()?;
    Ok(pass)
}

/// A job that was planned at a time still to come must not wait for the clock to get there again.
fn follow_clock_back(db: &Connection, now: i64) -> Result<()> {
    let mut ahead = db.prepare("SELECT * FROM jobs WHERE planned_at > ?")?;
    let replan = |row: &Row| {
        let Ok(Job { id, next_at, definition, .. }) = job(row)? else { return Ok(None) };
        Ok(Some((id, definition.schedule.set_back(next_at, row.get("planned_at").unwrap_or(now), now))))
    };
    let replanned: Vec<_> = ahead.query_map([now], replan)?.collect::<Result<_>>()?;
    replanned.iter().flatten().try_for_each(|(id, next_at)| plan(db, id, *next_at, now))
}

/// Records a run outside the schedule, unless the job is running.
pub(crate) fn claim(db: &Connection, job: Job, now: i64) -> Result<Option<Run>> {
    if is_running(db, &job.id)? { Ok(None) } else { record(db, job, now, now, "running").map(Some) }
}

/// Undoes the claim of a run that has not fired, so that the next gateway finds its job due.
pub(crate) fn give_back(db: &mut Connection, run: &Run, now: i64) -> Result<()> {
    let change = db.transaction()?;
    change.execute("DELETE FROM runs WHERE id = ?", [run.id])?;
    run.reminder.iter().try_for_each(|(row, _)| reminders::delete(&change, *row))?;
    match run.job.definition.schedule {
        _ if !run.scheduled => {}
        Schedule::At(_) => save(&change, &run.job, now)?,
        _ => plan(&change, &run.job.id, run.due_at, now)?,
    }
    change.commit()
}

fn is_running(db: &Connection, id: &str) -> Result<bool> {
    db.prepare("SELECT 1 FROM runs WHERE job_id = ? AND state = 'running'")?.exists([id])
}

fn record(db: &Connection, job: Job, due_at: i64, now: i64, state: &str) -> Result<Run> {
    let add = "INSERT INTO runs (job_id, agent, due_at, started_at, state) VALUES (?, ?, ?, ?, ?)";
    db.execute(add, params![job.id, job.agent, due_at, now, state])?;
    let id = db.last_insert_rowid();
    db.execute(
        "DELETE FROM runs WHERE state != 'running' AND id IN (
            SELECT * FROM (SELECT id FROM runs WHERE job_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)
            UNION ALL SELECT id FROM runs WHERE started_at < ?)",
        params![job.id, MAX_RUNS, now - RUN_RETENTION_MS],
    )?;
    let reminder = match &job.definition.work {
        Work::Text(text) if state == "running" => {
            let name = job.definition.name.clone();
            let reminder =
                Reminder { agent: job.agent.clone(), job_id: job.id.clone(), name, text: text.clone(), due_at };
            Some((reminder.save(db, id)?, reminder))
        }
        _ => None,
    };
    Ok(Run { id, job, due_at, scheduled: false, stalled: None, reminder })
}

pub(crate) fn settle(db: &Connection, run: i64, outcome: &Outcome) -> Result<()> {
    let end = "UPDATE runs SET state = ?, exit_code = ?, error = ? WHERE id = ?";
    match outcome {
        // The session may have ended already, and its task knows.
        Outcome::Session(session) => db.execute(
            "UPDATE runs SET session_id = ?1, (state, exit_code) = (SELECT coalesce(max(state), 'lost'), exit_code
                FROM (SELECT * FROM tasks WHERE session_id = ?1 ORDER BY id DESC LIMIT 1))
             WHERE id = ?2",
            params![session, run],
        ),
        Outcome::Ended(state, code) => db.execute(end, params![state, code, None::<&str>, run]),
        Outcome::Refused(why) => db.execute(end, params!["refused", None::<i32>, why.to_string(), run]),
    }
    .map(drop)
}

/// Ends the run that this session belongs to, if there is one.
pub(crate) fn end_session(db: &Connection, session: &str, state: &str, code: Option<i32>) -> Result<()> {
    let end = "UPDATE runs SET state = ?, exit_code = ? WHERE state = 'running' AND session_id = ?";
    db.execute(end, params![state, code, session]).map(drop)
}

/// Whether a job of this agent, or of any, is firing or falls due by then.
pub(crate) fn is_due_by(db: &Connection, agent: Option<&str>, time: i64) -> Result<bool> {
    db.prepare(
        "SELECT 1 FROM jobs WHERE next_at <= ?2 AND (?1 IS NULL OR agent = ?1) UNION ALL
         SELECT 1 FROM runs WHERE state = 'running' AND session_id IS NULL AND (?1 IS NULL OR agent = ?1)",
    )?
    .exists(params![agent, time])
}

/// The runs of this agent's jobs, or of one, newest first.
pub(crate) fn runs(db: &Connection, agent: Option<&str>, job: Option<&str>, limit: i64) -> Result<Vec<Value>> {
    let of_job = if job.is_some() { "job_id = ?2" } else { "?2 IS NULL" };
    let query = format!(
        "SELECT job_id AS jobId, agent, state, due_at AS dueAt, started_at AS startedAt, session_id AS sessionId,
            exit_code AS exitCode, error
         FROM runs WHERE (?1 IS NULL OR agent = ?1) AND {of_job} ORDER BY id DESC LIMIT ?3"
    );
    db.prepare(&query)?.query_map(params![agent, job, limit], fields)?.collect()
}
