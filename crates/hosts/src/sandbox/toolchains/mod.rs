//! `sandbox.toolchains`: the installations behind a caller's `PATH`, without their credentials.
//!
//! Nothing is learnt from a folder that a sandbox could write to, so a command cannot choose what the next one sees.

mod credentials;
mod installations;

use std::collections::{BTreeMap, BTreeSet};
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use meanwhile_session::Caller;

use self::installations::Installation;
use super::system;
use crate::daemon::is_program;

/// Where a sandbox has its package caches.
const CACHES: &str = "/var/cache/sandbox";

/// Each variable, and its folder among the caches. pip, uv and Go's builds follow the first.
const CACHE_VARIABLES: [(&str, &str); 7] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("CONDA_PKGS_DIRS", "conda"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
];

/// All that a sandbox gets of the caller's variables. Each names a folder or a version.
const PASSED: [&str; 10] = [
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "MAVEN_HOME",
    "NVM_BIN",
    "PYENV_VERSION",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV",
];

/// These lead to installations, as `PATH` does.
const ROOTS: [&str; 5] = ["PYENV_ROOT", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR", "XDG_DATA_HOME", "HOME"];

/// rustup runs nothing unless `update-hashes` exists.
const RUSTUP: [&str; 3] = ["toolchains", "settings.toml", "update-hashes"];

/// These rewrite a manager's shims after each installation. Shims are read-only, and the failure would become pip's.
const REHASHERS: [&str; 2] = ["libexec/pyenv-rehash", "libexec/rbenv-rehash"];

const MAX_LINKS: usize = 40;
const MAX_PATH_FOLDERS: usize = 256;
/// A folder with more than this beside its programs is not a folder of programs.
const MAX_STRAYS: usize = 32;

/// What a sandbox has at a path of the host.
#[derive(PartialEq)]
enum Mount {
    Shown,
    Link(PathBuf),
    EmptyFolder,
    Unreadable,
    /// A program that does nothing, and succeeds.
    Idle,
}

/// What bubblewrap needs to show them.
pub(super) struct Toolchains {
    pub words: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

/// The variables that decide what is shown. Callers that differ in them cannot share a sandbox.
pub(super) fn deciding_variables(caller: &Caller) -> Vec<Option<OsString>> {
    ["PATH"].iter().chain(&PASSED).chain(&ROOTS).map(|name| caller.var(name).map(Into::into)).collect()
}

/// Looks at the host's files, and so can hang.
pub(super) struct Survey<'a> {
    caller: &'a Caller,
    /// Folders that never show whole.
    private: &'a [PathBuf],
    /// Folders of which nothing is believed or shown.
    closed: &'a BTreeSet<PathBuf>,
    /// In this order, a folder comes before what it holds.
    mounts: BTreeMap<PathBuf, Mount>,
    visited: BTreeSet<PathBuf>,
    env: Vec<(OsString, OsString)>,
}

impl<'a> Survey<'a> {
    pub fn new(caller: &'a Caller, private: &'a [PathBuf], closed: &'a BTreeSet<PathBuf>) -> Self {
        Self { caller, private, closed, mounts: BTreeMap::new(), visited: BTreeSet::new(), env: Vec::new() }
    }

    /// `caches` is the host's folder for this sandbox's packages, and `home` is meanwhile's.
    pub fn run(mut self, caches: &Path, home: &Path) -> Toolchains {
        let caller = self.caller;
        let named = caller.var("PATH").into_iter().flat_map(split_paths).filter(|folder| folder.is_absolute());
        let mut path: Vec<_> = named.take(MAX_PATH_FOLDERS).collect();
        if let Some(opt) = self.reach(Path::new("/opt")) {
            self.show_whole(&opt);
        }
        let homes = ["JAVA_HOME", "GOROOT"].iter().filter_map(|name| Some(Path::new(caller.var(name)?).join("bin")));
        for folder in path.iter().cloned().chain(homes) {
            self.add_programs(&folder);
        }
        if path.iter().any(|folder| is_program(&folder.join("rustup"))) {
            self.add_store("RUSTUP_HOME", Path::new("~/.rustup"), &RUSTUP);
        }
        // A workspace's virtual environment leads to these, whether or not `PATH` does.
        self.add_store("PYENV_ROOT", Path::new("~/.pyenv"), &["versions"]);
        let data = Path::new(caller.var("XDG_DATA_HOME").unwrap_or("~/.local/share".as_ref()));
        self.add_store("UV_PYTHON_INSTALL_DIR", &data.join("uv/python"), &[""]);
        for folder in self.private.iter().chain(self.closed) {
            self.hide(folder);
        }

        let missing: Vec<_> = split_paths(system::PATH).filter(|folder| !path.contains(folder)).collect();
        path.extend(missing);
        let mut words = self.words(home);
        words.extend(["--bind".into(), caches.into(), CACHES.into()]);
        let mut env = self.env;
        env.extend(join_paths(path).map(|path| ("PATH".into(), path)));
        env.extend(PASSED.iter().filter_map(|name| Some((name.into(), caller.var(name)?.into()))));
        env.extend(CACHE_VARIABLES.map(|(name, folder)| (name.into(), format!("{CACHES}/{folder}").into())));
        env.push(("MAVEN_OPTS".into(), format!("-Dmaven.repo.local={CACHES}/maven").into()));
        Toolchains { words, env }
    }

    /// A folder of `PATH`, and the installations that its links lead into.
    fn add_programs(&mut self, folder: &Path) {
        let Some((folder, links)) = self.trace(folder) else { return };
        let is_installed = self.add_installation(&folder);
        if !is_installed && !self.add_loose_programs(&folder) {
            return;
        }
        self.add_links(links);
        if system::holds(&folder) || !self.visited.insert(folder.clone()) {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            // An installation has hundreds of relative links, which stay within it.
            if is_link
                && entry.path().read_link().is_ok_and(|target| target.is_absolute() || !is_installed)
                && let Some((program, links)) = self.trace(&entry.path())
                && is_program(&program)
                && program.parent().is_some_and(|folder| self.add_installation(folder))
            {
                self.add_links(links);
            }
        }
    }

    /// Says whether the folder is part of an installation, which then shows.
    fn add_installation(&mut self, folder: &Path) -> bool {
        if system::holds(folder) {
            return true;
        }
        let found = Installation::around(folder).filter(|found| !self.holds_private(&found.root));
        let Some(Installation { root, parts }) = found else { return false };
        if self.visited.insert(root.clone()) {
            parts.iter().for_each(|part| self.add_part(&root, part));
            let rehashers = REHASHERS.iter().map(|name| root.join(name));
            let present = rehashers.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()));
            self.mounts.extend(present.map(|path| (path, Mount::Idle)));
        }
        true
    }

    /// A folder such as `~/.local/bin` shows its programs, and nothing beside or above them.
    fn add_loose_programs(&mut self, folder: &Path) -> bool {
        if !(folder.ends_with("bin") || folder.ends_with("sbin")) || self.holds_private(folder) {
            return false;
        }
        let Ok(entries) = folder.read_dir() else { return false };
        let paths = entries.flatten().map(|entry| entry.path());
        let strays: Vec<_> = paths.filter(|path| !is_program(path) && !path.is_symlink()).take(MAX_STRAYS).collect();
        if strays.len() == MAX_STRAYS {
            return false;
        }
        self.show(folder);
        strays.iter().for_each(|stray| self.hide(stray));
        true
    }

    /// A manager's folder of versions, which a variable can move.
    fn add_store(&mut self, variable: &str, default: &Path, parts: &[&str]) {
        let named = self.caller.expand(self.caller.var(variable).map_or(default, Path::new));
        if let Some(root) = self.reach(&named) {
            parts.iter().for_each(|part| self.add_part(&root, part));
            self.env.push((variable.into(), named.into()));
        }
    }

    /// A part that is a link stays one, so that it cannot bring in what lies elsewhere.
    fn add_part(&mut self, root: &Path, part: &str) {
        let path = root.join(part);
        let Some((real, links)) = self.trace(&path) else { return };
        if real != path {
            self.add_links(links.into_iter().take(1).collect());
        } else if matches!(part, "" | "versions") {
            self.show_whole(&real);
        } else {
            self.show(&real);
        }
    }

    fn show_whole(&mut self, folder: &Path) {
        if !self.mounts.contains_key(folder) && !self.private.iter().any(|home| home == folder) {
            self.mounts.insert(folder.into(), Mount::Shown);
            credentials::within(folder).iter().for_each(|file| self.hide(file));
        }
    }

    fn show(&mut self, path: &Path) {
        if !self.holds_private(path) {
            self.mounts.entry(path.into()).or_insert(Mount::Shown);
        }
    }

    fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            let mount = if real.is_dir() { Mount::EmptyFolder } else { Mount::Unreadable };
            self.mounts.insert(real, mount);
        }
    }

    fn add_links(&mut self, links: Vec<(PathBuf, PathBuf)>) {
        let own = links.into_iter().filter(|(link, _)| !system::provides(link));
        self.mounts.extend(own.map(|(link, target)| (link, Mount::Link(target))));
    }

    fn holds_private(&self, folder: &Path) -> bool {
        self.private.iter().any(|home| home.starts_with(folder))
    }

    /// The real path, to which the named one then leads inside too.
    fn reach(&mut self, path: &Path) -> Option<PathBuf> {
        let (real, links) = self.trace(path).filter(|(real, _)| !self.private.contains(real))?;
        self.add_links(links);
        Some(real)
    }

    /// The real path and each link on the way with its target, unless the way leads through a closed folder.
    fn trace(&self, path: &Path) -> Option<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
        let mut real = PathBuf::new();
        let mut links = Vec::new();
        let mut rest = path.is_absolute().then(|| path.to_owned())?;
        loop {
            let mut steps = rest.components();
            match steps.next() {
                None => return Some((real, links)),
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::CurDir) => {}
                Some(step) => real.push(step),
            }
            rest = steps.as_path().to_owned();
            if self.closed.contains(&real) || links.len() > MAX_LINKS {
                return None;
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = real.read_link().ok()?;
                rest = target.join(rest);
                links.push((real.clone(), target));
                real.pop();
            }
        }
    }

    /// Leaves out what shows already, and what needs no hiding.
    fn words(&self, home: &Path) -> Vec<OsString> {
        let mut made = BTreeMap::<&Path, &Mount>::new();
        let mut words = Vec::<OsString>::new();
        for (path, mount) in &self.mounts {
            let is_visible = path.ancestors().find_map(|above| made.get(above)) == Some(&&Mount::Shown);
            match (mount, is_visible) {
                (Mount::Shown, false) => words.extend(["--ro-bind-try".into(), path.into()]),
                (Mount::Link(target), false) => words.extend(["--symlink".into(), target.into()]),
                (Mount::EmptyFolder, true) => words.push("--tmpfs".into()),
                (Mount::Unreadable, true) => words.extend(["--ro-bind".into(), stand_in(path, home).into()]),
                (Mount::Idle, true) => match idle_program(home) {
                    Ok(program) => words.extend(["--ro-bind".into(), program.into()]),
                    Err(_) => continue,
                },
                _ => continue,
            }
            words.push(path.into());
            made.insert(path, mount);
        }
        words
    }
}

fn idle_program(home: &Path) -> std::io::Result<PathBuf> {
    let program = system::keep(home.join("sandbox-idle"), b"#!/bin/sh\n")?;
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o700))?;
    Ok(program)
}

/// What covers a credential file. Other tools pass over one that they cannot read, but Maven stops.
fn stand_in(file: &Path, home: &Path) -> PathBuf {
    let blank =
        file.ends_with("settings.xml").then(|| system::keep(home.join("sandbox-settings.xml"), b"<settings/>\n"));
    blank.and_then(Result::ok).unwrap_or_else(|| "/dev/null".into())
}
