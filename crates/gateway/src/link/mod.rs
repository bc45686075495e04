//! The link between meanwhile's own clients and the gateway: lines of JSON on its Unix socket.
//!
//! Many calls share one connection, each with its own id. The caller's surroundings are sent once, and the end of the
//! connection cancels its calls and frees its events. A client of any version must be able to say `Hello`, `Status`
//! and `Stop`, so those never change.

mod admit;
mod client;
mod server;
mod start;

use std::path::PathBuf;

use meanwhile_engine::hosting::Caller;
use meanwhile_engine::{Details, Reply};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::client::{Answers, Link};
pub(crate) use self::server::{serve, turn_away};
pub use self::start::Connector;
pub use crate::access::tokens::TokenOp;

/// Room for a request and its envelope.
const MAX_LINE_BYTES: usize = crate::MAX_REQUEST_BYTES + (64 << 10);

/// Calls at once on one connection.
const MAX_OPEN_ASKS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Ask<T> {
    id: u64,
    op: T,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    id: u64,
    /// Whether further answers follow.
    more: bool,
    reply: Reply,
}

/// What a client can ask.
#[derive(Debug, Serialize, Deserialize)]
pub enum Op {
    /// Introduces the client. It comes first.
    Hello(Box<Hello>),
    /// Gives up the ask with the same id.
    Cancel,
    /// The gateway's state.
    Status,
    /// Stops the gateway, and answers when its trees are gone.
    Stop,
    /// Takes or renews a lease during which nothing starts.
    Suspend {
        /// Whether to take it while commands still run.
        drain: bool,
        /// Whether to pass over sessions whose cleanup is uncertain.
        force: bool,
    },
    /// Ends that lease.
    Resume,
    /// Restarts the gateway once nothing runs. Until then, each answer says what blocks it.
    Restart {
        /// How long to wait.
        deadline_ms: u64,
        /// Whether to pass over sessions whose cleanup is uncertain.
        force: bool,
    },
    /// Waits for the text of the agent's next wake. The answer is empty if none can come.
    AwaitWake {
        /// Who waits. Each conversation hears of an event once.
        conversation: String,
    },
    /// The agent's tool definitions.
    Tools,
    /// The record of backgrounded commands.
    Tasks {
        /// How many at most.
        limit: usize,
    },
    /// Serves the page, and makes a link to it.
    Page {
        /// Its port, if not any free one.
        port: Option<u16>,
    },
    /// Manages bearer tokens.
    Token(TokenOp),
    /// Manages nodes and environments.
    Nodes(crate::node::NodeOp),
    /// A tool call.
    Call {
        /// The tool's name.
        tool: String,
        /// Its arguments, unchecked.
        arguments: Value,
        /// The client's conversation that it came from.
        thread: Option<String>,
    },
    /// An `exec` call. Each answer before the last is a piece of its output, and the last has the rest as its `view`.
    LiveExec {
        /// Its arguments, unchecked.
        arguments: Value,
        /// Whether the output goes to a terminal, which can redraw an unfinished line.
        unfinished: bool,
    },
    /// A `process` request from a person, which consumes nothing.
    Onlook(Box<meanwhile_engine::ProcessRequest>),
    /// Checks the configuration, ownership, ptys, sandboxes and nodes.
    Doctor,
    /// The queued events, an answer each, then an empty answer.
    Events {
        /// Whether to go on with new events and heartbeats.
        follow: bool,
    },
}

impl Op {
    /// What it does, if only an admin may ask for it. There is no wildcard, so that a new one has to say.
    fn for_admins(&self) -> Option<&'static str> {
        match self {
            Self::Suspend { .. } | Self::Resume | Self::Restart { .. } => Some("suspend or restart the gateway"),
            Self::Page { .. } => Some("open the page"),
            Self::Token(_) => Some("manage tokens"),
            Self::Nodes(_) => Some("manage nodes"),
            Self::Doctor => Some("check the gateway"),
            Self::Hello(_) | Self::Cancel | Self::Status | Self::Stop | Self::Tools | Self::Tasks { .. } => None,
            Self::Call { .. } | Self::LiveExec { .. } | Self::Onlook(_) => None,
            Self::AwaitWake { .. } | Self::Events { .. } => None,
        }
    }
}

/// Who a client is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    version: String,
    /// Absent for a person at the command line.
    agent: Option<String>,
    config: Option<PathBuf>,
    token: Option<String>,
    caller: Caller,
    /// Whether it would start a gateway, should this one leave.
    can_start: bool,
}

/// The answer to something other than a tool call: text for a person, and an object for `--json`.
pub fn report(text: impl Into<String>, fields: Value) -> Reply {
    let mut details = Details::default();
    details.other.insert("report".into(), fields);
    Reply::saying(text, details)
}

/// The object of a [`report`].
pub fn reported(reply: &Reply) -> &Value {
    reply.details.other.get("report").unwrap_or(&Value::Null)
}
