//! What `process` can be asked to do, as values.

use meanwhile_proc::Signal;
use meanwhile_session::{Form, Input};
use meanwhile_term::Stream;
use serde::{Deserialize, Serialize};

use super::{Condition, DEFAULT_MAX_CHARS};

/// Under the 60 s after which some clients give up on a call.
pub(crate) const DEFAULT_WAIT_MS: u64 = 50_000;

/// Something to do with a session. The fields are those of the `process` tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessRequest {
    /// The session; empty for an action that needs none.
    pub session_id: String,
    /// What to do.
    pub action: Action,
    /// The prompt that input answers. If that has gone, nothing is sent.
    #[serde(default)]
    pub prompt_id: Option<String>,
    /// The most output in the result.
    pub max_chars: usize,
    /// Tells a `maxChars` of 30,000 from the default.
    #[serde(default)]
    pub(super) gave_max_chars: bool,
    /// The most sessions in a listing.
    pub limit: Option<usize>,
    /// What the result should warn of.
    pub warnings: Vec<String>,
}

impl ProcessRequest {
    /// Does the action with every default.
    pub fn new(session_id: impl Into<String>, action: Action) -> Self {
        let session_id = session_id.into();
        Self {
            session_id,
            action,
            prompt_id: None,
            max_chars: DEFAULT_MAX_CHARS,
            gave_max_chars: false,
            limit: None,
            warnings: Vec::new(),
        }
    }

    /// Sends its input only while the session is at this prompt, if one is given.
    #[must_use]
    pub fn answering(self, prompt_id: Option<String>) -> Self {
        Self { prompt_id, ..self }
    }

    pub(crate) fn max_failure_chars(&self) -> Option<usize> {
        super::max_failure_chars(self.max_chars, self.gave_max_chars)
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
    /// Asks for an event when this regular expression first matches. It needs a gateway.
    Watch(String),
    /// Reads the terminal.
    Screen,
    /// Sets the terminal's columns, rows or both.
    Resize(Option<u16>, Option<u16>),
    /// Lists its processes and ports.
    Inspect,
    /// Opens this port of it, or its only one, on the gateway's machine.
    Forward(Option<u16>),
    /// Gives a viewer a frame, as soon as it would differ from the revision that they have seen.
    #[doc(hidden)]
    View { seen: Option<u64>, form: Form },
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
