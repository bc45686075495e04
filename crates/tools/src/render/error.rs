//! Refusals of calls about sessions. Each names the cause and the remedy.

use meanwhile_session::clock::millis;
use meanwhile_session::{Error, Gone, MAX_WATCHES, SessionId, StartError};

use super::Voice;
use super::mask::has_mask;
use super::session::ending;
use crate::refusal::{Refusal, RefusalKind};
use crate::words::{label, span};

const NAMED_IDS: usize = 30;

/// Why a session could not do what was asked.
pub fn error(voice: Voice, id: &SessionId, error: Error) -> Refusal {
    Refusal::new(match error {
        Error::Unknown => format!("Unknown session \"{id}\"; it has just expired or been removed."),
        Error::Finished(outcome) => {
            let way = voice.pick("The action log".into(), format!("`meanwhile log {id}`"));
            format!("Session {id} has already ended: it {}. {way} shows its output.", ending(&outcome))
        }
        Error::NothingToSend => {
            "There is nothing to send. Give `data`, `eof`, `keys`, `hex`, `literal` or `text`.".into()
        }
        Error::NoStdin => format!(
            "Nothing was sent: the stdin of session {id} is closed. A command can take input when it is started with {}.",
            voice.pick("keepStdin: true or pty: true", "--keep-stdin or --pty")
        ),
        Error::StdinClosed => format!(
            "Nothing was sent: the stdin of session {id} was closed, by the program or by an earlier eof. \
             To send more, run the command again."
        ),
        Error::QueueFull { queued } => format!(
            "Nothing was sent: the program has not read {queued} earlier bytes, and at most 16 MiB can be queued. \
             Wait for it to read them, or kill it."
        ),
        Error::LineTooLong { limit } => format!(
            "Nothing was sent: the terminal is in canonical (line) mode, and would cut a line after {limit} bytes. \
             Send shorter lines, use a file, or run the command with keepStdin and no pty."
        ),
        Error::CutOff { sent, of } => format!(
            "Only the first {sent} of {of} bytes were sent: session {id} then closed its stdin, and may not have \
             read them all. To send more, run the command again."
        ),
        Error::NoTerminal => {
            format!("Session {id} has no terminal. Use log for its output, or start the command with pty: true.")
        }
        Error::CannotResize(cause) => format!("The terminal could not be resized: {cause}"),
        Error::CannotSignal(signal) => {
            format!("{signal} was not sent: the session was lost with its host. Look for its processes there.")
        }
        Error::SignalsWaiting(signal) => format!("{signal} was not sent: earlier signals wait. Try again."),
        Error::HasMask(mask) => return has_mask("Nothing was sent: the input", &mask),
        Error::PromptGone(gone) => {
            let cause = match gone {
                Gone::NeverWas => "`promptId` is not one that a result gave",
                Gone::NoLongerSecret => "the program no longer asks for a password",
                Gone::Answered => "that prompt has been answered or interrupted",
                Gone::Replaced => "another prompt has taken the place of that one",
                Gone::NotReading => "the program has stopped waiting at that prompt",
            };
            format!("Nothing was sent: {cause}. Look at what session {id} shows now.")
        }
        Error::TooManyWatches => format!("A session can have {MAX_WATCHES} watches. Join patterns with `|`."),
        Error::SlowPattern(patience) => format!(
            "`pattern` did not get through the unpolled output in {}. Give a simpler one, without \\b or large counts.",
            span(millis(patience))
        ),
    })
}

pub(super) fn start_error(error: &StartError) -> Refusal {
    let bad_directory = |path: &str, problem: &str| {
        format!("The directory {path:?} {problem}, so nothing ran. Give another `workdir`.")
    };
    Refusal::new(match error {
        StartError::Stopped => {
            return Refusal::of(RefusalKind::Unavailable, "It was stopped before it started, so nothing ran.");
        }
        StartError::CallersDirectoryGone => {
            "The caller's directory no longer exists. Give an absolute `workdir`.".into()
        }
        StartError::NoSuchDirectory(path) => bad_directory(path, "does not exist"),
        StartError::NotADirectory(path) => bad_directory(path, "is not a directory"),
        StartError::CannotEnter { path, cause } => bad_directory(path, &format!("cannot be entered ({cause})")),
        StartError::NoShell => {
            "The shell was not found, so nothing ran. Set tools.exec.shell to a POSIX shell that this host has.".into()
        }
        StartError::Refused(why) => why.clone(),
        StartError::HasMask(mask) => return has_mask("Nothing ran: the command", mask),
        StartError::System(cause) => format!("The command could not be started: {cause}"),
    })
}

/// The refusal of a command beyond `maxRunning`.
pub fn limit_reached(live: usize) -> Refusal {
    Refusal::new(format!(
        "{live} sessions are live, which is the limit, so nothing ran. Kill or wait for one, or raise tools.exec.maxRunning."
    ))
}

/// The refusal of `clear` for a session that has processes.
pub fn still_live(id: &SessionId) -> Refusal {
    Refusal::new(format!("Session {id} is still live. Use kill first, or remove to do both."))
}

/// The refusal of an id that is not among the caller's, which are given newest first.
pub fn unknown_session(id: &str, real: &[SessionId]) -> Refusal {
    let mut named: Vec<_> = real.iter().take(NAMED_IDS).map(SessionId::to_string).collect();
    named.extend((real.len() > NAMED_IDS).then(|| format!("and {} more", real.len() - NAMED_IDS)));
    let yours =
        if real.is_empty() { "You have no sessions".into() } else { format!("Yours are: {}", named.join(", ")) };
    Refusal::new(format!("Unknown session {:?}; it may have expired or been removed. {yours}.", label(id, 60)))
}
