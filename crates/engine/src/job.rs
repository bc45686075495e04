//! A command with everything that was decided about it before it starts, and the facts that it keeps for life.

use serde::{Deserialize, Serialize};

use crate::name::name_of;
use crate::words::{label, now_ms, shorten};
use crate::{Details, ExecRequest, Host, Settings};

/// A listing shows how a command starts; its author knows the rest.
const SHOWN_COMMAND_CHARS: usize = 2000;
const TITLE_CHARS: usize = 120;

/// An admitted `exec` call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The id of its session.
    pub id: String,
    /// Who its limits are counted against.
    pub owner: String,
    /// The call, with `host` and `node` set to where it really runs.
    pub request: ExecRequest,
    /// Its owner's settings.
    pub settings: Settings,
    /// How its end can reach its owner.
    pub wake: Wake,
}

/// How the end of a backgrounded command can reach its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wake {
    /// The owner is woken, even when idle.
    Pushed,
    /// The owner has to ask.
    OnRequest,
    /// The owner may not use `process`, so nothing may be left running.
    Never,
}

/// What never changes about a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    pub id: String,
    pub owner: String,
    pub name: String,
    pub command: String,
    pub cwd: Option<String>,
    pub host: Host,
    pub node: Option<String>,
    pub pid: Option<u32>,
    pub started_at: u64,
    pub settings: Settings,
}

impl Job {
    /// The facts that are known before it starts.
    pub fn facts(&self) -> Facts {
        let Self { id, owner, request, settings, .. } = self;
        let name = request.title.as_ref().map_or_else(|| name_of(&request.command), |title| label(title, TITLE_CHARS));
        Facts {
            id: id.clone(),
            owner: owner.clone(),
            name,
            command: shorten(&request.command, SHOWN_COMMAND_CHARS),
            cwd: None,
            host: if request.host == Host::Auto { Host::Gateway } else { request.host },
            node: request.node.clone(),
            pid: None,
            started_at: now_ms(),
            settings: settings.clone(),
        }
    }
}

impl Facts {
    /// The facts as result fields, for a session that runs.
    pub fn details(&self) -> Details {
        Details {
            status: crate::Status::Running,
            session_id: Some(self.id.clone()),
            name: Some(self.name.clone()),
            cwd: self.cwd.clone(),
            host: Some(self.host),
            node: self.node.clone(),
            pid: self.pid,
            started_at: Some(self.started_at),
            ..Details::default()
        }
    }
}
