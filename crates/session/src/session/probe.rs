//! Whether a session is reading its input, kept up to date from the kernel's evidence at little cost.
//!
//! A verdict holds until the next output or input. Probes start when those go quiet, and grow rarer while they stay so.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::TreeView;
use meanwhile_proc::evidence::Reading;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::Session;
use super::state::State;
use crate::life::Life;
use crate::snapshot::Change;

/// The silence before the first probe. A program reads within this time of printing its prompt.
const SETTLE: Duration = Duration::from_millis(10);

/// Between probes of a program whose output never settles.
const BUSY_PAUSE: Duration = Duration::from_millis(500);

/// Between the two probes that must agree before a tree counts as blocked.
const CONFIRM: Duration = Duration::from_millis(5);

/// The longest pause between probes while a call waits, and while none does.
const MAX_PAUSE_WAITED_ON: Duration = Duration::from_millis(400);
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// After this silence, a line read without echo is a password prompt, even where the kernel does not tell.
const SECRET_SILENCE: Duration = Duration::from_millis(250);

/// After this silence, a program that accepts input and shows a question is taken to wait for the answer.
const QUESTION_SILENCE: Duration = Duration::from_millis(750);

/// Reading another process's memory can hang behind its page faults.
const MAX_LOOK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    reading: Reading,
    /// When it was last found true, unless there has been output or input since.
    checked: Option<Instant>,
    /// The tree's activity at that time. While that stays the same, no thread has run.
    activity: Option<u64>,
    /// Whether all its processes on a terminal are stopped, as after Ctrl-Z.
    pub suspended: bool,
    /// Whether it accepts input, and has been quiet since a question.
    pub asking: bool,
    /// Counts from 1, and grows whenever output or input ends a verdict.
    pub number: u64,
    /// Whether notice has been given of its prompt.
    announced: bool,
}

impl Default for Verdict {
    fn default() -> Self {
        Self {
            reading: Reading::None,
            checked: None,
            activity: None,
            suspended: false,
            asking: false,
            number: 1,
            announced: false,
        }
    }
}

impl State {
    /// What is known of its input now. Only a current verdict can say that it is blocked.
    pub fn reading(&self) -> Reading {
        match self.verdict.reading {
            _ if self.stdin.input().is_none() => Reading::None,
            Reading::Blocked if self.verdict.checked.is_none() => Reading::Accepting,
            reading => reading,
        }
    }

    /// Whether a probe has looked since the last output or input.
    pub fn is_probed(&self) -> bool {
        self.verdict.checked.is_some()
    }

    /// Whether the verdict was last found true at or after this time.
    pub fn checked_since(&self, time: Instant) -> bool {
        self.verdict.checked.is_some_and(|checked| checked >= time)
    }

    /// Whether what is known of its processes may have changed unseen since this time.
    pub fn is_stale(&self, since: Instant) -> bool {
        let silent = self.stdin.input().is_some() && self.last_activity < since;
        (silent && !self.checked_since(since)) || matches!(self.life, Life::Lingering(..))
    }
}

impl Session {
    /// Ends the current verdict, because of output or input.
    pub(super) fn note_activity(&self, state: &mut State) {
        state.last_activity = Instant::now();
        if state.verdict.checked.is_some() {
            state.verdict =
                Verdict { reading: state.verdict.reading, number: state.verdict.number + 1, ..Verdict::default() };
            self.stir.notify_one();
        }
    }

    pub(super) async fn keep_probing(self: Arc<Self>) {
        let mut pause = SETTLE;
        let mut probed = Instant::now();
        while self.lock().await.stdin.input().is_some() {
            let began = Instant::now();
            if self.lock().await.last_activity + SETTLE <= began {
                self.probe().await;
            }
            // Output that overtakes a probe voids it, so the session counts as busy then too.
            let quiet_at = self.lock().await.last_activity + SETTLE;
            if quiet_at > began {
                pause = SETTLE;
                // A probe of a large tree, or one that runs `ps`, must leave most of the time to the command.
                let rested_at = Instant::now() + began.elapsed().min(BUSY_PAUSE) * 3;
                if probed.elapsed() >= BUSY_PAUSE {
                    self.probe_while_busy().await;
                    probed = Instant::now();
                }
                sleep_until(quiet_at.max(rested_at)).await;
                continue;
            }
            pause = match &*self.lock().await {
                // Only a signal could change that without output or input.
                state if state.reading() == Reading::Blocked => MAX_PAUSE,
                state if Arc::strong_count(&state.waiters) > 1 => pause.mul_f32(1.5).min(MAX_PAUSE_WAITED_ON),
                _ => pause.mul_f32(1.5).min(MAX_PAUSE),
            };
            let question_at = quiet_at - SETTLE + QUESTION_SILENCE;
            let next = Instant::now() + pause;
            let may_ask = question_at > began && self.lock().await.reading() == Reading::Accepting;
            if timeout_at(if may_ask { next.min(question_at) } else { next }, self.stir.notified()).await.is_ok() {
                pause = SETTLE;
            }
            probed = Instant::now();
        }
    }

    /// Replaces what is left of an ended verdict. It stays unchecked, so it cannot say blocked or end a wait.
    async fn probe_while_busy(&self) {
        let Some(stdin) = self.lock().await.stdin.input().map(|input| input.identity()) else { return };
        let reading = self.look(move |view| view.reading(stdin)).await.unwrap_or(Reading::Unknown);
        let verdict = &mut self.lock().await.verdict;
        if verdict.checked.is_none() {
            verdict.reading = reading;
        }
    }

    /// Brings what a result will say of its processes up to date, unless it is plainly busy.
    pub(super) async fn freshen(&self) {
        let (quiet_at, may_be_prompting, leftovers_of) = {
            let state = self.lock().await;
            let unread = state.stdin.input().is_some() && state.reading() == Reading::None;
            let leftovers_of = state.view().filter(|_| matches!(state.life, Life::Lingering(..)));
            (state.last_activity + SETTLE, unread && !state.transcript.unfinished_line().is_empty(), leftovers_of)
        };
        if let Some(mut found) = look(leftovers_of, TreeView::survivors).await {
            self.mask_commands(found.iter_mut().map(|leftover| &mut leftover.command).collect()).await;
            if let Life::Lingering(_, leftovers) = &mut self.lock().await.life {
                *leftovers = found;
            }
        }
        if may_be_prompting && quiet_at > Instant::now() {
            sleep_until(quiet_at).await;
        }
        if quiet_at <= Instant::now() {
            self.probe().await;
        }
    }

    /// Looks again before input for a prompt, which may have given up without a word.
    pub(super) async fn probe_before_answer(&self) {
        let quiet_at = match &*self.lock().await {
            state if state.is_taking_keys() => return,
            state => state.last_activity + SETTLE,
        };
        sleep_until(quiet_at).await;
        self.probe().await;
    }

    pub(super) async fn probe(&self) {
        let began = Instant::now();
        let (view, stdin, known, taken, on_terminal) = {
            let state = self.lock().await;
            let (Some(view), Some(input)) = (state.view(), state.stdin.input()) else { return };
            // Asked before the probes: input that is read just after them would pass for having been read before.
            (view, input.identity(), state.verdict, state.stdin.is_taken(), state.display.terminal().is_some())
        };
        let mut activity = view.activity();
        let read =
            || async { look(Some(view.clone()), move |view| view.reading(stdin)).await.unwrap_or(Reading::Unknown) };
        let mut reading = known.reading;
        let mut suspended = known.suspended;
        if activity.is_none() || activity != known.activity {
            reading = read().await;
            let unread = matches!(reading, Reading::None | Reading::Unknown);
            suspended = on_terminal && unread && look(Some(view.clone()), is_suspended).await == Some(true);
            if reading == Reading::Blocked {
                sleep(CONFIRM).await;
                reading = read().await;
                if view.activity() != activity {
                    activity = None;
                    if reading == Reading::Blocked {
                        reading = Reading::Accepting;
                    }
                }
            }
        }

        let mut state = self.lock().await;
        if state.last_activity > began || state.checked_since(began) {
            return;
        }
        if reading == Reading::Unknown {
            activity = None;
            if state.last_activity.elapsed() >= SECRET_SILENCE && state.stdin.is_secret() {
                reading = Reading::Blocked;
            }
        }
        // A prompt is not reported while its end is held back, or still on its way.
        let is_ahead_of_output = matches!(reading, Reading::Blocked | Reading::Accepting) && state.is_behind();
        if is_ahead_of_output || state.masking.as_ref().is_some_and(|masking| masking.holds_any()) {
            return;
        }
        if reading == Reading::Blocked && !taken {
            reading = Reading::Accepting;
            activity = None;
        }
        state.revision += u64::from(reading != state.reading());
        let is_quiet = began >= state.last_activity + QUESTION_SILENCE;
        let was_asking = state.verdict.asking;
        let asking = reading == Reading::Accepting && taken && is_quiet && (was_asking || state.question().is_some());
        state.verdict = Verdict { reading, activity, suspended, asking, checked: Some(began), ..state.verdict };
        let has_blocked = state.reading() == Reading::Blocked && !std::mem::replace(&mut state.verdict.announced, true);
        if has_blocked || (asking && !was_asking) {
            self.announce(&mut state, Change::Prompt);
        }
        drop(state);
        self.changed.notify_waiters();
    }

    /// Asks the kernel about its processes, if it has any.
    pub(crate) async fn look<T: Send + 'static>(&self, ask: impl FnOnce(&TreeView) -> T + Send + 'static) -> Option<T> {
        let view = self.lock().await.view();
        look(view, ask).await
    }

    /// Lists something of its processes. A session that has none has an empty list, and `None` means "cannot tell".
    pub(super) async fn list<T: Send + 'static>(&self, ask: fn(&TreeView) -> Option<Vec<T>>) -> Option<Vec<T>> {
        let view = self.lock().await.view();
        if view.is_none() { Some(Vec::new()) } else { look(view, ask).await? }
    }
}

fn is_suspended(view: &TreeView) -> bool {
    let processes = view.processes().unwrap_or_default();
    !processes.is_empty() && processes.iter().all(|process| process.state == "stopped")
}

pub(super) async fn look<T: Send + 'static>(
    view: Option<TreeView>,
    ask: impl FnOnce(&TreeView) -> T + Send + 'static,
) -> Option<T> {
    let view = view?;
    timeout(MAX_LOOK, tokio::task::spawn_blocking(move || ask(&view))).await.ok()?.ok()
}
