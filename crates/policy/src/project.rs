//! What a command with `sync` may send to its node: nothing that its agent could not read here.

use std::path::{Path, PathBuf};

use meanwhile_session::Caller;
use meanwhile_tools::{HostKind, Refusal, RefusalKind};

use crate::config::WorkspaceAccess;
use crate::policy::Policy;
use crate::rules::Readable;

/// A folder of this machine that may be synced.
#[derive(Clone, Debug)]
pub struct Project {
    root: PathBuf,
    /// Where in the copy the command starts.
    pub start: PathBuf,
    hidden: Vec<PathBuf>,
    readable: Vec<Readable>,
}

impl Project {
    /// Its real path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a path in it may be sent. No file is touched.
    pub fn may_read(&self, path: &Path) -> bool {
        !self.hidden.iter().any(|hidden| path.starts_with(hidden)) && self.readable.iter().all(|it| it.includes(path))
    }
}

impl Policy {
    /// The folder that `workdir` names, if the caller may sync it. `own_home` is meanwhile's. It can hang on a mount.
    pub fn project(
        &self,
        workdir: Option<&str>,
        caller: &Caller,
        is_admin: bool,
        own_home: &Path,
    ) -> Result<Project, Refusal> {
        if self.codex.is_some() {
            return Err(forbidden("only Codex knows which files its sandbox may read. Leave `sync` out"));
        }
        let caller_dir = caller.cwd.as_deref().map(Path::new);
        let asked = caller_dir.unwrap_or(Path::new("")).join(caller.expand(Path::new(workdir.unwrap_or("."))));
        if !asked.is_absolute() {
            return Err(Refusal::new("Nothing ran: the caller's directory is gone. Give an absolute `workdir`."));
        }
        let found = asked.canonicalize();
        // This comes first, so that the answer does not tell a confined agent what exists elsewhere.
        let mut hidden = self.confine(found.as_deref().unwrap_or(&asked), caller_dir, is_admin)?;
        let cannot = |why: &str| {
            let path = meanwhile_tools::words::label(&asked.components().collect::<PathBuf>().to_string_lossy(), 1000);
            Refusal::new(format!("Nothing ran: {path} cannot be synced: {why}. Give a project's folder as `workdir`."))
        };
        let root = found.map_err(|error| cannot(&error.to_string()))?;
        let mut homes = [caller.expand(Path::new("~"))].into_iter().chain(std::env::home_dir());
        if !root.is_dir() {
            return Err(cannot("it is not a directory"));
        } else if root.parent().is_none() || homes.any(|home| real(&home).starts_with(&root)) {
            return Err(cannot("it is the home directory, or holds it"));
        } else if root.starts_with(real(own_home)) {
            return Err(cannot("it is meanwhile's own"));
        } else if root == Path::new("/dev") || root.starts_with("/proc") || root.starts_with("/sys") {
            return Err(cannot("it is the system's"));
        }
        hidden.push(real(own_home));
        let project = Project { readable: self.agent.readable(&root, caller_dir), root, start: PathBuf::new(), hidden };
        if !project.may_read(&project.root) {
            return Err(forbidden("the rules do not let this agent read that folder. Ask the user for a Read(…) rule"));
        }
        Ok(project)
    }

    /// Holds a sandbox or an agent's token to its workspace. Returns the paths there that a sandbox's mounts cover.
    fn confine(&self, root: &Path, caller_dir: Option<&Path>, is_admin: bool) -> Result<Vec<PathBuf>, Refusal> {
        let sandbox = self.sandbox();
        let workspace = match (sandbox, self.agent.workspace()) {
            (Some(sandbox), _) if sandbox.workspace_access == WorkspaceAccess::None => {
                return Err(forbidden("this agent's sandbox has no workspace. The user can set its workspaceAccess"));
            }
            (Some(_), workspace) => workspace.or(caller_dir),
            (None, _) if is_admin => return Ok(Vec::new()),
            // It could read the same with a command on this machine.
            (None, None) if self.agent.host() != HostKind::Node => return Ok(Vec::new()),
            (None, workspace) => workspace,
        };
        let Some(workspace) = workspace.map(real) else {
            return Err(forbidden(
                "this agent has no workspace on this machine. The user can configure its `workspace`",
            ));
        };
        if !root.starts_with(&workspace) {
            return Err(forbidden(&format!(
                "this agent may read only {}. Give a `workdir` in it",
                workspace.display()
            )));
        }
        let Some(docker) = sandbox.map(|sandbox| &sandbox.docker) else { return Ok(Vec::new()) };
        let covered = |bind: &String| {
            let (source, rest) = bind.split_once(':')?;
            let path = workspace.join(Path::new(rest.split(':').next()?).strip_prefix(&docker.workdir).ok()?);
            (real(source.as_ref()) != path).then_some(path)
        };
        Ok(docker.binds.iter().filter_map(covered).collect())
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn forbidden(why: &str) -> Refusal {
    Refusal::of(RefusalKind::Forbidden, format!("Nothing was synced, and nothing ran: {why}."))
}
