//! Sandboxes: workers that a backend confines. One lasts for its scope and workspace, until it is idle.
//!
//! A sandbox that cannot start is an error. Nothing here ever falls back to the host.

mod bubblewrap;
mod container;
mod program;
mod workspace;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_engine::hosting::{Caller, Job, Wake, label};
use meanwhile_engine::{ExecRequest, Ownership, Refusal, Status};
use meanwhile_proc::Keepers;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::time::Instant;

pub(crate) use self::program::settle_in;
use self::workspace::Workspace;
use crate::access::{Client, Policy, configured_as};
use crate::config::{Backend, Sandbox, Scope};
use crate::gateway::Gateway;
use crate::worker::wire::Request;
use crate::worker::{Answer, Channel, Lease, Worker};

/// Each costs a few processes. Past this, an idle one makes room.
const MAX_SANDBOXES: usize = 128;

pub(crate) struct Sandboxes {
    keepers: Arc<Keepers>,
    running: Mutex<HashMap<Key, Arc<Running>>>,
    /// The host's folders that any sandbox could write to. What they hold outlasts the sandbox, so they stay here.
    tainted: Mutex<BTreeSet<PathBuf>>,
}

/// Calls with the same key share a sandbox, so a change of configuration makes a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    scope: String,
    workspace: PathBuf,
    config: Sandbox,
}

struct Running {
    worker: Arc<Worker>,
    /// Set once it has answered, and its `setupCommand` has succeeded.
    ready: OnceCell<()>,
}

/// All that a backend needs to start a sandbox.
struct Plan {
    config: Sandbox,
    /// The folder that appears as the workspace, if any does, and whether it is writable.
    mounted: Option<(PathBuf, bool)>,
    /// The backend's own program, and the surroundings that it runs in.
    program: PathBuf,
    caller: Caller,
    /// Folders that must not show, wherever they lie.
    private: Vec<PathBuf>,
}

impl Sandboxes {
    pub fn new() -> Self {
        Self { keepers: Arc::new(Keepers::new(Ownership::Auto)), running: Mutex::default(), tainted: Mutex::default() }
    }

    /// Stops them all, and returns the sessions whose end is not confirmed.
    pub async fn stop_all(&self) -> Vec<String> {
        let all: Vec<_> = self.running.lock().values().cloned().collect();
        futures_util::future::join_all(all.iter().map(|running| running.worker.stop())).await.concat()
    }
}

impl Gateway {
    /// The sandbox for a job, started if need be. The job's directory and environment become those inside.
    pub(crate) async fn sandbox_for(
        self: &Arc<Self>,
        client: &Client,
        policy: &Policy,
        job: &mut Job,
    ) -> Result<Lease, Refusal> {
        let config = policy.sandbox().ok_or_else(|| Refusal::new("This agent has no sandbox."))?;
        let workspace = Workspace::find(self, &client.caller, policy.agent.workspace(), config)?;
        job.request.workdir = Some(workspace.inside(&client.caller, job.request.workdir.as_deref()));
        for (name, value) in &config.docker.env {
            job.request.env.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let scope = match config.scope {
            Scope::Session => &client.agent,
            Scope::Agent => configured_as(&client.agent),
            Scope::Shared => "",
        };
        let key = Key { scope: scope.into(), workspace: workspace.folder.clone(), config: config.clone() };
        let found = self.sandboxes.running.lock().get(&key).filter(|running| running.worker.takes_work()).cloned();
        let running = match found {
            Some(running) => running,
            None => self.start_sandbox(workspace.plan(self, &client.caller, scope)?, key)?,
        };
        let lease = running.worker.lease();
        if let Err(cause) = running.ready.get_or_try_init(|| self.prepare(&running.worker, config, job)).await {
            running.worker.stop().await;
            return Err(Refusal::new(format!("The sandbox could not start, so nothing ran: {cause}")));
        }
        Ok(lease)
    }

    fn start_sandbox(self: &Arc<Self>, plan: Plan, key: Key) -> Result<Arc<Running>, Refusal> {
        let mut all = self.sandboxes.running.lock();
        if all.len() >= MAX_SANDBOXES {
            let full =
                || Refusal::new(format!("{MAX_SANDBOXES} sandboxes are in use, so nothing ran. Kill a session."));
            let (_, idle) = all.extract_if(|_, running| running.worker.is_idle()).next().ok_or_else(full)?;
            tokio::spawn(async move { idle.worker.stop().await });
        }
        let worker = Worker::start(self, watch::channel(true).1, open(plan, self.sandboxes.keepers.clone()));
        let running = Arc::new(Running { worker, ready: OnceCell::new() });
        all.insert(key.clone(), running.clone());

        let (gateway, this) = (self.clone(), running.clone());
        tokio::spawn(async move {
            this.worker.idle_for(Duration::from_millis(key.config.idle_ms)).await;
            this.worker.stop().await;
            gateway.sandboxes.running.lock().retain(|_, other| !Arc::ptr_eq(other, &this));
        });
        Ok(running)
    }

    /// Makes sure that a new sandbox answers, and runs its `setupCommand`.
    async fn prepare(&self, worker: &Worker, config: &Sandbox, job: &Job) -> Result<(), String> {
        let request = match &config.docker.setup_command {
            Some(command) => {
                let mut request = ExecRequest::new(command);
                (request.env, request.max_chars) = (config.docker.env.clone(), 2000);
                let id = self.directory.lock().issue_id();
                Request::Exec(Box::new(Job { id, request, wake: Wake::Never, ..job.clone() }), None)
            }
            None => Request::List(Vec::new()),
        };
        match worker.ask(request, Instant::now()).await {
            Answer::Reply(reply)
                if reply.details.status == Status::Completed && reply.details.exit_code.unwrap_or(0) == 0 =>
            {
                Ok(())
            }
            Answer::Reply(reply) => Err(format!("its setupCommand failed. {}", label(&reply.text(), 2500))),
            Answer::Gone | Answer::Unreachable | Answer::Overloaded => {
                let complaint = worker.ended().await.complaint;
                let remedy = match config.backend {
                    Backend::Bubblewrap => bubblewrap::REMEDY,
                    Backend::Docker | Backend::Podman => container::REMEDY,
                };
                Err(format!(
                    "{}. {remedy}",
                    if complaint.is_empty() { "it ended at once" } else { complaint.trim_end_matches('.') }
                ))
            }
        }
    }
}

async fn open(plan: Plan, keepers: Arc<Keepers>) -> Result<Channel, String> {
    match plan.config.backend {
        Backend::Bubblewrap => bubblewrap::open(plan, &keepers).await,
        Backend::Docker | Backend::Podman => container::open(plan),
    }
}
