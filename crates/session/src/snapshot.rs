//! How a session stands at one moment, and the notices that say so unasked.

use meanwhile_proc::evidence::{Holder, Reading};
use meanwhile_term::{ErrorLine, question};
use serde::{Deserialize, Serialize};

use crate::ids::SessionId;
use crate::life::Life;
use crate::shell_state::{ShellState, Unreported};

/// Listings and events are about many sessions, so each gets little room.
pub const TAIL_CHARS: usize = 500;

/// How a session stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Grows with every change that a viewer could see.
    pub revision: u64,
    pub life: Life,
    /// The approval that it waits for. Only whoever keeps the sessions sets this, before any machine has it.
    #[serde(skip)]
    pub approval: Option<String>,
    /// Likewise why its host is not ready for it.
    #[serde(skip)]
    pub pending: Option<String>,
    /// Its shell, as its own machine numbers it.
    pub pid: Option<u32>,
    /// The real path of the directory that it started in.
    pub cwd: Option<String>,
    pub started_at: u64,
    pub timeout_at: Option<u64>,
    /// Why it runs on pipes, if it asked for a terminal.
    pub terminal_failure: Option<String>,
    /// The columns and rows of its terminal, while that is live.
    pub size: Option<(u16, u16)>,
    pub is_full_screen: bool,

    pub stdin_is_open: bool,
    pub queued_bytes: usize,
    /// Queued bytes that the program never took.
    pub undelivered_bytes: usize,
    /// Whether it reads its input. Absent once that can no longer be asked.
    pub reading: Option<Reading>,
    /// Present while it is blocked on its input or accepts some.
    pub prompt: Option<Prompt>,
    /// The question that its output ends in, while its stdin is open.
    pub question: Option<Question>,
    /// Whether it accepts input, and has been quiet since that question.
    pub is_asking: bool,
    /// The question that it ended on, with `/dev/null` as its stdin.
    pub unanswered: Option<String>,
    /// Whether a watch has yet to match.
    pub is_watched: bool,
    /// Whether all its processes on a terminal are stopped, as after Ctrl-Z.
    pub is_suspended: bool,
    /// Whether it has been told to stop, and has not finished. Only a listing says so.
    pub is_stopping: bool,

    /// The time since its last output.
    pub idle_ms: u64,
    /// The last [`TAIL_CHARS`] characters.
    pub tail: String,
    /// The lines that are likeliest to say why, once it has failed.
    pub error_lines: Vec<ErrorLine>,
    pub produced_chars: u64,
    pub retained_chars: usize,
    /// The memory of those that are in its reserve.
    pub reserve_bytes: usize,
    pub total_lines: u64,
    pub looks_binary: bool,
    /// Whether some of its text was not UTF-8.
    pub looks_misencoded: bool,
    /// Whether carriage returns wrote over text that was no progress bar.
    pub looks_overwritten: bool,
    /// A filter in its pipeline that keeps output back. It is looked for only when a wait has run out.
    pub held_by: Option<Holder>,
    /// The ports that it listens on. They are looked for only on request, and when `exec` leaves it running.
    pub ports: Vec<u16>,
    /// The memory that its other text takes, once it has finished.
    pub held_bytes: usize,
}

/// Where a program waits for input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// Counts from 1. Output or input makes the next prompt another, even if its text is the same.
    pub number: u64,
    /// What input gives to say that it answers this prompt. Typing at the prompt does not change it.
    pub id: Option<String>,
    /// The line that the cursor is on.
    pub line: String,
    /// Whether what is typed now will not be shown.
    pub is_secret: bool,
}

/// What looks like a question. Drawing it again does not make it another, but input does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub line: String,
    /// How often input had been sent by then.
    pub inputs: u64,
}

/// What a machine says unasked. A notice is given before any answer shows the same change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub id: SessionId,
    pub snapshot: Snapshot,
    pub change: Change,
}

/// What a notice is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// It has moved on in its life.
    Life,
    /// It is blocked on a new prompt, or has gone quiet after a question.
    Prompt,
    /// Its reserve has grown, or has gone with its worker.
    Reserve,
    /// A watch has matched this text, on this line.
    Matched { text: String, line: String },
    /// Its shell has ended by itself, with these changes to its state. The notice of that end follows.
    Left(Result<ShellState, Unreported>),
    /// It has begun to show masks. These are all that it can show.
    Masked(Vec<String>),
}

impl Snapshot {
    /// The question that it waits at, though it is not blocked.
    pub fn asking(&self) -> Option<&Question> {
        self.question.as_ref().filter(|_| self.is_asking)
    }

    /// Whether it waits for an answer or a password. A shell that is idle at its prompt needs nobody.
    pub fn needs_person(&self) -> bool {
        let Some(prompt) = self.prompt.as_ref().filter(|_| !self.life.has_ended()) else { return false };
        let line = self.question.as_ref().map_or(&prompt.line, |question| &question.line);
        let waits = self.blocked_at().is_some() || self.asking().is_some();
        prompt.is_secret || (waits && !question::is_command_prompt(&self.tail, line))
    }

    /// The number of the prompt that it is blocked on, if it is.
    pub fn blocked_at(&self) -> Option<u64> {
        self.prompt.as_ref().filter(|_| self.reading == Some(Reading::Blocked)).map(|prompt| prompt.number)
    }
}
