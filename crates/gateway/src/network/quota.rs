//! Keeps a loop of connections from flooding the audit trail.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use meanwhile_policy::{AgentId, Destination};
use tokio::time::Instant;

const PERIOD: Duration = Duration::from_secs(600);
const ROWS_IN_A_PERIOD: usize = 100;

/// Each agent's periods. What is allowed has its own, so that refusals cannot push it out of the record.
#[derive(Default)]
pub(super) struct Quota(HashMap<(AgentId, bool), (Instant, HashSet<Destination>)>);

#[derive(Debug, PartialEq)]
pub(super) enum Room {
    Enough,
    /// For a row which says that others are left out.
    Last,
    None,
}

impl Quota {
    pub fn take(&mut self, agent: &AgentId, is_allowed: bool, destination: &Destination, now: Instant) -> Room {
        self.0.retain(|_, (began, _)| now.duration_since(*began) < PERIOD);
        let (_, recorded) = self.0.entry((agent.clone(), is_allowed)).or_insert_with(|| (now, HashSet::new()));
        if recorded.len() > ROWS_IN_A_PERIOD || !recorded.insert(destination.clone()) {
            Room::None
        } else if recorded.len() > ROWS_IN_A_PERIOD {
            Room::Last
        } else {
            Room::Enough
        }
    }
}
