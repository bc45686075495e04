//! The life cycle, as calls see it. The shell's exit and the end of its whole tree are separate facts.

use meanwhile_proc::{Exit, Survivor};
use serde::{Deserialize, Serialize};

use crate::{Cleanup, Details, ExitReason, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Life {
    /// The shell runs, or has just ended and the fate of its tree is about to be known.
    Running,
    /// The shell has ended, and these processes live on.
    Lingering(Outcome, Vec<Survivor>),
    /// It was stopped, but its end could not be established. These are known to live.
    Uncertain(Outcome, Vec<Survivor>),
    /// The kernel says that none of its processes is left.
    Finished(Outcome),
}

/// How a shell ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub reason: ExitReason,
    pub code: Option<i32>,
    pub signal: Option<String>,
    pub ended_at: u64,
    pub duration_ms: u64,
    /// Processes that outlived it and were stopped unasked.
    pub stopped_leftovers: Vec<Survivor>,
}

impl Outcome {
    /// `stop` is why it was being stopped, if it was; `exit` is absent if nobody saw it end.
    pub fn new(exit: Option<Exit>, stop: Option<ExitReason>, duration_ms: u64) -> Self {
        let (reason, code, signal) = match exit {
            Some(Exit::Code(code)) => (ExitReason::Exit, Some(code), None),
            Some(Exit::Signal(signal)) => (ExitReason::Signal, None, Some(signal.to_string())),
            None => (ExitReason::Lost, None, None),
        };
        let ended_at = crate::words::now_ms();
        Self { reason: stop.unwrap_or(reason), code, signal, ended_at, duration_ms, stopped_leftovers: Vec::new() }
    }

    fn status(&self) -> Status {
        match self.reason {
            // The shell's own codes for a command that it could not run.
            ExitReason::Exit if matches!(self.code, Some(126 | 127)) => Status::Failed,
            ExitReason::Exit => Status::Completed,
            ExitReason::Signal | ExitReason::OverallTimeout | ExitReason::Lost => Status::Failed,
            ExitReason::ManualCancel => Status::Killed,
        }
    }
}

impl Life {
    pub fn has_ended(&self) -> bool {
        self.cleanup().is_some()
    }

    pub fn is_finished(&self) -> bool {
        self.cleanup() == Some(Cleanup::Confirmed)
    }

    pub fn cleanup(&self) -> Option<Cleanup> {
        match self {
            Self::Running => None,
            Self::Lingering(..) => Some(Cleanup::Pending),
            Self::Uncertain(..) => Some(Cleanup::Uncertain),
            Self::Finished(_) => Some(Cleanup::Confirmed),
        }
    }

    /// Adds the exit fields, if it has ended.
    pub fn describe(&self, details: &mut Details) {
        let (outcome, leftovers) = match self {
            Self::Running => return,
            Self::Lingering(outcome, leftovers) | Self::Uncertain(outcome, leftovers) => (outcome, leftovers),
            Self::Finished(outcome) => (outcome, &outcome.stopped_leftovers),
        };
        details.status = outcome.status();
        details.exit_code = outcome.code;
        details.exit_signal.clone_from(&outcome.signal);
        details.exit_reason = Some(outcome.reason);
        details.timed_out = Some(outcome.reason == ExitReason::OverallTimeout);
        details.ended_at = Some(outcome.ended_at);
        details.duration_ms = Some(outcome.duration_ms);
        details.cleanup = self.cleanup();
        details.leftovers = (!leftovers.is_empty()).then(|| leftovers.clone());
    }
}
