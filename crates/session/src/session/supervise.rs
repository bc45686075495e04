//! The task that owns a session's process tree: it starts it, it alone signals it, and it moves the life cycle on.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use meanwhile_proc::{Exit, Io, Report, ReportFile, Signal, SpawnError, Spawned, Survivor, Tree, TreeView};
use meanwhile_term::{Stream, Terminal, question};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::display::{Display, is_large};
use super::probe::look;
use super::state::{Beginning, Outputs, TreeHandle};
use super::stdin::Stdin;
use super::{Session, work_on};
use crate::caller::Caller;
use crate::clock::{millis, now_ms};
use crate::launch;
use crate::life::{Cause, Life, Outcome, StartError};
use crate::shell::read_report;
use crate::snapshot::{Change, TAIL_CHARS};
use crate::spec::{Leftovers, Spec};

/// How long a process may outlive its shell before it counts as a leftover. Many just finish a last write.
const LEFTOVER_WINDOW: Duration = Duration::from_millis(100);

/// A start that is under way gets this long after a stop, so that its end can be confirmed. One that hangs is given up.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// Signals that the supervisor has not yet sent. It takes each as soon as it runs.
const MAX_SIGNALS: usize = 64;

/// A tree lingers, is uncertain and finishes at most once each.
const MAX_STEPS: usize = 3;

struct Supervisor {
    session: Arc<Session>,
    tree: Tree,
    leftovers: Leftovers,
    timeout_covers_leftovers: bool,
    started: Instant,
    deadline: Option<Instant>,
    /// When whatever has outlived the shell counts as left over.
    window: Option<Instant>,
    /// Why the tree is being stopped.
    stop: Option<Cause>,
    outcome: Option<Outcome>,
    /// What outlived the shell, and was kept.
    kept: Option<Vec<Survivor>>,
}

pub(super) async fn run(session: Arc<Session>, spec: Spec, caller: Arc<Caller>) {
    let given_up = async {
        session.stop.notified().await;
        session.stop.notify_one();
        sleep(START_PATIENCE).await;
    };
    let started = tokio::select! {
        biased;
        started = spawn(&session, &spec, &caller) => started,
        () = given_up => Err(StartError::Stopped),
    };
    let (Spawned { tree, outputs, input, .. }, beginning, mut report) = match started {
        Ok(started) => started,
        Err(error) => {
            return publish(
                &session,
                &Vec::new(),
                Life::Finished(Outcome::new(Cause::NeverStarted(error), None, 0)),
                false,
            )
            .await;
        }
    };
    let started = Instant::now();
    let (signals, signal_queue) = mpsc::channel(MAX_SIGNALS);
    let outputs: Outputs =
        [Stream::Stdout, Stream::Stderr].into_iter().zip(outputs.into_iter().map(Arc::new)).collect();
    let size = spec.terminal.filter(|_| beginning.terminal_failure.is_none());
    let (mut state, ()) = work_on(session.lock().await, size.is_some_and(is_large), move |state| match size {
        Some((cols, rows)) => {
            state.transcript.resize(cols, rows);
            state.display = Display::Live { terminal: Box::new(Terminal::new(cols, rows)), paints: 0 }
        }
        None => state.transcript.leave_terminal(),
    })
    .await;
    state.life = Life::Running;
    state.timeout_at = spec.timeout.map(|timeout| beginning.started_at.saturating_add(millis(timeout)));
    state.beginning = beginning;
    state.stdin = Stdin::new(input);
    state.tree = Some(TreeHandle { signals, view: tree.view(), outputs: outputs.clone() });
    state.last_output = started;
    state.last_activity = started;
    session.announce(&mut state, Change::Life);
    state.at_start = Some(Box::new(state.snapshot()));

    let mut helpers = JoinSet::new();
    // A task each, so that the streams are read in the order in which the kernel saw them become ready.
    for (stream, output) in &outputs {
        helpers.spawn(session.clone().pump(*stream, output.clone()));
    }
    if state.stdin.is_open() {
        helpers.spawn(session.clone().keep_probing());
    }
    drop(state);

    let supervisor = Supervisor {
        session: session.clone(),
        tree,
        leftovers: spec.leftovers,
        timeout_covers_leftovers: spec.timeout_covers_leftovers,
        started,
        deadline: spec.timeout.and_then(|timeout| started.checked_add(timeout)),
        window: None,
        stop: None,
        outcome: None,
        kept: None,
    };
    // A command can be megabytes long, and its session can live for days.
    drop((spec, caller));
    // Publishing waits for the lock and for output, which a timeout or a stop must never do.
    let (steps, mut taken) = mpsc::channel::<(Life, bool)>(MAX_STEPS);
    let publishing = async {
        while let Some((life, has_deadline)) = taken.recv().await {
            if let Some(report) = report.take().filter(|_| life.outcome().is_some_and(|end| end.cause == Cause::Own)) {
                session.announce(&mut *session.lock().await, Change::Left(read_report(&report)));
            }
            publish(&session, &outputs, life, has_deadline).await;
        }
    };
    tokio::join!(biased; supervisor.watch(signal_queue, steps), publishing);
    helpers.abort_all();
    // The result leaves before the streams are closed. The last step woke this task, which cuts the first yield short.
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

async fn spawn(
    session: &Session,
    spec: &Spec,
    caller: &Caller,
) -> Result<(Spawned, Beginning, Option<ReportFile>), StartError> {
    if session.stop_cause.get().is_some() {
        return Err(StartError::Stopped);
    }
    if let Some(mask) = spec.env.values().chain([&spec.command]).find_map(|text| session.mask_in(text.as_bytes())) {
        return Err(StartError::HasMask(mask));
    }
    let mut io =
        spec.terminal.map_or(Io::Pipes { keep_stdin: spec.keep_stdin }, |(cols, rows)| Io::Terminal { cols, rows });
    let mut terminal_failure = None;
    loop {
        let launch = launch::prepare(spec, caller, io)?;
        let report = launch.report.clone();
        let asked_cwd = launch.cwd.clone();
        match session.common.keepers(spec.ownership).spawn(launch).await {
            Ok(spawned) => {
                let cwd = Some(spawned.tree.cwd().unwrap_or(&asked_cwd).to_string_lossy().into_owned());
                let beginning = Beginning { pid: Some(spawned.pid), cwd, started_at: now_ms(), terminal_failure };
                return Ok((spawned, beginning, report));
            }
            Err(SpawnError::NoTerminal(cause)) if terminal_failure.is_none() => {
                io = Io::Pipes { keep_stdin: true };
                // The system's own words for this blame the disk.
                terminal_failure = Some(match cause.kind() {
                    std::io::ErrorKind::StorageFull => "all are in use; end some, or raise kernel.pty.max".into(),
                    _ => cause.to_string(),
                });
            }
            Err(error) => return Err(launch::start_error(error)),
        }
    }
}

/// Lets requests see a step in the life cycle, after all the output that came before it.
async fn publish(session: &Arc<Session>, outputs: &Outputs, mut life: Life, has_deadline: bool) {
    if session.stop_cause.get().is_some() {
        let state = &mut *session.lock().await;
        // Whoever asked for the stop waits for its result, and a slow pattern could take minutes over what is left.
        if state.transcript.has_slow_watch() {
            state.watches.clear();
        }
    }
    for (stream, output) in outputs {
        session.drain(*stream, output).await;
    }
    session.mask_life(&mut life).await;
    let mut state = session.lock().await;
    session.release(&mut state, &[Stream::Stdout, Stream::Stderr]);
    if life.is_finished() {
        let is_slow = state.is_slow_to_read(usize::MAX) || state.transcript.has_slow_watch();
        (state, ()) = work_on(state, is_slow, |state| {
            if let Some(screen) = state.display.full_screen() {
                state.transcript.keep_display(&screen.lines);
            }
            state.transcript.finish();
            state.display.finish();
        })
        .await;
        session.report_matches(&mut state);
        state.watches.clear();
        state.stdin.close();
        state.tree = None;
        state.masking = None;
    }
    if life.has_failed() {
        let is_slow = state.is_slow_to_rank();
        (state, ()) = work_on(state, is_slow, |state| state.error_lines = state.transcript.error_lines()).await;
    }
    let ended_by_itself =
        life.outcome().is_some_and(|it| it.cause == Cause::Own && matches!(it.exit, Some(Exit::Code(_))));
    if ended_by_itself && !state.life.has_ended() && !state.stdin.was_open() {
        state.unanswered = question::left_open(&state.transcript.tail(TAIL_CHARS)).map(String::from);
    }
    state.timeout_at.take_if(|_| !has_deadline);
    session.is_finished.store(life.is_finished(), Ordering::Relaxed);
    state.life = life;
    session.announce(&mut state, Change::Life);
}

impl Supervisor {
    /// Sees the tree to its end. Each step goes to `steps`, with whether a deadline still holds.
    async fn watch(mut self, mut signals: mpsc::Receiver<Signal>, steps: mpsc::Sender<(Life, bool)>) {
        let session = self.session.clone();
        let view = self.tree.view();
        loop {
            let step = tokio::select! {
                biased;
                report = self.tree.next() => match report {
                    Report::Exited(exit) => self.shell_ended(Some(exit)),
                    Report::Lost => self.shell_ended(None),
                    Report::Stuck(survivors) => Some(Life::Uncertain(self.outcome(), survivors)),
                    Report::Gone => break,
                },
                Some(signal) = signals.recv() => {
                    self.tree.signal(signal);
                    None
                }
                () = session.stop.notified() => self.stop(session.stop_cause.get().cloned().unwrap_or(Cause::Requested)),
                () = at(self.deadline) => self.stop(Cause::Timeout),
                leftovers = survivors_at(self.window, &view) => self.keep_or_stop(leftovers),
            };
            if let Some(life) = step {
                let _ = steps.send((life, self.deadline.is_some())).await;
            }
        }
        let _ = steps.send((Life::Finished(self.outcome()), false)).await;
    }

    fn stop(&mut self, cause: Cause) -> Option<Life> {
        self.deadline = None;
        self.window = None;
        if self.stop.is_none() {
            if let (Cause::Timeout, Some(outcome), Some(kept)) = (&cause, &mut self.outcome, self.kept.take()) {
                outcome.stopped_leftovers = kept;
                outcome.leftovers_timed_out = true;
            }
            self.stop = Some(cause);
            self.tree.stop();
        }
        None
    }

    fn shell_ended(&mut self, exit: Option<Exit>) -> Option<Life> {
        // Only the keeper can tell whether the exit came first: this process may have been paused meanwhile.
        if let Some(timing) = self.tree.timing() {
            let cause = self.stop.clone().filter(|_| timing.was_stopped).unwrap_or(Cause::Own);
            self.outcome.get_or_insert(Outcome::new(cause, exit, timing.ran_ms));
        }
        self.outcome();
        if exit.is_some() && self.stop.is_none() {
            self.window = Some(Instant::now() + LEFTOVER_WINDOW);
        }
        self.deadline.take_if(|_| !self.timeout_covers_leftovers);
        None
    }

    /// How the shell ended. If nobody saw that, it is fixed now.
    fn outcome(&mut self) -> Outcome {
        let cause = self.stop.clone().unwrap_or(Cause::Lost(String::new()));
        self.outcome.get_or_insert_with(|| Outcome::new(cause, None, millis(self.started.elapsed()))).clone()
    }

    fn keep_or_stop(&mut self, leftovers: Vec<Survivor>) -> Option<Life> {
        self.window = None;
        match self.leftovers {
            Leftovers::Keep => {
                self.kept = Some(leftovers.clone());
                Some(Life::Lingering(self.outcome(), leftovers))
            }
            Leftovers::Stop => {
                self.outcome = Some(Outcome { stopped_leftovers: leftovers, ..self.outcome() });
                self.stop(Cause::Requested)
            }
        }
    }
}

async fn survivors_at(time: Option<Instant>, view: &TreeView) -> Vec<Survivor> {
    at(time).await;
    look(Some(view.clone()), TreeView::survivors).await.unwrap_or_default()
}

async fn at(time: Option<Instant>) {
    let Some(time) = time else { return std::future::pending().await };
    sleep_until(time).await;
    // After a pause of this process the timer fires first, though the keeper's report may have waited for longer.
    tokio::task::yield_now().await;
}
