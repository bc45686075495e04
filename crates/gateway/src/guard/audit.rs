//! The record of decisions. It holds the names of programs, and a command's text only if the user asked for that.

use meanwhile_policy::{Decision, Judgement, Policy};
use meanwhile_tools::words::{label, table};
use meanwhile_tools::{Refusal, Reply};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{Case, Guard};
use crate::jobs::iso;
use crate::report::report;
use crate::store::{fields, now};

const RETENTION_MS: i64 = 30 * 86_400_000;

/// Each new row removes this many expired ones, so that no write is slow and the table still shrinks.
const PRUNED_AT_ONCE: i64 = 100;

/// These bound a row, and one answer.
const MAX_PROGRAMS: usize = 64;
const CONNECTION_CHARS: usize = 300;
const COMMAND_CHARS: usize = 16_000;
const MAX_LISTED: usize = 10_000;

impl Guard {
    /// Records a decision, and who made it if that was not a rule. A command must not run if this fails.
    pub(super) async fn record(
        &self,
        policy: &Policy,
        case: &Case,
        judgement: &Judgement,
        decision: Decision,
        by: Option<&str>,
    ) -> Result<(), Refusal> {
        let unrecorded = |cause: Refusal| {
            Refusal::of(cause.kind(), format!("Nothing ran, because the decision could not be recorded. {cause}"))
        };
        self.store.write_briefly(entry(policy, case, judgement, decision, by)).await.map_err(unrecorded)
    }

    /// Records a decision that nothing waits for.
    pub fn note(&self, policy: &Policy, case: &Case, judgement: &Judgement) {
        self.store.post(entry(policy, case, judgement, judgement.decision, None));
    }

    /// The newest decisions about one agent, or about all.
    pub async fn list_audit(&self, agent: Option<String>, limit: usize) -> Result<Reply, Refusal> {
        let query = move |db: &mut Connection| {
            let mut newest = db.prepare(
                "SELECT at AS time, agent, host, node, programs, decision, rule, answered_by AS answeredBy, command
                 FROM audit WHERE at >= ?1 AND (?2 IS NULL OR agent = ?2) ORDER BY id DESC LIMIT ?3",
            )?;
            newest.query_map(params![now() - RETENTION_MS, agent, limit.min(MAX_LISTED) as i64], fields)?.collect()
        };
        let mut entries: Vec<Value> = self.store.read(query).await?;
        let mut rows =
            vec![["TIME", "AGENT", "HOST", "DECISION", "PROGRAMS", "RULE", "ANSWERED BY", "COMMAND"].map(String::from)];
        for entry in &mut entries {
            let programs: Vec<String> =
                serde_json::from_str(entry["programs"].as_str().unwrap_or_default()).unwrap_or_default();
            let text = |field: &str| label(entry[field].as_str().unwrap_or_default(), 100);
            let time = iso(entry["time"].as_i64().unwrap_or_default());
            let names = label(&programs.join(" "), 100);
            rows.push([
                time,
                text("agent"),
                text("host"),
                text("decision"),
                names,
                text("rule"),
                text("answeredBy"),
                text("command"),
            ]);
            entry["programs"] = programs.into();
        }
        Ok(report(if entries.is_empty() { "No decisions.".into() } else { table(&rows) }, json!({"audit": entries})))
    }
}

/// The write that records a decision.
pub(super) fn entry(
    policy: &Policy,
    case: &Case,
    judgement: &Judgement,
    decision: Decision,
    by: Option<&str>,
) -> impl FnOnce(&mut Connection) -> rusqlite::Result<()> + Send + use<> {
    let programs: Vec<_> = judgement
        .programs
        .iter()
        .take(if case.is_private { 0 } else { MAX_PROGRAMS })
        .map(|name| label(&case.mask(name), if case.connects_for.is_some() { CONNECTION_CHARS } else { 100 }))
        .collect();
    let command = (policy.loaded.config.audits_commands() && !case.is_private)
        .then(|| case.mask(&case.command).chars().take(COMMAND_CHARS).collect::<String>());
    let agent = policy.id.to_string();
    let host = case.host.as_str();
    let node = case.node.clone();
    let decision = json!(decision).as_str().map(String::from);
    let rule = judgement.rule.as_ref().map(|rule| case.mask(rule));
    let row = (now(), agent, host, node, json!(programs).to_string(), decision, rule, by.map(String::from), command);
    move |db| {
        let change = db.transaction()?;
        change.execute(
            "INSERT INTO audit (at, agent, host, node, programs, decision, rule, answered_by, command) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            row,
        )?;
        change.execute(
            "DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE at < ? LIMIT ?)",
            [now() - RETENTION_MS, PRUNED_AT_ONCE],
        )?;
        change.commit()
    }
}

/// Deletes all that has expired. A gateway that no longer judges anything must not keep the rows for good.
pub(crate) fn prune(db: &mut Connection) -> rusqlite::Result<()> {
    db.execute("DELETE FROM audit WHERE at < ?", [now() - RETENTION_MS]).map(drop)
}
