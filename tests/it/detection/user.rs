//! A gateway and its client, run as one user or another. What `/proc` shows depends on who asks.

use std::ops::Deref;
use std::process::Command;

use rustix::process::geteuid;
use serde_json::json;

use crate::support::{BINARY, Home, Mcp, Program};

/// The system's own programs, and not a version manager's in somebody's home.
const PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin";

pub const AS_NOBODY: &[&str] = &["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

pub struct User {
    client: Mcp,
    stop: Command,
    pub home: Home,
}

impl User {
    pub fn current() -> Self {
        Self::start(&[], &[])
    }

    /// `nobody` when the tests run as root, and otherwise whoever runs them.
    pub fn ordinary() -> Self {
        Self::start(&[], if geteuid().is_root() { AS_NOBODY } else { &[] })
    }

    /// The client runs through `around` and then `identity`. It starts the gateway, which so shares both.
    pub fn start(around: &[&str], identity: &[&str]) -> Self {
        Self::start_as("test", around, identity)
    }

    /// The same, for an MCP client of this name.
    pub fn start_as(name: &str, around: &[&str], identity: &[&str]) -> Self {
        let home = Home::new();
        home.configure(json!({"tools": {"exec": {"killGraceMs": 50}}}));
        let scratch = home.work.path().parent().unwrap();
        let mut binary = BINARY.to_owned();
        if identity == AS_NOBODY {
            // The build folder may be closed to other users.
            binary = scratch.join("meanwhile").display().to_string();
            Program::run(Command::new("cp").args([BINARY, &binary])).exits(0);
            Program::run(Command::new("chown").args(["-R", "65534:65534"]).arg(scratch)).exits(0);
        }
        let command = |around: &[&str], verb: &str| {
            let mut command = home.program("env");
            command.env("PATH", PATH).args(around).args(identity).args([&binary, verb]);
            command
        };
        Self { client: Mcp::connect_as(name, &mut command(around, "mcp")), stop: command(&[], "stop"), home }
    }
}

impl Deref for User {
    type Target = Mcp;

    fn deref(&self) -> &Mcp {
        &self.client
    }
}

impl Drop for User {
    /// A gateway takes orders only from its own user.
    fn drop(&mut self) {
        let _ = self.stop.output();
    }
}
