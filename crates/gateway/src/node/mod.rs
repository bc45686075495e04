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
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::admin::NodeOp;
use self::connection::Node;
pub use self::daemon::{DaemonOptions, serve_daemon};
use self::environments::Environments;
pub use self::pairing::{NewNode, Route};
pub use self::relay::serve_relay;

/// A gateway's nodes.
pub(crate) struct Nodes {
    paired: Mutex<BTreeMap<String, Arc<Node>>>,
    environments: Mutex<Environments>,
}

impl Nodes {
    pub fn new() -> Self {
        Self { paired: Mutex::default(), environments: Mutex::default() }
    }

    fn all(&self) -> Vec<Arc<Node>> {
        self.paired.lock().values().cloned().collect()
    }
}

/// A number that no other process picks.
pub(crate) fn random() -> u64 {
    getrandom::u64().unwrap_or_else(|_| meanwhile_engine::hosting::now_ms() ^ (u64::from(std::process::id()) << 42))
}
