//! Who is calling.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::Caller;

use crate::access::turns::Turn;

/// The agent of a caller that names none.
pub(crate) const MAIN: &str = "main";

/// Long enough for `main@` and any path.
const MAX_AGENT_BYTES: usize = 4200;

/// A caller that has been let in.
#[derive(Clone)]
pub(crate) struct Client {
    /// Whose sessions, events and jobs it has.
    pub agent: String,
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
    /// Where the output of its `exec` goes as it comes, if it wants that.
    pub live: Option<crate::calls::LiveOutput>,
    pub caller: Arc<Caller>,
    /// The revision of the configuration whose warnings it has been given.
    pub warned_of: Arc<AtomicU64>,
}

impl Client {
    pub fn new(agent: String, caller: Arc<Caller>) -> Result<Self, Refusal> {
        check_agent(&agent)?;
        let warned_of = Arc::new(u64::MAX.into());
        Ok(Self {
            agent,
            overseer: false,
            is_admin: false,
            turn: None,
            connection: None,
            thread: None,
            live: None,
            caller,
            warned_of,
        })
    }

    /// The same client, for a call from this thread.
    pub fn in_thread(&self, thread: Option<&str>) -> Self {
        Self { thread: thread.and_then(crate::wakes::thread_id), ..self.clone() }
    }

    /// The one agent whose tasks and jobs it sees, unless it sees all.
    pub fn only_agent(&self) -> Option<String> {
        (!self.overseer).then(|| self.agent.clone())
    }

    pub fn may_see(&self, owner: &str) -> bool {
        self.overseer || self.agent == owner
    }
}

pub(crate) fn check_agent(agent: &str) -> Result<(), Refusal> {
    if agent.trim().is_empty() || agent.len() > MAX_AGENT_BYTES || agent.contains(char::is_control) {
        return Err(Refusal::new("An agent's id must be one short line of text, such as `builder`."));
    }
    Ok(())
}

/// The entry in the configuration that holds for an agent: `main@DIR` is configured as `main`.
pub(crate) fn configured_as(agent: &str) -> &str {
    if agent.starts_with("main@") { MAIN } else { agent }
}
