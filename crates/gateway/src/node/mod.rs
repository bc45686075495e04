//! Nodes: other machines that run workers.
//!
//! ```text
//! gateway ─ ssh, or any stdio transport ─ relay ─ daemon ─ workers
//! ```
//!
//! The relay lasts for one connection. The daemon outlives it, and serves one run of one gateway. The link between
//! daemon and gateway resumes where it broke, so a worker's stream never notices. Slots are counted at the gateway.

mod admin;
mod connection;
mod daemon;
mod environments;
mod link;
mod pairing;
mod relay;
mod slots;
mod trace;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::label;
use parking_lot::Mutex;

pub use self::admin::NodeOp;
use self::connection::Node;
pub use self::daemon::{DaemonOptions, serve_daemon};
use self::environments::Environments;
pub use self::pairing::{NewNode, Route};
pub use self::relay::serve_relay;
use crate::gateway::Gateway;

const NO_NODES: &str = "No node is paired: `meanwhile node add NAME --ssh HOST` adds one.";

/// A gateway's nodes.
#[derive(Default)]
pub(crate) struct Nodes {
    paired: Mutex<BTreeMap<String, Arc<Node>>>,
    environments: Mutex<Environments>,
}

impl Nodes {
    fn all(&self) -> Vec<Arc<Node>> {
        self.paired.lock().values().cloned().collect()
    }
}

impl Gateway {
    /// The node with this name or id.
    fn node(&self, wanted: &str) -> Result<Arc<Node>, Refusal> {
        let all = self.nodes.all();
        let found =
            all.iter().find(|node| node.name() == wanted).or_else(|| all.iter().find(|node| node.pairing.id == wanted));
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|node| node.name()).collect();
            let known =
                if names.is_empty() { NO_NODES.into() } else { format!("The nodes are: {}.", names.join(", ")) };
            Refusal::new(format!("Unknown node {:?}. {known}", label(wanted, 80)))
        })
    }

    /// Connects to the stored nodes, which ends whatever an earlier gateway left running there.
    pub(crate) async fn load_nodes(&self) -> Result<(), Refusal> {
        if !self.store.exists() {
            return Ok(());
        }
        let stored: Vec<String> = self
            .store
            .run(|db| db.prepare("SELECT pairing FROM nodes")?.query_map([], |row| row.get(0))?.collect())
            .await?;
        for text in stored {
            let damaged =
                |error| Refusal::new(format!("A node in state.db cannot be read ({error}). Restore a backup."));
            let node = Node::new(serde_json::from_str(&text).map_err(damaged)?);
            node.wake();
            self.nodes.paired.lock().insert(node.name().into(), node);
        }
        Ok(())
    }

    /// Tries to reach every node, and says how each try went.
    pub(crate) async fn reach_nodes(&self) -> Vec<(String, Result<(), String>)> {
        join_all(self.nodes.all().iter().map(async |node| (node.name().to_owned(), node.connected().await))).await
    }

    pub(crate) fn has_node(&self, wanted: &str) -> bool {
        self.node(wanted).is_ok()
    }

    /// Stops every node, and returns the sessions whose end is not confirmed.
    pub(crate) async fn leave_nodes(&self) -> Vec<String> {
        let leave = |node: Arc<Node>| async move {
            let uncertain = node.stop_workers(None).await;
            node.disconnect().await;
            uncertain
        };
        join_all(self.nodes.all().into_iter().map(leave)).await.concat()
    }
}
