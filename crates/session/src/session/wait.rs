//! The middle step of a request: the one wait, for whatever goal.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::TreeView;
use meanwhile_proc::evidence::Reading;
use meanwhile_term::{Pattern, Watch};
use tokio::time::{Instant, timeout_at};

use super::act::start_watch;
use super::state::State;
use super::{Locked, Session, work_on};
use crate::answer::Woke;
use crate::error::Error;
use crate::life::Life;
use crate::request::{Goal, Matched, Seen, Waiting};
use crate::threads::compute;

/// Ten years, which no clock overflows at.
const LONGEST_WAIT: Duration = Duration::from_secs(315_360_000);

/// A repaint is over after this silence.
const REPAINT_SILENCE: Duration = Duration::from_millis(40);

/// The silence that ends an `exec` with no condition: long enough not to interrupt a program that merely listens for keys.
const UNASKED_SILENCE: Duration = Duration::from_secs(1);

/// A command that has closed its stdout is nearly always about to exit. A poll waits this long to tell of both at once.
const EXIT_PATIENCE: Duration = Duration::from_millis(20);

/// The kernel does not announce a new listening socket, so it has to be looked for.
const PORT_INTERVAL: Duration = Duration::from_millis(30);

/// A pattern that matches in more rows of a full screen than this may match in the rest again.
const MAX_MATCHED_ROWS: usize = 50;

/// A wait that has begun to count what happens.
pub(super) struct Waiter {
    goal: Goal,
    patience: Duration,
    seen: Seen,
    watch: Option<Watch>,
    /// The rows of a full screen that were there before the input or have been matched, and so do not count until they change.
    old_rows: Vec<(usize, String)>,
    /// The rows that the pattern has now matched in.
    matched_rows: Vec<(usize, String)>,
    began: Instant,
    /// Whether the shell had ended before, so that the wait is for its leftovers.
    after_exit: bool,
    /// Makes the prober look often.
    _presence: Option<Arc<()>>,
}

enum Check {
    Done(Woke),
    /// Not yet, but time alone could change that at this moment.
    Again(Option<Instant>),
}

impl Waiter {
    pub async fn new(
        session: &Session,
        mut state: Locked,
        wait: Waiting,
        seen: &Seen,
        after_input: bool,
    ) -> Result<Self, Error> {
        let Waiting { goal, patience } = wait;
        let mut watch = None;
        let mut old_rows = Vec::new();
        if let Goal::Pattern(pattern) = &goal {
            let since = if after_input { state.transcript.end() } else { state.unmatched(pattern, seen) };
            let (locked, started) = start_watch(state, pattern.clone(), since).await?;
            state = locked;
            watch = Some(started);
            if after_input {
                let rows;
                (state, rows) = full_screen_rows(state).await;
                old_rows = rows.into_iter().enumerate().collect();
            } else if let Some(matched) = &seen.matched {
                old_rows.clone_from(&matched.rows);
            }
        }
        let ends_on_prompt = !matches!(goal, Goal::Output | Goal::Cleanup | Goal::Change(_) | Goal::Repaint);
        let _presence = ends_on_prompt.then(|| state.waiters.clone());
        if ends_on_prompt {
            session.stir.notify_one();
        }
        let after_exit = state.life.has_ended();
        Ok(Self {
            goal,
            patience,
            seen: seen.clone(),
            watch,
            old_rows,
            matched_rows: Vec::new(),
            began: Instant::now(),
            after_exit,
            _presence,
        })
    }

    pub fn is_for_output(&self) -> bool {
        matches!(self.goal, Goal::Output)
    }

    /// What its pattern has matched, but for where the result ends.
    pub fn into_matched(self) -> Option<Matched> {
        let Goal::Pattern(pattern) = self.goal else { return None };
        let printed = self.watch.as_ref().and_then(Watch::found).map(|found| found.end.clone());
        let end = printed.or(self.seen.matched.map(|earlier| earlier.end)).unwrap_or_default();
        let rows = self.matched_rows;
        Some(Matched { pattern: pattern.into(), end, rows, ..Matched::default() })
    }

    pub async fn wait(&mut self, session: &Session) -> Woke {
        drop(session.lock_when(|state| state.life != Life::Starting).await);
        let deadline = Instant::now() + self.patience.min(LONGEST_WAIT);
        let mut ports = Some(Vec::new());
        let mut next_port_check = self.began;
        let mut has_seen_prompt = false;
        loop {
            let changed = session.changed.notified();
            let mut next = deadline;
            if let Goal::Listening(wanted) = self.goal {
                if next_port_check <= Instant::now() {
                    let asked = Instant::now();
                    ports = session.list(TreeView::ports).await;
                    let is_wanted = |port: &u16| wanted.is_none_or(|wanted| wanted == *port);
                    if let Some(ports) = ports.take_if(|ports| ports.iter().any(is_wanted)) {
                        return Woke::Listening(ports);
                    }
                    // Where a look takes `lsof`, it is slow, and must leave most of the time to the command.
                    next_port_check = Instant::now() + PORT_INTERVAL.max(asked.elapsed() * 3);
                }
                next = next.min(next_port_check);
            }
            if let Some(text) = self.find_on_screen(session).await {
                return Woke::Pattern(text);
            }
            let check = self.check(&*session.lock().await);
            match check {
                // Since the last look and before its prompt, it may have begun to listen, or drawn the pattern.
                Check::Done(Woke::Input)
                    if matches!(self.goal, Goal::Listening(_) | Goal::Pattern(_)) && !has_seen_prompt =>
                {
                    has_seen_prompt = true;
                    next_port_check = self.began;
                    continue;
                }
                Check::Done(woke) => return woke,
                Check::Again(_) if deadline <= Instant::now() => return Woke::Timeout(ports),
                Check::Again(time) => next = time.map_or(next, |time| next.min(time)),
            }
            if timeout_at(next, changed).await.is_err() && matches!(self.goal, Goal::Input | Goal::LikelyPrompt) {
                session.probe().await;
            }
        }
    }

    /// What a full-screen program draws is not in the transcript, so a pattern is looked for in the rows that are new.
    async fn find_on_screen(&mut self, session: &Session) -> Option<String> {
        let Goal::Pattern(pattern) = &self.goal else { return None };
        let state = session.lock().await;
        if !state.display.is_full_screen() || self.watch.as_ref().and_then(Watch::matched).is_some() {
            return None;
        }
        let is_slow = state.display.is_large() || !pattern.is_quick();
        let mut rows = full_screen_rows(state).await.1;
        // A row that has changed once counts from then on, even if its old text comes back.
        self.old_rows
            .retain(|(number, old)| rows.get_mut(*number).filter(|row| *row == old).map(String::clear).is_some());
        let pattern = pattern.clone();
        let (found, rows) = compute(is_slow, move || (find_in_rows(&pattern, &rows), rows)).await;
        let found = found?;
        let holds = |row: &str| found.lines().map(str::trim).any(|part| !part.is_empty() && row.contains(part));
        let matched = rows.into_iter().enumerate().filter(|(_, row)| holds(row));
        self.matched_rows = matched.chain(self.old_rows.drain(..)).take(MAX_MATCHED_ROWS).collect();
        Some(found)
    }

    fn check(&self, state: &State) -> Check {
        let own = self.check_goal(state);
        let outlasts_exit = self.after_exit && !matches!(self.goal, Goal::Exit) && !state.life.is_finished();
        let is_blocked = state.reading() == Reading::Blocked && state.checked_since(self.began);
        let is_asking =
            state.verdict.asking && state.checked_since(self.began) && !matches!(self.goal, Goal::ExitUnlessBlocked);
        let new_question = is_asking && state.question().is_some_and(|it| Some(it) != self.seen.question);
        let new_prompt = new_question || (is_blocked && state.verdict.number != self.seen.prompt);
        match own {
            Check::Done(Woke::Pattern(_)) => own,
            _ if matches!(self.goal, Goal::Cleanup | Goal::Change(_)) => own,
            _ if state.life.has_ended() && !outlasts_exit => Check::Done(Woke::Exit),
            Check::Again(_) if new_prompt && !self.is_for_output() => Check::Done(Woke::Input),
            _ => own,
        }
    }

    fn check_goal(&self, state: &State) -> Check {
        let done_at = |time, woke| if time <= Instant::now() { Check::Done(woke) } else { Check::Again(Some(time)) };
        let done_if = |is_done, woke| if is_done { Check::Done(woke) } else { Check::Again(None) };
        let is_repainted = || state.display.is_full_screen() && state.display.paints() != self.seen.paints;
        match &self.goal {
            Goal::Exit | Goal::ExitUnlessBlocked | Goal::Listening(_) => Check::Again(None),
            Goal::Cleanup => done_if(state.life.is_finished() || state.life.is_uncertain(), Woke::Exit),
            Goal::Change(seen) => done_if(Some(state.revision) != *seen || state.life.is_finished(), Woke::Output),
            Goal::Output if !state.transcript.has_unread(&self.seen.output) && !is_repainted() => Check::Again(None),
            Goal::Output => done_at(state.output_closed.map_or(self.began, |time| time + EXIT_PATIENCE), Woke::Output),
            Goal::Pattern(_) => {
                let printed = self.watch.as_ref().and_then(Watch::matched);
                printed.map_or(Check::Again(None), |text| Check::Done(Woke::Pattern(text.into())))
            }
            Goal::Repaint if !state.display.is_full_screen() => Check::Done(Woke::Quiet),
            Goal::Repaint => done_at(state.last_activity + REPAINT_SILENCE, Woke::Quiet),
            Goal::Quiet(_) if state.is_held_back => Check::Again(None),
            Goal::Quiet(silence) => done_at(state.last_activity + LONGEST_WAIT.min(*silence), Woke::Quiet),
            Goal::Input if state.reading() == Reading::Blocked && state.checked_since(self.began) => {
                Check::Done(Woke::Input)
            }
            // It will not read again by itself.
            Goal::Input if state.verdict.suspended && state.checked_since(self.began) => Check::Done(Woke::Input),
            Goal::Input if state.reading() != Reading::Accepting => Check::Again(None),
            Goal::Input => state.silence_until_ready().map_or(Check::Again(None), |it| self.check_accepting(state, it)),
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

async fn full_screen_rows(state: Locked) -> (Locked, Vec<String>) {
    let is_slow = state.display.is_large() && state.display.is_full_screen();
    work_on(state, is_slow, |state| state.display.full_screen().map(|screen| screen.lines).unwrap_or_default()).await
}

/// A screen does not tell blanks from empty cells, and a pattern for a prompt may end in a space.
fn find_in_rows(pattern: &Pattern, rows: &[String]) -> Option<String> {
    let find = |row_end| pattern.find(&rows.join(row_end)).filter(|text| !text.trim().is_empty()).map(String::from);
    find("\n").or_else(|| find(" \n"))
}

impl State {
    fn invites_typing(&self) -> bool {
        match self.display.terminal() {
            Some(terminal) => terminal.alternate_screen() || terminal.cursor_after_text(),
            None => !self.transcript.unfinished_line().is_empty(),
        }
    }
}
