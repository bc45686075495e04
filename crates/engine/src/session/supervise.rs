//! The task that owns a session's process tree: it alone signals it, and it moves the life cycle on.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::{Exit, Output, Report, Signal, Survivor, Tree, TreeView};
use meanwhile_term::Stream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Session;
use super::life::{Life, Outcome};
use crate::notice::{Notice, Shelf};
use crate::registry::{Place, Registry};
use crate::words::millis;
use crate::{Cleanup, ExitReason, Leftovers};

/// How long a process may outlive its shell before it counts as a leftover. Many just finish a last write.
const LEFTOVER_WINDOW: Duration = Duration::from_millis(100);

/// What bounds one run.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub timeout: Option<Duration>,
    /// Whether the timeout also ends leftovers. One that nobody asked for should not end `server &`.
    pub timeout_covers_leftovers: bool,
    pub leftovers: Leftovers,
    /// The size of its terminal, if it has one.
    pub terminal: Option<(u16, u16)>,
}

pub(super) struct Supervisor {
    session: Arc<Session>,
    registry: Arc<Registry>,
    tree: Tree,
    outputs: Vec<(Stream, Arc<Output>)>,
    /// The pumps and the prober, which end with the tree.
    helpers: JoinSet<()>,
    limits: Limits,
    started: Instant,
    deadline: Option<Instant>,
    /// When whatever has outlived the shell counts as left over.
    window: Option<Instant>,
    /// Why the tree is being stopped.
    stop: Option<ExitReason>,
    outcome: Option<Outcome>,
}

impl Supervisor {
    pub fn new(
        session: &Arc<Session>,
        registry: &Arc<Registry>,
        tree: Tree,
        outputs: Vec<Output>,
        limits: Limits,
    ) -> Self {
        let outputs: Vec<_> =
            [Stream::Stdout, Stream::Stderr].into_iter().zip(outputs.into_iter().map(Arc::new)).collect();
        let mut helpers = JoinSet::new();
        // A task each, so that the streams are read in the order in which the kernel saw them become ready.
        for (stream, output) in &outputs {
            helpers.spawn(session.clone().pump(*stream, output.clone()));
        }
        if session.lock().stdin.is_open() {
            helpers.spawn(session.clone().keep_probing());
        }
        let (session, registry, started) = (session.clone(), registry.clone(), Instant::now());
        let deadline = limits.timeout.map(|timeout| started + timeout);
        Self {
            session,
            registry,
            tree,
            outputs,
            helpers,
            limits,
            started,
            deadline,
            window: None,
            stop: None,
            outcome: None,
        }
    }

    pub async fn run(mut self, mut signals: mpsc::Receiver<Signal>, place: Place) {
        let session = self.session.clone();
        loop {
            tokio::select! {
                // An exit that has already happened beats a stop that comes too late to have caused it.
                biased;
                report = self.tree.next() => match report {
                    Report::Exited(exit) => self.shell_ended(Some(exit)),
                    Report::Lost => self.shell_ended(None),
                    Report::Stuck(survivors) => self.settle(|outcome| Life::Uncertain(outcome, survivors)),
                    Report::Gone => break,
                },
                Some(signal) = signals.recv() => self.tree.signal(signal),
                () = session.stop.notified() => self.stop(ExitReason::ManualCancel),
                () = at(self.deadline) => self.stop(ExitReason::OverallTimeout),
                leftovers = survivors_at(self.window, &session) => self.keep_or_stop(leftovers),
            }
        }
        drop(place);
        self.helpers.abort_all();
        self.settle(Life::Finished);
        // The result leaves before the streams are closed.
        tokio::task::yield_now().await;
    }

    fn stop(&mut self, reason: ExitReason) {
        (self.deadline, self.window) = (None, None);
        if self.stop.is_none() {
            self.stop = Some(reason);
            self.tree.stop();
        }
    }

    fn shell_ended(&mut self, exit: Option<Exit>) {
        self.outcome.get_or_insert(Outcome::new(exit, self.stop, millis(self.started.elapsed())));
        if exit.is_some() && self.stop.is_none() {
            self.window = Some(Instant::now() + LEFTOVER_WINDOW);
        }
        if !self.limits.timeout_covers_leftovers {
            self.deadline = None;
        }
    }

    fn keep_or_stop(&mut self, leftovers: Vec<Survivor>) {
        self.window = None;
        match self.limits.leftovers {
            Leftovers::Keep => self.settle(|outcome| Life::Lingering(outcome, leftovers)),
            Leftovers::Stop => {
                if let Some(outcome) = &mut self.outcome {
                    outcome.stopped_leftovers = leftovers;
                }
                self.stop(ExitReason::ManualCancel);
            }
        }
    }

    /// Lets calls see the end, after all the output that came before it.
    fn settle(&mut self, life: impl FnOnce(Outcome) -> Life) {
        let unseen = || Outcome::new(None, self.stop, millis(self.started.elapsed()));
        let life = life(self.outcome.get_or_insert_with(unseen).clone());
        let session = &self.session;
        for (stream, output) in &self.outputs {
            session.drain(*stream, output);
        }
        let mut state = session.lock();
        let earlier = std::mem::replace(&mut state.life, life);
        if self.deadline.is_none() || state.life.is_finished() {
            state.timeout_at = None;
        }
        if state.life.is_finished() {
            session.wind_up(&mut state);
        }
        let became_uncertain =
            state.life.cleanup() == Some(Cleanup::Uncertain) && earlier.cleanup() != state.life.cleanup();
        let is_news = match state.shelf {
            Shelf::Background => became_uncertain || (!earlier.has_ended() && session.exit_is_news(&state)),
            Shelf::Removed => became_uncertain,
            Shelf::Foreground | Shelf::Overflow => false,
        };
        if is_news {
            (session.listener)(Notice::Event(session.exit_event(&state).into()));
        }
        session.publish(&self.registry, state);
    }
}

async fn survivors_at(time: Option<Instant>, session: &Session) -> Vec<Survivor> {
    at(time).await;
    session.look(TreeView::survivors).await.unwrap_or_default()
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
