//! Where a command runs, from what is configured and what the call asks for. A command never runs elsewhere instead.

use meanwhile_engine::{ExecRequest, Host, Refusal};

use crate::access::Policy;

pub(crate) fn route(policy: &Policy, request: &ExecRequest) -> Result<Host, Refusal> {
    // A call that names a node and no host means that node.
    let asked = if request.host == Host::Auto && request.node.is_some() { Host::Node } else { request.host };
    let mut host = choose(policy.agent.host(), policy.sandbox().is_some(), asked)?;
    if request.node.is_some() && host != Host::Node {
        return Err(Refusal::new("`node` needs host \"node\", so nothing ran. Leave one of them out."));
    }
    if request.elevated {
        policy.agent.elevation().map_err(Refusal::new)?;
        if host == Host::Sandbox {
            host = Host::Gateway;
        }
    }
    policy.agent.refusal(host).map_or(Ok(host), |reason| Err(Refusal::new(reason)))
}

fn choose(configured: Host, has_sandbox: bool, asked: Host) -> Result<Host, Refusal> {
    let refuse = |why: &str| Err(Refusal::new(format!("Nothing ran: {why}")));
    let host = match (configured, asked) {
        (Host::Auto, Host::Auto) if has_sandbox => Host::Sandbox,
        (Host::Auto, Host::Auto) => Host::Gateway,
        (Host::Auto, Host::Gateway | Host::Node) if has_sandbox => {
            return refuse("this agent runs in a sandbox, and `host` cannot leave it. Leave `host` out.");
        }
        (Host::Auto, asked) => asked,
        (configured, asked) if asked == Host::Auto || asked == configured => configured,
        (configured, _) => {
            let name = configured.as_str();
            return refuse(&format!("tools.exec.host is \"{name}\" for this agent. Leave `host` and `node` out."));
        }
    };
    if host == Host::Sandbox && !has_sandbox {
        return refuse(
            "the host is \"sandbox\", but this agent has none. Set agents.defaults.sandbox.mode to \"all\".",
        );
    }
    Ok(host)
}
