//! `meanwhile node`, and the way in for `meanwhile env`.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_hosts::node::{Doubts, Environment, NewNode, Node, Nodes, Pairing, PodSummary, Route, pin};
use meanwhile_policy::AgentId;
use meanwhile_session::threads::look_up;
use meanwhile_tools::words::{id_list, label, table};
use meanwhile_tools::{Refusal, Reply};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Admin;
use crate::client::Client;
use crate::report::report;

const MAX_NODES: usize = 1024;

/// How long a person waits for a node that is not connected, before being told so.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

const LEFT_BY_EARLIER: &str = "what an earlier gateway may have left";

/// Something to do with nodes or environments. A node is given by name or id, an environment by id or agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum NodeOp {
    /// Pairs a node.
    Add(NewNode),
    /// Lists the nodes.
    List,
    /// Ends a node's processes.
    Stop(String),
    /// Ends them, and forgets the node.
    Remove(String),
    /// Lists the environments.
    ListEnvironments,
    /// Ends an environment's processes, and puts it on this node.
    Move(String, String),
    /// Ends them, and forgets the environment.
    Retire(String),
    /// Ends them, and gives it to this agent.
    Reassign(String, String),
    /// Copies a file or folder from an environment to this machine.
    Copy { environment: String, remote: OsString, local: OsString },
}

impl Admin {
    pub(super) fn nodes(&self) -> &Nodes {
        self.sessions.hosts.nodes()
    }

    /// Connects to the stored nodes, which ends whatever an earlier gateway left running there.
    pub async fn load_nodes(&self) -> Result<(), Refusal> {
        for pairing in self.store.read(stored_nodes).await?.into_iter().flatten() {
            self.nodes().insert(self.nodes().candidate(pairing));
        }
        Ok(())
    }

    pub async fn manage_nodes(&self, client: &Client, op: NodeOp) -> Result<Reply, Refusal> {
        let environment = |wanted: &str| self.nodes().environments().find(wanted);
        match op {
            NodeOp::Add(node) => {
                let caller = client.caller.clone();
                let stuck = || Refusal::new("The node was not added. Check that the disks or mounts of PATH answer.");
                self.add_node(look_up(move || Pairing::new(node, &caller)).await.ok_or_else(stuck)??).await
            }
            NodeOp::List => {
                // This very call may have started the gateway.
                let nodes = self.nodes().all();
                join_all(nodes.iter().filter(|node| node.problem.borrow().is_none()).map(try_to_reach)).await;
                Ok(self.list_nodes())
            }
            NodeOp::Stop(node) => self.stop_node(&self.nodes().find(&node)?).await,
            NodeOp::Remove(node)
                if self.store.read(stored_nodes).await?.iter().any(|row| row.as_ref().err() == Some(&node)) =>
            {
                let reply = report(
                    format!("Removed node {node}, whose pairing could not be read."),
                    json!({"cleanup": "uncertain"}),
                );
                self.store.run(move |db| db.execute("DELETE FROM nodes WHERE name = ?1", [node])).await.map(|_| reply)
            }
            NodeOp::Remove(node) => {
                // It goes on without its caller: once the node is forgotten, nobody else could end its connection.
                let removal = tokio::spawn(self.clone().remove_node(self.nodes().find(&node)?));
                removal.await.map_err(|error| Refusal::new(error.to_string()))?
            }
            NodeOp::ListEnvironments => Ok(self.list_environments()),
            NodeOp::Copy { environment: wanted, remote, local } => {
                self.copy_from(client, environment(&wanted)?, remote.as_ref(), local.as_ref()).await
            }
            NodeOp::Retire(wanted) => self.replace_environment(environment(&wanted)?, None).await,
            NodeOp::Move(wanted, node) => {
                let old = environment(&wanted)?;
                let node = self.nodes().find(&node)?.name().into();
                let new = Environment { node, moved: true, pod: None, ..old.clone() };
                self.replace_environment(old, Some(new)).await
            }
            NodeOp::Reassign(wanted, agent) => {
                let agent = AgentId::checked(&agent)?;
                let old = environment(&wanted)?;
                self.replace_environment(old.clone(), Some(Environment { agent, pod: None, ..old })).await
            }
        }
    }

    async fn add_node(&self, pairing: Pairing) -> Result<Reply, Refusal> {
        let name = pairing.node.name.clone();
        if self.nodes().find(&name).is_ok() {
            return Err(Refusal::new(format!("There already is a node {name}. Remove it, or choose another name.")));
        } else if self.nodes().all().len() >= MAX_NODES {
            return Err(Refusal::new(format!("A gateway can have {MAX_NODES} nodes. Remove one.")));
        }
        let not_added = |cause| Refusal::new(format!("Node {name} was not added: {cause}"));
        let pairing = pin(pairing).await.map_err(not_added)?;
        let row = (name.clone(), serde_json::to_string(&pairing).map_err(|error| Refusal::new(error.to_string()))?);
        let node = self.nodes().candidate(pairing);
        let mut candidate = Candidate(Some(node.clone()));
        node.check().await.map_err(not_added)?;
        self.store.run(move |db| db.execute("INSERT INTO nodes (name, pairing) VALUES (?1, ?2)", row)).await?;
        candidate.0 = None;
        self.nodes().insert(node.clone());
        Ok(report(format!("Added node {name}, with a capacity of {}.", node.capacity()), describe(&node)))
    }

    pub fn list_nodes(&self) -> Reply {
        let nodes = self.nodes().all();
        let row = |node: &Arc<Node>| {
            let problem = node.problem.borrow().clone().unwrap_or_else(|| "connecting".into());
            let state = if node.is_connected() { "connected".into() } else { format!("not connected: {problem}") };
            let state = match node.pods().len() {
                0 => state,
                1 => format!("1 pod, {state}"),
                pods => format!("{pods} pods, {state}"),
            };
            [node.name().into(), format!("{}/{}", node.slots_used(), node.capacity()), label(&route(node), 60), state]
        };
        let rows: Vec<_> = [["NAME", "SLOTS", "THROUGH", "STATE"].map(String::from)]
            .into_iter()
            .chain(nodes.iter().map(row))
            .collect();
        let text = if nodes.is_empty() { "No nodes.".into() } else { table(&rows) };
        report(text, json!({"nodes": nodes.iter().map(|node| describe(node)).collect::<Vec<_>>()}))
    }

    async fn stop_node(&self, node: &Arc<Node>) -> Result<Reply, Refusal> {
        let _bar = node.bar(None);
        try_to_reach(node).await;
        if !node.was_reached() {
            return Err(Refusal::new(format!(
                "Cleanup is uncertain: node {} is unreachable, and stops {LEFT_BY_EARLIER} when the link is back.",
                node.name()
            )));
        }
        confirmed(node, &node.clear(None).await)?;
        node.disconnect().await;
        Ok(all_gone(&format!("Stopped node {}.", node.name())))
    }

    async fn remove_node(self, node: Arc<Node>) -> Result<Reply, Refusal> {
        let _bar = node.bar(None);
        let name = node.name();
        let row = [node.name().to_owned()];
        self.store.run(move |db| db.execute("DELETE FROM nodes WHERE name = ?1", row)).await?;
        self.nodes().remove(name);
        try_to_reach(&node).await;
        let uncertain = in_doubt(&node.clear(None).await);
        node.discard_copies(None);
        node.disconnect().await;
        let doubt = |about: &str| {
            let fate = match node.pairing.node.orphan_grace_ms {
                0 if node.pool.is_some() => "It has no orphan grace, so delete its pods with `kubectl`.",
                _ if node.pool.is_some() => "Its pods end at its orphan grace, and `kubectl` can then delete them.",
                0 => "It has no orphan grace, so end `meanwhile node daemon` there by hand.",
                _ => "It stops its processes at its orphan grace.",
            };
            format!("Removed node {name}, but cleanup is uncertain for {about}: it could not be reached. {fate}")
        };
        if !uncertain.is_empty() {
            Err(Refusal::new(doubt(&uncertain)))
        } else if !node.was_reached() {
            Ok(report(doubt(LEFT_BY_EARLIER), json!({"cleanup": "uncertain"})))
        } else {
            Ok(all_gone(&format!("Removed node {name}.")))
        }
    }
}

/// The stored pairings. One that cannot be decoded gives its name, and holds up no other.
pub(super) fn stored_nodes(db: &mut Connection) -> rusqlite::Result<Vec<Result<Pairing, String>>> {
    let decode = |row: &Row| {
        let name = row.get("name")?;
        Ok(serde_json::from_slice(row.get_ref("pairing")?.as_bytes().unwrap_or_default()).map_err(|_| name))
    };
    db.prepare("SELECT name, pairing FROM nodes")?.query_map([], decode)?.collect()
}

/// A node that is being added. Unless it is taken out, it is let go again.
struct Candidate(Option<Arc<Node>>);

impl Drop for Candidate {
    fn drop(&mut self) {
        if let Some(node) = self.0.take() {
            tokio::spawn(async move { node.disconnect().await });
        }
    }
}

pub(super) async fn try_to_reach(node: &Arc<Node>) {
    if !node.is_stopped() {
        let _ = timeout(CONNECT_PATIENCE, node.connected()).await;
    }
}

fn all_gone(done: &str) -> Reply {
    report(format!("{done} None of its processes is left."), json!({"cleanup": "confirmed"}))
}

fn in_doubt(Doubts { sessions, pods }: &Doubts) -> String {
    let pods = pods.iter().map(|pod| format!("the pod {pod}"));
    let all: Vec<_> = Some(id_list(sessions)).filter(|ids| !ids.is_empty()).into_iter().chain(pods).collect();
    label(&all.join(", "), 1000)
}

pub(super) fn confirmed(node: &Node, doubts: &Doubts) -> Result<(), Refusal> {
    let uncertain = in_doubt(doubts);
    if uncertain.is_empty() {
        return Ok(());
    }
    let why = match (node.is_connected(), &node.pool) {
        (true, Some(_)) => "has no word from its cluster that the container has ended",
        (true, None) => "could not stop them",
        (false, _) => "is unreachable, and stops them when the link is back",
    };
    Err(Refusal::new(format!("Cleanup is uncertain for {uncertain}: node {} {why}.", node.name())))
}

fn route(node: &Node) -> String {
    match &node.pairing.node.route {
        Route::Ssh { destination, .. } => format!("ssh {destination}"),
        Route::Command(words) => words.join(" "),
        Route::Kubernetes(cluster) => {
            let place: Vec<_> = cluster.context.iter().chain(&cluster.namespace).map(String::as_str).collect();
            format!("kubernetes {} {}", place.join("/"), cluster.image.as_deref().unwrap_or_default())
        }
    }
}

fn describe(node: &Node) -> Value {
    let pod = |pod: PodSummary| json!({"name": pod.name, "agent": pod.agent.as_deref(), "state": pod.state});
    let mut fields = json!({
        "name": node.name(),
        "id": node.pairing.id,
        "connected": node.is_connected(),
        "capacity": node.capacity(),
        "slotsUsed": node.slots_used(),
        "through": route(node),
        "problem": *node.problem.borrow(),
    });
    if let Some(fields) = fields.as_object_mut().filter(|_| node.pool.is_some()) {
        fields.insert("pods".into(), node.pods().into_iter().map(pod).collect());
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pairings_of_format_1_are_read_beside_a_damaged_one() {
        let mut db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("../store/format-1.dump.sql")).unwrap();
        db.execute_batch("INSERT INTO nodes VALUES ('torn', '{')").unwrap();
        let [Ok(ssh), Ok(pod), Err(damaged)] = &stored_nodes(&mut db).unwrap()[..] else { unreachable!() };
        assert!(matches!(&ssh.node.route, Route::Ssh { options, .. } if *options == ["Port=2222"]));
        assert_eq!((ssh.node.capacity, ssh.node.home.as_deref()), (Some(4), Some("/srv/meanwhile")));
        assert_eq!(ssh.ssh_auth_sock.as_deref(), Some("/run/agent.sock"));
        assert!(matches!(&pod.node.route, Route::Command(words) if words[0] == "kubectl"));
        assert_eq!(damaged, "torn");
    }
}
