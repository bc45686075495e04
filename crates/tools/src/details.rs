//! The part of a result that is for programs.

use meanwhile_proc::Survivor;
use meanwhile_proc::evidence::{Process, Reading};
use meanwhile_session::View;
use meanwhile_term::{Cursor, Highlight};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::refusal::RefusalKind;
use crate::settings::HostKind;

/// The fields of a result, or of one session in a listing. Those that do not apply are absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Details {
    /// How the session stands, or else how the call went.
    pub status: Status,
    /// Why the call could not be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What sort of refusal that is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<RefusalKind>,
    /// What `process` knows the session by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// The approval that the session waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// Why it has not started, while its host is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
    /// Whose session it is, for a caller who sees every agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Its title, or its command's verb and target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The start of its command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The folder that it started in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Where it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<HostKind>,
    /// On which node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Whether the link to its node is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<bool>,
    /// Its shell, as its own host numbers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// When it started, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<u64>,
    /// When it will be stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_at: Option<u64>,
    /// When its shell ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<u64>,
    /// How long it has run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_ms: Option<u64>,

    /// How long it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Its shell's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The signal that ended its shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_signal: Option<String>,
    /// Why its shell ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_reason: Option<ExitReason>,
    /// Whether that was its timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out: Option<bool>,
    /// Whether all its processes are gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<Cleanup>,
    /// The processes that outlived its shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<Vec<Survivor>>,

    /// The output that the call asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The newest output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<String>,
    /// Whether the output has a gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// How much of the gap `log` can still show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_chars: Option<u64>,
    /// How much of the gap is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_chars: Option<u64>,
    /// How many lines it has printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_lines: Option<u64>,
    /// The `offset` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// The lines that a search found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<Vec<FoundLine>>,
    /// How many lines match in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_matches: Option<u64>,
    /// The line at which a search ran out of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<u64>,

    /// Whether input can be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin_writable: Option<bool>,
    /// The time since its last output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_ms: Option<u64>,
    /// Whether it has long been silent while it may be reading its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for_input: Option<bool>,
    /// Whether it reads its input, as the kernel tells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Reading>,
    /// The line that the cursor is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// What input can give to say that it answers this prompt and no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<String>,
    /// Whether what is typed now will not be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<bool>,
    /// How much of this call's input was delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_written: Option<usize>,
    /// How much input waits to be delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_queued: Option<usize>,

    /// Why a wait ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub woke_on: Option<WokeOn>,
    /// The text that the pattern matched.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// The TCP ports that it listens on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<u16>>,
    /// The port that `forward` took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Its number on the gateway's machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_port: Option<u16>,
    /// Its processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<Vec<Process>>,

    /// The rows of its terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<String>>,
    /// Where the cursor is, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
    /// Whether a full-screen program has the terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alternate_screen: Option<bool>,
    /// The text that stands out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub highlighted: Option<Vec<Highlight>>,
    /// The terminal's width.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cols: Option<u16>,
    /// The terminal's height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u16>,

    /// A frame for a viewer.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<Box<View>>,

    /// The sessions of a listing, newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions: Option<Vec<Details>>,
    /// How many sessions there are, if the listing leaves some out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_sessions: Option<usize>,
    /// What happened since the agent's last result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// What was changed or ignored to make the call possible.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The fields of `cron`, and of reports.
    #[doc(hidden)]
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// A line that matched.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FoundLine {
    /// Its number, as `offset` counts.
    pub line: u64,
    /// Its text.
    pub text: String,
}

/// How a session stands. It is fixed when the shell ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It has not ended.
    Running,
    /// The shell exited, with any code but 126 and 127.
    #[default]
    Completed,
    /// It could not run, met a signal or its timeout, or was lost.
    Failed,
    /// It was stopped on request.
    Killed,
    /// It has not started, and waits for a person. It needs a gateway.
    #[serde(rename = "approval-pending")]
    ApprovalPending,
}

/// Why a shell ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ExitReason {
    /// It exited.
    Exit,
    /// A signal that was not part of a stop.
    Signal,
    /// Its timeout.
    OverallTimeout,
    /// It was stopped on request.
    ManualCancel,
    /// Whatever watched it went away.
    Lost,
}

/// Whether all the processes of a session are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cleanup {
    /// The kernel says so.
    Confirmed,
    /// Some still live.
    Pending,
    /// It could not be established.
    Uncertain,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WokeOn {
    /// The command ended.
    Exit,
    /// It wants input.
    Input,
    /// It has been silent.
    Quiet,
    /// It listens on a port.
    Listening,
    /// The pattern matched.
    Pattern,
    /// The agent has an event.
    Event,
    /// A sandbox's connection waits for a person.
    Approval,
    /// Time ran out.
    Timeout,
}

impl Status {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Killed => "killed",
            Self::ApprovalPending => "approval-pending",
        }
    }
}

/// Something that happened while the agent was not looking.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// Its place among the gateway's events.
    pub id: u64,
    /// What it is about.
    pub kind: EventKind,
    /// Its session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// Its job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    /// That session's or job's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How the session stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Its shell's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The signal that ended its shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_signal: Option<String>,
    /// Why its shell ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_reason: Option<ExitReason>,
    /// Whether all its processes are gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<Cleanup>,
    /// The session's last lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<String>,
    /// The lines that are likeliest to say why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_lines: Option<Vec<FoundLine>>,
    /// The line at which it waits for input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Whether what is typed there will not be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<bool>,
    /// The text that a watch matched.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// How many events a full queue dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
    /// All of it, for a model.
    pub text: String,
}

/// What an event is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EventKind {
    /// A backgrounded command ended.
    #[default]
    Exit,
    /// It is blocked on input.
    Input,
    /// A watched pattern appeared.
    Match,
    /// A scheduled job fell due.
    Cron,
    /// Events were lost to a full queue.
    Dropped,
}

impl Event {
    /// An event about no session.
    pub fn new(kind: EventKind, text: String) -> Self {
        Self { kind, text, ..Self::default() }
    }
}
