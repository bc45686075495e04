//! The credential files in a folder that is shown whole, such as `/opt`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

const NAMES: &[&str] = &[
    ".aws",
    ".condarc",
    ".env",
    ".git-credentials",
    ".gnupg",
    ".mambarc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    ".yarnrc",
    ".yarnrc.yml",
    "conda-meta",
    "condarc",
    "condarc.d",
    "config.toml",
    "credentials",
    "credentials.toml",
    "gradle.properties",
    "npmrc",
    "pip.conf",
    "settings-security.xml",
    "settings.xml",
    "uv.toml",
];

/// These hold a great many files, and no settings.
const UNSEARCHED: &[&str] =
    &[".git", "bin", "include", "lib", "lib64", "node_modules", "pkg", "pkgs", "registry", "share", "src", "test"];

/// Enough for `conda/envs/NAME/etc/npmrc`.
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 2000;

/// The nearest come first, since the search has a limit.
pub(super) fn within(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut queue = VecDeque::from([(top.to_owned(), 1)]);
    let mut room = MAX_FOLDERS;
    while let Some((folder, depth)) = queue.pop_front() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let name = entry.file_name();
            let is_among = |names: &[&str]| names.iter().any(|other| name == *other);
            if is_among(NAMES) {
                found.push(entry.path());
            } else if kind.is_dir() && depth < MAX_DEPTH && room > 0 && !is_among(UNSEARCHED) {
                room -= 1;
                queue.push_back((entry.path(), depth + 1));
            }
        }
    }
    found
}
