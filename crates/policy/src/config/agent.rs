//! All that is configured for one agent: the global settings with its own entry laid over them.

use std::path::{Path, PathBuf};

use meanwhile_tools::{HostKind, Settings};

use super::client::Limits;
use super::exec::Exec;
use super::read::{Field, Reader, Result, Section};
use super::sandbox::Sandboxing;
use super::tools::ToolPolicy;
use super::{Sandbox, WakeSettings};
use crate::rules::{Guard, Judgement, Readable, Subject};

/// The configuration of one agent.
#[derive(Clone, Debug, Default)]
pub struct Agent {
    exec: Exec,
    tools: ToolPolicy,
    sandboxing: Sandboxing,
    /// The global `tools.elevated.enabled`, which an entry cannot turn on.
    elevation_enabled: bool,
    elevation_refusal: Option<String>,
    include_refusal: Option<String>,
    sender_refusal: Option<String>,
    workspace: Option<PathBuf>,
    wake: WakeSettings,
    /// What the settings of the client that calls add.
    pub(crate) client: Limits,
}

impl Agent {
    /// The settings for a new session, and warnings about the variables that `var` looks up.
    ///
    /// A variable counts only where neither the agent's entry nor the global section has the key.
    pub fn settings(&self, var: impl Fn(&str) -> Option<String>) -> (Settings, Vec<String>) {
        self.exec.settings(var)
    }

    /// The key that hides `exec`, `process` or `cron` from this agent.
    pub fn hidden_by(&self, tool: &str, sandboxed: bool) -> Option<String> {
        self.tools.hidden_by(tool, sandboxed).map(str::to_owned)
    }

    /// Why a command that is routed to `host` may not run: a restriction that meanwhile does not enforce.
    pub fn refusal(&self, host: HostKind) -> Option<&str> {
        let own = self.include_refusal.as_deref().or(self.sender_refusal.as_deref()).or(self.sandboxing.refusal(host));
        own.or(self.client.refusal(host))
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.exec.guard.is_in_force() || self.client.is_guarded()
    }

    pub(crate) fn judge(&self, subject: &Subject) -> Judgement {
        let dialect = self.exec.dialect();
        self.client.judge(self.exec.guard.judge(subject, dialect), subject, dialect)
    }

    /// What its own rules and its client's let it read in this folder.
    pub(crate) fn readable(&self, root: &Path, caller_dir: Option<&Path>) -> Vec<Readable> {
        // Under OpenClaw's allowlist, no directory is free to read.
        let of_client = self.client.guards.iter().map(|it| (&it.guard, it.programs.is_none()));
        let guards = of_client.chain([(&self.exec.guard, true)]);
        guards.map(|(guard, is_free)| Readable::of(guard, root, caller_dir, is_free)).collect()
    }

    /// Whether a call may ask for `elevated`, and if not, why.
    pub fn elevation(&self) -> std::result::Result<(), &str> {
        if !self.elevation_enabled {
            return Err("elevated is off; leave it out, or set tools.elevated.enabled to true in the configuration");
        }
        self.elevation_refusal.as_deref().map_or(Ok(()), Err)
    }

    /// Why this agent may not even ask a person for `elevated`.
    pub(crate) fn elevation_refusal(&self) -> Option<&str> {
        self.elevation_refusal.as_deref()
    }

    /// Where commands run.
    pub fn host(&self) -> HostKind {
        self.exec.host
    }

    /// The node for commands that name none.
    pub fn node(&self) -> Option<&str> {
        self.exec.node.as_deref()
    }

    /// Whether an MCP client's environment is filled from the user's shell.
    pub fn takes_login_env(&self) -> bool {
        self.exec.login_env.unwrap_or(true)
    }

    /// Whether a command is held to what the MCP client's own shell could do.
    pub fn follows_client(&self) -> bool {
        self.exec.follow_client.unwrap_or(true)
    }

    /// The agent's workspace.
    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// The sandbox, if its mode covers this caller.
    pub fn sandbox(&self, is_main: bool) -> Option<&Sandbox> {
        self.client.sandbox.as_ref().or(self.sandboxing.active(is_main))
    }

    /// Where wakes are pushed.
    pub fn wake(&self) -> &WakeSettings {
        &self.wake
    }

    /// The same agent under a client's limits.
    pub(super) fn under(&self, client: Limits, has_own_sandbox: bool) -> Self {
        // A sandbox that is the client's alone is about the client's workspace.
        let theirs = client.workspace.clone().filter(|_| !has_own_sandbox);
        Self { workspace: theirs.or(self.workspace.clone()), client, ..self.clone() }
    }

    pub(super) fn guard(&self) -> &Guard {
        &self.exec.guard
    }

    pub(super) fn tools_mut(&mut self) -> &mut ToolPolicy {
        &mut self.tools
    }

    pub(super) fn global(root: &Section, defaults: &Section, reader: &Reader) -> Result<Self> {
        let mut agent = Self::default();
        agent.read_place(defaults)?;
        agent.read_tools_and_wake(root, true)?;
        agent.include_refusal = reader.take_include();
        Ok(agent)
    }

    pub(super) fn with_entry(&self, entry: &Section, reader: &Reader) -> Result<Self> {
        let mut agent = self.clone();
        agent.read_place(entry)?;
        agent.read_tools_and_wake(entry, false)?;
        agent.include_refusal = reader.take_include().or(agent.include_refusal);
        entry.warn_of_slips();
        Ok(agent)
    }

    fn read_place(&mut self, section: &Section) -> Result<()> {
        if let Some(workspace) = section.get("workspace")?.as_ref().map(Field::folder).transpose()?.flatten() {
            self.workspace = Some(workspace);
        }
        self.sandboxing.read(&section.section("sandbox")?)
    }

    fn read_tools_and_wake(&mut self, section: &Section, global: bool) -> Result<()> {
        let tools = section.section("tools")?;
        self.exec.read(&tools.section("exec")?, global)?;
        self.read_elevation(&tools.section("elevated")?, global)?;
        self.tools.read(&tools)?;
        if let Some(field) = tools.get("toolsBySender")?
            && !field.section()?.all()?.is_empty()
        {
            let predicate = "limits tools by sender, which meanwhile does not enforce, so commands are refused; \
                             remove it, and give each sender an agent of its own";
            field.warn(predicate);
            self.sender_refusal = Some(field.message(predicate));
        }

        let sandbox = tools.section("sandbox")?;
        let sandbox_tools = sandbox.section("tools")?;
        self.tools.read_sandboxed(&sandbox_tools)?;
        self.sandboxing.refuse_unknown_beside_tools(&sandbox);
        self.sandboxing.refuse_unknown(&sandbox_tools);

        tools.warn_of_slips();
        self.wake.read(&section.section("wake")?)
    }

    fn read_elevation(&mut self, elevated: &Section, global: bool) -> Result<()> {
        if let Some(field) = elevated.get("enabled")? {
            let enabled = field.boolean()?;
            if global {
                self.elevation_enabled = enabled;
            } else if !enabled {
                self.elevation_refusal = Some(field.message("is false; leave out elevated, or remove that key"));
            }
        }
        if let Some(field) = elevated.get("allowFrom")? {
            self.elevation_refusal = Some(field.message(
                "limits elevation by sender, which meanwhile does not enforce; leave out elevated, or remove that key",
            ));
        }
        elevated.warn_of_unknown();
        Ok(())
    }
}
