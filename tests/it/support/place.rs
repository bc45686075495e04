//! The places where commands can run, and an agent whose commands run in one.

use std::ops::Deref;

use serde_json::{Value, json};

use super::sshd::Sshd;
use super::{Folder, Gateway, Home, Mcp, Program, podman, pods};

#[derive(Clone, Copy)]
pub enum Place {
    /// Beside the gateway.
    Host,
    Bubblewrap,
    /// In a container that has only BusyBox.
    Podman,
    /// Behind sshd on loopback.
    Node,
    /// In a pod of the tests' cluster, which has this machine's programs.
    Pool,
}

impl Place {
    /// The `host` that results report.
    pub fn host(self) -> &'static str {
        match self {
            Self::Host => "gateway",
            Self::Bubblewrap | Self::Podman => "sandbox",
            Self::Node | Self::Pool => "node",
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
        let home = self.home();
        let sshd = matches!(self, Self::Node).then(|| Sshd::start(home.work.path()));
        if self.host() == "node" {
            settings["host"] = "node".into();
        }
        home.configure(json!({"tools": {"exec": settings}, "agents": {"defaults": {"sandbox": self.sandbox()}}}));
        let gateway = Gateway::from_command(home.command(&["serve"]), home);
        if let Some(sshd) = &sshd {
            let mut add = gateway.command(&["node", "add", "there", "--capacity", "8", "--home"]);
            Program::run(add.arg(gateway.user.path()).args(sshd.flags())).exits(0);
        }
        if matches!(self, Self::Pool) {
            pods::pair(&gateway, Agent::ID);
        }
        Agent { client: gateway.mcp(Agent::ID), gateway, _sshd: sshd }
    }

    /// A scratch user who has what this place needs.
    pub fn home(self) -> Home {
        let mut home = Home::new();
        if matches!(self, Self::Podman) {
            home.env.extend(podman::environment());
        }
        if matches!(self, Self::Pool) {
            home.env.extend(pods::environment());
        }
        home
    }

    /// The `sandbox` settings that lead here.
    pub fn sandbox(self) -> Value {
        match self {
            Self::Host | Self::Node | Self::Pool => json!({}),
            Self::Bubblewrap => json!({"mode": "all", "workspaceAccess": "rw"}),
            Self::Podman => {
                json!({"mode": "all", "workspaceAccess": "rw", "backend": "podman", "docker": {"image": podman::IMAGE}})
            }
        }
    }
}

/// An MCP client with a gateway of its own.
pub struct Agent {
    client: Mcp,
    pub gateway: Gateway,
    _sshd: Option<Sshd>,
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
