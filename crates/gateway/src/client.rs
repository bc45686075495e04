//! Who is calling.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use meanwhile_hosts::Home;
use meanwhile_policy::{AgentId, ClientSettings, Codex, Policy};
use meanwhile_session::Caller;
use meanwhile_tools::Voice;
use tokio::sync::mpsc;

use crate::login::{Login, codex_home};
use crate::turns::Turn;

/// Longer than any client's id for a conversation.
const MAX_THREAD_BYTES: usize = 128;

/// A caller that has been let in.
#[derive(Clone)]
pub struct Client {
    /// Whose sessions, events and jobs it has.
    pub agent: AgentId,
    /// Whether it also sees, feeds and stops other agents' sessions.
    pub overseer: bool,
    /// Whether it may manage the gateway: a local client, or one with an admin token.
    pub is_admin: bool,
    /// The turn that its call belongs to. Without one, the call is a turn of its own.
    pub turn: Option<Arc<Turn>>,
    /// Its connection, which gets the events of the commands that it starts for as long as it lasts.
    pub connection: Option<u64>,
    /// The conversation that its call came from, for a client that says.
    pub thread: Option<String>,
    /// The `clientInfo.name` of the MCP client that its call came from.
    pub mcp_name: Option<Arc<str>>,
    /// The protections of the Codex that its call came from.
    pub codex: Option<Arc<Codex>>,
    /// Where the output of its `exec` goes as it comes, if it wants that.
    pub live: Option<LiveOutput>,
    pub caller: Arc<Caller>,
    /// What fills the environment of its commands on this machine, if it is an MCP client with a bare one.
    pub login: Option<Arc<Login>>,
    /// The revision of the configuration whose warnings it has been given.
    pub warned_of: Arc<AtomicU64>,
    pub voice: Voice,
    /// Whether it may answer an approval: an admin who is not inside a session.
    pub may_approve: bool,
    /// Where a question goes when one of its calls needs a person, if it can pass that on.
    pub questions: Option<mpsc::Sender<Question>>,
    /// Whether it is a subcommand such as `meanwhile exec`, whose output a script may redirect.
    pub is_command_line: bool,
    /// A warning about limits that its commands inherit from the gateway, and that it does not have itself.
    pub inherited: Option<Arc<str>>,
}

/// What an MCP client says of itself with a call.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct McpOrigin {
    /// Its conversation.
    pub thread: Option<String>,
    /// Its `clientInfo.name`.
    pub mcp_name: Option<String>,
    /// Its protections, if it is Codex.
    pub codex: Option<Codex>,
}

/// What a person is asked.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub approval_id: String,
    /// The whole command, with its directory, host and variables, made safe to show.
    pub message: String,
    /// Whether "always" would store a rule.
    pub can_remember: bool,
}

/// What comes ahead of an `exec`'s result.
pub enum Piece {
    Output(String),
    /// Why its host is not ready.
    Pending(String),
}

/// A caller who wants an `exec`'s output as it comes.
#[derive(Clone)]
pub struct LiveOutput {
    pub pieces: mpsc::Sender<Piece>,
    /// Whether it goes to a terminal, which can redraw an unfinished line.
    pub unfinished: bool,
}

impl Client {
    /// This agent and no other, in these surroundings.
    pub fn new(agent: AgentId, caller: Arc<Caller>) -> Self {
        Self {
            agent,
            overseer: false,
            is_admin: false,
            turn: None,
            connection: None,
            thread: None,
            mcp_name: None,
            codex: None,
            live: None,
            caller,
            login: None,
            warned_of: Arc::new(u64::MAX.into()),
            voice: Voice::Model,
            may_approve: false,
            questions: None,
            is_command_line: false,
            inherited: None,
        }
    }

    /// The same client, for a call with this origin.
    pub fn calling_from(&self, origin: &McpOrigin) -> Self {
        Self {
            thread: origin.thread.as_deref().and_then(thread_id),
            mcp_name: origin.mcp_name.as_deref().map(Into::into),
            codex: origin.codex.as_ref().map(|said| Arc::new(self.believed(said))),
            ..self.clone()
        }
    }

    /// The program that a call names runs outside all rules and sandboxes, so only an admin may name one.
    fn believed(&self, said: &Codex) -> Codex {
        let codex = Codex { home: codex_home(&self.caller), ..said.clone() };
        let directory = self.caller.cwd.clone().map(Into::into);
        if self.is_admin {
            Codex { directory: codex.directory.clone().or(directory), ..codex }
        } else {
            Codex { program: None, directory, ..codex }
        }
    }

    /// Its Codex, unless the user has lifted that one's protections.
    pub(crate) fn followed_codex(&self, policy: &Policy) -> Option<&Arc<Codex>> {
        self.codex.as_ref().filter(|_| policy.agent.follows_client())
    }

    /// The client as its commands on this machine know it, and a warning about the user's start-up files.
    pub(crate) async fn logged_in(&self, policy: &Policy) -> (Cow<'_, Self>, Option<String>) {
        let Some(login) = self.login.as_ref().filter(|_| policy.agent.takes_login_env()) else {
            return (Cow::Borrowed(self), None);
        };
        // Only Codex names its threads.
        let (filled, warning) = login.fill(&self.caller, self.thread.is_some()).await;
        let with = |caller| Cow::Owned(Self { caller: Arc::new(caller), ..self.clone() });
        (filled.map_or(Cow::Borrowed(self), with), warning)
    }

    /// Where its own settings are, if it is a program whose settings can restrict a shell.
    pub(crate) fn settings(&self, home: &Home) -> Option<ClientSettings> {
        ClientSettings::of(self.mcp_name.as_deref()?, &self.caller, home.path())
    }

    /// The client in the directory where its own shell would start.
    pub(crate) fn in_workspace(&self, policy: &Policy) -> Cow<'_, Self> {
        let Some(workspace) = policy.client_workspace() else { return Cow::Borrowed(self) };
        let caller = Caller { cwd: Some(workspace.into()), ..(*self.caller).clone() };
        Cow::Owned(Self { caller: Arc::new(caller), ..self.clone() })
    }

    /// The one agent whose tasks and jobs it sees, unless it sees all.
    pub(crate) fn only_agent(&self) -> Option<String> {
        (!self.overseer).then(|| self.agent.to_string())
    }

    pub fn may_see(&self, owner: &AgentId) -> bool {
        self.overseer || self.agent == *owner
    }
}

/// The id of a client's thread, unless it is more than an id. It becomes an argument of the user's program.
pub(crate) fn thread_id(text: &str) -> Option<String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    (is_plain && (1..=MAX_THREAD_BYTES).contains(&text.len()) && !text.starts_with('-')).then(|| text.into())
}
