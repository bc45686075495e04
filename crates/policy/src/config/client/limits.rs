//! What the calling client's settings add to an agent's own restrictions.

use std::path::PathBuf;

use meanwhile_tools::HostKind;

use crate::config::{Network, Sandbox, WorkspaceAccess};
use crate::rules::{ClientGuard, Decision, Judgement, Subject};
use crate::shell::Dialect;

const LIFT: &str = "Only the user can change that: there, or with tools.exec.followClient: false in meanwhile's \
    configuration.";

#[derive(Clone, Debug, Default)]
pub(crate) struct Limits {
    /// Why no command may run.
    refusal: Option<String>,
    /// Each tool that the client's agent does not have, and why.
    hidden: Vec<(&'static str, String)>,
    /// Each host that its commands may not use, and why.
    closed: Vec<(HostKind, String)>,
    pub guards: Vec<ClientGuard>,
    /// Takes the place of the agent's own.
    pub sandbox: Option<Sandbox>,
    /// Where the client's own shell would start.
    pub workspace: Option<PathBuf>,
}

impl Limits {
    pub fn refuse(&mut self, why: &str) {
        self.refusal.get_or_insert_with(|| sentence(why));
    }

    pub(super) fn hide(&mut self, tool: &'static str, why: &str) {
        self.hidden.push((tool, sentence(why)));
        if tool == "exec" {
            self.refuse(why);
        }
    }

    pub(super) fn close(&mut self, host: HostKind, why: &str) {
        self.closed.push((host, sentence(why)));
    }

    /// Keeps commands in this sandbox, whatever a call or the agent's configuration asks for.
    pub(super) fn confine(&mut self, mut sandbox: Sandbox, why: &str) {
        sandbox.domains.is_a_clients = sandbox.domains.need_a_proxy();
        self.sandbox = Some(sandbox);
        for host in [HostKind::Gateway, HostKind::Node] {
            self.close(
                host,
                &format!("{why}, so its commands stay in meanwhile's sandbox, and cannot use a host or a node"),
            );
        }
    }

    pub fn hidden_because(&self, tool: &str) -> Option<&str> {
        self.hidden.iter().find(|(hidden, _)| *hidden == tool).map(|(_, why)| why.as_str())
    }

    pub fn refusal(&self, host: HostKind) -> Option<&str> {
        let closed = self.closed.iter().find(|(closed, _)| *closed == host).map(|(_, why)| why.as_str());
        self.refusal.as_deref().or(closed)
    }

    pub fn is_guarded(&self) -> bool {
        self.guards.iter().any(ClientGuard::is_in_force)
    }

    /// The strictest of the agent's own judgement and the client's.
    pub fn judge(&self, own: Judgement, subject: &Subject, dialect: Dialect) -> Judgement {
        let guards = self.guards.iter().filter(|guard| guard.is_in_force());
        guards.map(|guard| guard.judge(subject, dialect)).fold(own, |mut one, other| {
            if (one.decision, other.decision) == (Decision::Ask, Decision::Ask) {
                one.fallback_allows &= other.fallback_allows;
                let more: Vec<_> = other.asked.iter().filter(|part| !one.asked.contains(part)).cloned().collect();
                one.asked.extend(more);
                if one.always != other.always {
                    one.always.clear();
                }
            }
            if other.decision > one.decision { other } else { one }
        })
    }
}

fn sentence(why: &str) -> String {
    format!("{}. {LIFT}", why.trim_end_matches('.'))
}

/// The first sandbox, without the files and the network that the other one withholds.
pub(super) fn narrowed(sandbox: &Sandbox, other: &Sandbox, has_same_workspace: bool) -> Sandbox {
    use WorkspaceAccess::{None, ReadOnly, ReadWrite};
    let mut sandbox = sandbox.clone();
    sandbox.workspace_access = match (sandbox.workspace_access, other.workspace_access) {
        (ReadWrite, ReadWrite) if has_same_workspace => ReadWrite,
        (ReadOnly | ReadWrite, ReadOnly | ReadWrite) if has_same_workspace => ReadOnly,
        _ => None,
    };
    if (sandbox.network, &sandbox.docker.network) != (other.network, &other.docker.network) {
        disconnect(&mut sandbox);
    }
    sandbox.domains.narrow(&other.domains);
    sandbox.toolchains &= other.toolchains;
    sandbox.protect_settings |= other.protect_settings;
    sandbox.docker.binds.retain(|bind| other.docker.binds.contains(bind));
    sandbox
}

pub(super) fn disconnect(sandbox: &mut Sandbox) {
    sandbox.network = Network::None;
    sandbox.docker.network = None;
    sandbox.domains = Default::default();
}
