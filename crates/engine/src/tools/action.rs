//! What `process` can be asked to do, as values.

use meanwhile_proc::Signal;
use meanwhile_term::Stream;
use serde::{Deserialize, Serialize};

use super::{Condition, DEFAULT_MAX_CHARS};

/// Under the 60 s after which some clients give up on a call.
pub(super) const DEFAULT_WAIT_MS: u64 = 50_000;

/// Something to do with a session. The fields are those of the `process` tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessRequest {
    /// The session; empty for an action that needs none.
    pub session_id: String,
    /// What to do.
    pub action: Action,
    /// The most output in the result.
    pub max_chars: usize,
    /// Whether the caller only looks on, and so leaves output and prompts unread for the session's owner.
    #[doc(hidden)]
    pub onlooker: bool,
    /// What the result should warn of.
    #[doc(hidden)]
    pub warnings: Vec<String>,
}

impl ProcessRequest {
    /// Does the action with every default.
    pub fn new(session_id: impl Into<String>, action: Action) -> Self {
        let session_id = session_id.into();
        Self { session_id, action, max_chars: DEFAULT_MAX_CHARS, onlooker: false, warnings: Vec::new() }
    }
}

/// What `process` can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    /// Lists the sessions.
    List,
    /// Takes the new output, waiting up to this many milliseconds for some.
    Poll(u64),
    /// Reads a page of the output.
    Log(Lines),
    /// Sends input, and perhaps waits for what follows.
    Send(Input, Option<Wait>),
    /// Stops the session.
    Kill,
    /// Sends a signal to all its processes.
    Signal(Signal),
    /// Forgets a finished session.
    Clear,
    /// Stops and forgets a session.
    Remove,
    /// Waits, then takes the new output.
    Wait(Wait),
    /// Asks for an event when this regular expression first matches.
    #[doc(hidden)]
    Watch(String),
    /// Reads the terminal.
    Screen,
    /// Sets the terminal's columns, rows or both.
    Resize(Option<u16>, Option<u16>),
    /// Lists its processes and ports.
    Inspect,
    /// Gives a viewer a frame, as soon as it would differ from the revision that they have seen.
    #[doc(hidden)]
    View { seen: Option<u64>, form: crate::verbs::Form },
}

/// What an action does to its session, which decides its fate while the session's node is unreachable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It is answered from what was last heard.
    Reads,
    /// It is refused, because it must not happen at some unknown later time.
    Changes,
    /// It is queued.
    Stops,
}

/// What a host must know of each action. There are no wildcards, so that a new action has to answer each question.
#[doc(hidden)]
impl Action {
    pub fn effect(&self) -> Effect {
        match self {
            Self::List | Self::Poll(_) | Self::Wait(_) | Self::Log(_) => Effect::Reads,
            Self::Screen | Self::Inspect | Self::View { .. } => Effect::Reads,
            Self::Send(..) | Self::Signal(_) | Self::Resize(..) | Self::Watch(_) | Self::Clear => Effect::Changes,
            Self::Kill | Self::Remove => Effect::Stops,
        }
    }

    /// How long it may wait, if it waits.
    pub fn patience_ms(&mut self) -> Option<&mut u64> {
        match self {
            Self::Poll(timeout_ms) => Some(timeout_ms),
            Self::Wait(wait) | Self::Send(_, Some(wait)) => Some(&mut wait.timeout_ms),
            Self::Send(_, None) | Self::Signal(_) | Self::Resize(..) | Self::Watch(_) => None,
            Self::List | Self::Log(_) | Self::Screen | Self::Inspect | Self::View { .. } => None,
            Self::Kill | Self::Clear | Self::Remove => None,
        }
    }

    /// Whether it takes the output that it gives, so that no later poll has it.
    pub fn takes_output(&self) -> bool {
        match self {
            Self::Poll(_) | Self::Wait(_) | Self::Send(_, Some(_)) => true,
            Self::Send(_, None) | Self::Signal(_) | Self::Resize(..) | Self::Watch(_) => false,
            Self::List | Self::Log(_) | Self::Screen | Self::Inspect | Self::View { .. } => false,
            Self::Kill | Self::Clear | Self::Remove => false,
        }
    }
}

/// The lines that `log` shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lines {
    /// The first, from 0.
    pub offset: Option<u64>,
    /// How many.
    pub limit: Option<u64>,
    /// Only those that match this regular expression.
    pub pattern: Option<String>,
    /// And this many around each.
    pub context: usize,
    /// Only those of this stream.
    pub stream: Option<Stream>,
}

/// What is sent to a session. The fields are the tool's arguments of the same names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// Text as it is, and perhaps the end of input.
    Write { data: String, eof: bool },
    /// Text, then bytes, then named keys.
    Keys { literal: String, hex: Vec<String>, keys: Vec<String> },
    /// Text, then Enter.
    Submit(String),
    /// Text, perhaps marked as a paste.
    Paste { text: String, bracketed: bool },
    /// What a person typed, who is already watching the screen.
    #[doc(hidden)]
    Typed(Vec<u8>),
}

/// A condition, and how long to wait for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// What ends the wait.
    pub condition: Condition,
    /// When to give up.
    pub timeout_ms: u64,
}

impl Wait {
    /// Waits for the condition as long as `process` does by default.
    pub fn until(condition: Condition) -> Self {
        Self { condition, timeout_ms: DEFAULT_WAIT_MS }
    }
}
