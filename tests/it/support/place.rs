//! The places where commands can run, and an agent whose commands run in one.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Folder, Gateway, Mcp};

#[derive(Clone, Copy)]
pub enum Place {
    /// Beside the gateway.
    Host,
}

impl Place {
    /// The `host` that results report.
    pub fn host(self) -> &'static str {
        match self {
            Self::Host => "gateway",
        }
    }

    #[track_caller]
    pub fn agent(self) -> Agent {
        self.agent_with(json!({}))
    }

    /// With these `tools.exec` settings. Unless they say otherwise, KILL follows TERM quickly.
    #[track_caller]
    pub fn agent_with(self, mut settings: Value) -> Agent {
        settings.as_object_mut().unwrap().entry("killGraceMs").or_insert(200.into());
        let gateway = match self {
            Self::Host => Gateway::with(json!({"tools": {"exec": settings}})),
        };
        Agent { client: gateway.mcp(Agent::ID), gateway }
    }
}

/// An MCP client with a gateway of its own.
pub struct Agent {
    client: Mcp,
    pub gateway: Gateway,
}

impl Agent {
    pub const ID: &str = "tester";

    /// Where its commands start.
    pub fn folder(&self) -> &Folder {
        &self.gateway.work
    }
}

impl Deref for Agent {
    type Target = Mcp;

    fn deref(&self) -> &Mcp {
        &self.client
    }
}
