//! Which paths of a workspace Git or a client would obey outside. All of this touches the workspace, and so can hang.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use meanwhile_session::Caller;

use super::git;
use super::repository::Repository;

/// With a `HEAD`, Git would take the workspace itself for a repository once `.git` is damaged.
const AT_THE_TOP: [&str; 7] = [".claude", ".codex", ".cursor", ".gemini", ".vscode", ".mcp.json", "HEAD"];

/// Each repository costs a few mounts.
const MAX_REPOSITORIES: usize = 256;
const MAX_OTHER_TREES: usize = 64;
const MAX_CONFIGS: usize = 1024;
pub(super) const MAX_ENTRIES: usize = 4096;
const MAX_LINKS: usize = 40;

/// What a path is for, which decides what a new one may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Config,
    Hooks,
    /// A `.git` file, or a linked worktree's `commondir`, that leads only to what is surveyed too.
    Pointer,
    /// Anything else, and any symbolic link on the way to one of these.
    Other,
}

/// Paths that exist, with no symbolic link before their last step.
pub(super) type Found = BTreeMap<PathBuf, Kind>;

/// Which file it is, and when it last changed. An inode's number is soon used again, so its birth counts too.
pub(super) type Stamp = Option<((u64, u64, Option<SystemTime>), (i64, i64))>;

pub(super) fn stamp(path: &Path) -> Stamp {
    stamp_of(path.symlink_metadata().ok())
}

fn stamp_behind_links(path: &Path) -> Stamp {
    stamp_of(path.metadata().ok())
}

fn stamp_of(file: Option<Metadata>) -> Stamp {
    file.map(|it| ((it.dev(), it.ino(), it.created().ok()), (it.ctime(), it.ctime_nsec())))
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES).map(|entry| entry.path())
}

pub(super) struct Survey {
    pub root: PathBuf,
    /// The workspace's repository, if that lies outside it. Commands can write there too.
    pub outside: Option<Repository>,
    /// That repository's working trees. A command could add a submodule of its own making to the index of each.
    other_trees: Vec<PathBuf>,
    caller: Caller,
    /// What the user's configuration named at the start. What a command writes later is not believed.
    named: Vec<(PathBuf, Kind)>,
    /// The files that named those, or would have if they existed.
    sources: BTreeMap<PathBuf, Stamp>,
    /// An index is read again only when it has changed.
    gitlinks: BTreeMap<PathBuf, (Stamp, Vec<PathBuf>)>,
}

impl Survey {
    pub fn new(root: &Path, outside: Option<Repository>, caller: &Caller) -> Self {
        let named = AT_THE_TOP.iter().map(|name| (root.join(name), Kind::Other)).collect();
        let mut survey = Self {
            root: root.into(),
            other_trees: outside.iter().flat_map(Repository::trees).rev().take(MAX_OTHER_TREES).collect(),
            outside,
            caller: caller.clone(),
            named,
            sources: BTreeMap::new(),
            gitlinks: BTreeMap::new(),
        };
        survey.named.extend(survey.outside.iter().map(|outside| (outside.own.join("gitdir"), Kind::Pointer)));
        let xdg = caller.var("XDG_CONFIG_HOME").map_or_else(|| caller.expand(Path::new("~/.config")), PathBuf::from);
        let mut global =
            vec!["/etc/gitconfig".into(), caller.expand(Path::new("~/.gitconfig")), xdg.join("git/config")];
        global.extend(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].iter().filter_map(|it| Some(caller.var(it)?.into())));
        survey.named.extend(global.iter().map(|file| (file.clone(), Kind::Other)));
        let global_hooks = survey.hooks_paths(global, caller);
        // These count for a repository that is yet to be made, too.
        survey.named.extend(global_hooks.iter().map(|path| (root.join(path), Kind::Hooks)));
        for (tree, folder) in survey.repositories(&mut Found::new()) {
            let own = survey.hooks_paths(vec![folder.join("config"), folder.join("config.worktree")], caller);
            let tree = tree.unwrap_or_else(|| folder.clone());
            for hooks in own.iter().chain(&global_hooks).map(|path| tree.join(path)).chain([folder.join("hooks")]) {
                survey.named.extend(entries(&hooks).filter(|it| it.is_symlink()).map(|link| (link, Kind::Other)));
                // Husky's hooks, in `.husky/_`, run the scripts of the folder above.
                let scripts = hooks.parent().filter(|_| hooks.ends_with("_"));
                survey.named.extend(scripts.map(|scripts| (scripts.into(), Kind::Hooks)));
                survey.named.push((hooks, Kind::Hooks));
            }
        }
        survey
    }

    /// Each `core.hooksPath` in these files and in what they include.
    fn hooks_paths(&mut self, mut files: Vec<PathBuf>, caller: &Caller) -> Vec<PathBuf> {
        let expand = |path: String| if path.starts_with('~') { caller.expand(Path::new(&path)) } else { path.into() };
        let mut hooks = Vec::new();
        for _ in 0..MAX_CONFIGS {
            let Some(file) = files.pop() else { break };
            self.sources.insert(file.clone(), stamp_behind_links(&file));
            let text = git::text(&file).unwrap_or_default();
            hooks.extend(git::values(&text, "core", "hookspath").into_iter().map(expand));
            for included in git::values(&text, "include", "path").into_iter().map(expand) {
                let included = file.parent().unwrap_or(&file).join(included);
                self.named.push((included.clone(), Kind::Other));
                files.push(included);
            }
        }
        hooks
    }

    /// Whether the configuration still names the same paths, as it does after most changes.
    pub fn is_current(&mut self) -> bool {
        if self.sources.iter().all(|(file, then)| stamp_behind_links(file) == *then) {
            return true;
        }
        let fresh = Self::new(&self.root, self.outside.clone(), &self.caller);
        let is_current = fresh.named == self.named;
        if is_current {
            self.sources = fresh.sources;
        }
        is_current
    }

    pub fn find(&mut self) -> Found {
        let mut found = Found::new();
        for (_, folder) in self.repositories(&mut found) {
            let is_linked = folder.parent().is_some_and(|parent| parent.ends_with("worktrees"));
            let commondir = if is_linked { self.kind_of_pointer(&folder.join("commondir"), "") } else { Kind::Other };
            let files = [("config", Kind::Config), ("config.worktree", Kind::Config), ("hooks", Kind::Hooks)];
            for (name, kind) in files.into_iter().chain([("commondir", commondir)]) {
                self.add(&folder.join(name), kind, &mut found);
            }
        }
        for (path, kind) in &self.named {
            self.add(path, *kind, &mut found);
        }
        found
    }

    fn add(&self, path: &Path, kind: Kind, found: &mut Found) {
        // Most do not exist, which one call shows.
        if path.symlink_metadata().is_ok()
            && let Some(real) = self.resolve(path, found).filter(|real| self.holds(real))
        {
            found.entry(real).or_insert(kind);
        }
    }

    /// A pointer could lead Git to a repository that a command has made, or will make, in a cache or a bind.
    fn kind_of_pointer(&self, file: &Path, prefix: &str) -> Kind {
        if git::pointer(file, prefix).is_some_and(|target| self.strays(&target)) { Kind::Other } else { Kind::Pointer }
    }

    /// Whether any step of a path is off the way to the writable folders, even if that step does not exist yet.
    fn strays(&self, path: &Path) -> bool {
        let mut place = PathBuf::new();
        for step in path.components() {
            if step == Component::ParentDir {
                place.pop();
            } else {
                place.push(step);
            }
            if !self.roots().any(|root| root.starts_with(&place) || place.starts_with(root)) {
                // Git in a sandbox writes paths such as `/workspace`, which lead nowhere here.
                return place.parent() != Some(Path::new("/")) || place.symlink_metadata().is_ok();
            }
        }
        path.canonicalize().is_ok_and(|real| self.root_of(&real).is_none())
    }

    /// The folders that commands can write to.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.outside.iter().map(|outside| &outside.folder).chain([&self.root])
    }

    /// The writable folder that a path is, or lies in.
    pub fn root_of(&self, path: &Path) -> Option<&PathBuf> {
        self.roots().find(|root| path.starts_with(root))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.root_of(path).is_some_and(|root| root != path)
    }

    /// Where a path leads. The workspace's links on the way are added, since they could be turned elsewhere.
    fn resolve(&self, path: &Path, found: &mut Found) -> Option<PathBuf> {
        let mut path = path.to_owned();
        'links: for _ in 0..MAX_LINKS {
            let mut real = if path.starts_with(&self.root) { self.root.clone() } else { PathBuf::new() };
            let mut steps = path.strip_prefix(&real).ok()?.components();
            while let Some(step) = steps.next() {
                if step == Component::ParentDir {
                    real.pop();
                    continue;
                }
                real.push(step);
                if real.symlink_metadata().ok()?.is_symlink() {
                    found.extend(self.holds(&real).then(|| (real.clone(), Kind::Other)));
                    path = real.parent()?.join(real.read_link().ok()?).join(steps.as_path());
                    continue 'links;
                }
            }
            return Some(real);
        }
        None
    }

    /// The Git folders that the workspace's own repository leads to, each with its working tree if that is known.
    fn repositories(&mut self, found: &mut Found) -> BTreeSet<(Option<PathBuf>, PathBuf)> {
        let mut all = BTreeSet::new();
        let mut trees: Vec<_> = self.other_trees.iter().chain([&self.root]).cloned().collect();
        let mut folders = Vec::new();
        while let Some(tree) = trees.pop().filter(|_| all.len() < MAX_REPOSITORIES) {
            let Some(mut folder) = self.resolve(&tree.join(".git"), found) else { continue };
            if folder.is_file() {
                self.add(&folder, self.kind_of_pointer(&folder, "gitdir: "), found);
                let Some(target) = git::pointer(&folder, "gitdir: ").and_then(|it| self.resolve(&it, found)) else {
                    continue;
                };
                folder = target;
            }
            if all.insert((Some(tree.clone()), folder.clone())) {
                let links = self.gitlinks_of(folder.join("index")).iter().map(|link| tree.join(link));
                let links: Vec<_> = links.take(MAX_ENTRIES).collect();
                let is_held = |it: &PathBuf| self.holds(it) || it.canonicalize().is_ok_and(|real| self.holds(&real));
                trees.extend(links.into_iter().filter(is_held));
                let common = git::pointer(&folder.join("commondir"), "").and_then(|it| self.resolve(&it, found));
                all.extend(common.clone().map(|common| (Some(tree), common)));
                folders.extend(common.into_iter().chain([folder]));
            }
        }
        let mut listed = BTreeSet::new();
        for _ in 0..MAX_ENTRIES {
            let Some(folder) = folders.pop().filter(|_| all.len() < MAX_REPOSITORIES) else { break };
            let is_writable = |folder: &PathBuf| self.root_of(folder).is_some() && *folder != self.root;
            let Some(folder) = self.resolve(&folder, found).filter(is_writable) else { continue };
            // A submodule's name may have slashes.
            if !["HEAD", "config", "commondir"].iter().any(|name| folder.join(name).is_file()) {
                folders.extend(entries(&folder));
                continue;
            }
            if !listed.insert(folder.clone()) {
                continue;
            }
            folders.extend(entries(&folder.join("modules")).chain(entries(&folder.join("worktrees"))));
            let common = git::pointer(&folder.join("commondir"), "").and_then(|it| self.resolve(&it, found));
            for folder in common.into_iter().chain([folder]) {
                if !all.iter().any(|(_, known)| *known == folder) {
                    all.insert((None, folder));
                }
            }
        }
        self.gitlinks.retain(|index, _| all.iter().any(|(_, folder)| index.parent() == Some(folder)));
        all
    }

    fn gitlinks_of(&mut self, index: PathBuf) -> &[PathBuf] {
        let now = stamp_behind_links(&index);
        let known = self.gitlinks.entry(index.clone()).or_default();
        if known.0 != now {
            // A split index keeps most of its entries in a file beside it.
            let is_shared = |file: &PathBuf| file.file_stem().is_some_and(|stem| stem == "sharedindex");
            let shared = index.parent().into_iter().flat_map(entries).filter(is_shared);
            *known = (now, shared.chain([index.clone()]).flat_map(|file| git::gitlinks(&file)).collect());
        }
        &known.1
    }
}
