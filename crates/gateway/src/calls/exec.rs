//! `exec`: has a command admitted, starts it on its host, and says what becomes of its session.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use meanwhile_hosts::Failure;
use meanwhile_policy::{Admission, Policy, Target};
use meanwhile_session::clock::now_ms;
use meanwhile_session::{Answer, Life, Read, Request, SessionId};
use meanwhile_tools::{ExecRequest, FollowUp, HostKind, Profile, Refusal, RefusalKind, Reply, Retention, plan, render};

use super::Calls;
use super::clearance::Clearance;
use super::codex::confine;
use super::live::Live;
use super::state::{InState, carry_into, hint};
use super::unplaced::Placement;
use crate::client::Client;
use crate::hold::hold;
use crate::ledger::{Ledger, Origin, Reader};
use crate::sessions::Sessions;

/// For an agent that cannot come back to a session, there is nothing better to do than wait for a node's link.
const FOREGROUND_PATIENCE: Duration = Duration::from_secs(24 * 3600);

const LAST_PATIENCE: Duration = Duration::from_secs(1);

/// A session whose `exec` call is open. Dropping this closes the call, which is all that a cancel needs.
struct Running<'a> {
    sessions: &'a Sessions,
    profile: Arc<Profile>,
    follow_up: FollowUp,
}

impl Calls {
    pub async fn exec(
        self: &Arc<Self>,
        client: &Client,
        policy: &Policy,
        mut request: ExecRequest,
        reader: Reader,
    ) -> Result<Reply, Refusal> {
        let _open = self.gate.let_exec_in()?;
        let (client, policy) = confine(client, policy)?;
        let (client, policy) = (&*client, &policy);
        let follow_up = self.wakes.follow_up(client, policy);
        let variable =
            |name: &str| Some(client.caller.var(name).or(self.setup.own.var(name))?.to_string_lossy().into_owned());
        let (settings, of_variables) = policy.agent.settings(variable);
        carry_into(&mut request, &self.sessions.states, policy)?;
        let settings = self.sessions.masks.check_exec(client, &request, settings)?;
        let application = policy.admit(&mut request, settings, follow_up)?;
        let application = self.with_project(client, policy, &request, application).await?;
        let (client, of_login) = match application.target() {
            Target::Here | Target::Codex(_) => client.logged_in(policy).await,
            Target::Sandbox { config, .. } if config.toolchains => client.logged_in(policy).await,
            _ => (Cow::Borrowed(client), None),
        };
        let client = &*client;
        request.warnings.extend(of_login);
        // A broken file is an emergency, and is repeated. The rest is said once.
        request.warnings.extend(policy.loaded.problem.clone());
        if client.warned_of.swap(policy.loaded.revision, Ordering::Relaxed) != policy.loaded.revision {
            request.warnings.extend(policy.loaded.config.warnings().iter().cloned().chain(of_variables));
        }
        let id = self.sessions.change(Ledger::issue_id);
        let patience = match (follow_up, reader) {
            (FollowUp::Never, _) => FOREGROUND_PATIENCE,
            (_, Reader::Owner) => plan::patience(&request, application.settings()),
            (_, Reader::Other) => Duration::ZERO,
        };
        let outcome = match self.clear(client, policy, &id, application, &request, patience).await {
            Ok(Clearance::Admitted(admission)) => {
                let _attendance = self.network.attend(client, &id);
                self.run(client, id.clone(), admission, &request, follow_up, reader).await
            }
            Ok(Clearance::Waits(application, pending)) => {
                self.defer(client, id.clone(), application, pending, &request).await
            }
            Err(refusal) => Err(refusal),
        };
        let mut reply = outcome.unwrap_or_else(Reply::from);
        // A job's result can become an event, which must hold no name that a sandbox chose.
        if reader == Reader::Owner {
            self.network.tell(client, &id, &mut reply);
        }
        reply.details.warnings.splice(..0, request.warnings);
        let ran_here = reply.details.host.is_some_and(|host| host != HostKind::Node);
        reply.details.warnings.extend(client.inherited.as_deref().filter(|_| ran_here).map(Into::into));
        Ok(reply)
    }

    async fn run(
        self: &Arc<Self>,
        client: &Client,
        id: SessionId,
        admission: Admission,
        request: &ExecRequest,
        follow_up: FollowUp,
        reader: Reader,
    ) -> Result<Reply, Refusal> {
        let sessions = &*self.sessions;
        let settings = admission.settings().clone();
        let mut first = plan::exec(request, &settings, follow_up).await?;
        let link_patience = match follow_up {
            FollowUp::Never => FOREGROUND_PATIENCE,
            _ => plan::patience(request, &settings),
        };
        let began = Instant::now();
        let patience = first.wait.as_ref().map(|wait| wait.patience).filter(|_| follow_up != FollowUp::Never);
        let mut host = match self.place(client, &id, admission, request, patience).await? {
            Placement::Ready(host) => host,
            Placement::Yielded(reply) => return Ok(*reply),
        };
        if let (HostKind::Node, Some(wait)) = (host.kind, &mut first.wait) {
            // A short command should still get to end within the call that has waited for its host.
            wait.patience = wait.patience.saturating_sub(began.elapsed()).max(wait.patience.min(LAST_PATIENCE));
        }
        let of_host = std::mem::take(&mut host.notes);
        let labels = sessions.masks.labels(client, request, &settings).await;
        let profile = sessions.change(|ledger| {
            let profile = Profile::new(id, labels.as_ref().unwrap_or(request), settings);
            let profile = Arc::new(Profile { host: host.kind, node: host.node.clone(), ..profile });
            ledger.admit(Origin::of(client), profile.clone(), request.background, now_ms()).map(|()| profile)
        })?;
        let running = Running { sessions, profile, follow_up };
        let id = &running.profile.id;
        let state = InState::begin(&sessions.states, client, request, &running.profile);

        let Request { max_chars, max_failure_chars, .. } = first;
        let mut live = Live::new(&self.sessions, id, client.live.as_ref().filter(|_| !request.background));
        first.max_chars = live.answer_chars(first.max_chars);
        let mut answer = match live.during(sessions.hosts.start(host, id, first, link_patience)).await {
            Ok(answer) => answer,
            Err(failure) => {
                let mut reply = self.unanswered(&running, failure).await?;
                reply.notes.extend(of_host.into_iter().chain(state.into_iter().flat_map(InState::notes)));
                return Ok(reply);
            }
        };
        hold("exec-answered").await;
        let is_unanswerable = follow_up == FollowUp::Never && answer.snapshot.blocked_at().is_some();
        if running.retention_after(&answer) == Retention::Removed && !answer.snapshot.life.is_finished() {
            answer = running.stop(max_chars, max_failure_chars).await.unwrap_or(answer);
        }
        sessions.hosts.sweep(&client.agent, running.profile.host).await;
        let rest = live.rest(&mut answer).await;
        let unrecorded = match running.retention_after(&answer) {
            Retention::Background => self.record_task(id).await,
            _ => None,
        };
        // Nothing is awaited from here on, since the result of a call that is cancelled tells nobody anything.
        let retention = sessions.change(|ledger| ledger.answer_exec(id, &answer, follow_up, reader));
        state.iter().try_for_each(|state| state.check_start(request, &answer.snapshot))?;
        let mut reply = render::exec(client.voice, &running.profile, request, answer, retention, follow_up)?;
        reply.notes.extend(of_host.into_iter().chain(is_unanswerable.then(render::unanswerable)));
        reply.notes.extend(state.into_iter().flat_map(InState::notes).chain(hint(client.voice, request, &reply)));
        reply.notes.extend(sessions.hosts.remarks_on_paths(&client.agent, running.profile.host, &reply.body));
        reply.details.warnings.extend(unrecorded);
        reply.details.view = rest;
        Ok(reply)
    }

    /// The result for a command whose host gave no answer.
    async fn unanswered(&self, running: &Running<'_>, failure: Failure) -> Result<Reply, Refusal> {
        let id = &running.profile.id;
        match failure {
            Failure::Unreachable { .. } if running.follow_up == FollowUp::Never => Err(render::fate_unknown()),
            Failure::Unreachable { .. } => {
                let unrecorded = self.record_task(id).await;
                let session = self.sessions.change(|ledger| {
                    ledger.answer_exec(id, &Answer::default(), running.follow_up, Reader::Other);
                    ledger.get(id).map(|entry| entry.session.clone())
                });
                let mut session = session.ok_or_else(render::fate_unknown)?;
                // The link may have broken between the notice of its end and the answer. Its event tells of that end.
                session.snapshot.life = Life::Running;
                let mut reply = render::sent_unheard(id, self.sessions.last_known(&session));
                reply.details.warnings.extend(unrecorded);
                Ok(reply)
            }
            Failure::Overloaded | Failure::Session(_) => {
                self.sessions.hosts.stop(id);
                self.sessions.change(|ledger| ledger.withdraw(id));
                self.sessions.states.lock().withdraw(id);
                Err(Refusal::of(
                    RefusalKind::Unavailable,
                    "Nothing ran: the worker is ending, or has too many calls open. Try again.",
                ))
            }
        }
    }

    /// Waits until the session's row would survive the gateway being killed. Gives a warning if it would not.
    pub(super) async fn record_task(&self, id: &SessionId) -> Option<String> {
        self.sessions.change(|ledger| ledger.begin_task(id));
        hold("task-queued").await;
        let cause = self.store.read_briefly(|_| Ok(())).await.err()?;
        Some(format!("it is not recorded as a task. {cause}"))
    }
}

impl Running<'_> {
    fn retention_after(&self, answer: &Answer) -> Retention {
        let retention = self.sessions.read(|ledger| ledger.get(&self.profile.id).map(|entry| entry.retention));
        retention.map_or(Retention::Removed, |retention| retention.after_exec(answer, self.follow_up))
    }

    /// Nobody can come back to this session, so its one result has to say what became of its processes.
    async fn stop(&self, max_chars: usize, max_failure_chars: Option<usize>) -> Result<Answer, Failure> {
        let stop = Request { read: Read::Outcome, max_chars, max_failure_chars, ..Request::stop() };
        self.sessions.hosts.ask(&self.profile.id, stop, Duration::ZERO).await
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.sessions.change(|ledger| ledger.close_exec(&self.profile.id));
    }
}
