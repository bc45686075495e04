//! Holds a call from Codex to what Codex's own shell could do.

use std::borrow::Cow;
use std::sync::Arc;

use meanwhile_policy::{Decision, Judgement, Policy};
use meanwhile_session::{Caller, SessionId};
use meanwhile_tools::{ExecRequest, Refusal, RefusalKind};

use super::Calls;
use super::codex_rules::Objection;
use crate::client::Client;
use crate::guard::Case;

/// The client and its policy, within its Codex's sandbox if it has one. Codex starts a command in its own directory.
pub(super) fn confine<'a>(client: &'a Client, policy: &Policy) -> Result<(Cow<'a, Client>, Policy), Refusal> {
    let Some(codex) = client.followed_codex(policy).filter(|codex| codex.is_restricted) else {
        return Ok((Cow::Borrowed(client), policy.clone()));
    };
    let policy = Policy { codex: codex.sandbox()?, ..policy.clone() };
    let cwd = codex.directory.clone().map(Into::into);
    if cwd.is_none() || cwd == client.caller.cwd {
        return Ok((Cow::Borrowed(client), policy));
    }
    let caller = Arc::new(Caller { cwd, ..(*client.caller).clone() });
    Ok((Cow::Owned(Client { caller, ..client.clone() }), policy))
}

/// The question that a call raises by asking to leave Codex's sandbox.
pub(super) fn elevation(client: &Client, policy: &Policy, request: &ExecRequest) -> Result<Option<Objection>, Refusal> {
    if !request.elevated || policy.codex.is_none() {
        return Ok(None);
    }
    let is_unattended = client.codex.as_ref().is_some_and(|codex| codex.is_unattended);
    if is_unattended || client.questions.is_none() || !client.may_approve {
        return Err(forbidden(
            "Nothing ran: only a person can let a command leave Codex's sandbox, and this client \
             cannot ask one. Leave `elevated` out.",
        ));
    }
    let reason = "It would run outside Codex's sandbox.".into();
    Ok(Some(Objection { decision: Decision::Ask, rule: "elevated".into(), reason }))
}

impl Calls {
    /// What Codex's rules have against a text.
    pub(super) async fn codex_objection(
        &self,
        client: &Client,
        policy: &Policy,
        text: &str,
    ) -> Result<Option<Objection>, Refusal> {
        let Some(codex) = client.followed_codex(policy) else { return Ok(None) };
        Ok(self.codex_rules.check(codex, text, &self.setup.own).await?.map(|mut objection| {
            if codex.is_unattended && objection.decision == Decision::Ask {
                objection.decision = Decision::Deny;
                objection.reason += " `codex exec` has nobody to ask.";
            }
            objection
        }))
    }

    /// Our own judgement, made stricter by objections. No stored rule or `askFallback` can answer one of those.
    pub(super) async fn judge_with(
        &self,
        policy: &Policy,
        case: &Arc<Case>,
        objections: impl IntoIterator<Item = Objection>,
    ) -> Result<Judgement, Refusal> {
        let mut judgement = self.guard.judge(policy, case).await?;
        for Objection { decision, rule, reason } in objections {
            let mut reason = case.mask(&reason);
            if decision < judgement.decision {
                continue;
            } else if decision == judgement.decision {
                reason = format!("{reason} {}", judgement.reason);
            }
            let rule = Some(rule);
            let always = Vec::new();
            judgement = Judgement { decision, rule, reason, always, part: None, fallback_allows: false, ..judgement };
        }
        Ok(judgement)
    }

    /// Refuses to act on a live session for a client in Codex's sandbox, unless the session is in the same one.
    pub(super) fn check_reach(&self, client: &Client, id: &SessionId) -> Result<(), Refusal> {
        let Some(codex) = client.codex.as_ref().filter(|codex| codex.is_restricted) else { return Ok(()) };
        let is_live = self.sessions.read(|ledger| ledger.find(client, id).map(|entry| entry.is_live()))?;
        if !is_live || !self.setup.policy(&client.agent).agent.follows_client() {
            return Ok(());
        }
        if codex.sandbox()?.is_some_and(|sandbox| self.sessions.hosts.is_in(id, &sandbox)) {
            return Ok(());
        }
        Err(forbidden(&format!(
            "Nothing was sent: session {id} is not in the sandbox that Codex has now. \
             You can read it and kill it, or start the command again."
        )))
    }
}

fn forbidden(message: &str) -> Refusal {
    Refusal::of(RefusalKind::Forbidden, message)
}
