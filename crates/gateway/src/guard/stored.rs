//! The allow rules that a person stored with "always". Each holds for one agent in one directory.

use meanwhile_policy::AgentId;
use meanwhile_tools::words::{label, table};
use meanwhile_tools::{Refusal, RefusalKind, Reply};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::Guard;
use super::shown::visible;
use crate::report::report;
use crate::store::{fields, now};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StoredRule {
    pub agent: String,
    pub scope: String,
    pub rule: String,
}

impl Guard {
    /// The agent's rules, each after its scope.
    pub async fn stored_for(&self, agent: &AgentId) -> Result<Vec<(String, String)>, Refusal> {
        let (agent, query) = (agent.to_string(), "SELECT directory, rule FROM rules WHERE agent = ?");
        self.store.read_briefly(move |db| db.prepare(query)?.query_map([agent], |row| row.try_into())?.collect()).await
    }

    pub(super) async fn remember(&self, agent: AgentId, directory: String, rules: Vec<String>) -> Result<(), Refusal> {
        let add = move |db: &mut Connection| {
            let change = db.transaction()?;
            for rule in rules {
                let add = "INSERT OR IGNORE INTO rules (agent, directory, rule, created_at) VALUES (?, ?, ?, ?)";
                change.execute(add, params![&*agent, directory, rule, now()])?;
            }
            change.commit()
        };
        self.store.run(add).await
    }

    /// The stored rules of one agent, or of all.
    pub async fn list_rules(&self, agent: Option<String>) -> Result<Reply, Refusal> {
        let query = "SELECT id, agent, directory, rule, created_at AS createdAt FROM rules WHERE ?1 IS NULL OR agent = ?1 ORDER BY id";
        let rules: Vec<Value> =
            self.store.read(move |db| db.prepare(query)?.query_map([agent], fields)?.collect()).await?;
        let mut rows = vec![["ID", "AGENT", "DIRECTORY", "RULE"].map(String::from)];
        for rule in &rules {
            let text = |field: &str| label(&visible(rule[field].as_str().unwrap_or_default()), 2000);
            rows.push([rule["id"].to_string(), text("agent"), text("directory"), text("rule")]);
        }
        Ok(report(if rules.is_empty() { "No stored rules.".into() } else { table(&rows) }, json!({"rules": rules})))
    }

    pub async fn remove_rule(&self, id: i64) -> Result<(StoredRule, Reply), Refusal> {
        let query = "DELETE FROM rules WHERE id = ? RETURNING agent, directory, rule";
        let remove = move |db: &mut Connection| db.prepare(query)?.query_map([id], |row| row.try_into())?.collect();
        let mut removed: Vec<_> = if self.store.exists() { self.store.run(remove).await? } else { Vec::new() };
        let Some((agent, scope, rule)) = removed.pop() else {
            return Err(Refusal::of(
                RefusalKind::NotFound,
                format!("There is no stored rule {id}. `meanwhile rules` lists them."),
            ));
        };
        self.store.flush().await;
        Ok((
            StoredRule { agent, scope, rule },
            report(format!("Removed rule {id}."), json!({"id": id, "removed": true})),
        ))
    }
}
