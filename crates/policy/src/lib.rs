//! The configuration, and what it allows each agent.
//!
//! A host starts a command only for an [`Admission`], and only a [`Policy`] makes one. So calls, jobs, set-up commands
//! and trials all pass the same checks. Nothing here is async, or touches a process.
//!
//! This crate is internal, and may change in any release.

mod admission;
mod agent_id;
mod codex;
mod config;
mod domains;
mod policy;
mod project;
mod route;
mod rules;
mod shell;

pub use admission::{Admission, Application, MAX_REMOTE_CHARS, Target};
pub use agent_id::AgentId;
pub use codex::{Codex, CodexSandbox};
pub use config::{
    Agent, Backend, ClaudeCode, ClientSettings, Config, ConfigFile, Docker, Loaded, Network, OpenClaw, Permission,
    Sandbox, Scope, WakeSettings, Webhook, WorkspaceAccess,
};
pub use domains::{Destination, DomainEntry, Domains, Host, carried, is_special};
pub use policy::Policy;
pub use project::Project;
pub use route::{may_use, route, runs_freely_here};
pub use rules::{Decision, Judgement, Subject};
pub use shell::{commands_and_wrappers, is_shell, simple_commands};
