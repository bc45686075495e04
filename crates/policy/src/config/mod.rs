//! The configuration file, resolved into one [`Agent`] for each entry.
//!
//! The file may be OpenClaw's, so what is not ours is passed over. A restriction is never passed over: one that
//! meanwhile does not enforce makes the calls that it covers refuse.

mod agent;
mod client;
mod docker;
mod domains;
mod exec;
mod file;
mod guard;
mod read;
mod sandbox;
#[cfg(test)]
mod tests;
mod tools;
mod wake;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use agent::Agent;
pub use client::{ClaudeCode, ClientSettings, OpenClaw, Permission};
pub use docker::Docker;
pub use file::{ConfigFile, Loaded};
use read::{Field, Reader, Result, Section};
pub use sandbox::{Backend, Network, Sandbox, Scope, WorkspaceAccess};
pub use wake::{WakeSettings, Webhook};

/// One good reading of the file.
#[derive(Debug, Default)]
pub struct Config {
    global: Arc<Agent>,
    /// By id in lower case, so that another spelling of an id cannot shed its restrictions.
    agents: HashMap<String, Arc<Agent>>,
    listen: Option<String>,
    allow_remote: bool,
    audits_commands: bool,
    notify_command: Option<Vec<String>>,
    warnings: Vec<String>,
}

impl Config {
    /// Unknown keys and clamped numbers, each with its file and line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The agent's configuration, which is the global one if it has no entry.
    pub fn agent(&self, id: &str) -> Arc<Agent> {
        Arc::clone(self.agents.get(&id.to_lowercase()).unwrap_or(&self.global))
    }

    /// The agents that have an entry.
    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.agents.keys().map(String::as_str)
    }

    /// Whether any agent's commands are judged, or its connections asked about.
    pub fn has_rules(&self) -> bool {
        // The entry for `main` also serves ids that are not the main one, and only those may have a sandbox.
        let asks = |agent: &Agent| agent.sandbox(false).is_some_and(|sandbox| sandbox.domains.ask);
        self.agents.values().chain([&self.global]).any(|agent| agent.is_guarded() || asks(agent))
    }

    /// The TCP address to serve on, as `HOST:PORT`.
    pub fn listen(&self) -> Option<&str> {
        self.listen.as_deref()
    }

    /// Whether that address may be beyond loopback.
    pub fn allow_remote(&self) -> bool {
        self.allow_remote
    }

    /// Whether the audit trail keeps the text of commands.
    pub fn audits_commands(&self) -> bool {
        self.audits_commands
    }

    /// The program, with its arguments, that tells the person when something needs them.
    pub fn notify_command(&self) -> Option<&[String]> {
        self.notify_command.as_deref()
    }

    fn parse(bytes: &[u8], file: &Path) -> Result<Self> {
        let reader = Reader::new(file);
        let tree = reader.parse(bytes)?;
        let root = reader.root(&tree).section()?;
        let agents = root.section("agents")?;
        let defaults = agents.section("defaults")?;
        let entries = entries(&agents)?;

        let mut config = Self::default();
        let gateway = root.section("gateway")?;
        gateway.set_some("listen", &mut config.listen, address)?;
        gateway.set("allowRemote", &mut config.allow_remote, Field::boolean)?;
        let audit = root.section("audit")?;
        audit.set("commands", &mut config.audits_commands, Field::boolean)?;
        let notify = root.section("notify")?;
        notify.set("command", &mut config.notify_command, wake::command)?;
        notify.warn_of_unknown();

        let global = Agent::global(&root, &defaults, &reader)?;
        for (id, entry) in entries {
            config.agents.insert(id, Arc::new(global.with_entry(&entry.section()?, &reader)?));
        }
        config.global = Arc::new(global);

        for shared in [&root, &agents, &defaults, &gateway, &audit] {
            shared.warn_of_slips();
        }
        root.warn_if_misplaced("sandbox", "agents.defaults.sandbox");
        agents.warn_if_misplaced("sandbox", "agents.defaults.sandbox");
        defaults.warn_if_misplaced("tools", "the top level");
        config.warnings = reader.take_warnings();
        Ok(config)
    }
}

/// The entries of `agents.entries` and of its older form `agents.list`, each id once.
fn entries<'a>(agents: &Section<'a>) -> Result<Vec<(String, Field<'a>)>> {
    let mut entries = agents.section("entries")?.all()?;
    for item in agents.get("list")?.iter().flat_map(Field::items) {
        match item.find("id")? {
            Some(id) => entries.push((id.text()?, item)),
            // The included file may hold the id, so every agent is covered.
            None if item.section()?.includes() => {}
            None => return Err(item.fault("has no id; add one, as in { id: \"main\" }")),
        }
    }
    let mut seen = HashMap::new();
    for (id, entry) in &mut entries {
        *id = id.trim().to_lowercase();
        if let Some(earlier) = seen.insert(id.clone(), entry.clone()) {
            entry.agree_with(&earlier)?;
        }
    }
    Ok(entries)
}

fn address(field: &Field) -> Result<String> {
    let text = field.text()?;
    let (host, port) = text.trim().rsplit_once(':').unwrap_or(("127.0.0.1", text.trim()));
    if host.is_empty() || host.contains('/') || port.parse::<u16>().is_err() {
        return Err(field.expected("an address such as \"127.0.0.1:8080\""));
    }
    Ok(format!("{host}:{port}"))
}
