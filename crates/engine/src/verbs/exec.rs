//! `exec`. Every run takes one path; backgrounding is only a wait that ran out.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::{Io, SpawnError, Spawned};
use meanwhile_term::Since;
use tokio::time::Instant;

use super::poll::woke_note;
use crate::caller::Caller;
use crate::job::{Facts, Job, Wake};
use crate::notice::Shelf;
use crate::registry::Registry;
use crate::session::{Goal, Limits, STILL_RUNNING, Session, State, Waiter, Woke, show_screen};
use crate::tools::MAX_TIMEOUT_SECONDS;
use crate::words::{now_ms, span};
use crate::{Engine, ExitReason, Leftovers, Refusal, Reply, launch};

const TAIL_CHARS: usize = 2000;

pub(crate) async fn exec(engine: &Engine, job: &mut Job, caller: &Caller) -> Result<Reply, Refusal> {
    job.request.check()?;
    if job.wake == Wake::Never {
        confine_to_foreground(job);
    }
    let goal = match &job.request.condition {
        Some(condition) => Goal::new(condition)?,
        None if job.wake == Wake::Never => Goal::Exit,
        None => Goal::LikelyPrompt,
    };
    let place = engine.registry.admit(job)?;
    let (spawned, facts) = spawn(engine, job, caller).await?;
    let (session, waiter) = Session::start(&engine.registry, place, facts, spawned, limits(job), |session| {
        let mut state = session.lock();
        let waiter = Waiter::new(session, &mut state, goal, Since::Unpolled);
        if job.request.background {
            session.shelve(&engine.registry, state, Shelf::Background);
        }
        waiter
    });
    let held = Held { registry: &engine.registry, session: &session };

    let patience = match job.wake {
        Wake::Never => Duration::from_secs_f64(MAX_TIMEOUT_SECONDS),
        _ if job.request.background && job.request.condition.is_none() => Duration::ZERO,
        _ => Duration::from_millis(job.request.yield_ms.unwrap_or(job.settings.background_ms)),
    };
    let woke = waiter.until(Instant::now() + patience).await;
    let unanswerable = woke == Woke::Input && job.wake == Wake::Never;
    if unanswerable || session.lock().shelf == Shelf::Removed {
        session.stop();
        session.cleaned_up().await;
    }
    let mut reply = held.answer(job, &woke);
    if unanswerable {
        reply
            .notes
            .push("It was blocked on input, which this agent cannot send. Give it its input in the command.".into());
    }
    if patience.is_zero() {
        reply.details.woke_on = None;
    }
    Ok(reply)
}

/// An agent that may not use `process` could never come back to a session.
fn confine_to_foreground(job: &mut Job) {
    let request = &mut job.request;
    let ignored = [
        ("yieldMs", request.yield_ms.take().is_some()),
        ("background", std::mem::take(&mut request.background)),
        ("the condition", request.condition.take().is_some()),
    ];
    let ignored: Vec<_> = ignored.into_iter().filter_map(|(name, given)| given.then_some(name)).collect();
    if !ignored.is_empty() {
        let names = ignored.join(", ");
        request.warnings.push(format!("ignored {names}: this agent may not use process, so exec runs to the end"));
    }
    job.settings.leftovers = Leftovers::Stop;
}

fn limits(job: &Job) -> Limits {
    let seconds = job.request.timeout_seconds.unwrap_or(job.settings.timeout_seconds);
    Limits {
        timeout: (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS))),
        timeout_covers_leftovers: job.request.timeout_seconds.is_some(),
        leftovers: job.settings.leftovers,
        terminal: job.request.pty,
    }
}

async fn spawn(engine: &Engine, job: &mut Job, caller: &Caller) -> Result<(Spawned, Facts), Refusal> {
    loop {
        let io = match job.request.pty {
            Some((cols, rows)) => Io::Terminal { cols, rows },
            None => Io::Pipes { keep_stdin: job.request.keep_stdin.unwrap_or(job.request.background) },
        };
        let launch = launch::prepare(job, caller, io)?;
        let asked_cwd = launch.cwd.clone();
        match engine.keepers(job.settings.ownership).spawn(launch).await {
            Ok(spawned) => {
                let cwd = Some(spawned.tree.cwd().unwrap_or(&asked_cwd).to_string_lossy().into_owned());
                let facts = Facts { cwd, pid: Some(spawned.pid), ..job.facts() };
                return Ok((spawned, facts));
            }
            Err(SpawnError::NoTerminal(cause)) if job.request.pty.is_some() => {
                (job.request.pty, job.request.keep_stdin) = (None, Some(true));
                // The system's own words for this blame the disk.
                let cause = match cause.kind() {
                    std::io::ErrorKind::StorageFull => "all are in use; end some, or raise kernel.pty.max".into(),
                    _ => cause.to_string(),
                };
                job.request
                    .warnings
                    .push(format!("no pty could be had ({cause}), so it runs on pipes, with keepStdin"));
            }
            Err(SpawnError::Cwd { path, cause }) => return Err(launch::bad_workdir(&path, &cause)),
            Err(error) => return Err(Refusal::new(format!("The command could not be started: {error}"))),
        }
    }
}

/// A session that this call answers for. If the call is cancelled before it is backgrounded, it is stopped.
struct Held<'a> {
    registry: &'a Arc<Registry>,
    session: &'a Arc<Session>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let state = self.session.lock();
        if state.shelf == Shelf::Foreground {
            self.session.stop();
            self.session.shelve(self.registry, state, Shelf::Removed);
        }
    }
}

impl Held<'_> {
    fn answer(&self, job: &Job, woke: &Woke) -> Reply {
        let mut state = self.session.lock();
        let mut reply = self.session.report(&state);
        woke.describe(&mut reply.details);
        let wanted = if state.life.has_ended() {
            ended(&mut reply, &mut state, job)
        } else {
            running(&mut reply, &mut state, job)
        };
        if let Some(condition) = &job.request.condition {
            reply.notes.splice(..0, woke_note(woke, condition, &reply.details));
        }
        if let Some(mut follower) = state.live.take() {
            let text = state.transcript.follow(&mut follower, true);
            reply.details.view = Some(Box::new(super::View { text, ..Default::default() }));
        }
        let shelf = match state.shelf {
            Shelf::Foreground if job.wake == Wake::Never => Shelf::Removed,
            Shelf::Foreground => wanted,
            settled => settled,
        };
        if shelf == Shelf::Removed {
            reply.details.session_id = None;
        } else if reply.details.omitted_chars > Some(0) {
            reply.notes.push(format!("For the omitted part, call process log with sessionId {}.", job.id));
        }
        if shelf != state.shelf {
            self.session.shelve(self.registry, state, shelf);
        }
        reply
    }
}

/// Fills in the result of a command that has ended, and returns the shelf that it needs.
fn ended(reply: &mut Reply, state: &mut State, job: &Job) -> Shelf {
    let details = &mut reply.details;
    let succeeded = details.exit_reason == Some(ExitReason::Exit) && details.exit_code == Some(0);
    if succeeded && details.leftovers.is_none() {
        reply.notes.clear();
    }
    let output = state.transcript.whole(job.request.max_chars);
    super::show_output(reply, state, output);
    match (state.life.is_finished(), reply.details.truncated) {
        (false, _) => Shelf::Background,
        (true, Some(true)) => Shelf::Overflow,
        (true, _) => Shelf::Removed,
    }
}

fn running(reply: &mut Reply, state: &mut State, job: &Job) -> Shelf {
    let tail = state.transcript.tail(TAIL_CHARS.min(job.request.max_chars));
    let earlier = state.transcript.produced_chars().saturating_sub(tail.chars().count() as u64);
    if earlier > 0 {
        reply.body = format!("[{earlier} earlier characters; process poll starts from the beginning]\n");
    }
    reply.body += &tail;
    let details = &mut reply.details;
    details.tail = Some(tail);
    let pid = details.pid.unwrap_or_default();
    let ends = match details.timeout_at {
        // Rounded up, so that a timeout of 30 minutes is not 29m59s.
        Some(time) => format!("it times out in {}", span(time.saturating_sub(now_ms()).next_multiple_of(1000))),
        None => "it has no timeout".into(),
    };
    let news = match (job.wake, job.settings.notify_on_exit, job.settings.notify_on_exit_empty_success) {
        (Wake::Pushed, true, true) => "You will be woken when it ends.",
        (Wake::Pushed, true, false) => "You will be woken when it ends, unless it succeeds with no output.",
        _ => "To learn how it ends, call process wait before ending your turn.",
    };
    reply.notes.retain(|note| note != STILL_RUNNING);
    reply.notes.insert(0, format!("Running as session {} (pid {pid}); {ends}. {news}", job.id));
    if let Some(screen) = state.display.full_screen() {
        show_screen(reply, screen, job.request.max_chars);
    }
    state.mark_prompt_shown();
    Shelf::Background
}
