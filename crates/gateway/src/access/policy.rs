//! What the configuration allows an agent.

use std::sync::Arc;

use meanwhile_engine::Refusal;

use super::client::{MAIN, configured_as};
use crate::config::{Agent, Loaded, Sandbox};
use crate::gateway::Gateway;

/// The configuration as it holds for one agent at one moment.
pub(crate) struct Policy {
    pub loaded: Loaded,
    pub agent: Arc<Agent>,
    is_main: bool,
}

impl Policy {
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.agent.sandbox(self.is_main)
    }

    /// The key that hides a tool.
    pub fn hidden_by(&self, tool: &str) -> Option<String> {
        self.agent.hidden_by(tool, self.sandbox().is_some())
    }

    pub fn allow(&self, tool: &str) -> Result<(), Refusal> {
        match self.hidden_by(tool) {
            Some(key) => {
                Err(Refusal::new(format!("This agent may not use {tool}: {key} in the configuration hides it.")))
            }
            None => Ok(()),
        }
    }
}

impl Gateway {
    pub fn policy(&self, agent: &str) -> Policy {
        let (loaded, entry) = (self.config.current(), configured_as(agent));
        Policy { agent: loaded.config.agent(entry), loaded, is_main: entry == MAIN }
    }
}
