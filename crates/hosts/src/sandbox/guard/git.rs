//! Git's own files, read as data. Git itself is never run, since its configuration can name programs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use meanwhile_sync::{MAX_INDEX_BYTES, read_start, walk_index};

pub(super) const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_GITLINKS: usize = 4096;

/// What `init`, `clone`, `remote add` and the like write. None of it names a program, or another file to obey.
const HARMLESS: &[(&str, &str)] = &[
    ("core", "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks"),
    ("core", "autocrlf eol sparsecheckout sparsecheckoutcone worktree"),
    ("extensions", "objectformat refstorage worktreeconfig relativeworktrees"),
    ("remote", "url pushurl fetch push tagopt mirror promisor partialclonefilter"),
    ("branch", "remote pushremote merge rebase vscode-merge-base"),
    ("submodule", "url active branch"),
    ("user", "name email"),
    ("index", "sparse"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote"),
];

pub(super) fn text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_start(path, MAX_TEXT_BYTES)?).into_owned())
}

/// The path in a `.git` or `commondir` file.
pub(super) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = read_start(file, MAX_TEXT_BYTES)?;
    let mut path = bytes.strip_prefix(prefix.as_bytes())?;
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(file.parent()?.join(OsStr::from_bytes(path.split(|byte| *byte == 0).next()?)))
}

fn section_of(header: &str) -> String {
    header.split([' ', '\t', '.', ']']).next().unwrap_or_default().to_lowercase()
}

/// The values of a key in each section whose name begins so, whatever its condition.
pub(super) fn values(config: &str, section: &str, key: &str) -> Vec<String> {
    let mut current = String::new();
    let mut found = Vec::new();
    for mut line in config.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            current = section_of(header);
            line = header.split_once(']').map_or("", |(_, rest)| rest);
        }
        if let Some((name, value)) = line.split_once('=')
            && current.starts_with(section)
            && name.trim().eq_ignore_ascii_case(key)
        {
            found.push(unquoted(value));
        }
    }
    found
}

fn unquoted(value: &str) -> String {
    let mut is_quoted = false;
    let mut text = String::new();
    let mut letters = value.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => text.extend(letters.next()),
            _ => text.push(letter),
        }
    }
    text.trim().into()
}

/// The lines of a configuration that are plainly harmless. A line that Git might read in another way is left out.
pub(super) fn harmless_part(config: &str) -> String {
    let mut section = String::new();
    let is_harmless = |line: &&str| {
        let line = line.trim_ascii();
        if let Some(header) = line.strip_prefix('[') {
            let is_plain = header.find(']').is_some_and(|end| end + 1 == header.len()) && !header.contains('\\');
            section = if is_plain { section_of(header) } else { String::new() };
            return is_plain;
        }
        let key = line.split('=').next().unwrap_or_default().trim_ascii().to_lowercase();
        let is_listed = HARMLESS.iter().any(|(name, keys)| *name == section && keys.split(' ').any(|it| it == key));
        line.is_empty() || line.starts_with(['#', ';']) || (is_listed && !line.ends_with('\\'))
    };
    config.split_inclusive('\n').filter(is_harmless).collect()
}

/// The submodules in an index. `git status` enters each, whether or not `.gitmodules` has it.
pub(super) fn gitlinks(index: &Path) -> Vec<PathBuf> {
    let bytes = read_start(index, MAX_INDEX_BYTES).unwrap_or_default();
    let mut found = Vec::new();
    walk_index(&bytes, |path, is_submodule| {
        if is_submodule && found.len() < MAX_GITLINKS {
            found.push(path.to_owned());
        }
    });
    found
}
