//! The rules' part in an `exec` call. A command that nobody approves in time becomes a session that has no host yet.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_hosts::Progress;
use meanwhile_policy::{Admission, Application, Decision, Policy};
use meanwhile_session::{Caller, SessionId};
use meanwhile_tools::{ExecRequest, FollowUp, Refusal, Reply, render};
use serde_json::json;
use tokio::time::timeout;

use super::Calls;
use super::codex::{confine, elevation};
use super::state::carry_into;
use crate::client::Client;
use crate::gate::leaving;
use crate::guard::{Case, Pending};
use crate::hold::hold;
use crate::report::report;

/// How far a command has come through the rules.
pub(super) enum Clearance {
    Admitted(Admission),
    Waits(Application, Pending),
}

impl Calls {
    /// Has a command judged, and waits this long for a person if it needs one.
    pub(super) async fn clear(
        &self,
        client: &Client,
        policy: &Policy,
        id: &SessionId,
        application: Application,
        request: &ExecRequest,
        patience: Duration,
    ) -> Result<Clearance, Refusal> {
        let of_rules = self.codex_objection(client, policy, &request.command).await?;
        let objections: Vec<_> = of_rules.into_iter().chain(elevation(client, policy, request)?).collect();
        if !policy.is_guarded() && objections.is_empty() {
            return Ok(Clearance::Admitted(application.cleared()));
        }
        let case = Arc::new(Case::of(&application, &request.env, &client.caller));
        let judgement = self.judge_with(policy, &case, objections).await?;
        self.guard.enforce(policy, &case, &judgement).await?;
        if judgement.decision == Decision::Ask {
            let pending = self.guard.ask(client.questions.as_ref(), policy, Some(id.clone()), case, judgement)?;
            tokio::select! {
                biased;
                () = self.gate.leaving() => return Err(leaving()),
                answered = timeout(patience, pending.decided()) => if answered.is_err() {
                    return Ok(Clearance::Waits(application, pending));
                }
            }
            pending.conclude().await?;
        }
        Ok(Clearance::Admitted(application.cleared()))
    }

    /// Makes a session of a command that still waits for a person, and runs it in the background if it is approved.
    pub(super) async fn defer(
        self: &Arc<Self>,
        client: &Client,
        id: SessionId,
        application: Application,
        pending: Pending,
        request: &ExecRequest,
    ) -> Result<Reply, Refusal> {
        hold("approval-yielded").await;
        let session = self
            .admit_unplaced(
                client,
                &id,
                application.target().place(),
                application.settings().clone(),
                request,
                Some(pending.id()),
            )
            .await?;
        let mut reply = render::approval_pending(client.voice, &session, Some(pending.reason()));
        let progress = Progress::default();
        // Its turn may be long over by then.
        let this = self.clone();
        let caller = client.caller.clone();
        let own_id = id.clone();
        let said = progress.clone();
        let prepare = async move {
            pending.decided().await;
            this.sessions.change(|ledger| ledger.end_approval(&own_id));
            pending.conclude().await?;
            this.prepare(application.cleared(), caller, None, said).await
        };
        self.start_when_ready(client, session.profile, request, progress, prepare);
        reply.details.warnings.extend(self.record_task(&id).await);
        Ok(reply)
    }

    /// Says how the rules would decide on an `exec` call. Nothing runs, and nothing is recorded.
    pub async fn check(&self, client: &Client, policy: &Policy, mut request: ExecRequest) -> Result<Reply, Refusal> {
        policy.allow("exec")?;
        carry_into(&mut request, &self.sessions.states, policy)?;
        let judgement = self.guard.judge(policy, &case_of(policy, &mut request, &client.caller)?).await?;
        let decision = json!(judgement.decision);
        Ok(report(format!("{}: {}", decision.as_str().unwrap_or_default(), judgement.reason), json!(judgement)))
    }

    /// Refuses now a command for later that would be refused then.
    pub async fn refuse_if_denied(
        &self,
        client: &Client,
        policy: &Policy,
        mut request: ExecRequest,
    ) -> Result<(), Refusal> {
        let (client, policy) = &confine(client, policy)?;
        let objection = self.codex_objection(client, policy, &request.command).await?;
        if !policy.is_guarded() && policy.clients.is_empty() && policy.codex.is_none() && objection.is_none() {
            return Ok(());
        }
        let case = case_of(policy, &mut request, &client.caller)?;
        match self.judge_with(policy, &case, objection).await? {
            judgement if judgement.decision == Decision::Deny => self.guard.enforce(policy, &case, &judgement).await,
            _ => Ok(()),
        }
    }
}

fn case_of(policy: &Policy, request: &mut ExecRequest, caller: &Caller) -> Result<Arc<Case>, Refusal> {
    let application = policy.admit(request, policy.agent.settings(|_| None).0, FollowUp::Asks)?;
    Ok(Arc::new(Case::of(&application, &request.env, caller)))
}
