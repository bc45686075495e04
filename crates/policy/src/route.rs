//! Where a command runs, from what is configured and what the call asks for. A command never runs elsewhere instead.

use meanwhile_tools::{ExecRequest, HostKind, Refusal};

use crate::policy::Policy;

/// The host for a call.
pub fn route(policy: &Policy, request: &ExecRequest) -> Result<HostKind, Refusal> {
    // A call that names a node and no host means that node.
    let asked = if request.host == HostKind::Auto && request.node.is_some() { HostKind::Node } else { request.host };
    // Under Codex, "sandbox" means Codex's own.
    let asked = if policy.codex.is_some() && asked == HostKind::Sandbox { HostKind::Auto } else { asked };
    let mut host = choose(policy.agent.host(), policy.sandbox().is_some(), asked)?;
    if request.node.is_some() && host != HostKind::Node {
        return Err(Refusal::new("`node` needs host \"node\", so nothing ran. Leave one of them out."));
    }
    if request.sync && host != HostKind::Node {
        return Err(Refusal::new(
            "`sync` is for a command on a node, so nothing ran. Give `node`, or leave `sync` out.",
        ));
    }
    if policy.codex.is_some() {
        policy.agent.refusal(host).map_or(Ok(()), |reason| Err(Refusal::new(reason)))?;
        return under_codex(policy, request, asked, host);
    }
    if request.elevated {
        policy.agent.elevation().map_err(Refusal::new)?;
        if host == HostKind::Sandbox {
            host = HostKind::Gateway;
        }
    }
    policy.agent.refusal(host).map_or(Ok(host), |reason| Err(Refusal::new(reason)))
}

/// Whether a call that asks for this host gets it.
pub fn may_use(policy: &Policy, host: HostKind) -> bool {
    choose(policy.agent.host(), policy.sandbox().is_some(), host).is_ok() && policy.agent.refusal(host).is_none()
}

/// Whether the agent can run any command on this machine, unconfined and unasked.
pub fn runs_freely_here(policy: &Policy) -> bool {
    may_use(policy, HostKind::Gateway) && policy.codex.is_none() && !policy.is_guarded()
}

/// The host for a call from Codex's sandbox, given the one that it would have otherwise. Only a person lets it leave.
fn under_codex(policy: &Policy, request: &ExecRequest, asked: HostKind, host: HostKind) -> Result<HostKind, Refusal> {
    let refuse = |why: &str| Err(Refusal::new(format!("Nothing ran: {why}")));
    match host {
        _ if request.elevated => policy.agent.elevation_refusal().map_or(Ok(host), |reason| Err(Refusal::new(reason))),
        HostKind::Gateway if asked == HostKind::Auto => Ok(HostKind::Sandbox),
        // Each of the two allows something that the other forbids.
        HostKind::Sandbox => refuse(
            "both Codex and meanwhile's configuration give this agent a sandbox, and a command cannot be in both. \
             The user can turn one off, or set tools.exec.followClient to false to keep only meanwhile's.",
        ),
        _ => refuse(
            "Codex runs in a sandbox, and this call would leave it. Leave `host` and `node` out, \
             or ask the user with `elevated: true`.",
        ),
    }
}

fn choose(configured: HostKind, has_sandbox: bool, asked: HostKind) -> Result<HostKind, Refusal> {
    let refuse = |why: &str| Err(Refusal::new(format!("Nothing ran: {why}")));
    let host = match (configured, asked) {
        (HostKind::Auto, HostKind::Auto) if has_sandbox => HostKind::Sandbox,
        (HostKind::Auto, HostKind::Auto) => HostKind::Gateway,
        (HostKind::Auto, HostKind::Gateway | HostKind::Node) if has_sandbox => {
            return refuse("this agent runs in a sandbox, and `host` cannot leave it. Leave `host` out.");
        }
        (HostKind::Auto, asked) => asked,
        (configured, asked) if asked == HostKind::Auto || asked == configured => configured,
        (configured, _) => {
            let name = configured.as_str();
            return refuse(&format!("tools.exec.host is \"{name}\" for this agent. Leave `host` and `node` out."));
        }
    };
    if host == HostKind::Sandbox && !has_sandbox {
        return refuse(
            "the host is \"sandbox\", but this agent has none. Set agents.defaults.sandbox.mode to \"all\".",
        );
    }
    Ok(host)
}
