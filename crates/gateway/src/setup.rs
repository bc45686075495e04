//! What a gateway was started with.

use meanwhile_hosts::Home;
use meanwhile_policy::{AgentId, ConfigFile, Policy};
use meanwhile_session::Caller;

pub(crate) struct Setup {
    pub home: Home,
    pub config: ConfigFile,
    /// The surroundings that the gateway itself was started in.
    pub own: Caller,
}

impl Setup {
    pub fn policy(&self, agent: &AgentId) -> Policy {
        Policy::of(&self.config, agent)
    }
}
