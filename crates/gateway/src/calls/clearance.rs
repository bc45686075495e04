//! The rules' part in an `exec` call. A command that nobody approves in time becomes a session that has no host yet.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_hosts::Failure;
use meanwhile_policy::{Admission, Application, Decision, Policy};
use meanwhile_session::clock::now_ms;
use meanwhile_session::{Caller, SessionId, StartError};
use meanwhile_tools::{ExecRequest, FollowUp, Profile, Refusal, Reply, plan, render};
use serde_json::json;
use tokio::time::timeout;

use super::Calls;
use super::codex::{confine, elevation};
use super::state::{InState, carry_into};
use crate::client::Client;
use crate::gate::leaving;
use crate::guard::{Case, Pending};
use crate::ledger::Origin;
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
        let labels = self.sessions.masks.labels(client, request, application.settings()).await;
        let (host, node) = application.target().place();
        let mut profile = Profile {
            host,
            node,
            ..Profile::new(id.clone(), labels.as_ref().unwrap_or(request), application.settings().clone())
        };
        // Its agent cannot otherwise tell that it ran at all.
        profile.settings.notify_on_exit = true;
        profile.settings.notify_on_exit_empty_success = true;
        let session = self
            .sessions
            .change(|ledger| ledger.admit_unplaced(Origin::of(client), profile, pending.id(), now_ms()))?;
        let mut reply = render::approval_pending(client.voice, &session, Some(pending.reason()));
        // Its turn may be long over by then, and nobody takes its output as it comes.
        let client = Client { turn: None, live: None, questions: None, ..client.clone() };
        tokio::spawn(self.clone().run_once_approved(client, id.clone(), application, pending, request.clone()));
        reply.details.warnings.extend(self.record_task(&id).await);
        Ok(reply)
    }

    async fn run_once_approved(
        self: Arc<Self>,
        client: Client,
        id: SessionId,
        application: Application,
        pending: Pending,
        request: ExecRequest,
    ) {
        let sessions = &self.sessions;
        let prepare = async {
            pending.decided().await;
            sessions.change(|ledger| ledger.end_approval(&id));
            pending.conclude().await?;
            let mut at_once = ExecRequest::new("");
            at_once.background = true;
            let first = plan::exec(&at_once, application.settings(), FollowUp::Asks).await?;
            Ok::<_, Refusal>((sessions.hosts.prepare(application.cleared(), &client.caller, None).await?, first))
        };
        let is_given_up = |ledger: &crate::ledger::Ledger| !ledger.get(&id).is_some_and(|entry| entry.is_unplaced);
        let error = tokio::select! {
            biased;
            () = sessions.until(is_given_up) => return,
            () = self.gate.leaving() => StartError::Stopped,
            prepared = prepare => match prepared {
                Err(refusal) => StartError::Refused(refusal.to_string()),
                Ok((host, first)) => {
                    let Some(profile) = sessions.change(|ledger| ledger.place(&id, host.node.clone())) else { return };
                    InState::begin(&sessions.states, &client, &request, &profile);
                    let Err(Failure::Overloaded) = sessions.hosts.start(host, &id, first, Duration::ZERO).await else { return };
                    sessions.states.lock().withdraw(&id);
                    StartError::System("its worker is ending, or has too many calls open".into())
                }
            }
        };
        sessions.change(|ledger| ledger.fail_start(&id, error));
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
