//! `process`: finds the session among those that the client may see, and asks its host.

use std::time::Duration;

use meanwhile_hosts::Failure;
use meanwhile_policy::{MAX_REMOTE_CHARS, Policy};
use meanwhile_session::{Act, Goal, Request, SessionId, StartError, Woke};
use meanwhile_tools::plan::{self, Step};
use meanwhile_tools::{
    Action, Cleanup, Details, HostKind, ProcessRequest, Refusal, RefusalKind, Reply, Summary, WokeOn, render,
};

use tokio::time::{Instant, timeout};

use super::Calls;
use crate::client::Client;
use crate::following::follow;
use crate::hold::hold;
use crate::ledger::{Entry, Ledger, Reader};

const PLACING_PATIENCE: Duration = Duration::from_secs(20);

impl Calls {
    /// Makes the call under the client's policy. A `reader` who is the owner is so only of the client's own sessions.
    pub async fn process(&self, client: &Client, policy: &Policy, mut call: ProcessRequest, reader: Reader) -> Reply {
        let mut reply = self.take_step(client, policy, &mut call, reader).await.unwrap_or_else(Reply::from);
        reply.details.warnings.splice(..0, call.warnings);
        reply
    }

    async fn take_step(
        &self,
        client: &Client,
        policy: &Policy,
        call: &mut ProcessRequest,
        reader: Reader,
    ) -> Result<Reply, Refusal> {
        let id = SessionId::from(&*call.session_id);
        let find = || self.sessions.read(|ledger| ledger.find(client, &id).map(|entry| entry.session.clone()));
        if let Action::Send(..) = call.action {
            self.sessions.masks.check_input(client, &call.action, &find()?.profile.settings)?;
        }
        match plan::process(call).await? {
            Step::Ask(request) => self.ask(client, policy, &id, call, request, reader).await,
            Step::List => Ok(self.list(client, call).await),
            Step::WaitForAny(patience) => Ok(self.wait_for_any(client, patience).await),
            Step::Clear if !find()?.snapshot.life.is_finished() => Err(render::still_live(&id)),
            Step::Clear => find().map(|session| render::cleared(&session.profile)).inspect(|_| self.remove(&id)),
            Step::Remove => find().inspect(|_| self.remove(&id)).and_then(|session| self.removed(call, &session)),
        }
    }

    async fn ask(
        &self,
        client: &Client,
        policy: &Policy,
        id: &SessionId,
        call: &ProcessRequest,
        mut request: Request,
        reader: Reader,
    ) -> Result<Reply, Refusal> {
        let sessions = &self.sessions;
        if let Some(reply) = self.await_host(client, id, call, &mut request).await? {
            return Ok(reply);
        }
        if request.act.as_ref().is_some_and(|act| !matches!(act, Act::Stop)) {
            self.check_reach(client, id)?;
        }
        if let Some(Act::Send(input)) = &request.act {
            let (owner, profile) = sessions.read(|ledger| {
                ledger.find(client, id).map(|it| (it.origin.agent.clone(), it.session.profile.clone()))
            })?;
            let policy = if owner == client.agent {
                policy
            } else {
                &follow(self.setup.policy(&owner), client.settings(&self.setup.home)).await?
            };
            policy.allow_for_client(profile.host)?;
            self.clear_input(client, policy, &profile, input).await?;
        }
        let (session, reader) = sessions.read(|ledger| {
            let entry = ledger.find(client, id)?;
            request.seen = entry.seen.clone();
            Ok::<_, Refusal>((
                entry.session.clone(),
                if entry.origin.agent == client.agent { reader } else { Reader::Other },
            ))
        })?;
        if session.profile.host != HostKind::Gateway {
            request.max_chars = request.max_chars.min(MAX_REMOTE_CHARS);
        }
        let _attendance = (reader == Reader::Owner).then(|| self.network.attend(client, id));
        hold("process-asking").await;
        let has_acted = request.act.is_some();
        let mut first = None;
        // Only a plain wait is broken off, since asking again repeats nothing.
        let heeds_questions = reader == Reader::Owner && matches!(call.action, Action::Wait(_));
        let mut is_broken_off = false;
        loop {
            let asked = request.without_act();
            let patience = link_patience(&request);
            let outcome = tokio::select! {
                biased;
                outcome = sessions.hosts.ask(id, request, patience) => outcome,
                () = self.network.until_untold_question(client, Some(id)), if heeds_questions && !is_broken_off => {
                    is_broken_off = true;
                    request = asked;
                    request.wait.iter_mut().for_each(|wait| wait.patience = Duration::ZERO);
                    continue;
                }
            };
            let mut answer = match outcome {
                Ok(answer) => match first.take() {
                    Some(first) => answer.after(first),
                    None => answer,
                },
                Err(Failure::Session(error)) => return Err(render::error(client.voice, id, error)),
                Err(Failure::Overloaded) => {
                    return Err(Refusal::of(
                        RefusalKind::TooMany,
                        "Too many calls are open on its worker. Wait for one to end.",
                    ));
                }
                Err(Failure::Unreachable { was_sent }) => {
                    let session =
                        sessions.read(|ledger| ledger.get(id).map(|entry| entry.session.clone())).unwrap_or(session);
                    return render::unreachable(call, sessions.last_known(&session), was_sent || first.is_some());
                }
            };
            hold("process-answered").await;
            sessions.hosts.sweep(&client.agent, session.profile.host).await;
            // A result holds its output twice: as text, and among its details.
            if !has_acted && !self.budget.share(Some(&client.agent)).try_grow(2 * answer.bytes()) {
                let full =
                    "Too many large results wait to be sent, so this one was not made. Read those, and ask again.";
                return Err(Refusal::of(RefusalKind::Unavailable, full));
            }
            match sessions.change(|ledger| ledger.settle(id, &answer, &asked, reader)) {
                Some(again) => request = again,
                None => {
                    let is_for_question =
                        answer.woke.take_if(|woke| is_broken_off && matches!(woke, Woke::Timeout(_))).is_some();
                    let mut reply = render::process(client.voice, &session.profile, call, answer)?;
                    match call.action {
                        Action::Forward(_) => self.forward(client, id, session.profile.host, &mut reply).await?,
                        Action::Inspect => {
                            let forwards = sessions.hosts.forwards(id).into_iter();
                            reply.notes.extend(forwards.map(|(port, local)| render::forwarded(port, local)));
                        }
                        _ => {}
                    }
                    if is_for_question {
                        reply.details.woke_on = Some(WokeOn::Approval);
                    }
                    let lacks_some = reply.details.dropped_chars > Some(0) && sessions.hosts.misses_reserve(id);
                    reply.notes.extend(lacks_some.then(render::reserve_out_of_reach));
                    if reader == Reader::Owner {
                        self.network.tell(client, id, &mut reply);
                        let host = session.profile.host;
                        reply.notes.extend(sessions.hosts.remarks_on_paths(&client.agent, host, &reply.body));
                    }
                    return Ok(reply);
                }
            }
            first = Some(answer);
        }
    }

    /// Waits, as long as the request would, for a session that has no host yet. Gives the result if it still has none.
    async fn await_host(
        &self,
        client: &Client,
        id: &SessionId,
        call: &ProcessRequest,
        request: &mut Request,
    ) -> Result<Option<Reply>, Refusal> {
        let sessions = &self.sessions;
        let unplaced =
            || sessions.read(|ledger| ledger.find(client, id).map(|it| it.is_unplaced.then(|| it.session.clone())));
        if unplaced()?.is_none() {
            return Ok(None);
        } else if matches!(request.act, Some(Act::Stop)) {
            sessions.change(|ledger| ledger.fail_start(id, StartError::Stopped));
            *request = Request::default();
            return Ok(None);
        }
        let began = Instant::now();
        let is_placed = |ledger: &Ledger| !ledger.get(id).is_some_and(|entry| entry.is_unplaced);
        let patience =
            request.wait.as_ref().filter(|_| request.act.is_none()).map_or(Duration::ZERO, |wait| wait.patience);
        let _ = timeout(patience, sessions.until(is_placed)).await;
        // With nothing to wait for, its host is only moments away.
        let has_reason = |it: &Entry| it.session.snapshot.approval.is_some() || it.session.snapshot.pending.is_some();
        let is_settled = |ledger: &Ledger| is_placed(ledger) || ledger.get(id).is_some_and(has_reason);
        let _ = timeout(PLACING_PATIENCE, sessions.until(is_settled)).await;
        request.wait.iter_mut().for_each(|wait| wait.patience = wait.patience.saturating_sub(began.elapsed()));
        let Some(session) = unplaced()? else { return Ok(None) };
        let refuse = |state: &str| {
            let message = format!("Nothing was done: session {id} {}. Wait for it first.", state.trim_end_matches('.'));
            Err(Refusal::of(RefusalKind::Unavailable, message))
        };
        let mut reply = match (&session.snapshot.approval, &session.snapshot.pending, &request.act) {
            (Some(_), _, None) => render::approval_pending(client.voice, &session, None),
            (None, Some(_), None) => render::host_pending(client.voice, &session),
            (Some(_), _, Some(_)) => return refuse("waits for approval"),
            (None, Some(reason), Some(_)) => return refuse(&format!("has not started: {reason}")),
            (None, None, _) => return refuse("is about to start"),
        };
        reply.details.woke_on = matches!(call.action, Action::Wait(_)).then_some(WokeOn::Timeout);
        Ok(Some(reply))
    }

    async fn list(&self, client: &Client, call: &ProcessRequest) -> Reply {
        let (rows, total) = self.sessions.rows(client, call.limit.unwrap_or(usize::MAX)).await;
        let mut own = Vec::new();
        let mut listed = Vec::new();
        for (owner, session, mut details) in rows {
            details.agent = client.overseer.then(|| owner.to_string());
            own.push((owner == client.agent).then_some(session));
            listed.push(details);
        }
        let reply = render::listing(client.voice, listed, total, call.max_chars);
        let shown = own.iter().take(reply.body.lines().count()).flatten();
        self.sessions.change(|ledger| shown.for_each(|session| ledger.note_shown(session)));
        reply
    }

    fn remove(&self, id: &SessionId) {
        self.sessions.change(|ledger| ledger.remove(id));
    }

    fn removed(&self, call: &ProcessRequest, session: &Summary) -> Result<Reply, Refusal> {
        match self.sessions.last_known(session) {
            _ if session.snapshot.life.is_finished() => Ok(render::removed(&session.profile, None)),
            details @ Details { unreachable: Some(true), .. } => render::unreachable(call, details, true),
            _ => Ok(render::removed(&session.profile, Some(Cleanup::Pending))),
        }
    }
}

/// How long a request waits for a link that is down: as long as its caller chose to wait.
fn link_patience(request: &Request) -> Duration {
    let chosen =
        request.wait.as_ref().filter(|wait| !matches!(wait.goal, Goal::Cleanup | Goal::Change(_) | Goal::Repaint));
    chosen.map_or(Duration::ZERO, |wait| wait.patience)
}
