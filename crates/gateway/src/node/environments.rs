//! Environments: an agent's place on a node. Like sessions, they last only as long as the gateway.

use std::collections::VecDeque;

use meanwhile_engine::hosting::{label, table};
use meanwhile_engine::{Refusal, Reply};
use serde_json::json;

use super::admin::{confirmed, try_to_reach};
use crate::directory::Entry;
use crate::gateway::Gateway;
use crate::link::report;

/// Past this the longest unused is forgotten. That stops nothing, and its agent's next command makes a new one.
const MAX_ENVIRONMENTS: usize = 8192;

#[derive(Clone)]
pub(super) struct Environment {
    pub id: String,
    pub agent: String,
    pub node: String,
    /// Whether a person put it here, so that calls which name no node come here.
    pub moved: bool,
}

#[derive(Default)]
pub(super) struct Environments {
    /// The longest unused first.
    all: VecDeque<Environment>,
    issued: u64,
}

impl Environments {
    pub fn all(&self) -> impl Iterator<Item = &Environment> {
        self.all.iter()
    }

    /// Records that the agent uses the node.
    pub fn note(&mut self, agent: &str, node: &str) {
        let known = self.all.iter().rposition(|known| known.agent == agent && known.node == node);
        let environment = known.and_then(|index| self.all.remove(index)).unwrap_or_else(|| {
            self.issued += 1;
            Environment { id: format!("env-{}", self.issued), agent: agent.into(), node: node.into(), moved: false }
        });
        self.put(environment);
    }

    /// Adds one, in place of any with its id, or with its agent and node.
    pub fn put(&mut self, new: Environment) {
        self.all.retain(|old| old.id != new.id && (old.agent != new.agent || old.node != new.node));
        for old in self.all.iter_mut().filter(|old| new.moved && old.agent == new.agent) {
            old.moved = false;
        }
        self.all.push_back(new);
        self.all.drain(..self.all.len().saturating_sub(MAX_ENVIRONMENTS));
    }

    pub fn remove(&mut self, unwanted: impl Fn(&Environment) -> bool) {
        self.all.retain(|environment| !unwanted(environment));
    }

    pub fn moved_to(&self, agent: &str) -> Option<String> {
        self.all().find(|known| known.moved && known.agent == agent).map(|known| known.node.clone())
    }

    /// The one with this id, or the only one of this agent.
    pub fn find(&self, wanted: &str) -> Result<Environment, Refusal> {
        let found: Vec<_> = self.all().filter(|known| known.id == wanted || known.agent == wanted).collect();
        let wanted = label(wanted, 80);
        match found.as_slice() {
            [only] => Ok((*only).clone()),
            [] => Err(Refusal::new(format!("Unknown environment {wanted:?}. `meanwhile env list` shows them."))),
            _ => {
                Err(Refusal::new(format!("{wanted:?} has several environments. Give an id from `meanwhile env list`.")))
            }
        }
    }
}

impl Gateway {
    pub(super) fn list_environments(&self) -> Reply {
        let all: Vec<_> = self.nodes.environments.lock().all().cloned().collect();
        let (mut rows, mut fields) = (vec![["ID", "AGENT", "NODE", "SESSIONS"].map(String::from)], Vec::new());
        for Environment { id, agent, node, .. } in all {
            let workers = self.node(&node).map(|node| node.workers(Some(&agent))).unwrap_or_default();
            let sessions: Vec<_> = workers.iter().flat_map(|worker| worker.session_ids()).collect();
            let holds_slot = workers.iter().any(|worker| !worker.is_idle());
            fields.push(json!({"id": id, "agent": agent, "node": node, "holdsSlot": holds_slot, "sessions": sessions}));
            rows.push([id, label(&agent, 80), node, sessions.join(" ")]);
        }
        report(
            if fields.is_empty() { "No environments.".into() } else { table(&rows) },
            json!({"environments": fields}),
        )
    }

    /// Stops its processes, and puts `new` in its place.
    pub(super) async fn replace_environment(
        &self,
        old: Environment,
        new: Option<Environment>,
    ) -> Result<Reply, Refusal> {
        let node = self.node(&old.node)?;
        let _bar = node.bar(self, Some(&old.agent));
        try_to_reach(&node).await;
        let uncertain = node.stop_workers(Some(&old.agent)).await;
        self.nodes.environments.lock().remove(|known| known.id == old.id);
        let mut done = format!("Retired {}.", old.id);
        if let Some(new) = new {
            done = format!("{} now belongs to {}, on {}.", new.id, label(&new.agent, 80), new.node);
            let mut directory = self.directory.lock();
            let is_there = |entry: &&mut Entry| {
                entry.owner == old.agent && entry.standing.details.node.as_ref() == Some(&old.node)
            };
            for entry in directory.all_mut().filter(is_there).filter(|_| new.agent != old.agent) {
                self.events.withdraw(&old.agent, |event| event.session_id.as_deref() == Some(entry.id()));
                (entry.owner, entry.end_reported) = (new.agent.clone(), true);
                (entry.connection, entry.thread) = (None, None);
            }
            self.nodes.environments.lock().put(new);
        }
        confirmed(&node, &uncertain).map_err(|doubt| Refusal::new(format!("{done} {doubt}")))?;
        Ok(report(format!("{done} None of its processes is left."), json!({"id": old.id, "cleanup": "confirmed"})))
    }
}
