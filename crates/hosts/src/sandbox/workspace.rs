//! The one folder of the host that a sandbox is about: which it is, whether it is safe to show, and its paths inside.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use meanwhile_policy::{Backend, Sandbox, WorkspaceAccess};
use meanwhile_session::Caller;
use meanwhile_tools::Refusal;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::guard::{Baseline, Remounter, Repository, linked_trees};
use super::program::worker_words;
use super::system;
use super::toolchains::{Survey, Toolchains};
use crate::daemon::{is_program, own_binary};

const REMEDY: &str = "Set agents.defaults.workspace to a project's folder, or call from one";

/// What the gateway must keep from every sandbox.
pub struct Protected {
    pub(crate) home: PathBuf,
    config: PathBuf,
    /// The host's folders that any sandbox could write to. What they hold outlasts the sandbox, so they stay here.
    tainted: Mutex<BTreeSet<PathBuf>>,
}

impl Protected {
    /// For a gateway with this home and configuration file.
    pub fn new(home: &Path, config: &Path) -> Self {
        Self { home: home.into(), config: config.into(), tainted: Mutex::default() }
    }
}

/// All that a backend needs to start a sandbox.
pub(super) struct Plan {
    pub config: Sandbox,
    /// The socket over which the worker reaches its proxy, and its place inside.
    pub proxy_socket: Option<(PathBuf, PathBuf)>,
    /// The folder that appears as the workspace, if any does, and whether it is writable.
    pub mounted: Option<(PathBuf, bool)>,
    /// Mounts for Git, and then over the protected paths: the source, the target and whether it is writable.
    pub guarded: Vec<(PathBuf, PathBuf, bool)>,
    /// Tells this sandbox's first process from those of others.
    pub mark: u64,
    /// The backend's own program, and the surroundings that it runs in.
    pub program: PathBuf,
    pub caller: Caller,
    /// Folders that must not show, wherever they lie.
    pub private: Vec<PathBuf>,
    pub hosts_file: PathBuf,
    pub toolchains: Option<Toolchains>,
    /// Where the configuration expects the workspace, which with toolchains is not where it is.
    configured_workdir: String,
}

impl Plan {
    /// Adds a mount, and says so, unless the user has mounted something else there.
    fn add_mount(&mut self, source: &Path, target: &Path, writable: bool) -> bool {
        let is_free = !self.config.docker.binds.iter().any(|it| target.starts_with(self.place_of(split_bind(it).1)));
        self.guarded.extend(is_free.then(|| (source.into(), target.into(), writable)));
        is_free
    }

    /// A bind's target, which moves with the workspace.
    pub fn place_of(&self, target: &str) -> PathBuf {
        let within = Path::new(target).strip_prefix(&self.configured_workdir);
        within.map_or_else(|_| target.into(), |rest| Path::new(&self.config.docker.workdir).join(rest).iter().collect())
    }
}

/// Each of its functions touches paths that a caller chose, and so can hang.
pub(super) struct Workspace {
    pub folder: PathBuf,
    /// Its repository, if that lies outside and shows too.
    pub repository: Option<Repository>,
    pub config: Sandbox,
    configured_workdir: String,
    protected: Arc<Protected>,
    caller: Arc<Caller>,
}

impl Workspace {
    pub fn find(
        protected: Arc<Protected>,
        caller: Arc<Caller>,
        named: Option<&Path>,
        mut config: Sandbox,
    ) -> Result<Self, Refusal> {
        let asked = named.or(caller.cwd.as_deref().map(Path::new)).unwrap_or(Path::new(""));
        let folder = asked.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| {
            Refusal::new(format!("The workspace {asked:?} is not a folder, so nothing ran. {REMEDY}."))
        })?;
        let configured_workdir = config.docker.workdir.clone();
        if config.workspace_access == WorkspaceAccess::None {
            return Ok(Self { folder, repository: None, config, configured_workdir, protected, caller });
        }
        let writable = config.workspace_access == WorkspaceAccess::ReadWrite;
        let repository = Repository::outside(&folder).filter(|it| {
            !could_be_planted(&protected, &config, &it.folder)
                && check_exposure(&protected, &caller, &it.folder, writable).is_ok()
        });
        // These show at their own paths, which must not lead into the workspace's other place.
        let is_in_the_way =
            |it: &Repository| [&it.folder, &folder].iter().any(|it| it.starts_with(&configured_workdir));
        // A virtual environment has its own path in each of its scripts.
        let moves = config.toolchains || repository.as_ref().is_some_and(is_in_the_way);
        if let Some(own_path) = folder.to_str().filter(|_| moves) {
            config.docker.workdir = own_path.into();
        }
        check_exposure(&protected, &caller, &folder, writable).map_err(|what| {
            Refusal::new(format!("The workspace {folder:?} holds {what}, so nothing ran. {REMEDY}."))
        })?;
        Ok(Self { folder, repository, config, configured_workdir, protected, caller })
    }

    /// The directory inside for a call's `workdir`. A host path under the workspace becomes its place there.
    pub fn inside(&self, workdir: Option<&str>) -> String {
        let caller = &self.caller;
        let needs_own_path = self.repository.as_ref().is_some_and(|repository| repository.needs_own_path);
        let root = if needs_own_path { &self.folder } else { Path::new(&self.config.docker.workdir) };
        let translate = |path: &Path| {
            let within = |path: &Path| Some(root.join(path.strip_prefix(&self.folder).ok()?));
            within(path).or_else(|| within(&path.canonicalize().ok()?))
        };
        let cwd = caller.cwd.as_deref().filter(|_| self.config.workspace_access != WorkspaceAccess::None);
        let start = cwd.and_then(|cwd| translate(Path::new(cwd))).unwrap_or_else(|| root.to_owned());
        let inside = match workdir.map(Path::new) {
            None => start,
            Some(path) if path.is_absolute() || path.starts_with("~") => {
                translate(&caller.expand(path)).unwrap_or_else(|| path.to_owned())
            }
            Some(path) => start.join(path),
        };
        inside.to_string_lossy().into_owned()
    }

    pub fn plan(&self, scope: &str) -> Result<Plan, Refusal> {
        let protected = &*self.protected;
        let caller = &*self.caller;
        if let Some(binary) = own_binary().ok().filter(|binary| !binary.exists()) {
            return Err(Refusal::new(format!(
                "A sandbox needs meanwhile's binary, which is no longer at {binary:?}, so nothing ran. \
                 Put it back, or run `meanwhile restart` with the new one."
            )));
        }
        let private: Vec<_> = homes(protected, caller).map(|(_, home)| home).collect();
        let mounted = match (self.config.workspace_access, &self.config.workspace_root) {
            (WorkspaceAccess::None, Some(root)) => {
                Some((self.own_folder(root, scope, "the sandbox's workspaceRoot")?, true))
            }
            (WorkspaceAccess::None, None) => None,
            (access, _) => Some((self.folder.clone(), access == WorkspaceAccess::ReadWrite)),
        };
        let mut writable: Vec<_> = mounted.iter().filter(|(_, writable)| *writable).map(|(it, _)| it.clone()).collect();
        if self.config.workspace_access == WorkspaceAccess::ReadWrite {
            writable.extend(self.repository.iter().map(|repository| repository.folder.clone()));
        }
        for bind in &self.config.docker.binds {
            let (source, _, is_writable) = split_bind(bind);
            let Ok(source) = Path::new(source).canonicalize() else { continue };
            check_exposure(protected, caller, &source, is_writable).map_err(|what| {
                Refusal::new(format!(
                    "docker.binds has {bind:?}, which holds {what}, so nothing ran. Bind a folder within it."
                ))
            })?;
            writable.extend(is_writable.then_some(source));
        }
        // A sandboxed command could plant a `bwrap` of its own in `node_modules/.bin`, for the next start to run.
        let mut tainted = {
            let mut tainted = protected.tainted.lock();
            tainted.extend(writable);
            tainted.clone()
        };
        // No sandbox ever has a folder that holds a home.
        if !private.iter().any(|home| home.starts_with(&self.folder)) {
            tainted.insert(self.folder.clone());
        }
        let is_safe = |path: &PathBuf| {
            let is_tainted = |path: &Path| path.ancestors().any(|step| tainted.contains(step));
            path.is_absolute() && !is_tainted(path) && path.canonicalize().is_ok_and(|real| !is_tainted(&real))
        };
        let folders: Vec<_> = caller.var("PATH").iter().flat_map(std::env::split_paths).filter(is_safe).collect();
        let (name, package) = match self.config.backend {
            Backend::Bubblewrap => ("bwrap", "bubblewrap"),
            Backend::Docker => ("docker", "Docker"),
            Backend::Podman => ("podman", "Podman"),
        };
        let program = folders
            .iter()
            .map(|folder| folder.join(name))
            .find(|program| is_program(program) && is_safe(program))
            .ok_or_else(|| {
                Refusal::new(format!(
                    "The sandbox needs `{name}`, which is not in PATH outside the workspace, so nothing ran. \
                 Install {package}, or choose another sandbox backend."
                ))
            })?;
        // Other callers will share the sandbox, so it gets nothing of this one's priority or limits.
        let mut backend_caller = Caller { cwd: None, resources: Default::default(), ..caller.clone() };
        backend_caller.set_var("PATH", std::env::join_paths(folders).unwrap_or_default());
        let toolchains = if self.config.toolchains {
            tainted.extend(protected.home.canonicalize());
            Some(Survey::new(caller, &private, &tainted).run(&self.caches(scope)?, &protected.home))
        } else {
            None
        };
        let own_hosts = (self.config.backend == Backend::Bubblewrap).then(|| system::hosts_file(&protected.home));
        let mut plan = Plan {
            hosts_file: own_hosts.and_then(Result::ok).unwrap_or_else(|| "/etc/hosts".into()),
            toolchains,
            configured_workdir: self.configured_workdir.clone(),
            config: self.config.clone(),
            proxy_socket: None,
            mounted,
            guarded: Vec::new(),
            mark: fastrand::u64(..),
            program,
            caller: backend_caller,
            private,
        };
        self.show_repository(&mut plan);
        Ok(plan)
    }

    /// Adds what Git looks for at the host's paths.
    fn show_repository(&self, plan: &mut Plan) {
        let workdir = Path::new(&self.config.docker.workdir);
        let writable = self.config.workspace_access == WorkspaceAccess::ReadWrite;
        if let Some(repository) = &self.repository {
            plan.add_mount(&repository.folder, &repository.folder, writable);
            if self.folder != workdir && plan.add_mount(&self.folder, &self.folder, writable) {
                let again = |bind: &String| {
                    let (source, target, writable) = split_bind(bind);
                    let target = self.folder.join(Path::new(target).strip_prefix(workdir).ok()?);
                    let target = target.to_str().filter(|it| !it.contains(':') && target != self.folder)?;
                    Some(format!("{source}:{target}:{}", if writable { "rw" } else { "ro" }))
                };
                plan.config.docker.binds.extend(self.config.docker.binds.iter().filter_map(again));
            }
        }
        // `git worktree prune` and `git gc` would delete the index and the HEAD of a worktree that seems to be gone.
        let repository = self.repository.as_ref().map_or_else(|| self.folder.join(".git"), |it| it.folder.clone());
        let shows =
            |tree: &Path| tree.starts_with(workdir) || (self.repository.is_some() && tree.starts_with(&self.folder));
        for tree in linked_trees(&repository).filter(|tree| writable && !shows(tree) && tree.to_str().is_some()) {
            plan.add_mount(Path::new("/dev/null"), &tree.join(".git"), false);
        }
    }

    /// Adds the mounts that protect a writable workspace's settings, and returns what they were made from.
    pub fn protect(&self, plan: &mut Plan) -> Option<Baseline> {
        if self.config.workspace_access != WorkspaceAccess::ReadWrite || !self.config.protect_settings {
            return None;
        }
        let store = self.protected.home.join("set-aside");
        let mut baseline = Baseline::take(&self.folder, self.repository.clone(), &self.caller, store);
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (path, writable) in baseline.mounts() {
            let moved = path.strip_prefix(&self.folder).map(|rest| Path::new(&self.config.docker.workdir).join(rest));
            let own = self.repository.is_some().then(|| path.clone());
            for target in moved.into_iter().chain(own).collect::<BTreeSet<_>>() {
                if plan.add_mount(&path, &target, writable) {
                    places.entry(path.clone()).or_default().push(target);
                }
            }
        }
        baseline.remounter = Remounter::new(worker_words(plan.mark), places);
        Some(baseline)
    }

    /// A cache holds code, so a sandbox shares none with one that may reach more.
    fn caches(&self, scope: &str) -> Result<PathBuf, Refusal> {
        let Sandbox { workspace_access, network, docker, .. } = &self.config;
        let owner = format!("{scope}\0{workspace_access:?}\0{network:?}\0{}", docker.binds.join("\0"));
        self.own_folder(&self.protected.home.join("caches"), &owner, "the disk of meanwhile's home")
    }

    /// A folder under `root` that only the sandboxes of this scope and workspace have.
    fn own_folder(&self, root: &Path, scope: &str, suspect: &str) -> Result<PathBuf, Refusal> {
        let digest = Sha256::new()
            .chain_update(scope)
            .chain_update([0])
            .chain_update(self.folder.as_os_str().as_encoded_bytes());
        let folder = root.join(digest.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect::<String>());
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.map_err(|error| Refusal::new(format!("Cannot make {folder:?} ({error}). Check {suspect}.")))?;
        Ok(folder)
    }
}

/// The source, target and writability of `SOURCE:TARGET[:OPTIONS]`.
pub(super) fn split_bind(bind: &str) -> (&str, &str, bool) {
    let mut parts = bind.splitn(3, ':');
    let (source, target) = (parts.next().unwrap_or_default(), parts.next());
    (
        source,
        target.unwrap_or(source),
        !parts.next().is_some_and(|options| options.split(',').any(|option| option == "ro")),
    )
}

fn homes(protected: &Protected, caller: &Caller) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let users = caller.var("HOME").map(PathBuf::from).into_iter().chain(meanwhile_proc::user_home());
    let homes = users.map(|home| ("the user's home", home)).chain([("meanwhile's home", protected.home.clone())]);
    homes.filter_map(|(what, home)| Some((what, home.canonicalize().ok()?)))
}

/// Whether it lies in a cache or a writable bind, where a command could swap it for a link just before it is mounted.
fn could_be_planted(protected: &Protected, config: &Sandbox, folder: &Path) -> bool {
    let binds = config.docker.binds.iter().map(|bind| split_bind(bind)).filter(|(_, _, is_writable)| *is_writable);
    let places = binds.map(|(source, ..)| Path::new(source)).chain([&*protected.home]);
    places.filter_map(|place| place.canonicalize().ok()).any(|place| folder.starts_with(&place) && folder != place)
}

/// Fails with what a folder holds that a sandbox must not see, or not change.
fn check_exposure(protected: &Protected, caller: &Caller, folder: &Path, writable: bool) -> Result<(), &'static str> {
    if let Some((what, _)) = homes(protected, caller).find(|(_, home)| home.starts_with(folder)) {
        return Err(what);
    }
    // Any step on the way to a file counts: a symbolic link there could be turned elsewhere.
    let leads_through =
        |file: &Path| file.ancestors().any(|step| step.canonicalize().is_ok_and(|real| real.starts_with(folder)));
    if writable && leads_through(&protected.config) {
        return Err("meanwhile's configuration, and is writable");
    }
    if writable && own_binary().is_ok_and(|binary| leads_through(&binary)) {
        return Err("meanwhile's binary, and is writable");
    }
    Ok(())
}
