//! The repository of a workspace that is a linked worktree or a submodule, and so has only a `.git` file.
//!
//! A command may have written that file. So it counts only if the repository, which lies outside, names the workspace too.

use std::path::{Path, PathBuf};

use super::git;

const MAX_WORKTREES: usize = 256;

/// Each of its functions touches paths that a caller chose, and so can hang.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::sandbox) struct Repository {
    /// The folder with the objects, the configuration and the hooks.
    pub folder: PathBuf,
    /// Where the `.git` file leads, which is that folder or one within it.
    pub(super) own: PathBuf,
    /// Whether Git finds its way only from the workspace's own path.
    pub needs_own_path: bool,
}

impl Repository {
    pub fn outside(workspace: &Path) -> Option<Self> {
        let named = git::pointer(&workspace.join(".git"), "gitdir: ")?;
        let own = named.canonicalize().ok()?;
        let is_linked = own.join("commondir").exists();
        let (folder, tree) =
            if is_linked { (common_of(&own)?, linked_tree(&own)?) } else { (own.clone(), main_tree(&own)?) };
        let is_repository = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
        // A bare repository may hold its worktrees, whose files are not this workspace's to see.
        let holds_a_tree = || workspace.starts_with(&folder) || linked_trees(&folder).any(|it| it.starts_with(&folder));
        let is_sound = tree == workspace && is_repository && !own.starts_with(workspace) && !holds_a_tree();
        is_sound.then(|| Self { needs_own_path: !is_linked || named != own, folder, own })
    }

    /// Every working tree of it, in each of which the user may run Git.
    pub(super) fn trees(&self) -> Vec<PathBuf> {
        let beside = self.folder.parent().filter(|_| self.folder.ends_with(".git")).map(Path::to_owned);
        linked_trees(&self.folder).chain(main_tree(&self.folder).or(beside)).collect()
    }
}

/// The linked worktrees of a repository that exist, and that name it in turn.
pub(in crate::sandbox) fn linked_trees(repository: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let all = repository.join("worktrees").read_dir().into_iter().flatten().flatten().take(MAX_WORKTREES);
    all.filter_map(|entry| {
        let tree = linked_tree(&entry.path())?;
        (git::pointer(&tree.join(".git"), "gitdir: ")?.canonicalize().ok()? == entry.path()).then_some(tree)
    })
}

/// Only the folder that has this one among its `worktrees`, since a command may have written `commondir` too.
fn common_of(own: &Path) -> Option<PathBuf> {
    let common = git::pointer(&own.join("commondir"), "")?.canonicalize().ok()?;
    (own.parent()? == common.join("worktrees")).then_some(common)
}

fn linked_tree(own: &Path) -> Option<PathBuf> {
    git::pointer(&own.join("gitdir"), "")?.parent()?.canonicalize().ok()
}

fn main_tree(repository: &Path) -> Option<PathBuf> {
    let named = |file| git::values(&git::text(&repository.join(file))?, "core", "worktree").pop();
    repository.join(named("config.worktree").or_else(|| named("config"))?).canonicalize().ok()
}
