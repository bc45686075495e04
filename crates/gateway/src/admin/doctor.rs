//! `meanwhile doctor`. Each check does the real thing once, and a fault comes with its remedy.

use futures_util::future::join_all;
use meanwhile_policy::{AgentId, Policy, route};
use meanwhile_tools::words::label;
use meanwhile_tools::{ExecRequest, HostKind, Refusal, Reply};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Admin;
use super::nodes::stored_nodes;
use crate::catalogue::hidden_tools;
use crate::client::Client;
use crate::jobs::book;
use crate::report::report;
use crate::{notify, wakes};

/// The result of one check.
#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// How it stands.
    pub verdict: Verdict,
    /// What was found, and how to mend it.
    pub message: String,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It works.
    Ok,
    /// It is not configured, and so not needed.
    Unused,
    /// It works, but not as well as it could.
    Warning,
    /// It is configured or needed, and does not work.
    Fault,
}

impl Check {
    /// A check that has come out so.
    pub fn new(name: &str, verdict: Verdict, message: impl AsRef<str>) -> Self {
        Self { name: name.into(), verdict, message: label(message.as_ref(), 2000) }
    }
}

impl Admin {
    pub async fn doctor(&self, client: &Client) -> Result<Reply, Refusal> {
        let policy = self.setup.policy(&client.agent);
        let mut agents: Vec<_> = policy.loaded.config.agent_ids().map(AgentId::from).chain([AgentId::main()]).collect();
        agents.sort();
        agents.dedup();
        // A wake that several agents share is tried for `main`.
        let mut woken = agents.clone();
        woken.sort_by_key(|agent| !agent.is_main());
        // It stands for every agent that has no entry.
        agents.push("(any other)".into());

        let mut checks = self.check_configuration(&policy, &agents);
        checks.extend(self.check_commands(&policy, &client.caller).await);
        checks.extend(self.check_sandboxes(client, &agents).await);
        checks.extend(self.check_nodes(&agents).await);
        checks.extend(wakes::try_each(&self.setup, &woken).await.into_iter().map(|outcome| match outcome {
            Ok(success) => Check::new("wake", Verdict::Ok, success),
            Err(cause) => Check::new("wake", Verdict::Fault, cause),
        }));
        checks.extend(notify::try_once(&self.setup).await.map(|outcome| match outcome {
            Ok(()) => Check::new("notify", Verdict::Ok, "notify.command took a trial"),
            Err(cause) => Check::new("notify", Verdict::Fault, cause),
        }));
        checks.extend(self.check_rows().await);
        Ok(report("", json!({"checks": checks})))
    }

    fn check_configuration(&self, policy: &Policy, agents: &[AgentId]) -> Vec<Check> {
        let mut faults: Vec<_> = policy.loaded.problem.iter().cloned().collect();
        for policy in agents.iter().map(|agent| self.setup.policy(agent)) {
            let fault = route(&policy, &ExecRequest::new("")).err().map(|refusal| refusal.to_string());
            faults.extend(fault.filter(|fault| !faults.contains(fault)));
        }
        let warnings = policy.loaded.config.warnings().iter().filter(|warning| !faults.contains(warning));
        let mut checks: Vec<_> = warnings.map(|text| Check::new("configuration", Verdict::Warning, text)).collect();
        // A common slip: OpenClaw's own file denies `exec` so that meanwhile's is used.
        if let Some(key) = hidden_tools(policy).get("exec").and_then(|key| key.as_str()) {
            let message = format!("{key} hides exec, so no command can run. If that is not meant, take it out.");
            checks.push(Check::new("configuration", Verdict::Warning, message));
        }
        checks.extend(faults.iter().map(|text| Check::new("configuration", Verdict::Fault, text)));
        if checks.is_empty() {
            let path = self.setup.config.path();
            let found = if path.exists() { "is valid" } else { "does not exist, so the defaults hold" };
            checks.push(Check::new("configuration", Verdict::Ok, format!("{} {found}", path.display())));
        }
        checks
    }

    async fn check_sandboxes(&self, client: &Client, agents: &[AgentId]) -> Vec<Check> {
        let mut checks = Vec::new();
        let mut tried = Vec::new();
        for agent in agents {
            let policy = self.setup.policy(agent);
            let Some(sandbox) = policy.sandbox().filter(|_| policy.agent.refusal(HostKind::Sandbox).is_none()) else {
                continue;
            };
            let setup = (sandbox.clone(), policy.agent.workspace().map(ToOwned::to_owned));
            if !tried.contains(&setup) {
                tried.push(setup);
                checks.push(match self.try_sandbox(&policy, &client.caller).await {
                    Ok(()) => {
                        Check::new("sandbox", Verdict::Ok, format!("{agent}: a command ran in {:?}", sandbox.backend))
                    }
                    Err(refusal) => Check::new("sandbox", Verdict::Fault, format!("{agent}: {refusal}")),
                });
            }
        }
        or_unused(checks, "sandbox", "none is configured, so commands run with your own rights")
    }

    /// Names the rows that cannot be decoded. The file as a whole is checked before the gateway is asked.
    async fn check_rows(&self) -> Vec<Check> {
        let jobs = self.store.read_briefly(book::unreadable).await.unwrap_or_default();
        let nodes = self.store.read_briefly(stored_nodes).await.unwrap_or_default();
        let of_job = |job: &crate::jobs::Unreadable| format!("{}: {}", job.agent, job.refusal());
        let of_node =
            |name| format!("The node {name} cannot be read from state.db. `meanwhile node remove {name}` deletes it.");
        let faults = jobs.iter().map(of_job).chain(nodes.into_iter().filter_map(Result::err).map(of_node));
        faults.map(|fault| Check::new("state", Verdict::Fault, fault)).collect()
    }

    async fn check_nodes(&self, agents: &[AgentId]) -> Vec<Check> {
        let reached = join_all(
            self.nodes().all().into_iter().map(|node| async move { (node.name().to_owned(), node.check().await) }),
        )
        .await;
        let check = |(name, outcome): &(String, Result<(), String>)| match outcome {
            Ok(()) => Check::new("node", Verdict::Ok, format!("{name} is connected")),
            Err(cause) => Check::new("node", Verdict::Fault, format!("{name} is unreachable: {cause}")),
        };
        let mut checks: Vec<_> = reached.iter().map(check).collect();
        for (agent, policy) in agents.iter().map(|agent| (agent, self.setup.policy(agent))) {
            let is_paired = policy.agent.node().map_or(!reached.is_empty(), |node| self.nodes().find(node).is_ok());
            if policy.agent.host() == HostKind::Node && !is_paired {
                let remedy = "Pair it with `meanwhile node add`, or change tools.exec.host";
                checks.push(Check::new(
                    "node",
                    Verdict::Fault,
                    format!("{agent} runs on a node that is not paired. {remedy}."),
                ));
            }
        }
        or_unused(checks, "node", "none is paired")
    }
}

fn or_unused(checks: Vec<Check>, name: &str, message: &str) -> Vec<Check> {
    if checks.is_empty() { vec![Check::new(name, Verdict::Unused, message)] } else { checks }
}
