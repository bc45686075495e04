//! The commands that `doctor` tries. They are admitted like any other, but the ledger never has them, so no agent sees them.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_hosts::{Failure, Hosts};
use meanwhile_policy::Policy;
use meanwhile_proc::evidence::Reading;
use meanwhile_session::{Caller, SessionId};
use meanwhile_tools::{
    Cleanup, Condition, ExecRequest, FollowUp, Profile, Refusal, Reply, Retention, Status, Voice, plan, render,
};

use super::{Admin, Check, Verdict};
use crate::ledger::Ledger;

const TIMEOUT_SECONDS: f64 = 10.0;

/// Stops a trial's command when it is dropped.
struct Trial<'a>(&'a Hosts, SessionId);

impl Admin {
    /// Tries ownership, terminals and input.
    pub(super) async fn check_commands(&self, policy: &Policy, caller: &Caller) -> Vec<Check> {
        let caller = Arc::new(Caller { cwd: Some("/".into()), ..caller.clone() });
        let run = async |request| self.run_trial(policy, &caller, request, false).await.unwrap_or_else(Reply::from);
        let stray = run(ExecRequest::new("(sleep 60 &); exit 0")).await;
        let mut request = ExecRequest::new("test -t 0 && read answer");
        request.pty = Some((80, 24));
        request.condition = Some(Condition::Input);
        request.yield_ms = Some(2000);
        let prompt = run(request).await;

        let is_exact = policy.agent.settings(|_| None).0.ownership.is_exact();
        let mut checks = vec![match (stray.details.cleanup, stray.details.leftovers.is_some()) {
            (Some(Cleanup::Confirmed), true) if is_exact => {
                Check::new("ownership", Verdict::Ok, "an orphan was found, stopped and confirmed gone")
            }
            (Some(_), true) if !is_exact => Check::new(
                "ownership",
                Verdict::Warning,
                "by process group, which a process can leave. On Linux, tools.exec.ownership: \"auto\" holds the whole tree.",
            ),
            _ => Check::new(
                "ownership",
                Verdict::Fault,
                format!("a trial command's orphan was not stopped: {}", stray.text()),
            ),
        }];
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

    pub(super) async fn try_sandbox(&self, policy: &Policy, caller: &Caller) -> Result<(), Refusal> {
        // The folder that the doctor was called from says nothing about the agent's own.
        let scratch =
            tempfile::tempdir().map_err(|error| Refusal::new(format!("no scratch folder can be made: {error}")))?;
        let caller = Arc::new(Caller { cwd: Some(scratch.path().into()), ..caller.clone() });
        let reply = self.run_trial(policy, &caller, ExecRequest::new("true"), true).await?;
        if reply.details.exit_code == Some(0) { Ok(()) } else { Err(Refusal::new(reply.text())) }
    }

    async fn run_trial(
        &self,
        policy: &Policy,
        caller: &Arc<Caller>,
        mut request: ExecRequest,
        in_sandbox: bool,
    ) -> Result<Reply, Refusal> {
        request.timeout_seconds = Some(TIMEOUT_SECONDS);
        let follow_up = if request.condition.is_some() { FollowUp::Asks } else { FollowUp::Never };
        let admission = policy.admit_trial(&request, in_sandbox)?;
        let profile = Profile::new(self.sessions.change(Ledger::issue_id), &request, admission.settings().clone());
        let first = plan::exec(&request, &profile.settings, follow_up).await?;
        let hosts = &self.sessions.hosts;
        let host = hosts.prepare(admission, caller, None, &Default::default()).await?;
        let dismissal = host.dismissal();
        let trial = Trial(hosts, profile.id.clone());
        let answer = hosts.start(host, &trial.1, first, Duration::ZERO).await;
        // A sandbox around the scratch folder is of no use to any agent.
        if policy.agent.workspace().is_none() {
            dismissal.await;
        }
        match answer {
            Ok(answer) => render::exec(Voice::Person, &profile, &request, answer, Retention::Removed, follow_up),
            Err(Failure::Session(error)) => Err(render::error(Voice::Person, &trial.1, error)),
            Err(Failure::Unreachable { .. } | Failure::Overloaded) => Err(Refusal::new("its worker did not answer")),
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.0.stop(&self.1);
    }
}
