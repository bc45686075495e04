//! The protected paths as a sandbox found them, and the removal of those that have appeared since.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use meanwhile_session::Caller;
use meanwhile_session::clock::now_ms;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, chmodat, fstat, openat, renameat, symlinkat};

use super::git;
use super::remounter::Remounter;
use super::repository::Repository;
use super::survey::{Kind, MAX_ENTRIES, Stamp, Survey, entries, stamp};

/// Git needs only to enter a folder, so a sweep must not need to read it.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::RDONLY;

/// Each of its functions but `mounts` and `roots` touches the workspace, and so can hang.
pub(in crate::sandbox) struct Baseline {
    survey: Survey,
    /// Whether each is writable. The folders above a protected path are mounted too, so that they cannot be renamed.
    mounts: BTreeMap<PathBuf, (bool, Stamp)>,
    /// A symbolic link cannot be mounted on, so it is put back.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Where what is taken out of the workspace goes.
    store: PathBuf,
    has_lost_mounts: bool,
    pub remounter: Remounter,
}

impl Baseline {
    pub fn take(root: &Path, outside: Option<Repository>, caller: &Caller, store: PathBuf) -> Self {
        let mut survey = Survey::new(root, outside, caller);
        let mut mounts = BTreeMap::new();
        let mut links = BTreeMap::new();
        // A folder comes before what it holds.
        for path in survey.find().into_keys() {
            if path.ancestors().any(|step| matches!(mounts.get(step), Some((false, _)))) {
                continue;
            }
            for parent in path.ancestors().skip(1).take_while(|parent| survey.holds(parent)) {
                mounts.insert(parent.to_owned(), (true, stamp(parent)));
            }
            match path.read_link() {
                Ok(target) => drop(links.insert(path, target)),
                Err(_) => drop(mounts.insert(path.clone(), (false, stamp(&path)))),
            }
        }
        Self { survey, mounts, links, store, has_lost_mounts: false, remounter: Remounter::default() }
    }

    /// The paths, in the order of mounting, and whether each is writable.
    pub fn mounts(&self) -> Vec<(PathBuf, bool)> {
        self.mounts.iter().map(|(path, (writable, _))| (path.clone(), *writable)).collect()
    }

    /// The folders that commands can write to.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.survey.roots().cloned().collect()
    }

    fn within<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.survey.root).unwrap_or(path)
    }

    /// Whether nothing that is mounted has been touched, even to be renamed and renamed back.
    pub(super) fn is_untouched(&self) -> bool {
        self.mounts.iter().all(|(path, (_, then))| stamp(path) == *then)
    }

    /// The kernel drops a mount when its path is replaced or removed outside, as by `git config`. A file is mounted
    /// again. A folder is not, since a command that is already in it would keep its access.
    pub(super) fn mend(&mut self) {
        self.has_lost_mounts = false;
        self.mounts.retain(|path, (writable, then)| {
            let now = stamp(path);
            if now.map(|(file, _)| file) == then.map(|(file, _)| file) {
                return true;
            }
            // Whatever comes to a path that was removed is a newcomer.
            if !*writable && path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                return false;
            }
            if !*writable && path.is_file() && self.remounter.remount(path, now) {
                *then = now;
            } else {
                self.has_lost_mounts = true;
            }
            true
        });
    }

    /// Whether the mounts held when they were last mended, and the configuration asks for no others.
    pub(super) fn is_in_force(&mut self) -> bool {
        !self.has_lost_mounts && self.survey.is_current()
    }

    /// What is new and could run something, each with the text that may stay in its place.
    pub(super) fn newcomers(&mut self) -> BTreeMap<PathBuf, Option<String>> {
        let is_turned = |(link, target): &(&PathBuf, &PathBuf)| link.read_link().ok().as_ref() != Some(target);
        let mut new: BTreeMap<_, _> =
            self.links.iter().filter(is_turned).map(|(link, _)| (link.clone(), None)).collect();
        // What a turned link leads to is not at fault, and is out of reach once the link is back.
        if !new.is_empty() {
            return new;
        }
        let found = self.survey.find();
        let is_known = |path: &Path| {
            self.links.contains_key(path) || path.ancestors().any(|it| matches!(self.mounts.get(it), Some((false, _))))
        };
        let found: Vec<_> = found.into_iter().filter(|(path, _)| !is_known(path)).collect();
        new.extend(found.iter().filter(|(path, _)| path.is_symlink()).map(|(link, _)| (link.clone(), None)));
        if !new.is_empty() {
            return new;
        }
        for (path, kind) in found {
            match kind {
                Kind::Pointer => {}
                Kind::Hooks if path.read_dir().is_ok_and(|mut all| all.nth(MAX_ENTRIES).is_none()) => {
                    let is_hook = |hook: &PathBuf| hook.extension().is_none_or(|it| it != "sample") && !is_known(hook);
                    new.extend(entries(&path).filter(is_hook).map(|hook| (hook, None)));
                }
                Kind::Config => {
                    let text = git::text(&path).filter(|text| (text.len() as u64) < git::MAX_TEXT_BYTES);
                    let harmless = text.as_deref().map(git::harmless_part);
                    new.extend((text.is_none() || harmless != text).then_some((path, harmless)));
                }
                Kind::Hooks | Kind::Other => drop(new.insert(path, None)),
            }
        }
        new
    }

    /// Takes the newcomers out of the workspace, and says what became of each.
    pub(super) fn sweep(&mut self) -> Vec<String> {
        self.mend();
        let mut said = Vec::new();
        // Turned links go first, then new links, then the rest.
        for _ in 0..3 {
            let newcomers = self.newcomers();
            if newcomers.is_empty() {
                break;
            }
            said.extend(newcomers.into_iter().map(|(path, rest)| {
                let name = self.within(&path);
                match self.set_aside(&path, rest) {
                    Ok(Some(place)) => format!("{name:?} was moved to {place:?}"),
                    Ok(None) => format!("the link {name:?} was put back"),
                    Err(error) => format!("{name:?} could not be moved ({error}), so tell the user to check it"),
                }
            }));
        }
        said
    }

    fn set_aside(&self, path: &Path, rest: Option<String>) -> io::Result<Option<PathBuf>> {
        let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        let parent = self.open_parent(path)?;
        // A command may have made the folder read-only, to keep its file there.
        let _ = chmodat(&parent, ".", Mode::from_raw_mode(fstat(&parent)?.st_mode) | Mode::RWXU, AtFlags::empty());
        let unique = format!("{}-{:08x}-{}", now_ms(), fastrand::u32(..), name.display());
        let mut place = None;
        if path.symlink_metadata().is_ok() {
            let stored = self.store.join(&unique);
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(&self.store);
            place = Some(if renameat(&parent, name, CWD, &stored).is_ok() {
                stored
            } else {
                // The store is on another file system. Nothing obeys a file of this name.
                let beside = format!("{unique}.sample");
                renameat(&parent, name, &parent, &beside)?;
                self.within(path).with_file_name(beside)
            });
        }
        if let Some(target) = self.links.get(path) {
            symlinkat(target, &parent, name)?;
        } else if let Some(rest) = rest {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            File::from(openat(&parent, name, flags, Mode::from_raw_mode(0o644))?).write_all(rest.as_bytes())?;
        }
        Ok(place)
    }

    /// Follows no link, so that a command cannot have a file outside the workspace moved.
    fn open_parent(&self, path: &Path) -> io::Result<OwnedFd> {
        let flags = ENTER | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let root = self.survey.root_of(path).ok_or(io::ErrorKind::InvalidInput)?;
        let mut steps = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        let root = openat(CWD, root, flags, Mode::empty())?;
        Ok(steps.try_fold(root, |folder, step| openat(folder, step, flags, Mode::empty()))?)
    }
}
