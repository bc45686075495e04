//! `sandbox`: whether an agent is confined, and how. What is not understood here makes calls refuse.

use std::path::PathBuf;

use meanwhile_tools::HostKind;

use super::Docker;
use super::read::{Field, Result, Section, is_slip, shown};
use crate::domains::Domains;

const HOUR_MS: u64 = 3_600_000;
/// Ten years, which is as good as never and cannot overflow a clock.
const MAX_IDLE_HOURS: f64 = 87_600.0;

/// How an agent's commands are confined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sandbox {
    /// Who shares one sandbox.
    pub scope: Scope,
    /// What commands may do with the workspace.
    pub workspace_access: WorkspaceAccess,
    /// Whether Git's and the clients' settings stay read-only in a writable workspace.
    pub protect_settings: bool,
    /// What makes the sandbox.
    pub backend: Backend,
    /// What commands can reach.
    pub network: Network,
    /// What they can reach through the proxy.
    pub domains: Domains,
    /// Whether commands have the installations behind the caller's `PATH`.
    pub toolchains: bool,
    /// Where sandboxes keep workspaces of their own.
    pub workspace_root: Option<PathBuf>,
    /// How long an idle sandbox lasts.
    pub idle_ms: u64,
    /// The settings of the Docker and Podman backends.
    pub docker: Docker,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            scope: Scope::Agent,
            workspace_access: WorkspaceAccess::None,
            protect_settings: true,
            backend: Backend::Bubblewrap,
            network: Network::None,
            domains: Domains::default(),
            toolchains: false,
            workspace_root: None,
            idle_ms: 24 * HOUR_MS,
            docker: Docker::default(),
        }
    }
}

impl Sandbox {
    /// Whether commands have a way out that passes no proxy.
    fn has_open_network(&self) -> bool {
        match (self.docker.network.as_deref(), self.backend) {
            (Some("none"), _) => false,
            (Some(_), Backend::Docker | Backend::Podman) => true,
            _ => self.network == Network::Host,
        }
    }
}

/// Who shares one sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// All callers of one agent.
    Agent,
    /// One caller.
    Session,
    /// All agents.
    Shared,
}

/// What commands may do with the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkspaceAccess {
    /// They do not see it.
    None,
    /// They can read it.
    ReadOnly,
    /// They can change it.
    ReadWrite,
}

/// What makes a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Namespaces over the host's system, through `bwrap`.
    Bubblewrap,
    /// A Docker container.
    Docker,
    /// A Podman container.
    Podman,
}

/// What sandboxed commands can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Network {
    /// Their own loopback.
    None,
    /// All that the host can.
    Host,
}

#[derive(Clone, Copy, Debug, Default)]
enum Mode {
    #[default]
    Off,
    NonMain,
    All,
}

const MODES: &[(&str, Mode)] = &[("off", Mode::Off), ("non-main", Mode::NonMain), ("all", Mode::All)];
const SCOPES: &[(&str, Scope)] = &[("agent", Scope::Agent), ("session", Scope::Session), ("shared", Scope::Shared)];
const ACCESSES: &[(&str, WorkspaceAccess)] =
    &[("none", WorkspaceAccess::None), ("ro", WorkspaceAccess::ReadOnly), ("rw", WorkspaceAccess::ReadWrite)];
const NETWORKS: &[(&str, Network)] = &[("none", Network::None), ("host", Network::Host)];
const BACKENDS: &[(&str, Backend)] =
    &[("bubblewrap", Backend::Bubblewrap), ("docker", Backend::Docker), ("podman", Backend::Podman)];

/// OpenClaw's keys for its other tools and for a backend that is refused by name.
const INERT: &[&str] = &["browser", "ssh", "sessionToolsVisibility"];

#[derive(Clone, Debug, Default)]
pub(super) struct Sandboxing {
    mode: Mode,
    sandbox: Sandbox,
    backend_named: bool,
    /// An unknown key that may be a mistyped `mode`, and so covers every host.
    mode_refusal: Option<String>,
    key_refusal: Option<String>,
    backend_refusal: Option<String>,
    /// A `docker` limit, which counts if the backend turns out to be bubblewrap.
    limit_refusal: Option<String>,
    /// It counts if the backend turns out to be a container.
    toolchains_refusal: Option<String>,
    /// A list of domains, which counts if the network turns out to be open.
    domains_refusal: Option<String>,
}

impl Sandboxing {
    pub fn active(&self, is_main: bool) -> Option<&Sandbox> {
        match self.mode {
            Mode::Off => None,
            Mode::NonMain if is_main => None,
            Mode::NonMain | Mode::All => Some(&self.sandbox),
        }
    }

    pub fn refusal(&self, host: HostKind) -> Option<&str> {
        let limit = match self.sandbox.backend {
            Backend::Bubblewrap => self.limit_refusal.as_deref(),
            Backend::Docker | Backend::Podman => self.toolchains_refusal.as_deref().filter(|_| self.sandbox.toolchains),
        };
        let Domains { denied, .. } = &self.sandbox.domains;
        let is_restricted = self.sandbox.domains.need_a_proxy() || !denied.is_empty();
        let limit =
            limit.or(self.domains_refusal.as_deref().filter(|_| is_restricted && self.sandbox.has_open_network()));
        let inside = self.key_refusal.as_deref().or(self.backend_refusal.as_deref()).or(limit);
        self.mode_refusal.as_deref().or(inside.filter(|_| host == HostKind::Sandbox))
    }

    pub fn read(&mut self, section: &Section) -> Result<()> {
        let mode = section.get("mode")?;
        if let Some(field) = &mode {
            self.mode = field.choice(MODES)?;
            self.mode_refusal = None;
        }
        let sandbox = &mut self.sandbox;
        section.set("workspaceAccess", &mut sandbox.workspace_access, |field| field.choice(ACCESSES))?;
        section.set("protectSettings", &mut sandbox.protect_settings, Field::boolean)?;
        section.set("network", &mut sandbox.network, |field| field.choice(NETWORKS))?;
        section.set("workspaceRoot", &mut sandbox.workspace_root, Field::folder)?;
        if let Some(field) = section.get("toolchains")? {
            sandbox.toolchains = field.boolean()?;
            self.toolchains_refusal = Some(field.message(
                "needs this machine's libraries, which a container lacks, so sandboxed commands are refused; \
                 put the toolchains in the image and set it to false, or use the bubblewrap backend",
            ));
        }
        self.read_scope(section)?;
        self.read_backend(section)?;
        if let Some(field) = super::domains::read(section, &mut self.sandbox.domains)? {
            self.domains_refusal = Some(field.message(
                "cannot be enforced on an open network, so sandboxed commands are refused; \
                 set the sandbox's network to \"none\" and remove its docker.network, or remove the key",
            ));
        }

        let prune = section.section("prune")?;
        prune.set("idleHours", &mut self.sandbox.idle_ms, |field| {
            // As in OpenClaw, 0 turns pruning off.
            let hours = Some(field.number(0.0..=MAX_IDLE_HOURS)?).filter(|hours| *hours > 0.0);
            Ok((hours.unwrap_or(MAX_IDLE_HOURS) * HOUR_MS as f64).round() as u64)
        })?;
        prune.accept(&["maxAgeDays"]);
        self.refuse_unknown(&prune);

        section.accept(INERT);
        for unknown in section.unknown() {
            let refusal = unknown.refusal();
            if mode.is_none() || is_slip(unknown.key, "mode") {
                self.mode_refusal.get_or_insert(refusal.clone());
            }
            self.key_refusal.get_or_insert(refusal);
        }
        Ok(())
    }

    /// Makes sandboxed calls refuse if the section has a key that was not asked for.
    pub fn refuse_unknown(&mut self, section: &Section) {
        for unknown in section.unknown() {
            self.key_refusal.get_or_insert(unknown.refusal());
        }
    }

    /// The same for `tools.sandbox`, where a `mode` shows that the user wants a sandbox and has none.
    pub fn refuse_unknown_beside_tools(&mut self, section: &Section) {
        self.refuse_unknown(section);
        if let Some(mode) = section.unknown().iter().find(|unknown| is_slip(unknown.key, "mode")) {
            self.mode_refusal = Some(mode.field.message(
                "has no effect here, so commands are refused; move it to agents.defaults.sandbox or the agent's sandbox",
            ));
        }
    }

    fn read_scope(&mut self, section: &Section) -> Result<()> {
        let scope = section.get("scope")?;
        if let Some(field) = &scope {
            self.sandbox.scope = field.choice(SCOPES)?;
        }
        if let Some(field) = section.get("perSession")? {
            let meant = if field.boolean()? { Scope::Session } else { Scope::Shared };
            match scope {
                None => self.sandbox.scope = meant,
                Some(_) if self.sandbox.scope == meant => {}
                Some(scope) => field.warn(format_args!("differs from {}, which counts; remove it", scope.key_path())),
            }
        }
        Ok(())
    }

    fn read_backend(&mut self, section: &Section) -> Result<()> {
        if let Some(field) = section.get("backend")? {
            self.backend_named = true;
            self.backend_refusal = None;
            if let Ok(backend) = field.choice(BACKENDS) {
                self.sandbox.backend = backend;
            } else {
                let predicate = format!(
                    "is \"{}\", which meanwhile does not have, so sandboxed commands are refused; \
                     use \"bubblewrap\", \"docker\" or \"podman\"",
                    shown(&field.text()?)
                );
                field.warn(&predicate);
                self.backend_refusal = Some(field.message(predicate));
            }
        }
        let docker = section.section("docker")?;
        self.sandbox.docker.read(&docker)?;
        if !self.backend_named && docker.get("image")?.is_some() {
            self.sandbox.backend = Backend::Docker;
        }
        for key in Docker::LIMITS {
            docker.set_some(key, &mut self.limit_refusal, |field| {
                Ok(field.message(
                    "is a limit that the bubblewrap backend does not enforce, so sandboxed commands are refused; \
                     set the sandbox's backend to \"docker\" or \"podman\", or remove the key",
                ))
            })?;
        }
        self.refuse_unknown(&docker);
        Ok(())
    }
}
