//! Tasks: the record of backgrounded commands, which outlasts their sessions and the gateway.
//!
//! A row holds the program's name alone. One that still runs when a gateway starts was lost with the one before.

use std::collections::{BTreeMap, HashSet};

use meanwhile_engine::hosting::{Event, EventKind, Shelf, Standing, count, label, now_ms, program_of, span, table};
use meanwhile_engine::{Details, ExitReason, Refusal, Reply, Status};
use parking_lot::Mutex;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::access::Client;
use crate::cron::book;
use crate::directory::Entry;
use crate::gateway::{Gateway, Stage};
use crate::link::report;
use crate::store::{fields, now};

const RETENTION_MS: i64 = 7 * 86_400_000;

/// One answer must fit in a line of the link.
const MAX_LISTED: usize = 10_000;

/// Enough for an agent to know what to start again.
const NAMED_WHEN_LOST: usize = 10;

/// Each new task removes this many expired ones, so that no write is slow and the table still shrinks.
const PRUNED_AT_ONCE: i64 = 100;

/// The fields of a listed task.
const SHOWN: &str = "session_id AS sessionId, agent, name, state, host, node, started_at AS startedAt,
    ended_at AS endedAt, exit_code AS exitCode, exit_signal AS exitSignal";

/// The sessions whose rows say `running`.
#[derive(Default)]
pub(crate) struct Tasks(Mutex<HashSet<String>>);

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

impl Gateway {
    /// Records what has changed since `entry` was last told.
    pub(crate) fn follow_task(&self, entry: &Entry, Standing { shelf, details }: &Standing) {
        if *shelf == Shelf::Background && entry.standing.shelf == Shelf::Foreground {
            self.begin_task(entry, details);
        }
        if let Some(state) = final_state(details) {
            self.end_task(entry.id(), state, details);
        }
    }

    /// A session that was removed while it ran is forgotten with no word of its end.
    pub(crate) fn forget_task(&self, id: &str) {
        self.end_task(id, "cancelled", &Details::default());
    }

    fn begin_task(&self, entry: &Entry, details: &Details) {
        self.running_tasks.0.lock().insert(entry.id().into());
        let name = program_of(entry.standing.details.command.as_deref().unwrap_or_default());
        let (id, agent, node) = (entry.id().to_owned(), entry.owner.clone(), details.node.clone());
        let host = details.host.unwrap_or_default().as_str();
        // By our own clock, which a node's may not agree with.
        let started_at = entry.standing.details.started_at.map_or_else(now, |time| time as i64);
        self.store.post(move |db| {
            let change = db.transaction()?;
            change.execute(
                "INSERT INTO tasks (session_id, agent, name, host, node, state, started_at)
                 VALUES (?, ?, ?, ?, ?, 'running', ?)",
                params![id, agent, name, host, node, started_at],
            )?;
            prune(&change)?;
            change.commit()
        });
    }

    fn end_task(&self, id: &str, state: &'static str, details: &Details) {
        // Nobody asked for what the gateway's own end cuts short. The next one reports it as lost.
        let cut_short = state == "cancelled" && *self.stage.borrow() != Stage::Serving;
        if !self.running_tasks.0.lock().remove(id) || cut_short {
            return;
        }
        let (id, code, signal, ended_at) = (id.to_owned(), details.exit_code, details.exit_signal.clone(), now());
        self.store.post(move |db| {
            let change = db.transaction()?;
            change.execute(
                "UPDATE tasks SET state = ?, ended_at = ?, exit_code = ?, exit_signal = ?
                 WHERE ended_at IS NULL AND session_id = ?",
                params![state, ended_at, code, signal, id],
            )?;
            book::end_session(&change, &id, state, code)?;
            change.commit()
        });
    }

    /// Holds back the result of an `exec` that left a session, until its row would survive the gateway being killed.
    pub(crate) async fn await_task(&self, reply: &mut Reply) {
        if reply.details.session_id.is_some()
            && let Err(cause) = self.store.read_briefly(|_| Ok(())).await
        {
            reply.details.warnings.push(format!("it is not recorded as a task. {cause}"));
        }
    }

    /// Tells each agent what the last gateway left running. [`mark_lost`] then sees that it is told only once.
    pub(crate) async fn tell_of_lost_tasks(&self) -> Result<(), Refusal> {
        for (agent, lost) in self.store.read(find_lost).await? {
            self.events.push(&agent, None, lost_event(&lost));
        }
        Ok(())
    }

    /// The tasks that the client may see: those that run, then the others, each newest first.
    async fn tasks(&self, client: &Client, limit: usize) -> Result<Vec<Value>, Refusal> {
        let (agent, limit) = (client.only_agent(), limit.min(MAX_LISTED) as i64);
        let query = move |db: &mut Connection| {
            let mut tasks = db.prepare(&format!(
                "SELECT {SHOWN} FROM (SELECT * FROM tasks WHERE ended_at IS NULL AND (?1 IS NULL OR agent = ?1)
                    ORDER BY id DESC)
                 UNION ALL
                 SELECT {SHOWN} FROM (SELECT * FROM tasks WHERE ended_at >= ?2 AND (?1 IS NULL OR agent = ?1)
                    ORDER BY ended_at DESC LIMIT ?3)
                 LIMIT ?3",
            ))?;
            tasks.query_map(params![agent, now() - RETENTION_MS, limit], fields)?.collect()
        };
        self.store.read(query).await
    }

    /// The answer to `meanwhile tasks`.
    pub(crate) async fn report_tasks(&self, client: &Client, limit: usize) -> Result<Reply, Refusal> {
        let limit = limit.min(MAX_LISTED - 1);
        let mut tasks = self.tasks(client, limit + 1).await?;
        let truncated = tasks.len() > limit;
        tasks.truncate(limit);
        let mut rows = vec![["SESSION", "AGENT", "NAME", "STATE", "EXIT", "STARTED", "RAN"].map(String::from)];
        rows.extend(tasks.iter().map(row));
        let text = if tasks.is_empty() { "No tasks.".into() } else { table(&rows) };
        let mut reply = report(text, json!({"tasks": tasks, "truncated": truncated}));
        reply.notes.extend(truncated.then(|| format!("There are more than {limit}. --limit shows more.")));
        Ok(reply)
    }
}

fn prune(db: &Connection) -> rusqlite::Result<usize> {
    let expired = "DELETE FROM tasks WHERE id IN (SELECT id FROM tasks WHERE ended_at < ? LIMIT ?)";
    db.execute(expired, [now() - RETENTION_MS, PRUNED_AT_ONCE])
}

/// What each agent lost: sessions, and jobs that were about to start one.
fn find_lost(db: &mut Connection) -> rusqlite::Result<BTreeMap<String, Vec<String>>> {
    let mut lost = BTreeMap::<_, Vec<_>>::new();
    let marks = "SELECT agent, 'session ' || session_id || ' (' || name || ')' FROM tasks WHERE ended_at IS NULL
        UNION ALL SELECT agent, 'a run of ' || job_id FROM runs WHERE state = 'running' AND session_id IS NULL";
    for found in db.prepare(marks)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
        let (agent, what) = found?;
        lost.entry(agent).or_default().push(what);
    }
    Ok(lost)
}

/// Ends the rows that the last gateway left running.
pub(crate) fn mark_lost(db: &mut Connection) -> rusqlite::Result<()> {
    let change = db.transaction()?;
    change.execute("UPDATE tasks SET state = 'lost', ended_at = ? WHERE ended_at IS NULL", [now()])?;
    change.execute("UPDATE runs SET state = 'lost' WHERE state = 'running'", [])?;
    prune(&change)?;
    change.commit()
}

/// It has no `sessionId`, because the new gateway may give the same id to another session.
fn lost_event(lost: &[String]) -> Event {
    let mut named: Vec<_> = lost.iter().take(NAMED_WHEN_LOST).cloned().collect();
    named.extend((lost.len() > NAMED_WHEN_LOST).then(|| format!("{} more", lost.len() - NAMED_WHEN_LOST)));
    let text = format!(
        "the gateway restarted, and lost {}: {}. Their output is gone; start again what you still need.",
        count(lost.len() as u64, "running task"),
        named.join(", ")
    );
    let mut event = Event::new(EventKind::Exit, text);
    (event.status, event.exit_reason) = (Some(Status::Failed), Some(ExitReason::Lost));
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
