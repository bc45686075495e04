//! How meanwhile's own clients talk to the gateway: lines of JSON on its Unix socket.
//!
//! Many calls share one connection, each with its own id. The caller's surroundings are sent once, and the end of the
//! connection cancels its calls and frees its events. A client of any version must be able to say `Hello`, `Status`,
//! `Stop` and `Restart`, so those only ever gain fields that can be left out.

mod admit;
mod answer;
mod client;
mod connector;
mod launch;
mod relay;
mod server;
mod succession;

use std::path::PathBuf;

use meanwhile_gateway::{Consent, McpOrigin, NodeOp, Question, TokenOp, report, reported};
use meanwhile_proc::Confinement;
use meanwhile_session::Caller;
use meanwhile_tools::{ProcessRequest, Reply, Voice};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use self::client::{GatewaySocket, Responses};
pub use self::connector::Connector;
pub(crate) use self::connector::Occupant;
pub use self::relay::Relay;
pub(crate) use self::server::{SocketServer, turn_away};
use crate::json::{Limits, MAX_REQUEST_BYTES};

/// Room for a request and its envelope. Each byte of a caller's environment is a value; arguments are counted again.
const LINE_LIMITS: Limits = Limits { bytes: MAX_REQUEST_BYTES + (64 << 10), values: 4 << 20 };

/// The id of a gateway's last response, which says that it never read the asks that it has not answered.
const FAREWELL_ID: u64 = 0;

/// Calls at once on one connection.
const MAX_OPEN_ASKS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Ask<T> {
    id: u64,
    op: T,
}

#[derive(Serialize, Deserialize)]
struct Response {
    id: u64,
    /// Whether further responses follow.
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
        /// The shell command that makes such a link again, without its `--port`.
        command: Option<String>,
    },
    /// Manages bearer tokens.
    Token(TokenOp),
    /// Manages nodes and environments.
    Nodes(NodeOp),
    /// A tool call.
    Call {
        /// The tool's name.
        tool: String,
        /// Its arguments, unchecked.
        arguments: Box<RawValue>,
        /// What its MCP client says of itself.
        #[serde(default)]
        origin: McpOrigin,
        /// Whether an [`ApprovalNotice`] comes first if the call needs approval.
        #[serde(default)]
        with_questions: bool,
    },
    /// A call from a client's sandbox. A gateway that is too old to keep it there must not understand it.
    Confined(Box<Op>),
    /// An `exec` call. Each answer before the last is an [`ApprovalNotice`] or a piece of its output, and the last has the
    /// rest as its `view`.
    LiveExec {
        /// Its arguments, unchecked.
        arguments: Box<RawValue>,
        /// Whether the output goes to a terminal, which can redraw an unfinished line.
        unfinished: bool,
    },
    /// A `process` request from a person, which consumes nothing.
    Onlook(Box<ProcessRequest>),
    /// Checks the configuration, ownership, ptys, sandboxes and nodes.
    Doctor,
    /// The queued events, an answer each, then an empty answer.
    Events {
        /// Whether to go on with new events and heartbeats.
        follow: bool,
    },
    /// The commands that wait for approval.
    Approvals,
    /// Approves or denies one.
    Answer {
        /// The approval.
        id: String,
        /// What the person said.
        consent: Consent,
        /// Whether an MCP client asked them.
        was_elicited: bool,
    },
    /// Waits until one no longer waits.
    AwaitAnswer {
        /// The approval.
        id: String,
    },
    /// The rules that approvals have stored.
    Rules,
    /// Removes one.
    RemoveRule {
        /// The rule.
        id: i64,
    },
    /// Judges an `exec` call, and runs nothing.
    CheckRules {
        /// Its arguments, unchecked.
        arguments: Box<RawValue>,
    },
    /// The audit trail.
    Audit {
        /// How many decisions at most.
        limit: usize,
    },
}

/// Word that a call waits for approval.
#[derive(Serialize, Deserialize)]
pub struct ApprovalNotice {
    /// What a person is to be asked.
    pub question: Question,
    /// Whether this client may answer.
    pub may_approve: bool,
}

impl ApprovalNotice {
    /// What a response before a call's last says, if it is this.
    pub fn of(part: &Reply) -> Option<Self> {
        Self::deserialize(reported(part).get("waiting")?).ok()
    }

    fn into_part(self) -> Reply {
        report("", json!({"waiting": self}))
    }
}

impl Op {
    /// A call of this tool.
    pub fn call(tool: impl Into<String>, arguments: &Value) -> Self {
        Self::Call { tool: tool.into(), arguments: raw(arguments), origin: McpOrigin::default(), with_questions: false }
    }

    /// The same call, from an MCP client.
    pub(crate) fn with_origin(mut self, said: McpOrigin) -> Self {
        let is_confined = said.codex.as_ref().is_some_and(|codex| codex.is_restricted);
        if let Self::Call { origin, .. } = &mut self {
            *origin = said;
        }
        if is_confined { Self::Confined(self.into()) } else { self }
    }

    /// The same call, which may first answer with an [`ApprovalNotice`].
    pub fn with_questions(mut self, wanted: bool) -> Self {
        if let Self::Call { with_questions, .. } = &mut self {
            *with_questions = wanted;
        }
        self
    }

    /// A check of what the rules say to this `exec`.
    pub fn check_rules(arguments: &Value) -> Self {
        Self::CheckRules { arguments: raw(arguments) }
    }

    /// An `exec` whose output comes as it is written.
    pub fn live_exec(arguments: &Value, unfinished: bool) -> Self {
        Self::LiveExec { arguments: raw(arguments), unfinished }
    }

    /// What it does, if only an admin may ask for it. There is no wildcard, so that a new one has to say.
    fn for_admins(&self) -> Option<&'static str> {
        match self {
            Self::Suspend { .. } | Self::Resume | Self::Restart { .. } => Some("suspend or restart the gateway"),
            Self::Page { .. } => Some("open the page"),
            Self::Token(_) => Some("manage tokens"),
            Self::Nodes(_) => Some("manage nodes"),
            Self::Doctor => Some("check the gateway"),
            Self::RemoveRule { .. } => Some("remove rules"),
            Self::AwaitAnswer { .. } => Some("follow approvals"),
            Self::Approvals | Self::Answer { .. } | Self::Rules | Self::CheckRules { .. } | Self::Audit { .. } => None,
            Self::Hello(_) | Self::Cancel | Self::Status | Self::Stop | Self::Tools | Self::Tasks { .. } => None,
            Self::Call { .. } | Self::Confined(_) | Self::LiveExec { .. } | Self::Onlook(_) => None,
            Self::AwaitWake { .. } | Self::Events { .. } => None,
        }
    }
}

fn raw(arguments: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(arguments).unwrap_or_default()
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
    /// Whether it is `serve`, which wants the home for itself.
    #[serde(default)]
    takes_over: bool,
    /// Whether it serves an MCP client, which may have passed on a bare environment.
    #[serde(default)]
    is_mcp: bool,
    #[serde(default)]
    voice: Voice,
    /// Whether it is a subcommand such as `exec`.
    #[serde(default)]
    is_command_line: bool,
    confinement: Option<Confinement>,
}
