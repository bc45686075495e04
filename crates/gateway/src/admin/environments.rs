//! `meanwhile env`.

use std::collections::HashMap;
use std::path::Path;

use meanwhile_hosts::node::Environment;
use meanwhile_tools::words::{count, label, table};
use meanwhile_tools::{Refusal, Reply};
use serde_json::json;

use super::Admin;
use super::nodes::{confirmed, try_to_reach};
use crate::client::Client;
use crate::report::report;

impl Admin {
    pub(super) fn list_environments(&self) -> Reply {
        let all: Vec<_> = self.nodes().environments().all().cloned().collect();
        let mut rows = vec![["ID", "AGENT", "NODE", "SESSIONS"].map(String::from)];
        let mut fields = Vec::new();
        let mut pods = HashMap::new();
        for node in self.nodes().all() {
            // A pod that is ending gives way to its successor.
            let mut of_node = node.pods();
            of_node.sort_by_key(|pod| pod.state != "ending");
            pods.extend(of_node.into_iter().map(|pod| ((node.name().to_owned(), pod.agent.clone()), pod)));
        }
        for Environment { id, agent, node, .. } in all {
            let (sessions, holds_slot) = self.nodes().find(&node).map(|node| node.work_of(&agent)).unwrap_or_default();
            let sessions: Vec<&str> = sessions.iter().map(|id| &**id).collect();
            let mut field =
                json!({"id": id, "agent": *agent, "node": node, "holdsSlot": holds_slot, "sessions": sessions});
            let pod = pods.get(&(node.clone(), Some(agent.clone())));
            if let Some((field, pod)) = field.as_object_mut().zip(pod) {
                field.insert("pod".into(), json!({"name": pod.name, "state": pod.state}));
            }
            fields.push(field);
            let node = pod.map_or(node.clone(), |pod| format!("{node} (pod {}, {})", pod.name, label(&pod.state, 60)));
            rows.push([id, label(&agent, 80), node, sessions.join(" ")]);
        }
        report(
            if fields.is_empty() { "No environments.".into() } else { table(&rows) },
            json!({"environments": fields}),
        )
    }

    pub(super) async fn copy_from(
        &self,
        client: &Client,
        environment: Environment,
        remote: &Path,
        local: &Path,
    ) -> Result<Reply, Refusal> {
        let local = Path::new(client.caller.cwd.as_deref().unwrap_or_default()).join(local);
        if !local.is_absolute() {
            return Err(Refusal::new("Your directory is gone. Give LOCAL as an absolute path."));
        }
        let node = self.nodes().find(&environment.node)?;
        if node.pool.is_some() && !node.serves(&environment.agent) {
            return Err(Refusal::new(format!(
                "The pod of {} has gone, with its files. Copy sooner, or pair the pool with a longer --keep-warm.",
                environment.id
            )));
        }
        let fetched = self.sessions.hosts.fetch(environment, remote.into(), local).await?;
        let path = fetched.path.to_string_lossy();
        let mut text = format!("Copied {} to {}.", count(fetched.files, "file"), label(&path, 1000));
        if let Some(names) = fetched.left_out.list(|name| label(name, 200)) {
            text += &format!(" Left out, as a special file, Git's own, or a link that could lead elsewhere: {names}.");
        }
        Ok(report(
            text,
            json!({"path": path, "files": fetched.files, "bytes": fetched.bytes, "leftOut": fetched.left_out.count}),
        ))
    }

    /// Stops its processes, and puts `new` in its place.
    pub(super) async fn replace_environment(
        &self,
        old: Environment,
        new: Option<Environment>,
    ) -> Result<Reply, Refusal> {
        let node = self.nodes().find(&old.node)?;
        let _bar = node.bar(Some(&old.agent));
        try_to_reach(&node).await;
        let uncertain = node.clear(Some(&old.agent)).await;
        if new.as_ref().is_none_or(|new| (&new.agent, &new.node) != (&old.agent, &old.node)) {
            node.discard_copies(Some(&old.agent));
        }
        self.nodes().environments().remove(|known| known.id == old.id);
        let mut done = format!("Retired {}.", old.id);
        if let Some(new) = new {
            done = format!("{} now belongs to {}, on {}.", new.id, label(&new.agent, 80), new.node);
            if new.agent != old.agent {
                self.sessions.change(|ledger| ledger.reassign(&old.node, &old.agent, &new.agent));
            }
            self.nodes().environments().put(new);
        }
        confirmed(&node, &uncertain).map_err(|doubt| Refusal::new(format!("{done} {doubt}")))?;
        Ok(report(format!("{done} None of its processes is left."), json!({"id": old.id, "cleanup": "confirmed"})))
    }
}
