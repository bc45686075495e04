//! What Git tracks, which is part of a project even where an ignore file matches it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::index::{MAX_INDEX_BYTES, read_start, walk_index};

/// More than a sync takes.
const MAX_PATHS: usize = 1 << 20;
const MAX_REPOSITORIES: usize = 256;
const MAX_POINTER_BYTES: u64 = 8192;

/// The tracked paths under `root` that exist and are not yet known, with the folders on the way to them.
pub fn tracked(root: &Path, is_known: impl Fn(&Path) -> bool) -> HashSet<PathBuf> {
    let mut found = HashSet::new();
    let mut trees = Vec::from_iter(root.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned));
    for _ in 0..MAX_REPOSITORIES {
        let Some(tree) = trees.pop() else { break };
        walk_index(&index_of(&tree).unwrap_or_default(), |name, is_submodule| {
            let path = tree.join(name);
            let Ok(within) = path.strip_prefix(root) else { return };
            // A small index can name gigabytes of paths that do not exist.
            if !is_known(within) && found.len() < MAX_PATHS && path.symlink_metadata().is_ok() {
                let new = path.ancestors().take_while(|step| *step != root && !found.contains(*step));
                found.extend(new.map(Path::to_owned).collect::<Vec<_>>());
            }
            trees.extend((is_submodule && trees.len() < MAX_REPOSITORIES).then_some(path));
        });
    }
    found
}

fn index_of(tree: &Path) -> Option<Vec<u8>> {
    let pointer = read_start(&tree.join(".git"), MAX_POINTER_BYTES).and_then(|text| String::from_utf8(text).ok());
    let folder = pointer.as_ref().and_then(|text| text.trim_end().strip_prefix("gitdir: ")).unwrap_or(".git");
    read_start(&tree.join(folder).join("index"), MAX_INDEX_BYTES)
}
