//! Tasks: the record of backgrounded commands, which outlasts their sessions and the gateway.
//!
//! A row holds the program's name alone. One that still runs when a gateway starts was lost with the one before.

use std::collections::BTreeMap;
use std::sync::Arc;

use meanwhile_policy::AgentId;
use meanwhile_session::SessionId;
use meanwhile_session::clock::now_ms;
use meanwhile_tools::words::{count, label, span, table};
use meanwhile_tools::{
    Details, Event, EventKind, ExitReason, Profile, Refusal, Reply, Status, Summary, program_of, render,
};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::jobs::book;
use crate::report::report;
use crate::store::{Store, fields, now};

const RETENTION_MS: i64 = 7 * 86_400_000;

/// One answer must fit in a line on the socket.
const MAX_LISTED: usize = 10_000;

/// Enough for an agent to know what to start again.
const NAMED_WHEN_LOST: usize = 10;

/// Each new task removes this many expired ones, so that no write is slow and the table still shrinks.
const PRUNED_AT_ONCE: i64 = 100;

/// The fields of a listed task.
const SHOWN: &str = "session_id AS sessionId, agent, name, state, host, node, started_at AS startedAt,
    ended_at AS endedAt, exit_code AS exitCode, exit_signal AS exitSignal";

/// The state of a task whose command has ended.
pub(crate) fn final_state(details: &Details) -> Option<&'static str> {
    Some(match details.exit_reason? {
        ExitReason::Exit if details.exit_code == Some(0) => "succeeded",
        ExitReason::OverallTimeout => "timed_out",
        ExitReason::ManualCancel => "cancelled",
        ExitReason::Lost => "lost",
        _ => "failed",
    })
}

pub(crate) fn begin(store: &Store, agent: AgentId, profile: Arc<Profile>, started_at: u64) {
    store.post(move |db| {
        let Profile { id, command, host, node, .. } = &*profile;
        let change = db.transaction()?;
        change.execute(
            "INSERT INTO tasks (session_id, agent, name, host, node, state, started_at) VALUES (?, ?, ?, ?, ?, 'running', ?)",
            params![&**id, &*agent, program_of(command), host.as_str(), node, started_at.cast_signed()],
        )?;
        prune(&change)?;
        change.commit()
    });
}

pub(crate) fn end(store: &Store, Summary { profile, snapshot }: &Summary, is_leaving: bool) {
    let details = render::last_known(profile, snapshot);
    // Nobody asked for what the gateway's own end cuts short. The next one reports it as lost.
    let Some(state) = final_state(&details).filter(|state| !(is_leaving && *state == "cancelled")) else { return };
    let id = profile.id.to_string();
    let code = details.exit_code;
    let signal = details.exit_signal;
    let ended_at = now();
    store.post(move |db| {
        let change = db.transaction()?;
        change.execute(
            "UPDATE tasks SET state = ?, ended_at = ?, exit_code = ?, exit_signal = ? WHERE ended_at IS NULL AND session_id = ?",
            params![state, ended_at, code, signal, id],
        )?;
        book::end_session(&change, &id, state, code)?;
        change.commit()
    });
}

/// Notes which of the tasks that the gateway's end cut short are known to have no process left: all but these.
/// They keep no end, by which the next gateway finds them.
pub(crate) fn mark_stopped(store: &Store, uncertain: &[SessionId]) {
    let uncertain = json!(uncertain).to_string();
    let mark =
        "UPDATE tasks SET state = 'lost' WHERE ended_at IS NULL AND session_id NOT IN (SELECT value FROM json_each(?))";
    if store.exists() {
        store.post(move |db| db.execute(mark, [uncertain]).map(drop));
    }
}

/// The answer to `meanwhile tasks`, for one agent or for all: those that run, then the others, each newest first.
pub(crate) async fn list(store: &Store, agent: Option<String>, limit: usize) -> Result<Reply, Refusal> {
    let limit = limit.min(MAX_LISTED - 1);
    let query = move |db: &mut Connection| {
        let mut tasks = db.prepare(&format!(
            "SELECT {SHOWN} FROM (SELECT * FROM tasks WHERE ended_at IS NULL AND (?1 IS NULL OR agent = ?1)
                ORDER BY id DESC)
             UNION ALL
             SELECT {SHOWN} FROM (SELECT * FROM tasks WHERE ended_at >= ?2 AND (?1 IS NULL OR agent = ?1)
                ORDER BY ended_at DESC LIMIT ?3)
             LIMIT ?3",
        ))?;
        tasks.query_map(params![agent, now() - RETENTION_MS, limit as i64 + 1], fields)?.collect()
    };
    let mut tasks: Vec<Value> = store.read(query).await?;
    let truncated = tasks.len() > limit;
    tasks.truncate(limit);
    let mut rows = vec![["SESSION", "AGENT", "NAME", "STATE", "EXIT", "STARTED", "RAN"].map(String::from)];
    rows.extend(tasks.iter().map(row));
    let text = if tasks.is_empty() { "No tasks.".into() } else { table(&rows) };
    let mut reply = report(text, json!({"tasks": tasks, "truncated": truncated}));
    reply.notes.extend(truncated.then(|| format!("There are more than {limit}. --limit shows more.")));
    Ok(reply)
}

fn prune(db: &Connection) -> rusqlite::Result<usize> {
    let expired = "DELETE FROM tasks WHERE id IN (SELECT id FROM tasks WHERE ended_at < ? LIMIT ?)";
    db.execute(expired, [now() - RETENTION_MS, PRUNED_AT_ONCE])
}

/// Tells each agent what the last gateway left running: sessions, and jobs that were about to start one.
/// [`mark_lost`] then sees that it is told only once.
pub(crate) fn lost_events(db: &mut Connection) -> rusqlite::Result<Vec<(AgentId, Event)>> {
    let mut lost = BTreeMap::<String, (Vec<String>, bool)>::new();
    let marks = "SELECT agent, 'session ' || session_id || ' (' || name || ')', state = 'running' FROM tasks WHERE ended_at IS NULL
        UNION ALL SELECT agent, 'a run of ' || job_id, TRUE FROM runs
            WHERE state = 'running' AND session_id IS NULL AND id NOT IN (SELECT run_id FROM reminders)";
    for found in db.prepare(marks)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, bool>(2)?)))? {
        let (agent, what, may_run) = found?;
        let (all, any_may_run) = lost.entry(agent).or_default();
        all.push(what);
        *any_may_run |= may_run;
    }
    Ok(lost.iter().map(|(agent, (all, may_run))| (agent.as_str().into(), lost_event(all, *may_run))).collect())
}

/// Ends the rows that the last gateway left running.
pub(crate) fn mark_lost(db: &mut Connection) -> rusqlite::Result<()> {
    let change = db.transaction()?;
    change.execute("UPDATE tasks SET state = 'lost', ended_at = ? WHERE ended_at IS NULL", [now()])?;
    let end_runs = "UPDATE runs SET state = iif(id IN (SELECT run_id FROM reminders), 'succeeded', 'lost') WHERE state = 'running'";
    change.execute(end_runs, [])?;
    prune(&change)?;
    change.commit()
}

/// It has no `sessionId`, because the new gateway may give the same id to another session.
fn lost_event(lost: &[String], may_run: bool) -> Event {
    let mut named: Vec<_> = lost.iter().take(NAMED_WHEN_LOST).cloned().collect();
    named.extend((lost.len() > NAMED_WHEN_LOST).then(|| format!("{} more", lost.len() - NAMED_WHEN_LOST)));
    let advice = match may_run {
        true => ", and nobody saw them stop, so they may still run. Look for their processes before you start again",
        false => "; start again",
    };
    let text = format!(
        "the gateway restarted, and lost {}: {}. Their output is gone{advice} what you still need.",
        count(lost.len() as u64, "running task"),
        named.join(", ")
    );
    let mut event = Event::new(EventKind::Exit, text);
    event.status = Some(Status::Failed);
    event.exit_reason = Some(ExitReason::Lost);
    event
}

fn row(task: &Value) -> [String; 7] {
    let text = |field: &str| label(task[field].as_str().unwrap_or_default(), 60);
    let started_at = task["startedAt"].as_u64().unwrap_or_default();
    let since_start = |time: u64| span(time.saturating_sub(started_at));
    let exit = task["exitCode"].as_i64().map_or_else(|| text("exitSignal"), |code| code.to_string());
    // A lost task's end is only when it was found out.
    let ran = if task["state"] == "lost" {
        String::new()
    } else {
        since_start(task["endedAt"].as_u64().unwrap_or_else(now_ms))
    };
    [text("sessionId"), text("agent"), text("name"), text("state"), exit, format!("{} ago", since_start(now_ms())), ran]
}
