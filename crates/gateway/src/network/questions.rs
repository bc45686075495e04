//! The questions about hosts, and whom each answer covers. There is no I/O here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use meanwhile_policy::{AgentId, Destination, Host};
use meanwhile_session::SessionId;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::reports::{Blocked, Reason};
use crate::client::Question;
use crate::guard::Consent;

/// The most that an agent has open, and the most that one session asks in vain.
const MAX_QUESTIONS: usize = 8;

/// How long an answer waits for the retry of a command that gave up.
const RETRY_PATIENCE: Duration = Duration::from_secs(1800);

pub(super) struct Asker {
    pub agent: AgentId,
    pub workspace: PathBuf,
    /// Absent if the connection could not be traced.
    pub session: Option<SessionId>,
}

pub(super) enum Standing {
    Unasked,
    TooMany,
    /// This changes when it is decided, to whether it is allowed.
    Open(watch::Receiver<bool>),
    Decided(bool),
}

#[derive(Default)]
pub(super) struct Questions {
    asked: Vec<Asked>,
    /// The open calls that can pass on a question, each after its number and its session.
    calls: Vec<(u64, SessionId, mpsc::Sender<Question>)>,
    last_call: u64,
}

struct Asked {
    agent: AgentId,
    workspace: PathBuf,
    destination: Destination,
    question: Question,
    is_passed_on: bool,
    /// Those that its answer covers.
    sessions: Vec<SessionId>,
    /// Those that have not had the answer. A retry takes the place of one.
    owed: Vec<Option<SessionId>>,
    /// Those among them whose results have named it.
    told: Vec<Option<SessionId>>,
    answer: Option<(Consent, Instant)>,
    holds_for_retry: bool,
    decided: watch::Sender<bool>,
}

impl Questions {
    /// How the host stands for this asker, who from now on shares an open question about it.
    pub fn join(&mut self, asker: &Asker, host: &Host, is_known: impl Fn(&SessionId) -> bool) -> Standing {
        self.asked.retain_mut(|asked| asked.prune(&is_known));
        let is_about = |it: &&mut Asked| {
            it.agent == asker.agent && it.workspace == asker.workspace && it.destination.host == *host
        };
        let session = &asker.session;
        let covers = |it: &Asked| session.as_ref().is_some_and(|id| it.sessions.contains(id));
        let is_usable =
            |it: &&mut Asked| covers(it) || it.answer.is_none() || (it.holds_for_retry && !it.owed.is_empty());
        let Some(asked) = self.asked.iter_mut().filter(is_about).filter(is_usable).min_by_key(|it| !covers(it)) else {
            let own = || self.asked.iter().filter(|it| it.agent == asker.agent);
            let open = own().filter(|it| it.answer.is_none()).count();
            let in_vain = own().filter(|it| !it.is_allowed() && (covers(it) || session.is_none())).count();
            return if open.max(in_vain) < MAX_QUESTIONS { Standing::Unasked } else { Standing::TooMany };
        };
        let is_new = !covers(asked);
        asked.sessions.extend(session.clone().filter(|_| is_new));
        let place = asked.owed.iter().position(|owed| owed == session);
        if asked.answer.is_none() {
            asked.owed.extend(place.is_none().then(|| session.clone()));
            let decided = asked.decided.subscribe();
            self.pass_on();
            return Standing::Open(decided);
        }
        if let Some(place) = place.or(is_new.then_some(0)) {
            asked.owed.remove(place);
        }
        Standing::Decided(asked.is_allowed())
    }

    pub fn open(&mut self, asker: &Asker, destination: &Destination, question: Question) {
        self.asked.push(Asked {
            agent: asker.agent.clone(),
            workspace: asker.workspace.clone(),
            destination: destination.clone(),
            question,
            is_passed_on: false,
            sessions: Vec::new(),
            owed: Vec::new(),
            told: Vec::new(),
            answer: None,
            holds_for_retry: false,
            decided: watch::Sender::new(false),
        });
    }

    /// `consent` is absent if nobody answered, which refuses those that asked and binds no retry.
    pub fn decide(&mut self, approval_id: &str, consent: Option<Consent>) {
        let Some(asked) = self.asked.iter_mut().find(|it| it.question.approval_id == approval_id) else { return };
        asked.answer = Some((consent.unwrap_or(Consent::Deny), Instant::now()));
        // After "always" a retry has the rule, and must lose it when that is removed.
        asked.holds_for_retry = matches!(consent, Some(Consent::Once | Consent::Deny));
        asked.decided.send_replace(asked.is_allowed());
    }

    /// Forgets each yes about this agent, workspace and host, so that its sessions must ask again.
    pub fn forget(&mut self, is_meant: impl Fn(&AgentId, &Path, &Host) -> bool) {
        self.asked.retain(|it| !(it.is_allowed() && is_meant(&it.agent, &it.workspace, &it.destination.host)));
    }

    /// What waits for a person, for one session or for all of the agent's, and the answers that came too late for it.
    pub fn concerning(&self, agent: &AgentId, session: Option<&SessionId>, is_running: bool) -> Vec<Blocked> {
        let blocked = |it: &Asked| {
            let is_owed = session.is_some_and(|id| it.owed.iter().flatten().any(|owed| owed == id));
            let reason = match it.answer {
                None if is_owed || session.is_none() => Reason::Waits {
                    approval_id: it.question.approval_id.clone(),
                    has_given_up: !is_running || it.decided.receiver_count() == 0,
                },
                Some((Consent::Deny, _)) if is_owed => Reason::Refused,
                Some(_) if is_owed && !is_running => Reason::AllowedLate,
                _ => return None,
            };
            Some(Blocked { destination: it.destination.clone(), reason, section: String::new() })
        };
        self.asked.iter().filter(|it| it.agent == *agent).filter_map(blocked).collect()
    }

    /// Whether one of that session's questions, or of the agent's, has reached neither a result nor a client's form.
    pub fn has_untold(&self, agent: &AgentId, session: Option<&SessionId>) -> bool {
        let mut open = self.asked.iter().filter(|it| it.agent == *agent && it.answer.is_none() && !it.is_passed_on);
        open.any(|it| it.untold(session).next().is_some())
    }

    pub fn note_told(&mut self, agent: &AgentId, session: Option<&SessionId>) {
        for asked in self.asked.iter_mut().filter(|it| it.agent == *agent) {
            let untold: Vec<_> = asked.untold(session).cloned().collect();
            asked.told.extend(untold);
        }
    }

    pub fn attend(&mut self, session: &SessionId, questions: mpsc::Sender<Question>) -> u64 {
        self.last_call += 1;
        self.calls.push((self.last_call, session.clone(), questions));
        self.pass_on();
        self.last_call
    }

    pub fn leave(&mut self, call: u64) {
        self.calls.retain(|(number, ..)| *number != call);
    }

    /// A call takes only one question, and a question goes to only one call.
    fn pass_on(&mut self) {
        for asked in self.asked.iter_mut().filter(|it| it.answer.is_none() && !it.is_passed_on) {
            if let Some(call) = self.calls.iter().position(|(_, session, _)| asked.sessions.contains(session)) {
                asked.is_passed_on = self.calls.remove(call).2.try_send(asked.question.clone()).is_ok();
            }
        }
    }
}

impl Asked {
    fn is_allowed(&self) -> bool {
        self.answer.is_some_and(|(consent, _)| consent != Consent::Deny)
    }

    fn untold(&self, session: Option<&SessionId>) -> impl Iterator<Item = &Option<SessionId>> {
        self.owed
            .iter()
            .filter(move |owed| (session.is_none() || owed.as_ref() == session) && !self.told.contains(owed))
    }

    /// Forgets what no longer counts, and says whether anything does.
    fn prune(&mut self, is_known: impl Fn(&SessionId) -> bool) -> bool {
        self.sessions.retain(&is_known);
        let is_recent = self.answer.is_none_or(|(_, time)| time.elapsed() < RETRY_PATIENCE);
        if !is_recent {
            self.owed.clear();
        }
        // However often a command was tried while the question stood, it is owed one retry.
        let mut gone = 0;
        self.owed.retain(|owed| {
            let is_gone = owed.as_ref().is_some_and(|id| !is_known(id));
            gone += usize::from(is_gone);
            !is_gone || gone == 1
        });
        self.told.retain(|told| self.owed.contains(told));
        is_recent || !self.sessions.is_empty()
    }
}
