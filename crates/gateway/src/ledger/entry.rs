//! One session in the ledger, and the rules for what its owner is owed.

use std::sync::Arc;

use meanwhile_policy::AgentId;
use meanwhile_session::{Cause, Life, Question, Seen, SessionId, Snapshot, StartError};
use meanwhile_tools::{Holding, News, Profile, Retention, Summary};

use super::Effect;
use crate::client::Client;

/// Whose a session or an event is, and where its news goes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub agent: AgentId,
    /// While this connection is open, only it gets the events.
    pub connection: Option<u64>,
    /// The client's thread, which a wake goes to.
    pub thread: Option<String>,
}

pub(crate) struct Entry {
    pub origin: Origin,
    /// As it stood when its host last said.
    pub session: Summary,
    pub retention: Retention,
    /// What its owner has had of its output and prompts.
    pub seen: Seen,
    /// Whether no host has it yet, because it waits for approval, or for its host to get ready.
    pub is_unplaced: bool,
    /// Its place in the order of admission.
    pub(super) order: u64,
    /// Until then the session is not forgotten, and does not count as a finished one.
    pub(super) exec_is_open: bool,
    pub(super) is_retained: bool,
    /// Whether its owner has read output since it ended.
    pub(super) is_read: bool,
    /// What its owner has been shown, in a result or in an event that was delivered.
    reported: Fate,
    /// What an event has been queued for, or decided against.
    announced: Fate,
    announced_prompt: u64,
    announced_question: Option<Question>,
    task: Task,
}

/// What there is to tell of a session's end. Each is news to someone who knows only the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Running,
    Ended,
    /// Its timeout has since stopped what it left running.
    Expired,
    Uncertain,
}

enum Task {
    /// It has no row. It was admitted at this time, by our own clock, which a node's may not agree with.
    None(u64),
    Running,
    Ended,
}

impl Origin {
    pub fn of(client: &Client) -> Self {
        Self { agent: client.agent.clone(), connection: client.connection, thread: client.thread.clone() }
    }

    /// The agent as a whole.
    pub fn agent(agent: AgentId) -> Self {
        Self { agent, connection: None, thread: None }
    }
}

impl Fate {
    pub fn of(snapshot: &Snapshot) -> Self {
        match &snapshot.life {
            Life::Starting | Life::Running => Self::Running,
            Life::Finished(outcome) if outcome.leftovers_timed_out => Self::Expired,
            Life::Lingering(..) | Life::Finished(_) => Self::Ended,
            Life::Uncertain(..) => Self::Uncertain,
        }
    }
}

impl Entry {
    pub(super) fn new(origin: Origin, profile: Arc<Profile>, in_background: bool, order: u64, time: u64) -> Self {
        Self {
            origin,
            session: Summary { profile, snapshot: Snapshot { started_at: time, ..Snapshot::default() } },
            retention: if in_background { Retention::Background } else { Retention::Foreground },
            seen: Seen::default(),
            is_unplaced: false,
            order,
            exec_is_open: true,
            is_retained: false,
            is_read: false,
            reported: Fate::Running,
            announced: Fate::Running,
            announced_prompt: 0,
            announced_question: None,
            task: Task::None(time),
        }
    }

    pub fn id(&self) -> &SessionId {
        &self.session.profile.id
    }

    /// Whether it may have processes.
    pub fn is_live(&self) -> bool {
        !self.session.snapshot.life.is_finished()
    }

    /// What it holds in reserve, if anything.
    pub(super) fn holding(&self) -> Option<Holding<&AgentId>> {
        let owner = &self.origin.agent;
        let bytes = self.session.snapshot.reserve_bytes;
        let is_live = self.is_live();
        (bytes > 0).then(|| Holding {
            id: self.id().clone(),
            owner,
            bytes,
            is_live,
            is_read: self.is_read,
            order: self.order,
        })
    }

    pub(super) fn is_visible_to(&self, client: &Client) -> bool {
        client.may_see(&self.origin.agent) && self.retention != Retention::Removed
    }

    /// Whether it has ended in the background, and nothing has told its owner.
    pub(super) fn has_unreported_end(&self) -> bool {
        self.retention == Retention::Background
            && self.session.snapshot.life.has_ended()
            && self.reported == Fate::Running
    }

    /// Takes a newer snapshot from an answer. Only a notice moves a session on in its life.
    pub(super) fn refresh(&mut self, snapshot: &Snapshot) {
        let known = &mut self.session.snapshot;
        if snapshot.life == known.life && snapshot.revision >= known.revision && !known.life.is_finished() {
            known.clone_from(snapshot);
        }
    }

    pub(super) fn note_reported(&mut self, snapshot: &Snapshot) {
        self.reported = self.reported.max(Fate::of(snapshot));
    }

    /// Takes in that it went with its worker, and gives it if that is news.
    pub(super) fn lose(&mut self, snapshot: Snapshot) -> Option<Summary> {
        self.session.snapshot = snapshot;
        self.take_end().then(|| self.session.clone())
    }

    /// The event that its owner is now owed, if any. Each is given once.
    pub(super) fn take_news(&mut self) -> Option<News> {
        if self.take_end() {
            return Some(News::Ended(self.session.clone()));
        }
        let snapshot = &self.session.snapshot;
        let is_new = |number: &u64| *number > self.seen.prompt.max(self.announced_prompt);
        let is_waiting = self.retention == Retention::Background && !snapshot.life.has_ended();
        let is_untold =
            |question| ![&self.seen.question, &self.announced_question].iter().any(|it| it.as_ref() == Some(question));
        let prompt = snapshot.blocked_at().filter(is_new);
        if !is_waiting || (prompt.is_none() && !snapshot.asking().is_some_and(is_untold)) {
            return None;
        }
        self.announced_prompt = prompt.unwrap_or(self.announced_prompt);
        self.announced_question.clone_from(&snapshot.question);
        Some(News::Prompt(self.session.clone()))
    }

    fn take_end(&mut self) -> bool {
        let fate = Fate::of(&self.session.snapshot);
        let is_owed = match self.retention {
            // A command that could not start is its call's refusal, for as long as that call is there to give one.
            Retention::Background => !(self.exec_is_open && self.session.snapshot.life.start_error().is_some()),
            Retention::Removed => fate == Fate::Uncertain,
            Retention::Foreground | Retention::Overflow => false,
        };
        if !is_owed || fate <= self.announced.max(self.reported) {
            return false;
        }
        self.announced = fate;
        fate == Fate::Uncertain || self.is_wanted_end()
    }

    /// Whether its owner wants to hear of an end like this one.
    fn is_wanted_end(&self) -> bool {
        let Summary { profile, snapshot } = &self.session;
        let Some(outcome) = snapshot.life.outcome() else { return false };
        let is_silent = outcome.succeeded()
            && snapshot.life.is_finished()
            && snapshot.produced_chars == 0
            && !outcome.leftovers_timed_out;
        let was_requested = matches!(outcome.cause, Cause::Requested | Cause::NeverStarted(StartError::Stopped));
        profile.settings.notify_on_exit
            && !was_requested
            && (!is_silent || profile.settings.notify_on_exit_empty_success)
    }

    pub(super) fn begin_task(&mut self) -> Option<Effect> {
        let Task::None(admitted_at) = self.task else { return None };
        self.task = Task::Running;
        Some(Effect::BeginTask(self.origin.agent.clone(), self.session.profile.clone(), admitted_at))
    }

    /// The changes that its row is now owed.
    pub(super) fn task_effects(&mut self) -> impl Iterator<Item = Effect> + use<> {
        let life = &self.session.snapshot.life;
        let has_started = *life != Life::Starting && life.start_error().is_none();
        let has_ended = life.has_ended();
        let begin = if has_started && self.retention == Retention::Background { self.begin_task() } else { None };
        let ends = has_ended && matches!(self.task, Task::Running);
        if ends {
            self.task = Task::Ended;
        }
        begin.into_iter().chain(ends.then(|| Effect::EndTask(self.session.clone())))
    }
}
