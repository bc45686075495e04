//! `meanwhile doctor`. Each check does the real thing once, and a fault comes with its remedy.

use std::sync::Arc;

use meanwhile_engine::hosting::{Caller, Job, Wake, label};
use meanwhile_engine::{
    Cleanup, Condition, Engine, ExecRequest, Host, Leftovers, Reading, Refusal, Reply, Settings, Status,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::{Client, MAIN, Policy};
use crate::calls::hidden_tools;
use crate::gateway::Gateway;
use crate::link::report;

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

impl Gateway {
    pub(crate) async fn doctor(self: &Arc<Self>, client: &Client) -> Result<Reply, Refusal> {
        let policy = self.policy(&client.agent);
        let mut agents: Vec<_> = policy.loaded.config.agent_ids().chain([MAIN]).map(str::to_owned).collect();
        agents.sort();
        agents.dedup();
        // It stands for every agent that has no entry.
        agents.push("(any other)".into());

        let mut checks = self.check_configuration(&policy, &agents);
        checks.extend(check_commands(policy.agent.settings(|_| None).0, &client.caller).await);
        checks.extend(self.check_sandboxes(client, &agents).await);
        checks.extend(self.check_nodes(&agents).await);
        Ok(report("", json!({"checks": checks})))
    }

    fn check_configuration(&self, policy: &Policy, agents: &[String]) -> Vec<Check> {
        let mut faults: Vec<_> = policy.loaded.problem.iter().cloned().collect();
        for policy in agents.iter().map(|agent| self.policy(agent)) {
            let fault = crate::calls::route(&policy, &ExecRequest::new("")).err().map(|refusal| refusal.to_string());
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
            let path = self.config.path();
            let found = if path.exists() { "is valid" } else { "does not exist, so the defaults hold" };
            checks.push(Check::new("configuration", Verdict::Ok, format!("{} {found}", path.display())));
        }
        checks
    }

    async fn check_sandboxes(self: &Arc<Self>, client: &Client, agents: &[String]) -> Vec<Check> {
        let (mut checks, mut tried) = (Vec::new(), Vec::new());
        for agent in agents {
            let policy = self.policy(agent);
            let Some(sandbox) = policy.sandbox().filter(|_| policy.agent.refusal(Host::Sandbox).is_none()) else {
                continue;
            };
            let setup = (sandbox.clone(), policy.agent.workspace().map(ToOwned::to_owned));
            if !tried.contains(&setup) {
                tried.push(setup);
                checks.push(match self.try_sandbox(client, &policy, agent).await {
                    Ok(()) => {
                        Check::new("sandbox", Verdict::Ok, format!("{agent}: a command ran in {:?}", sandbox.backend))
                    }
                    Err(refusal) => Check::new("sandbox", Verdict::Fault, format!("{agent}: {refusal}")),
                });
            }
        }
        or_unused(checks, "sandbox", "none is configured, so commands run with your own rights")
    }

    async fn try_sandbox(self: &Arc<Self>, client: &Client, policy: &Policy, agent: &str) -> Result<(), Refusal> {
        // The folder that the doctor was called from says nothing about the agent's own.
        let scratch =
            tempfile::tempdir().map_err(|error| Refusal::new(format!("no scratch folder can be made: {error}")))?;
        let caller = Arc::new(Caller { cwd: Some(scratch.path().into()), ..(*client.caller).clone() });
        let client = Client { agent: agent.into(), caller, ..client.clone() };
        let mut job = trial(self.directory.lock().issue_id(), policy.agent.settings(|_| None).0, "true");
        (job.owner, job.request.host) = (agent.into(), Host::Sandbox);
        let lease = self.sandbox_for(&client, policy, &mut job).await?;
        let worker = lease.0.clone();
        let reply = self.run_on(lease, &client, job, None).await?;
        if policy.agent.workspace().is_none() {
            worker.stop().await;
        }
        if reply.details.exit_code == Some(0) { Ok(()) } else { Err(Refusal::new(reply.text())) }
    }

    async fn check_nodes(&self, agents: &[String]) -> Vec<Check> {
        let reached = self.reach_nodes().await;
        let check = |(name, outcome): &(String, Result<(), String>)| match outcome {
            Ok(()) => Check::new("node", Verdict::Ok, format!("{name} is connected")),
            Err(cause) => Check::new("node", Verdict::Fault, format!("{name} is unreachable: {cause}")),
        };
        let mut checks: Vec<_> = reached.iter().map(check).collect();
        for (agent, policy) in agents.iter().map(|agent| (agent, self.policy(agent))) {
            let is_paired = policy.agent.node().map_or(!reached.is_empty(), |node| self.has_node(node));
            if policy.agent.host() == Host::Node && !is_paired {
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

fn trial(id: String, settings: Settings, command: &str) -> Job {
    let mut request = ExecRequest::new(command);
    request.timeout_seconds = Some(10.0);
    Job { id, owner: String::new(), request, settings, wake: Wake::Never }
}

/// Tries ownership, terminals and input in an engine of its own, so that no agent sees the sessions.
async fn check_commands(mut settings: Settings, caller: &Caller) -> Vec<Check> {
    let (engine, caller) = (Engine::default(), Caller { cwd: Some("/".into()), ..caller.clone() });
    settings.leftovers = Leftovers::Stop;
    let stray = engine.run(trial("stray".into(), settings.clone(), "(sleep 60 &); exit 0"), &caller).await;
    let mut prompt = trial("prompt".into(), settings.clone(), "test -t 0 && read answer");
    (prompt.request.pty, prompt.request.condition) = (Some((80, 24)), Some(Condition::Input));
    (prompt.request.yield_ms, prompt.wake) = (Some(2000), Wake::OnRequest);
    let prompt = engine.run(prompt, &caller).await;
    engine.shutdown().await;

    let ownership = match (stray.details.cleanup, stray.details.leftovers.is_some()) {
        (Some(Cleanup::Confirmed), true) if settings.ownership.is_exact() => {
            (Verdict::Ok, "an orphan was found, stopped and confirmed gone".into())
        }
        (Some(_), true) if !settings.ownership.is_exact() => (
            Verdict::Warning,
            "by process group, which a process can leave. On Linux, tools.exec.ownership: \"auto\" holds the whole tree."
                .into(),
        ),
        _ => (Verdict::Fault, format!("a trial command's orphan was not stopped: {}", stray.text())),
    };
    let mut checks = vec![Check::new("ownership", ownership.0, ownership.1)];
    if prompt.details.status != Status::Running {
        let remedy = "Mount devpts on /dev/pts, or raise kernel.pty.max";
        checks.push(Check::new(
            "pty",
            Verdict::Fault,
            format!("a command got no terminal: {} {remedy}.", prompt.text()),
        ));
        return checks;
    }
    checks.push(Check::new("pty", Verdict::Ok, "a command ran on a terminal"));
    checks.push(match prompt.details.input {
        Some(Reading::Blocked) => Check::new("input", Verdict::Ok, "the kernel tells when a command waits for input"),
        _ => Check::new(
            "input",
            Verdict::Warning,
            "the system does not tell when a command waits for input. On Linux, set kernel.yama.ptrace_scope to 0 or 1.",
        ),
    });
    checks
}
