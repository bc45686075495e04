//! Lists what a sync sends.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;
use rustix::fs::FileType;
use rustix::io::Errno;

use crate::pulse::Pulse;
use crate::stamp::{key, kind, size, version};
use crate::tracked::tracked;
use crate::tree::about;
use crate::wire::Names;

/// Read like `.gitignore`, which it outranks.
const IGNORE_FILE: &str = ".meanwhileignore";

pub const MAX_ENTRIES: usize = 200_000;
pub const MAX_BYTES: u64 = 2 << 30;

pub struct Entry {
    pub path: PathBuf,
    pub key: u64,
    pub version: u64,
    pub bytes: u64,
}

/// The entries, each folder before what it holds, and the paths that `may_read` kept out.
pub fn scan(root: &Path, may_read: &dyn Fn(&Path) -> bool, pulse: &Pulse) -> io::Result<(Vec<Entry>, Names)> {
    // Outside a repository nothing marks where the folders above stop being the project's.
    let is_in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).ignore(false).parents(is_in_repository).require_git(is_in_repository).current_dir(root);
    walk.add_custom_ignore_filename(IGNORE_FILE).filter_entry(|entry| entry.file_name() != ".git");

    let mut listing = Listing::default();
    listing.add(root, &walk, may_read, pulse)?;

    let missed = tracked(root, |path| listing.seen.contains(&key(path)));
    if !missed.is_empty() {
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(false).parents(is_in_repository).add_custom_ignore_filename(IGNORE_FILE);
        walk.filter_entry(move |entry| entry.file_name() != ".git" && missed.contains(entry.path()));
        listing.add(root, &walk, may_read, pulse)?;
    }

    let Listing { entries, withheld, .. } = listing;
    let bytes = entries.iter().fold(0_u64, |sum, entry| sum.saturating_add(entry.bytes));
    if bytes > MAX_BYTES {
        let limit = format!("{} GiB", MAX_BYTES >> 30);
        return Err(too_much(
            &entries,
            &limit,
            |entry| entry.bytes,
            |bytes| format!("{} MiB", bytes.div_ceil(1 << 20)),
        ));
    }
    Ok((entries, withheld))
}

#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    withheld: Names,
    /// The keys of both.
    seen: HashSet<u64>,
}

impl Listing {
    fn add(
        &mut self,
        root: &Path,
        walk: &WalkBuilder,
        may_read: &dyn Fn(&Path) -> bool,
        pulse: &Pulse,
    ) -> io::Result<()> {
        let now = SystemTime::now();
        let mut last_withheld: Option<PathBuf> = None;
        for found in walk.build() {
            pulse.step()?;
            let found = match found {
                Ok(found) if found.depth() > 0 => found,
                Err(error) if is_fatal(&error) && last_withheld.as_ref().is_none_or(|it| !is_about(&error, it)) => {
                    return Err(unreadable(error));
                }
                _ => continue,
            };
            if last_withheld.as_ref().is_some_and(|folder| found.path().starts_with(folder)) {
                continue;
            }
            let path = found.path().strip_prefix(root).map_err(io::Error::other)?;
            let key = key(path);
            let is_new = self.seen.insert(key);
            if !may_read(found.path()) {
                if is_new {
                    self.withheld.add(path);
                }
                last_withheld = Some(found.into_path());
                continue;
            } else if !is_new {
                continue;
            }
            let stat = match rustix::fs::lstat(found.path()) {
                Err(Errno::NOENT) => continue,
                stat => stat.map_err(about(path)).map_err(unreadable)?,
            };
            let bytes = match kind(&stat) {
                FileType::RegularFile => size(&stat),
                FileType::Directory | FileType::Symlink => 0,
                _ => continue,
            };
            self.entries.push(Entry { path: path.into(), key, version: version(&stat, now), bytes });
            if self.entries.len() > MAX_ENTRIES {
                return Err(too_much(
                    &self.entries,
                    &format!("{MAX_ENTRIES} files"),
                    |_| 1,
                    |count| format!("{count} files"),
                ));
            }
        }
        Ok(())
    }
}

/// Git too goes on after a bad pattern, and what has just been deleted is not missed.
fn is_fatal(error: &ignore::Error) -> bool {
    error.io_error().is_some_and(|error| error.kind() != io::ErrorKind::NotFound)
}

fn is_about(error: &ignore::Error, folder: &Path) -> bool {
    matches!(error, ignore::Error::WithPath { path, .. } if path.starts_with(folder))
}

pub fn unreadable(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{error}. Make it readable, or list it in .gitignore or {IGNORE_FILE}"))
}

fn too_much(entries: &[Entry], limit: &str, weight: fn(&Entry) -> u64, show: fn(u64) -> String) -> io::Error {
    let mut parts: HashMap<&OsStr, u64> = HashMap::new();
    for entry in entries {
        let part = parts.entry(entry.path.iter().next().unwrap_or_default()).or_default();
        *part = part.saturating_add(weight(entry));
    }
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_key(|(name, weight)| (std::cmp::Reverse(*weight), *name));
    let largest: Vec<_> =
        parts.iter().take(3).map(|(name, sum)| format!("{} ({})", name.display(), show(*sum))).collect();
    io::Error::other(format!(
        "it holds more than {limit}, most of all in {}. List what the command does not need in .gitignore or \
         {IGNORE_FILE}, or give a smaller `workdir`",
        largest.join(", ")
    ))
}
