//! One command, from its start until it is forgotten.
//!
//! A session is shared state behind one lock that is never held across an await. Its supervisor alone signals its
//! processes; a pump for each stream and a prober keep the state up to date; calls read it and wait for it to change.

mod describe;
mod life;
mod output;
mod probe;
mod record;
#[cfg(test)]
mod record_tests;
mod stdin;
mod supervise;
#[cfg(test)]
mod tests;
mod wait;

use std::sync::Arc;

use meanwhile_proc::{Signal, Spawned, TreeView};
use meanwhile_term::{Follower, Terminal, Transcript, WatchId};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

pub(crate) use self::describe::{STILL_RUNNING, show_screen};
pub(crate) use self::life::Life;
pub(crate) use self::output::Display;
use self::probe::Verdict;
pub use self::record::Record;
use self::stdin::Stdin;
pub(crate) use self::supervise::Limits;
use self::supervise::Supervisor;
pub(crate) use self::wait::{Goal, Waiter, Woke};
use crate::job::Facts;
use crate::notice::{Notice, Shelf, Standing};
use crate::registry::{Listener, Place, Registry};
use crate::{Cleanup, Refusal};

/// Signals that the supervisor has not yet sent. It takes each as soon as it runs.
const MAX_SIGNALS: usize = 64;

pub(crate) struct Session {
    pub facts: Facts,
    state: Mutex<State>,
    /// Wakes the calls that wait, after any change.
    changed: Notify,
    /// Tells the supervisor to stop the tree.
    stop: Notify,
    /// Tells the prober to look again soon.
    stir: Notify,
    listener: Listener,
}

pub(crate) struct State {
    pub life: Life,
    pub shelf: Shelf,
    pub transcript: Transcript,
    pub display: Display,
    pub stdin: Stdin,
    /// The `watch` actions that have not matched yet.
    pub watches: Vec<WatchId>,
    /// Grows with every change that a viewer could see.
    pub revision: u64,
    /// How much of its output the `exec` call that holds it has already passed on.
    pub live: Option<Follower>,
    /// Until its processes are gone.
    tree: Option<TreeHandle>,
    timeout_at: Option<u64>,
    last_output: Instant,
    /// When the last writer closed its stdout.
    output_closed: Option<Instant>,
    /// The last output or input.
    last_activity: Instant,
    verdict: Verdict,
    /// How many calls wait in a way that a prompt would end.
    waiters: usize,
}

struct TreeHandle {
    signals: mpsc::Sender<Signal>,
    view: TreeView,
}

impl Session {
    /// Takes over a spawned command. `prepare` sees the session before any output does.
    pub fn start<T>(
        registry: &Arc<Registry>,
        place: Place,
        facts: Facts,
        spawned: Spawned,
        limits: Limits,
        prepare: impl FnOnce(&Arc<Self>) -> T,
    ) -> (Arc<Self>, T) {
        let Spawned { tree, outputs, input, .. } = spawned;
        let (signals, signal_queue) = mpsc::channel(MAX_SIGNALS);
        let (retained, pending) = (facts.settings.max_output_chars, facts.settings.pending_max_output_chars);
        let transcript = Transcript::new(retained, pending, limits.terminal.is_some());
        let display = limits.terminal.map_or(Display::None, |(cols, rows)| Display::live(Terminal::new(cols, rows)));
        let state = State {
            stdin: Stdin::new(input),
            tree: Some(TreeHandle { signals, view: tree.view() }),
            timeout_at: limits.timeout.map(|timeout| facts.started_at + crate::words::millis(timeout)),
            ..State::new(Life::Running, Shelf::Foreground, transcript, display)
        };
        let session = Self::new(registry, facts, state);
        let prepared = prepare(&session);
        if !registry.insert(session.clone()) {
            session.stop();
        }
        tokio::spawn(Supervisor::new(&session, registry, tree, outputs, limits).run(signal_queue, place));
        (session, prepared)
    }

    fn new(registry: &Registry, facts: Facts, state: State) -> Arc<Self> {
        let (changed, stop, stir) = Default::default();
        Arc::new(Self { facts, state: Mutex::new(state), changed, stop, stir, listener: registry.listener.clone() })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Asks for the whole tree to be stopped.
    pub fn stop(&self) {
        self.stop.notify_one();
    }

    /// Sends one signal to the whole tree.
    pub fn signal(&self, state: &State, signal: Signal) -> Result<(), Refusal> {
        let unsent = |why: &str| Refusal::new(format!("{signal} was not sent: {why}"));
        let lost = "the session was lost with its host. Look for its processes there.";
        let tree = state.tree.as_ref().ok_or_else(|| unsent(lost))?;
        tree.signals.try_send(signal).map_err(|_| unsent("earlier signals wait. Try again."))
    }

    /// Waits until it is known whether all its processes are gone. After a stop, that takes the grace and 2 s at most.
    pub async fn cleaned_up(&self) -> Cleanup {
        self.until(|state| matches!(state.life.cleanup(), Some(Cleanup::Confirmed | Cleanup::Uncertain))).await;
        self.lock().life.cleanup().unwrap_or(Cleanup::Uncertain)
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.lock()) {
                return;
            }
            changed.await;
        }
    }

    /// Wakes its viewers, and the calls that wait.
    pub fn touch(&self, state: &mut State) {
        state.revision += 1;
        self.changed.notify_waiters();
    }

    /// Moves it to another shelf, and hands it to the registry if nothing of it lives.
    pub fn shelve(self: &Arc<Self>, registry: &Arc<Registry>, mut state: MutexGuard<'_, State>, shelf: Shelf) {
        state.shelf = shelf;
        self.publish(registry, state);
    }

    /// Tells the host, the registry and the waiting calls how it stands now, in that order.
    fn publish(self: &Arc<Self>, registry: &Arc<Registry>, mut state: MutexGuard<'_, State>) {
        state.revision += 1;
        let (shelf, finished, chars) = (state.shelf, state.life.is_finished(), state.transcript.retained_chars());
        let is_news = shelf != Shelf::Foreground && !(shelf == Shelf::Removed && finished);
        if is_news {
            (self.listener)(Notice::Changed(Box::new(Standing { shelf, details: self.summary(&state) })));
        }
        drop(state);
        if finished {
            registry.retire(self, shelf, chars);
        }
        self.changed.notify_waiters();
    }
}

impl State {
    fn new(life: Life, shelf: Shelf, transcript: Transcript, display: Display) -> Self {
        let now = Instant::now();
        Self {
            life,
            shelf,
            transcript,
            display,
            stdin: Stdin::new(None),
            watches: Vec::new(),
            revision: 0,
            live: None,
            tree: None,
            timeout_at: None,
            last_output: now,
            output_closed: None,
            last_activity: now,
            verdict: Verdict::default(),
            waiters: 0,
        }
    }

    /// Its processes, while it has any.
    pub fn view(&self) -> Option<TreeView> {
        self.tree.as_ref().map(|tree| tree.view.clone())
    }
}
