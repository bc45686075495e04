//! Nodes: other machines that run workers.
//!
//! ```text
//! gateway ─ ssh, or any stdio transport ─ relay ─ daemon ─ workers
//! ```
//!
//! The relay lasts for one connection. The daemon outlives it, and serves one run of one gateway. The link between
//! daemon and gateway resumes where it broke, so a worker's stream never notices. Slots are counted at the gateway.

mod connection;
mod copies;
mod daemon;
mod environments;
mod first_process;
mod link;
mod pairing;
mod pool;
mod relay;
mod slots;
mod trace;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use meanwhile_session::SessionId;
use meanwhile_tools::Refusal;
use meanwhile_tools::words::label;
use parking_lot::{Mutex, MutexGuard};

pub use self::connection::Node;
pub(crate) use self::copies::follow_loader;
pub use self::daemon::{DaemonOptions, serve_daemon};
pub use self::environments::{Environment, Environments};
pub use self::pairing::{Cluster, NewNode, Pairing, Route};
pub use self::pool::{PodSummary, Pool, pin};
pub use self::relay::serve_relay;
pub use self::slots::Doubts;
use crate::home::Home;
use crate::worker::Roster;

const NO_NODES: &str = "No node is paired: `meanwhile node add NAME --ssh HOST` adds one.";

/// A gateway's nodes.
pub struct Nodes {
    roster: Arc<Roster>,
    home: Home,
    paired: Mutex<BTreeMap<String, Arc<Node>>>,
    environments: Mutex<Environments>,
    is_shut_down: AtomicBool,
}

impl Nodes {
    pub(crate) fn new(roster: Arc<Roster>, home: Home) -> Self {
        Self {
            roster,
            home,
            paired: Mutex::default(),
            environments: Mutex::default(),
            is_shut_down: AtomicBool::new(false),
        }
    }

    /// A node that is not yet among them, and is not connected.
    pub fn candidate(&self, pairing: Pairing) -> Arc<Node> {
        let pool = Pool::of(&pairing, &self.roster, &self.home);
        Node::new(pairing, self.roster.clone(), pool, None)
    }

    /// Adds a node and has it connect, which ends whatever an earlier gateway left running there.
    pub fn insert(&self, node: Arc<Node>) {
        node.wake();
        self.paired.lock().insert(node.name().into(), node);
    }

    /// Forgets a node and its environments. Nothing is stopped.
    pub fn remove(&self, name: &str) {
        self.paired.lock().remove(name);
        self.environments().remove(|environment| environment.node == name);
    }

    pub fn all(&self) -> Vec<Arc<Node>> {
        self.paired.lock().values().cloned().collect()
    }

    pub fn environments(&self) -> MutexGuard<'_, Environments> {
        self.environments.lock()
    }

    /// The node with this name or id.
    pub fn find(&self, wanted: &str) -> Result<Arc<Node>, Refusal> {
        let all = self.all();
        let found =
            all.iter().find(|node| node.name() == wanted).or_else(|| all.iter().find(|node| node.pairing.id == wanted));
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|node| node.name()).collect();
            let known =
                if names.is_empty() { NO_NODES.into() } else { format!("The nodes are: {}.", names.join(", ")) };
            Refusal::new(format!("Unknown node {:?}. {known}", label(wanted, 80)))
        })
    }

    pub(crate) fn is_idle(&self) -> bool {
        let is_empty = |node: &Arc<Node>| node.slots_used() == 0 && node.pods().is_empty();
        self.all().iter().all(is_empty) && !self.environments().all().any(|it| it.moved)
    }

    /// Stops every node, and returns the sessions whose end is not confirmed.
    pub(crate) async fn shut_down(&self) -> Vec<SessionId> {
        self.is_shut_down.store(true, Ordering::Relaxed);
        let leave = |node: Arc<Node>| async move {
            let uncertain = node.clear(None).await.sessions;
            node.disconnect().await;
            uncertain
        };
        join_all(self.all().into_iter().map(leave)).await.concat()
    }
}
