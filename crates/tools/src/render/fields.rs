//! A session as fields.

use meanwhile_proc::Exit;
use meanwhile_proc::evidence::Reading;
use meanwhile_session::clock::now_ms;
use meanwhile_session::{Cause, Life, Outcome, Snapshot, StartError, TAIL_CHARS};

use crate::details::{Cleanup, Details, ExitReason, Status};
use crate::profile::{Profile, Summary};
use crate::words::shorten;

const PROMPT_CHARS: usize = 500;

/// The shell's own codes for a command that it could not run, and for one that it did not find.
pub(super) const CANNOT_RUN: i32 = 126;
pub(super) const NOT_FOUND: i32 = 127;

/// Its facts, with its exit fields once it has ended and its input fields while it lives.
pub fn details(profile: &Profile, snapshot: &Snapshot) -> Details {
    let is_long_silent = snapshot.idle_ms > profile.settings.input_wait_idle_ms;
    let may_be_reading = snapshot.reading.is_some_and(|reading| reading != Reading::None);
    Details {
        idle_ms: Some(snapshot.idle_ms),
        waiting_for_input: Some(snapshot.stdin_is_open && is_long_silent && may_be_reading),
        input: snapshot.reading,
        prompt: snapshot.prompt.as_ref().map(|prompt| shorten(&prompt.line, PROMPT_CHARS)),
        prompt_id: snapshot.prompt.as_ref().and_then(|prompt| prompt.id.clone()),
        secret: snapshot.prompt.as_ref().and_then(|prompt| prompt.is_secret.then_some(true)),
        ..last_known(profile, snapshot)
    }
}

/// The same without the fields that change by the moment, for a session that cannot be asked.
pub fn last_known(profile: &Profile, snapshot: &Snapshot) -> Details {
    let mut details = Details {
        status: if snapshot.approval.is_some() { Status::ApprovalPending } else { Status::Running },
        approval_id: snapshot.approval.clone(),
        pending: snapshot.pending.clone(),
        session_id: Some(profile.id.to_string()),
        name: Some(profile.name.clone()),
        cwd: snapshot.cwd.clone(),
        host: Some(profile.host),
        node: profile.node.clone(),
        pid: snapshot.pid,
        started_at: Some(snapshot.started_at),
        timeout_at: snapshot.timeout_at,
        stdin_writable: Some(snapshot.stdin_is_open),
        cleanup: cleanup(&snapshot.life),
        ..Details::default()
    };
    let (outcome, leftovers) = match &snapshot.life {
        Life::Starting | Life::Running => return details,
        Life::Lingering(outcome, leftovers) | Life::Uncertain(outcome, leftovers) => (outcome, leftovers),
        Life::Finished(outcome) => (outcome, &outcome.stopped_leftovers),
    };
    add_outcome(&mut details, outcome);
    details.leftovers = (!leftovers.is_empty()).then(|| leftovers.clone());
    details
}

/// Adds what a listing shows of a session to its details.
pub fn row(Summary { profile, snapshot }: &Summary, details: Details) -> Details {
    Details {
        command: Some(profile.command.clone()),
        runtime_ms: Some(details.duration_ms.unwrap_or_else(|| now_ms().saturating_sub(snapshot.started_at))),
        tail: Some(shorten(&snapshot.tail, TAIL_CHARS)),
        truncated: Some(snapshot.produced_chars > snapshot.retained_chars as u64),
        ..details
    }
}

/// Whether all its processes are gone, once its shell has ended.
pub fn cleanup(life: &Life) -> Option<Cleanup> {
    match life {
        Life::Starting | Life::Running => None,
        Life::Lingering(..) => Some(Cleanup::Pending),
        Life::Uncertain(..) => Some(Cleanup::Uncertain),
        Life::Finished(_) => Some(Cleanup::Confirmed),
    }
}

fn add_outcome(details: &mut Details, outcome: &Outcome) {
    let (status, reason) = match (&outcome.cause, outcome.exit) {
        (Cause::Requested | Cause::NeverStarted(StartError::Stopped), _) => (Status::Killed, ExitReason::ManualCancel),
        (Cause::Timeout, _) => (Status::Failed, ExitReason::OverallTimeout),
        (Cause::Lost(_) | Cause::Abandoned, _) | (Cause::Own, None) => (Status::Failed, ExitReason::Lost),
        (Cause::Own, Some(Exit::Signal(_))) => (Status::Failed, ExitReason::Signal),
        (Cause::NeverStarted(_), _) | (Cause::Own, Some(Exit::Code(CANNOT_RUN | NOT_FOUND))) => {
            (Status::Failed, ExitReason::Exit)
        }
        (Cause::Own, Some(Exit::Code(_))) => (Status::Completed, ExitReason::Exit),
    };
    details.status = status;
    details.exit_reason = Some(reason);
    match outcome.exit {
        Some(Exit::Code(code)) => details.exit_code = Some(code),
        Some(Exit::Signal(signal)) => details.exit_signal = Some(signal.to_string()),
        None => details.exit_code = (reason == ExitReason::Exit).then_some(CANNOT_RUN),
    }
    details.timed_out = Some(reason == ExitReason::OverallTimeout);
    details.ended_at = Some(outcome.ended_at);
    details.duration_ms = Some(outcome.duration_ms);
}
