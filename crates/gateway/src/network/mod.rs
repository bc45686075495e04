//! The gateway's part in a sandbox's connections: whose each is, who may allow it, and who hears of a refusal.

mod questions;
mod quota;
mod reports;
mod words;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_hosts::{Attempt, Verdict};
use meanwhile_policy::{AgentId, Decision, Destination, Host, Judgement};
use meanwhile_session::SessionId;
use meanwhile_tools::{Reply, Status};
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, oneshot};
use tokio::time::{Instant, timeout};

use self::questions::{Asker, Questions, Standing};
use self::quota::{Quota, Room};
use self::reports::{Blocked, Reason, Reports};
use crate::client::Client;
use crate::guard::{Case, Guard, Pending, StoredRule};
use crate::sessions::Sessions;
use crate::setup::Setup;

/// A refusal that is not traced is in no result, and a busy machine can take seconds. The proxy waits longer still.
const TRACE_PATIENCE: Duration = Duration::from_secs(10);

/// A connection that falls further behind the removals of rules is closed, to be safe.
const MAX_UNHEARD_REMOVALS: usize = 64;

pub(crate) struct Network {
    setup: Arc<Setup>,
    sessions: Arc<Sessions>,
    guard: Arc<Guard>,
    questions: Mutex<Questions>,
    /// Tells that a connection has begun to wait for a person.
    began_waiting: Notify,
    reports: Mutex<Reports>,
    quota: Mutex<Quota>,
    removals: broadcast::Sender<StoredRule>,
}

/// A connection, and the section of the configuration that it falls under.
struct Wish {
    asker: Asker,
    destination: Destination,
    section: String,
}

/// An open call about a session. Until it is dropped, it can take one of that session's questions to a person.
pub(crate) struct Attendance<'a> {
    network: &'a Network,
    number: u64,
}

impl Network {
    pub fn new(setup: Arc<Setup>, sessions: Arc<Sessions>, guard: Arc<Guard>) -> Arc<Self> {
        let (questions, began_waiting, reports, quota) = Default::default();
        let removals = broadcast::Sender::new(MAX_UNHEARD_REMOVALS);
        let network = Arc::new(Self { setup, sessions, guard, questions, began_waiting, reports, quota, removals });
        let this = Arc::downgrade(&network);
        // The proxy limits its connections, and so these tasks.
        network.sessions.pass_attempts_to(move |attempt| drop(this.upgrade().map(|it| tokio::spawn(it.hear(attempt)))));
        network
    }

    /// Ends what a stored rule has allowed: its connections, and the answer that stored it.
    pub fn withdraw(&self, removed: StoredRule) {
        self.questions.lock().forget(|agent, workspace, host| stored_rule(agent, workspace, host) == removed);
        let _ = self.removals.send(removed);
    }

    async fn hear(self: Arc<Self>, attempt: Attempt) {
        let mut removals = self.removals.subscribe();
        let Some((Wish { asker, destination, .. }, mut withdraw)) = self.decide(attempt).await else { return };
        let rule = stored_rule(&asker.agent, &asker.workspace, &destination.host);
        tokio::select! {
            () = withdraw.closed() => {}
            () = async { while removals.recv().await.is_ok_and(|removed| removed != rule) {} } => {
                let _ = withdraw.send(());
            }
        }
    }

    /// If a person's word decided it, gives the means to take that back.
    async fn decide(self: &Arc<Self>, attempt: Attempt) -> Option<(Wish, oneshot::Sender<()>)> {
        let Attempt { agent, workspace, section, destination, client, verdict, held: _held } = attempt;
        let mut agents: Vec<_> = client.candidates().iter().filter_map(|id| self.owner_of(id)).collect();
        agents.dedup();
        let is_shared = agents.len() > 1;
        let asker = Asker { agent: agents.pop().unwrap_or(agent), workspace, session: None };
        let mut wish = Wish { asker, destination, section };
        // What is allowed is not traced, since that takes milliseconds.
        let verdict = match verdict {
            Verdict::Allowed { entry } => {
                self.record(&wish, Decision::Allow, format!("allowedDomains: {entry}"));
                return None;
            }
            Verdict::Unlisted { may_ask: true, answer, withdraw } if !is_shared && self.is_remembered(&wish).await => {
                let _ = answer.send(true);
                return Some((wish, withdraw));
            }
            verdict => verdict,
        };
        let session = timeout(TRACE_PATIENCE, client.session()).await.ok().flatten();
        if let Some(owner) = session.as_ref().and_then(|id| self.owner_of(id)) {
            wish.asker = Asker { agent: owner, session, ..wish.asker };
        }
        match verdict {
            Verdict::Allowed { .. } => {}
            Verdict::Denied { entry } => self.refuse(&wish, Reason::Denied(entry)),
            Verdict::SpecialAddress { address } => self.refuse(&wish, Reason::SpecialAddress(address)),
            Verdict::Unlisted { may_ask: false, .. } => self.refuse(&wish, Reason::Unlisted),
            Verdict::Unlisted { answer, withdraw, .. } => {
                if is_shared && self.is_remembered(&wish).await {
                    let _ = answer.send(true);
                } else {
                    self.consult(&wish, answer).await;
                }
                return Some((wish, withdraw));
            }
        }
        None
    }

    fn owner_of(&self, id: &SessionId) -> Option<AgentId> {
        self.sessions.read(|ledger| ledger.get(id).map(|entry| entry.origin.agent.clone()))
    }

    /// Whether "always" has allowed it, which is then recorded.
    async fn is_remembered(&self, wish: &Wish) -> bool {
        let wanted = (self.case(wish).scope(), wish.rule());
        let is_stored = self.guard.stored_for(&wish.asker.agent).await.is_ok_and(|rules| rules.contains(&wanted));
        if is_stored {
            self.record(wish, Decision::Allow, wanted.1);
        }
        is_stored
    }

    /// Gives a person's answer: one that still holds, or else the next. The question outlasts a client that hangs up.
    async fn consult(self: &Arc<Self>, wish: &Wish, mut answer: oneshot::Sender<bool>) {
        let Wish { asker, destination, .. } = wish;
        let join = || self.questions.lock().join(asker, &destination.host, |id| self.owner_of(id).is_some());
        let standing = match join() {
            Standing::Unasked if self.ask(wish) => join(),
            standing => standing,
        };
        let is_allowed = match standing {
            Standing::Unasked | Standing::TooMany => return self.refuse(wish, Reason::TooManyQuestions),
            Standing::Decided(is_allowed) => is_allowed,
            Standing::Open(mut allowed) => {
                self.began_waiting.notify_waiters();
                tokio::select! {
                    biased;
                    () = answer.closed() => return,
                    _ = allowed.changed() => {}
                }
                // It has now had the answer, and so is owed no retry.
                join();
                *allowed.borrow()
            }
        };
        if !is_allowed {
            self.report(wish, Reason::Refused);
        }
        let _ = answer.send(is_allowed);
    }

    /// Says whether the question could be put.
    fn ask(self: &Arc<Self>, wish: &Wish) -> bool {
        let Wish { asker, destination, section } = wish;
        let judgement = Judgement {
            reason: format!("{section}.allowedDomains does not have it. Your answer holds for all ports of this host."),
            always: vec![wish.rule()],
            ..judgement(Decision::Ask, wish.deed(), "askForDomains".into())
        };
        let policy = self.setup.policy(&asker.agent);
        let case = Arc::new(self.case(wish));
        let Ok(pending) = self.guard.ask(None, &policy, asker.session.clone(), case, judgement) else { return false };
        pending.note(Decision::Ask, None);
        self.questions.lock().open(asker, destination, pending.question());
        tokio::spawn(self.clone().await_answer(pending));
        true
    }

    async fn await_answer(self: Arc<Self>, mut pending: Pending) {
        pending.decided().await;
        let answer = pending.note_answer();
        self.questions.lock().decide(pending.id(), answer);
    }

    fn refuse(&self, wish: &Wish, reason: Reason) {
        self.record(wish, Decision::Deny, words::rule(&reason));
        self.report(wish, reason);
    }

    fn report(&self, Wish { asker, destination, section }: &Wish, reason: Reason) {
        let Some(id) = &asker.session else { return };
        let blocked = Blocked { destination: destination.clone(), reason, section: section.clone() };
        self.reports.lock().add(id, blocked, |id| self.owner_of(id).is_some());
    }

    fn record(&self, wish: &Wish, decision: Decision, rule: String) {
        let agent = &wish.asker.agent;
        let room = self.quota.lock().take(agent, decision == Decision::Allow, &wish.destination, Instant::now());
        let (deed, rule) = match room {
            Room::Enough => (wish.deed(), rule),
            Room::Last => ("connect to more hosts".into(), "too many to record".into()),
            Room::None => return,
        };
        let case = Case::connection(deed.clone(), &wish.asker.workspace, String::new());
        self.guard.note(&self.setup.policy(agent), &case, &judgement(decision, deed, rule));
    }

    fn case(&self, wish: &Wish) -> Case {
        let command = |id| self.sessions.read(|ledger| Some(ledger.get(id)?.session.profile.command.clone()));
        let command = wish.asker.session.as_ref().and_then(command).unwrap_or("(unknown)".into());
        Case::connection(wish.deed(), &wish.asker.workspace, command)
    }
}

/// For calls.
impl Network {
    pub fn attend(&self, client: &Client, id: &SessionId) -> Option<Attendance<'_>> {
        let number = self.questions.lock().attend(id, client.questions.clone()?);
        Some(Attendance { network: self, number })
    }

    /// Adds to a session's result the hosts that its owner has not heard of, and those that wait for a person.
    pub fn tell(&self, client: &Client, id: &SessionId, reply: &mut Reply) {
        if self.owner_of(id).is_some_and(|owner| owner != client.agent) {
            return;
        }
        let is_running = reply.details.status == Status::Running;
        let of_questions = self.take_questions(client, Some(id), is_running);
        let (blocked, has_more) = self.reports.lock().take(id, of_questions);
        words::add(reply, client.voice, &blocked, has_more);
    }

    /// Adds all of the agent's hosts that wait for a person.
    pub fn tell_of_questions(&self, client: &Client, reply: &mut Reply) {
        words::add(reply, client.voice, &self.take_questions(client, None, true), false);
    }

    fn take_questions(&self, client: &Client, id: Option<&SessionId>, is_running: bool) -> Vec<Blocked> {
        let mut questions = self.questions.lock();
        questions.note_told(&client.agent, id);
        questions.concerning(&client.agent, id, is_running)
    }

    /// Whether that session, or any of the agent's, has a question that only the agent can take to a person.
    pub fn has_untold_question(&self, client: &Client, id: Option<&SessionId>) -> bool {
        self.questions.lock().has_untold(&client.agent, id)
    }

    pub async fn until_untold_question(&self, client: &Client, id: Option<&SessionId>) {
        loop {
            let began_waiting = self.began_waiting.notified();
            if self.has_untold_question(client, id) {
                return;
            }
            began_waiting.await;
        }
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.network.questions.lock().leave(self.number);
    }
}

impl Wish {
    fn deed(&self) -> String {
        format!("connect to {}", self.destination)
    }

    /// What "always" stores.
    fn rule(&self) -> String {
        rule_for(&self.destination.host)
    }
}

fn rule_for(host: &Host) -> String {
    format!("connect to {host}")
}

fn stored_rule(agent: &AgentId, workspace: &Path, host: &Host) -> StoredRule {
    let scope = Case::connection(String::new(), workspace, String::new()).scope();
    StoredRule { agent: agent.to_string(), scope, rule: rule_for(host) }
}

fn judgement(decision: Decision, deed: String, rule: String) -> Judgement {
    Judgement { rule: Some(rule), programs: vec![deed], ..Judgement::new(decision, String::new()) }
}
