//! The engine's front door.

use std::sync::Arc;

use meanwhile_proc::{Keepers, Ownership};
use parking_lot::Mutex;

use crate::caller::Caller;
use crate::ids::Ids;
use crate::job::{Job, Wake};
use crate::notice::{Notice, Shelf};
use crate::registry::Registry;
use crate::session::Session;
use crate::{Cleanup, Details, ExecRequest, ProcessRequest, Refusal, Reply, Settings, embedded, verbs};

/// Runs commands on this machine, and keeps their sessions.
///
/// Dropping the future of a call cancels it. When the program ends, even by SIGKILL, so does every command.
pub struct Engine {
    pub(crate) registry: Arc<Registry>,
    by_descent: Keepers,
    by_group: Keepers,
    ids: Mutex<Ids>,
    /// Whether a host hears its events and routes its calls.
    is_hosted: bool,
    settings: Settings,
}

impl Default for Engine {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Engine {
    /// An engine whose commands get these settings.
    pub fn new(settings: Settings) -> Self {
        Self { settings, is_hosted: false, ..Self::hosted(|_| {}) }
    }

    /// Runs a command in this process's directory and environment.
    pub async fn exec(&self, request: ExecRequest) -> Reply {
        if let Err(refusal) = embedded::check_exec(&request) {
            return refusal.into();
        }
        let id = self.ids.lock().issue();
        let job = Job { id, owner: String::new(), request, settings: self.settings.clone(), wake: Wake::OnRequest };
        self.run(job, &Caller::current()).await
    }

    /// Reads, feeds, waits on or stops a session.
    pub async fn process(&self, request: ProcessRequest) -> Reply {
        let mut reply = self.act(&request).await.unwrap_or_else(Reply::from);
        reply.details.warnings.splice(..0, request.warnings);
        reply
    }

    /// Stops every session and refuses new ones. Returns the ids of those whose cleanup is uncertain.
    pub async fn shutdown(&self) -> Vec<String> {
        self.registry.close();
        let sessions = self.registry.all();
        sessions.iter().for_each(|session| session.stop());
        let mut uncertain = Vec::new();
        for session in sessions {
            if session.cleaned_up().await == Cleanup::Uncertain {
                uncertain.push(session.facts.id.clone());
            }
        }
        uncertain
    }

    async fn act(&self, request: &ProcessRequest) -> Result<Reply, Refusal> {
        if !self.is_hosted {
            embedded::check_process(request)?;
        }
        verbs::act(self, request).await
    }

    /// The session that a call names.
    pub(crate) fn session(&self, id: &str) -> Result<Arc<Session>, Refusal> {
        let session = self.registry.get(id).filter(|session| session.lock().shelf != Shelf::Removed);
        // A host's engine holds every agent's sessions, and does not know who asks.
        session.ok_or_else(|| verbs::unknown_session(id, (!self.is_hosted).then(|| self.known_ids())))
    }

    /// The sessions that a call can name, newest first.
    pub(crate) fn known_ids(&self) -> Vec<String> {
        let mut sessions = self.registry.all();
        sessions.retain(|session| session.lock().shelf != Shelf::Removed);
        sessions.sort_by_key(|session| std::cmp::Reverse(session.facts.started_at));
        sessions.iter().map(|session| session.facts.id.clone()).collect()
    }

    pub(crate) fn keepers(&self, ownership: Ownership) -> &Keepers {
        if ownership == Ownership::Group { &self.by_group } else { &self.by_descent }
    }
}

/// For a host that chooses ids, settings and callers itself.
#[doc(hidden)]
impl Engine {
    /// An engine that reports to `listener`, which must not call back into it.
    pub fn hosted(listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self {
            registry: Registry::new(Arc::new(listener)),
            by_descent: Keepers::new(Ownership::Auto),
            by_group: Keepers::new(Ownership::Group),
            ids: Mutex::default(),
            is_hosted: true,
            settings: Settings::default(),
        }
    }

    /// Gets a keeper and a thread ready, so that the first command does not wait for them.
    pub async fn warm(&self, ownership: Ownership) {
        // tokio panics if it has no blocking thread and can start none, and a command may soon take the last process.
        drop(tokio::task::spawn_blocking(|| {}));
        self.keepers(ownership).warm().await;
    }

    /// Runs a job. If it starts, the listener hears of its session before this returns or is dropped.
    pub async fn run(&self, mut job: Job, caller: &Caller) -> Reply {
        let mut reply = verbs::exec(self, &mut job, caller).await.unwrap_or_else(Reply::from);
        reply.details.warnings.splice(..0, job.request.warnings);
        reply
    }

    /// The listed sessions among these, as `list` shows them.
    pub async fn summaries(&self, ids: &[String]) -> Vec<Details> {
        verbs::summaries(ids.iter().filter_map(|id| self.registry.get(id)).collect()).await
    }
}
