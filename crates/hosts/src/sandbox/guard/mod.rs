//! Keeps a sandbox from planting, in a writable workspace, what Git or a client would later run outside.
//!
//! What exists is mounted read-only. A mount on a path that does not exist would leave litter, so what appears while
//! commands run is moved away instead. What appears while none runs is the user's, and the next sandbox mounts it.

mod baseline;
mod git;
mod remounter;
mod repository;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use meanwhile_session::threads::{LOOK_UP_LIMIT, look_up};
use meanwhile_tools::words::label;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

pub(super) use self::baseline::Baseline;
pub(super) use self::remounter::Remounter;
pub(super) use self::repository::{Repository, linked_trees};
use crate::worker::Worker;

const SWEEP_INTERVAL: Duration = Duration::from_millis(250);

/// How long a result waits for a sweep, which then goes on without it.
const RESULT_PATIENCE: Duration = Duration::from_secs(2);

const MAX_TOLD: usize = 8;
const TOLD_CHARS: usize = 500;

const RULE: &str = "The sandbox keeps Git's hooks and configuration and the clients' settings read-only, since they \
                    run programs outside it. Commits and pushes work. Ask the user to make such a change, or to set \
                    the sandbox's protectSettings to false.";

const SUCCESSION: &str = "Git's or a client's settings were changed outside, so this is a new sandbox, with a new /tmp \
                          and loopback. Sessions that still run stay in the old one: restart a server to reach it.";

pub(super) struct Guard {
    folder: PathBuf,
    /// That folder, and its repository if that lies outside.
    pub roots: Vec<PathBuf>,
    worker: Arc<Worker>,
    baseline: Arc<tokio::sync::Mutex<Baseline>>,
    /// The last steps of the paths that are mounted.
    names: BTreeSet<String>,
    /// Whether a command may have run since the last sweep. It changes only while the baseline is locked.
    is_dirty: AtomicBool,
    /// Who has run commands here, and so may hear of the workspace.
    agents: Mutex<BTreeSet<String>>,
    /// What sweeps have done that no result has told yet.
    untold: Mutex<Vec<String>>,
    /// Set until a result has said that this sandbox took the place of another.
    is_successor: AtomicBool,
}

impl Guard {
    pub fn start(folder: PathBuf, baseline: Baseline, worker: Arc<Worker>) -> Arc<Self> {
        let names = baseline.mounts().iter().filter_map(|(it, _)| Some(it.file_name()?.to_str()?.to_owned())).collect();
        let guard = Arc::new(Self {
            folder,
            roots: baseline.roots(),
            worker,
            baseline: Arc::new(baseline.into()),
            names,
            is_dirty: AtomicBool::new(false),
            agents: Mutex::default(),
            untold: Mutex::default(),
            is_successor: AtomicBool::new(false),
        });
        tokio::spawn(guard.clone().watch());
        guard
    }

    async fn watch(self: Arc<Self>) {
        while !self.worker.has_ended() {
            self.worker.until(|| self.is_dirty() || !self.worker.is_idle() || self.worker.has_ended()).await;
            sleep(SWEEP_INTERVAL).await;
            self.clone().sweep().await;
        }
        self.sweep().await;
    }

    pub fn is_dirty(&self) -> bool {
        self.is_dirty.load(Ordering::SeqCst)
    }

    /// Whether its commands can write to any part of these folders.
    pub fn overlaps(&self, folders: &[PathBuf]) -> bool {
        folders.iter().any(|folder| self.roots.iter().any(|root| root.starts_with(folder) || folder.starts_with(root)))
    }

    pub fn serves(&self, agent: &str) -> bool {
        self.agents.lock().contains(agent)
    }

    /// `None` if the workspace does not answer.
    async fn with_baseline<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self, &mut Baseline) -> T + Send + 'static,
    ) -> Option<T> {
        let mut baseline = timeout(LOOK_UP_LIMIT, self.baseline.clone().lock_owned()).await.ok()?;
        look_up(move || work(&self, &mut baseline)).await
    }

    /// Whether the sandbox still protects all that it should, so that a command may run. The caller holds a lease.
    pub async fn admit(self: Arc<Self>, agent: &str) -> Option<bool> {
        self.agents.lock().insert(agent.into());
        self.with_baseline(|guard, baseline| {
            let has_no_news = if guard.is_dirty() {
                guard.tell(baseline.sweep());
                true
            } else {
                baseline.mend();
                baseline.newcomers().is_empty()
            };
            let holds = has_no_news && baseline.is_in_force();
            guard.is_dirty.fetch_or(holds, Ordering::SeqCst);
            holds
        })
        .await
    }

    /// Whether the backend has mounted what was surveyed, and not a link that another sandbox slipped in meanwhile.
    pub async fn is_untouched(self: Arc<Self>) -> bool {
        self.with_baseline(|_, baseline| baseline.is_untouched()).await == Some(true)
    }

    pub async fn sweep(self: Arc<Self>) {
        if !self.is_dirty() {
            return;
        }
        self.with_baseline(|guard, baseline| {
            if guard.is_dirty() {
                let is_last = guard.worker.runs_nothing();
                guard.tell(baseline.sweep());
                guard.is_dirty.store(!is_last, Ordering::SeqCst);
            }
        })
        .await;
    }

    pub async fn sweep_for_result(self: Arc<Self>) {
        let _ = timeout(RESULT_PATIENCE, self.sweep()).await;
    }

    fn tell(&self, done: Vec<String>) {
        let mut untold = self.untold.lock();
        for deed in done.iter().map(|deed| label(deed, TOLD_CHARS)) {
            if untold.len() < MAX_TOLD && !untold.contains(&deed) {
                tracing::warn!("in the workspace {:?}, {deed}", self.folder);
                untold.push(deed);
            }
        }
    }

    /// Takes over what the guard of an outdated sandbox had yet to tell.
    pub fn succeed(&self, old: &Self) {
        let untold = std::mem::take(&mut *old.untold.lock());
        self.untold.lock().extend(untold);
        self.is_successor.store(true, Ordering::SeqCst);
    }

    /// What a result with this output has to say of protected paths.
    pub fn remarks(&self, output: &str) -> impl Iterator<Item = String> + use<> {
        let succession = self.is_successor.swap(false, Ordering::SeqCst).then(|| SUCCESSION.to_owned());
        succession.into_iter().chain(self.refusal(output))
    }

    fn refusal(&self, output: &str) -> Option<String> {
        let untold = std::mem::take(&mut *self.untold.lock());
        if !untold.is_empty() {
            return Some(format!("Protected paths appeared in the workspace: {}. {RULE}", untold.join("; ")));
        }
        // A file that is mounted on is busy for whoever would replace it.
        let is_refusal = |line: &&str| ["ead-only file system", "esource busy"].iter().any(|it| line.contains(it));
        let mut words = output.lines().filter(is_refusal).flat_map(|line| line.split(|it| "/ :'\"‘’`".contains(it)));
        words.any(|word| self.names.contains(word)).then(|| format!("A write to a protected path was refused. {RULE}"))
    }
}
