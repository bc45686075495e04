//! Git's own files, read as data. Git itself is never run, since its configuration can name programs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub(super) const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_GITLINKS: usize = 4096;

/// The length that an index gives for every name too long to be a path.
const LONG_NAME: usize = 0xfff;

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

/// The start of a regular file. A FIFO in its place holds nobody up.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    path.is_file().then_some(())?;
    let mut bytes = Vec::new();
    File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?).take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(super) fn text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read(path, MAX_TEXT_BYTES)?).into_owned())
}

/// The path in a `.git` or `commondir` file.
pub(super) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = read(file, MAX_TEXT_BYTES)?;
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
    let bytes = read(index, MAX_INDEX_BYTES).unwrap_or_default();
    // The index does not say whether its hashes are SHA-1 or SHA-256.
    let mut found = Vec::new();
    for hash_bytes in [20, 32] {
        add_gitlinks(&bytes, hash_bytes, &mut found);
    }
    found
}

/// Stops at the first entry that makes no sense.
fn add_gitlinks(index: &[u8], hash_bytes: usize, found: &mut Vec<PathBuf>) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let is_compressed = number(4)? == 4;
    let mut name = Vec::new();
    let mut entry = 12;
    for _ in 0..number(8)? {
        let flags = u16::from_be_bytes(*index.get(entry + 40 + hash_bytes..)?.first_chunk()?);
        let mut at = entry + 42 + hash_bytes + if flags & 0x4000 == 0 { 0 } else { 2 };
        let mut dropped = name.len();
        if is_compressed {
            dropped = usize::from(index.get(at)? & 0x7f);
            while index.get(at)? & 0x80 != 0 {
                at += 1;
                dropped = dropped.checked_add(1)?.checked_mul(128)? | usize::from(index.get(at)? & 0x7f);
            }
            at += 1;
        }
        let rest = index.get(at..)?.split(|byte| *byte == 0).next()?;
        name.truncate(name.len().checked_sub(dropped)?);
        name.extend(rest);
        (name.len().min(LONG_NAME) == usize::from(flags) & LONG_NAME).then_some(())?;
        if number(entry + 24)? & 0o170000 == 0o160000 && name.len() < LONG_NAME && found.len() < MAX_GITLINKS {
            found.push(OsStr::from_bytes(&name).into());
        }
        at += rest.len() + 1;
        entry = if is_compressed { at } else { entry + (at - entry).next_multiple_of(8) };
    }
    Some(())
}
