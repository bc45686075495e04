//! Sandboxes: workers that a backend confines. One lasts for its scope and workspace, until it is idle.
//!
//! A sandbox that cannot start is an error. Nothing here ever falls back to the host.

mod bubblewrap;
mod codex;
mod container;
mod guard;
mod guarded;
mod program;
mod proxy;
mod system;
mod toolchains;
mod workspace;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use meanwhile_policy::{Admission, AgentId, Backend, CodexSandbox, Sandbox, Scope, Target};
use meanwhile_proc::{Keepers, Ownership};
use meanwhile_session::threads::{LOOK_UP_LIMIT, look_up};
use meanwhile_session::{Caller, SessionId};
use meanwhile_tools::words::label;
use meanwhile_tools::{ExecRequest, FollowUp, Profile, Refusal, RefusalKind, Retention, Voice, plan, render};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::time::Instant;

use self::guard::{Guard, Repository};
pub(crate) use self::program::settle_in;
pub(crate) use self::proxy::hand_out;
use self::proxy::{Opening, Proxy};
pub use self::workspace::Protected;
use self::workspace::{Plan, Workspace};
use crate::channel::Channel;
use crate::wire::{Inherited, Start};
use crate::worker::{Lease, Roster, Worker};

/// Each costs a few processes. Past this, an idle one makes room.
const MAX_SANDBOXES: usize = 128;

/// What a refusal quotes of a `setupCommand` that failed.
const SETUP_OUTPUT_CHARS: usize = 2000;

pub(crate) struct Sandboxes {
    roster: Arc<Roster>,
    keepers: Arc<Keepers>,
    protected: Arc<Protected>,
    /// Absent once they have been shut down.
    running: Arc<Mutex<Option<Table>>>,
}

type Table = HashMap<Key, Arc<Running>>;

/// Calls with the same key share a sandbox, so a change of configuration makes a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Configured {
        scope: String,
        workspace: PathBuf,
        repository: Option<Repository>,
        config: Box<Sandbox>,
        variables: Vec<Option<OsString>>,
    },
    Codex(codex::Key),
    /// One whose protected paths are outdated, and which only finishes its sessions.
    Retired(u64),
}

struct Running {
    worker: Arc<Worker>,
    /// Set once it has answered, and its `setupCommand` has succeeded.
    ready: OnceCell<()>,
    /// Set if it has a writable workspace to protect.
    guard: OnceLock<Arc<Guard>>,
    has_true_mounts: OnceCell<bool>,
    /// Set if it may reach any host.
    proxy: OnceLock<Proxy>,
}

impl Sandboxes {
    pub fn new(roster: Arc<Roster>, protected: Protected) -> Self {
        let keepers = Arc::new(Keepers::new(Ownership::Auto));
        Self { roster, keepers, protected: Arc::new(protected), running: Arc::new(Mutex::new(Some(Table::new()))) }
    }

    /// Whether none has files of its own, which would end with it.
    pub fn hold_nothing(&self) -> bool {
        self.running.lock().iter().flat_map(Table::keys).all(|key| matches!(key, Key::Codex(_)))
    }

    /// Whether this worker is in that sandbox of Codex's.
    pub fn is_in(&self, worker: &Arc<Worker>, sandbox: &CodexSandbox) -> bool {
        self.running.lock().iter().flatten().any(|(key, running)| {
            Arc::ptr_eq(&running.worker, worker) && matches!(key, Key::Codex(key) if key.sandbox == *sandbox)
        })
    }

    /// Stops them all, and returns the sessions whose end is not confirmed.
    pub async fn shut_down(&self) -> Vec<SessionId> {
        let all = self.running.lock().take().unwrap_or_default();
        let stops = all.values().map(|running| async {
            let unconfirmed = running.worker.stop().await;
            if let Some(guard) = running.guard.get() {
                guard.clone().sweep_for_result().await;
            }
            unconfirmed
        });
        futures_util::future::join_all(stops).await.concat()
    }

    /// The sandbox for a command, started if need be, and the command with its directory as it is inside.
    pub async fn lease(&self, admission: Admission, caller: &Arc<Caller>) -> Result<(Lease, Start), Refusal> {
        let Target::Sandbox { config, workspace: named } = admission.target().clone() else {
            return Err(Refusal::new("This agent has no sandbox."));
        };
        let scope = match config.scope {
            Scope::Session => admission.agent(),
            Scope::Agent => admission.agent().entry(),
            Scope::Shared => "",
        };
        for proxy in self.running.lock().iter().flat_map(Table::values).filter_map(|running| running.proxy.get()) {
            proxy.follow(admission.agent(), &config.domains);
        }
        let protected = self.protected.clone();
        let asker = caller.clone();
        let workdir = admission.spec().workdir.clone();
        let (workspace, workdir) = with_paths(move || {
            let workspace = Workspace::find(protected, asker, named.as_deref(), *config)?;
            let workdir = workspace.inside(workdir.as_deref());
            Ok((workspace, workdir))
        })
        .await?;
        let backend = workspace.config.backend;
        let config =
            Box::new(Sandbox { domains: proxy::identity(&workspace.config.domains), ..workspace.config.clone() });
        let variables = if config.toolchains { toolchains::deciding_variables(caller) } else { Vec::new() };
        let folder = workspace.folder.clone();
        let repository = workspace.repository.clone();
        let key = Key::Configured { scope: scope.into(), workspace: folder, repository, config, variables };
        let workspace = Arc::new(workspace);
        let remedy = match backend {
            Backend::Bubblewrap => bubblewrap::REMEDY,
            Backend::Docker | Backend::Podman => container::REMEDY,
        };
        let mut attempts = 1..guarded::ATTEMPTS;
        let lease = loop {
            let (running, _about_to_run) =
                self.find_or_start(key.clone(), workspace.clone(), scope, admission.agent()).await?;
            running.proxy.get().inspect(|proxy| proxy.used_by(admission.agent()));
            let lease = running.lease_when_ready(remedy, &admission).await?;
            // Git in another worktree's sandbox is enough to fail the check.
            match self.check_mounts(&running).await {
                Ok(()) => break lease,
                Err(refusal) if attempts.next().is_none() => return Err(refusal),
                Err(_) => {}
            }
        };
        let is_bounded = backend != Backend::Bubblewrap;
        let inherited = Some(Inherited { umask: caller.umask, resources: caller.resources.clone(), is_bounded });
        let mut spec = admission.into_spec();
        // A state's directory is one inside already, and a relative `workdir` starts there.
        let is_relative = spec.workdir.as_ref().is_none_or(|path| !path.starts_with(['/', '~']));
        if !is_relative || spec.state.as_ref().is_none_or(|state| state.cwd.is_none()) {
            spec.workdir = Some(workdir);
        }
        Ok((lease, Start { spec, inherited }))
    }

    /// The same for Codex's sandbox, which has this machine's paths and the caller's variables.
    pub async fn lease_codex(
        &self,
        sandbox: CodexSandbox,
        admission: Admission,
        caller: &Arc<Caller>,
    ) -> Result<(Lease, Start), Refusal> {
        let key_now = || codex::Key::now(admission.agent(), &sandbox, caller);
        let key = Key::Codex(key_now().await?);
        let lease = match self.find(&key) {
            Some(running) => running.lease_when_ready(codex::REMEDY, &admission).await?,
            None => {
                let open = codex::open(sandbox.clone(), (**caller).clone(), self.keepers.clone());
                let lease =
                    self.start(key.clone(), codex::IDLE, open)?.lease_when_ready(codex::REMEDY, &admission).await?;
                // Codex has just made an empty folder at each protected path that had none.
                self.rename(&key, Key::Codex(key_now().await?));
                lease
            }
        };
        let inherited = Inherited { umask: caller.umask, resources: caller.resources.clone(), is_bounded: false };
        Ok((lease, Start { spec: admission.into_spec(), inherited: Some(inherited) }))
    }

    fn rename(&self, old: &Key, new: Key) {
        if let Some(all) = self.running.lock().as_mut().filter(|all| !all.contains_key(&new))
            && let Some(running) = all.remove(old)
        {
            all.insert(new, running);
        }
    }

    fn find(&self, key: &Key) -> Option<Arc<Running>> {
        self.running.lock().as_ref()?.get(key).filter(|running| running.worker.takes_work()).cloned()
    }

    /// Starts a configured sandbox, with a proxy if its lists need one.
    fn start_planned(
        &self,
        key: Key,
        idle: Duration,
        mut plan: Plan,
        workspace: PathBuf,
        agent: &AgentId,
    ) -> Result<Arc<Running>, Refusal> {
        let domains = plan.config.domains.clone();
        let opening =
            domains.need_a_proxy().then(|| Opening::new(&self.protected.home)).transpose().map_err(|error| {
                Refusal::new(format!(
                    "The sandbox's proxy could not start, so nothing ran: {error}. Try `meanwhile doctor`."
                ))
            })?;
        plan.proxy_socket = opening.as_ref().map(|opening| opening.door.mount());
        let running = self.start(key, idle, open(plan, self.keepers.clone()))?;
        if let Some(opening) = opening {
            let worker = running.worker.clone();
            running.proxy.get_or_init(|| opening.serve(&self.roster, worker, workspace, agent.clone(), domains));
        }
        Ok(running)
    }

    fn start(
        &self,
        key: Key,
        idle: Duration,
        open: impl Future<Output = Result<Channel, String>> + Send + 'static,
    ) -> Result<Arc<Running>, Refusal> {
        let mut all = self.running.lock();
        let stopping =
            || Refusal::of(RefusalKind::Leaving, "Nothing ran: the gateway is stopping. Try again in a moment.");
        let all = all.as_mut().ok_or_else(stopping)?;
        if all.len() >= MAX_SANDBOXES {
            let full =
                || Refusal::new(format!("{MAX_SANDBOXES} sandboxes are in use, so nothing ran. Kill a session."));
            let (_, idle) = all.extract_if(|_, running| running.worker.is_idle()).next().ok_or_else(full)?;
            tokio::spawn(async move { idle.worker.stop().await });
        }
        let worker = Worker::new(&self.roster, watch::channel(true).1, open);
        let running = Arc::new(Running {
            worker,
            ready: OnceCell::new(),
            guard: OnceLock::new(),
            has_true_mounts: OnceCell::new(),
            proxy: OnceLock::new(),
        });
        all.insert(key, running.clone());

        let table = self.running.clone();
        let this = running.clone();
        tokio::spawn(async move {
            this.worker.idle_for(idle).await;
            this.worker.stop().await;
            table.lock().iter_mut().for_each(|all| all.retain(|_, other| !Arc::ptr_eq(other, &this)));
        });
        Ok(running)
    }
}

impl Running {
    async fn lease_when_ready(&self, remedy: &str, admission: &Admission) -> Result<Lease, Refusal> {
        let lease = self.worker.lease();
        if let Err(cause) = self.ready.get_or_try_init(|| prepare(&self.worker, remedy, admission.setup())).await {
            self.worker.stop().await;
            return Err(Refusal::new(format!("The sandbox could not start, so nothing ran: {cause}")));
        }
        Ok(lease)
    }
}

async fn with_paths<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    look_up(work).await.unwrap_or_else(|| Err(gave_up()))
}

fn gave_up() -> Refusal {
    Refusal::new(format!(
        "Nothing ran: the sandbox gave up after {LOOK_UP_LIMIT:?}. \
         Check that the disks or mounts of its workspace, of its binds and of PATH answer."
    ))
}

/// Makes sure that a new sandbox answers, and runs its `setupCommand`.
async fn prepare(worker: &Arc<Worker>, remedy: &str, setup: Option<Admission>) -> Result<(), String> {
    if worker.snapshots(Vec::new()).await.is_some() {
        return match setup {
            Some(setup) => {
                set_up(worker, setup).await.map_err(|said| format!("its setupCommand failed. {}", label(&said, 2500)))
            }
            None => Ok(()),
        };
    }
    let complaint = worker.ended().await.complaint;
    Err(format!(
        "{}. {remedy}",
        if complaint.is_empty() { "it ended at once" } else { complaint.trim_end_matches('.') }
    ))
}

/// Runs a `setupCommand` to its end. The listener releases its session, which no agent owns.
async fn set_up(worker: &Arc<Worker>, setup: Admission) -> Result<(), String> {
    struct StopOnDrop<'a>(&'a Worker, &'a SessionId);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.stop_session(self.1);
        }
    }
    let mut call = ExecRequest::new("setupCommand");
    call.max_chars = SETUP_OUTPUT_CHARS;
    let profile =
        Profile::new(format!("setup-{:x}", fastrand::u64(..)).as_str().into(), &call, setup.settings().clone());
    let request = plan::exec(&call, &profile.settings, FollowUp::Never).await.map_err(|refusal| refusal.to_string())?;
    let _stop = StopOnDrop(worker, &profile.id);
    let started = async {
        worker
            .start(&profile.id, Start { spec: setup.into_spec(), inherited: None }, request)?
            .answer(Instant::now())
            .await
    };
    let answer = started.await.ok().flatten().ok_or("The sandbox ended while it ran.")?;
    if answer.snapshot.life.outcome().is_some_and(|outcome| outcome.succeeded()) {
        return Ok(());
    }
    let reply = render::exec(Voice::Model, &profile, &call, answer, Retention::Removed, FollowUp::Never);
    Err(reply.map_or_else(|refusal| refusal.to_string(), |reply| reply.text()))
}

async fn open(plan: Plan, keepers: Arc<Keepers>) -> Result<Channel, String> {
    match plan.config.backend {
        Backend::Bubblewrap => bubblewrap::open(plan, &keepers).await,
        Backend::Docker | Backend::Podman => container::open(plan).await,
    }
}
