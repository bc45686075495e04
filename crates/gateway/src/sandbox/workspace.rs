//! The one folder of the host that a sandbox is about: which it is, whether it is safe to show, and its paths inside.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::{Caller, is_program};
use sha2::{Digest, Sha256};

use super::Plan;
use crate::config::{Access, Backend, Sandbox};
use crate::gateway::Gateway;

const REMEDY: &str = "Set agents.defaults.workspace to a project's folder, or call from one";

pub(super) struct Workspace<'a> {
    pub folder: PathBuf,
    config: &'a Sandbox,
}

impl<'a> Workspace<'a> {
    pub fn find(
        gateway: &Gateway,
        caller: &Caller,
        named: Option<&Path>,
        config: &'a Sandbox,
    ) -> Result<Self, Refusal> {
        let asked = named.or(caller.cwd.as_deref().map(Path::new)).unwrap_or(Path::new(""));
        let folder = asked.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| {
            Refusal::new(format!("The workspace {asked:?} is not a folder, so nothing ran. {REMEDY}."))
        })?;
        check_exposure(gateway, caller, &folder, config.workspace_access == Access::ReadWrite).map_err(|what| {
            Refusal::new(format!("The workspace {folder:?} holds {what}, so nothing ran. {REMEDY}."))
        })?;
        Ok(Self { folder, config })
    }

    /// The directory inside for a call's `workdir`. A host path under the workspace becomes its place there.
    pub fn inside(&self, caller: &Caller, workdir: Option<&str>) -> String {
        let root = Path::new(&self.config.docker.workdir);
        let translate = |path: &Path| {
            let within = |path: &Path| Some(root.join(path.strip_prefix(&self.folder).ok()?));
            within(path).or_else(|| within(&path.canonicalize().ok()?))
        };
        let cwd = caller.cwd.as_deref().filter(|_| self.config.workspace_access != Access::None);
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

    pub fn plan(&self, gateway: &Gateway, caller: &Caller, scope: &str) -> Result<Plan, Refusal> {
        let mounted = match (self.config.workspace_access, &self.config.workspace_root) {
            (Access::None, Some(root)) => Some((self.own_folder(root, scope)?, true)),
            (Access::None, None) => None,
            (access, _) => Some((self.folder.clone(), access == Access::ReadWrite)),
        };
        let mut writable: Vec<_> = mounted.iter().filter(|(_, writable)| *writable).map(|(it, _)| it.clone()).collect();
        for bind in &self.config.docker.binds {
            let (source, _, is_writable) = split_bind(bind);
            let Ok(source) = Path::new(source).canonicalize() else { continue };
            check_exposure(gateway, caller, &source, is_writable).map_err(|what| {
                Refusal::new(format!(
                    "docker.binds has {bind:?}, which holds {what}, so nothing ran. Bind a folder within it."
                ))
            })?;
            writable.extend(is_writable.then_some(source));
        }
        // A sandboxed command could plant a `bwrap` of its own in `node_modules/.bin`, for the next start to run.
        let mut tainted = gateway.sandboxes.tainted.lock();
        tainted.extend(writable);
        let is_safe = |path: &PathBuf| {
            let is_tainted = |path: &Path| path.ancestors().any(|step| step == self.folder || tainted.contains(step));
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
        let mut backend_caller = Caller { cwd: None, ..caller.clone() };
        backend_caller.set_var("PATH", std::env::join_paths(folders).unwrap_or_default());
        Ok(Plan {
            config: self.config.clone(),
            mounted,
            program,
            caller: backend_caller,
            private: homes(gateway, caller).map(|(_, home)| home).collect(),
        })
    }

    /// A folder under `workspaceRoot` for a sandbox that may not see the real workspace.
    fn own_folder(&self, root: &Path, scope: &str) -> Result<PathBuf, Refusal> {
        let digest = Sha256::new()
            .chain_update(scope)
            .chain_update([0])
            .chain_update(self.folder.as_os_str().as_encoded_bytes());
        let folder = root.join(digest.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect::<String>());
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.map_err(|error| {
            Refusal::new(format!("Cannot make {folder:?} ({error}). Check the sandbox's workspaceRoot."))
        })?;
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

fn homes(gateway: &Gateway, caller: &Caller) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let users = caller.var("HOME").map(PathBuf::from).into_iter().chain(meanwhile_proc::user_home());
    let homes =
        users.map(|home| ("the user's home", home)).chain([("meanwhile's home", gateway.home.path().to_owned())]);
    homes.filter_map(|(what, home)| Some((what, home.canonicalize().ok()?)))
}

/// Fails with what a folder holds that a sandbox must not see, or not change.
fn check_exposure(gateway: &Gateway, caller: &Caller, folder: &Path, writable: bool) -> Result<(), &'static str> {
    if let Some((what, _)) = homes(gateway, caller).find(|(_, home)| home.starts_with(folder)) {
        return Err(what);
    }
    // Any step on the way to a file counts: a symbolic link there could be turned elsewhere.
    let leads_through =
        |file: &Path| file.ancestors().any(|step| step.canonicalize().is_ok_and(|real| real.starts_with(folder)));
    if writable && leads_through(gateway.config.path()) {
        return Err("meanwhile's configuration, and is writable");
    }
    if writable && crate::service::daemon::own_binary().is_ok_and(|binary| leads_through(&binary)) {
        return Err("meanwhile's binary, and is writable");
    }
    Ok(())
}
