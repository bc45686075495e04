//! Environments: an agent's place on a node. Like sessions, they last only as long as the gateway.

use std::collections::VecDeque;

use meanwhile_policy::AgentId;
use meanwhile_tools::Refusal;
use meanwhile_tools::words::label;

/// Past this the longest unused is forgotten. That stops nothing, and its agent's next command makes a new one.
const MAX_ENVIRONMENTS: usize = 8192;

#[derive(Clone)]
pub struct Environment {
    pub id: String,
    pub agent: AgentId,
    pub node: String,
    /// Whether a person put it here, so that calls which name no node come here.
    pub moved: bool,
    /// In a pool, the pod that its last command went to.
    pub pod: Option<String>,
}

#[derive(Default)]
pub struct Environments {
    /// The longest unused first.
    all: VecDeque<Environment>,
    issued: u64,
}

impl Environments {
    pub fn all(&self) -> impl Iterator<Item = &Environment> {
        self.all.iter()
    }

    /// Records that the agent uses the node.
    pub fn note(&mut self, agent: &AgentId, node: &str) {
        let known = self.all.iter().rposition(|known| known.agent == *agent && known.node == node);
        let environment = known.and_then(|index| self.all.remove(index)).unwrap_or_else(|| {
            self.issued += 1;
            Environment {
                id: format!("env-{}", self.issued),
                agent: agent.clone(),
                node: node.into(),
                moved: false,
                pod: None,
            }
        });
        self.put(environment);
    }

    /// Records the pod that the agent's command goes to, and says whether its last went to another.
    pub(super) fn changes_pod(&mut self, agent: &AgentId, node: &str, pod: &str) -> bool {
        let known = self.all.iter_mut().rfind(|known| known.agent == *agent && known.node == node);
        known.and_then(|known| known.pod.replace(pod.into())).is_some_and(|last| last != pod)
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

    pub fn moved_to(&self, agent: &AgentId) -> Option<String> {
        self.all().find(|known| known.moved && known.agent == *agent).map(|known| known.node.clone())
    }

    /// The one with this id, or the only one of this agent.
    pub fn find(&self, wanted: &str) -> Result<Environment, Refusal> {
        let found: Vec<_> = self.all().filter(|known| known.id == wanted || *known.agent == *wanted).collect();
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
