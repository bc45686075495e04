//! The one wait, which `exec`, `poll`, `wait` and the input actions share. It consumes nothing, so it is safe to cancel.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::TreeView;
use meanwhile_proc::evidence::Reading;
use meanwhile_term::{Pattern, Since, WatchId};
use tokio::time::{Instant, timeout_at};

use super::{Session, State};
use crate::{Condition, Details, Refusal, WokeOn};

/// The silence after which a program that watches its input among other things is taken to want some.
const ACCEPTING_SILENCE: Duration = Duration::from_millis(250);

/// The same for an `exec` that did not ask: long enough not to interrupt a program that merely listens for keys.
const UNASKED_SILENCE: Duration = Duration::from_secs(1);

/// A command that has closed its stdout is nearly always about to exit. A poll waits this long to tell of both at once.
const EXIT_PATIENCE: Duration = Duration::from_millis(20);

/// The kernel does not announce a new listening socket, so it has to be looked for.
const PORT_INTERVAL: Duration = Duration::from_millis(30);

/// What a wait is for, beside the exit and a new prompt.
pub(crate) enum Goal {
    /// Anything that `poll` could give. A prompt alone does not end this one.
    Output,
    Exit,
    Input,
    /// What looks like a prompt, though the program also waits for other things.
    LikelyPrompt,
    Quiet(Duration),
    Listening(Option<u16>),
    Pattern(Pattern),
}

/// Why a wait ended.
#[derive(Debug, PartialEq)]
pub(crate) enum Woke {
    Output,
    Exit,
    Input,
    Quiet,
    Listening(Vec<u16>),
    Pattern(String),
    /// Time ran out. A wait for one port has found these others.
    Timeout(Vec<u16>),
}

/// A wait that has begun to count what happens.
pub(crate) struct Waiter {
    session: Arc<Session>,
    goal: Goal,
    watch: Option<WatchId>,
    /// The rows of a full screen that were there before the input, and so do not count until they change.
    old_rows: Vec<String>,
    began: Instant,
    /// Whether the shell had ended before, so that the wait is for its leftovers.
    after_exit: bool,
}

enum Check {
    Done(Woke),
    /// Not yet, but time alone could change that at this moment.
    Again(Option<Instant>),
}

impl Goal {
    pub fn new(condition: &Condition) -> Result<Self, Refusal> {
        Ok(match condition {
            Condition::Exit => Self::Exit,
            Condition::Input => Self::Input,
            Condition::Quiet(ms) => Self::Quiet(Duration::from_millis(*ms)),
            Condition::Listening(port) => Self::Listening(*port),
            Condition::Pattern(source) => Self::Pattern(crate::verbs::pattern(source)?),
        })
    }
}

impl Woke {
    pub fn describe(&self, details: &mut Details) {
        details.woke_on = match self {
            Self::Output => None,
            Self::Exit => Some(WokeOn::Exit),
            Self::Input => Some(WokeOn::Input),
            Self::Quiet => Some(WokeOn::Quiet),
            Self::Timeout(_) => Some(WokeOn::Timeout),
            Self::Listening(ports) => {
                details.ports = Some(ports.clone());
                Some(WokeOn::Listening)
            }
            Self::Pattern(text) => {
                details.matched = Some(text.clone());
                Some(WokeOn::Pattern)
            }
        };
    }
}

impl Waiter {
    pub fn new(session: &Arc<Session>, state: &mut State, goal: Goal, since: Since) -> Self {
        let (mut watch, mut old_rows) = (None, Vec::new());
        if let Goal::Pattern(pattern) = &goal {
            watch = Some(state.transcript.watch(pattern.clone(), since));
            if since == Since::Now {
                old_rows = state.display.full_screen().map(|screen| screen.lines).unwrap_or_default();
            }
        }
        if !matches!(goal, Goal::Output) {
            state.waiters += 1;
            session.stir.notify_one();
        }
        let (began, after_exit) = (Instant::now(), state.life.has_ended());
        Self { session: session.clone(), goal, watch, old_rows, began, after_exit }
    }

    pub async fn until(mut self, deadline: Instant) -> Woke {
        let session = self.session.clone();
        let (mut ports, mut next_port_check) = (Vec::new(), self.began);
        loop {
            let changed = session.changed.notified();
            let mut next = deadline;
            if let Goal::Listening(wanted) = self.goal {
                if next_port_check <= Instant::now() {
                    ports = session.look(TreeView::ports).await.unwrap_or_default();
                    if ports.iter().any(|port| wanted.is_none_or(|wanted| wanted == *port)) {
                        return Woke::Listening(ports);
                    }
                    next_port_check = Instant::now() + PORT_INTERVAL;
                }
                next = next.min(next_port_check);
            }
            let check = self.check(&session.lock());
            match check {
                Check::Done(woke) => return woke,
                Check::Again(_) if deadline <= Instant::now() => return Woke::Timeout(ports),
                Check::Again(time) => next = time.map_or(next, |time| next.min(time)),
            }
            if timeout_at(next, changed).await.is_err() && matches!(self.goal, Goal::Input | Goal::LikelyPrompt) {
                session.probe().await;
            }
        }
    }

    fn check(&mut self, state: &State) -> Check {
        let own = self.check_goal(state);
        let outlasts_exit = self.after_exit && !matches!(self.goal, Goal::Exit) && !state.life.is_finished();
        let new_prompt = state.reading() == Reading::Blocked && state.checked_since(self.began) && !state.verdict.shown;
        match own {
            Check::Done(Woke::Pattern(_)) => own,
            _ if state.life.has_ended() && !outlasts_exit => Check::Done(Woke::Exit),
            Check::Again(_) if new_prompt && !matches!(self.goal, Goal::Output) => Check::Done(Woke::Input),
            _ => own,
        }
    }

    fn check_goal(&mut self, state: &State) -> Check {
        let done_at = |time, woke| if time <= Instant::now() { Check::Done(woke) } else { Check::Again(Some(time)) };
        match &self.goal {
            Goal::Exit | Goal::Listening(_) => Check::Again(None),
            Goal::Output if !state.transcript.has_unpolled() && !state.display.has_news() => Check::Again(None),
            Goal::Output => done_at(state.output_closed.map_or(self.began, |time| time + EXIT_PATIENCE), Woke::Output),
            Goal::Pattern(pattern) => {
                let printed = self.watch.and_then(|watch| state.transcript.matched(watch)).map(String::from);
                let found = printed.or_else(|| find_on_screen(state, pattern, &mut self.old_rows));
                found.map_or(Check::Again(None), |text| Check::Done(Woke::Pattern(text)))
            }
            Goal::Quiet(silence) => done_at(state.last_activity + *silence, Woke::Quiet),
            Goal::Input if state.reading() == Reading::Blocked && state.checked_since(self.began) => {
                Check::Done(Woke::Input)
            }
            // It will not read again by itself.
            Goal::Input if state.verdict.suspended && state.checked_since(self.began) => Check::Done(Woke::Input),
            Goal::Input => self.check_accepting(state, ACCEPTING_SILENCE),
            Goal::LikelyPrompt if state.reading() == Reading::Accepting && state.invites_typing() => {
                self.check_accepting(state, UNASKED_SILENCE)
            }
            Goal::LikelyPrompt => Check::Again(None),
        }
    }

    /// Done if it was still accepting input, with none left to read, after this much silence.
    fn check_accepting(&self, state: &State, silence: Duration) -> Check {
        let quiet_at = self.began.max(state.last_activity + silence);
        match state.reading() {
            Reading::Accepting if state.checked_since(quiet_at) && state.stdin.is_taken() => Check::Done(Woke::Input),
            Reading::Accepting if quiet_at > Instant::now() => Check::Again(Some(quiet_at)),
            _ => Check::Again(None),
        }
    }
}

/// What a full-screen program draws is not in the transcript, so a pattern is looked for in the rows that are new.
fn find_on_screen(state: &State, pattern: &Pattern, old_rows: &mut [String]) -> Option<String> {
    let mut rows = state.display.full_screen()?.lines;
    for (row, old) in rows.iter_mut().zip(old_rows) {
        // A row that has changed once counts from then on, even if its old text comes back.
        if row == old { row.clear() } else { old.clear() }
    }
    // A screen does not tell blanks from empty cells, and a pattern for a prompt may end in a space.
    let find = |row_end| pattern.find(&rows.join(row_end)).filter(|text| !text.trim().is_empty()).map(String::from);
    find("\n").or_else(|| find(" \n"))
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = self.session.lock();
        if let Some(watch) = self.watch {
            state.transcript.unwatch(watch);
        }
        if !matches!(self.goal, Goal::Output) {
            state.waiters -= 1;
        }
    }
}

impl State {
    fn invites_typing(&self) -> bool {
        match self.display.terminal() {
            Some(terminal) => terminal.alternate_screen() || terminal.cursor_after_text(),
            None => !self.transcript.unfinished_line().is_empty(),
        }
    }
}
