//! A folder in which no path is followed through a link, or leads out.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawMode, Stat};
use rustix::io::Errno;

use crate::stamp::kind;

const MAX_PATH_BYTES: usize = 4096;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// For a folder on the way, which need not be readable.
#[cfg(target_os = "linux")]
const PASSAGE: OFlags = FOLDER.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSAGE: OFlags = FOLDER;

pub struct Tree {
    root: OwnedFd,
    /// The folder of the last path, which is usually that of the next.
    recent: Option<(OsString, OwnedFd)>,
}

impl Tree {
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self { root: rustix::fs::open(root, FOLDER, Mode::empty()).map_err(about(root))?, recent: None })
    }

    /// Opens a path that had no link in it when it was checked, and fails if one has been put there since.
    pub fn open_real(root: &Path) -> io::Result<Self> {
        let mut reached = rustix::fs::open("/", PASSAGE, Mode::empty())?;
        for name in root.strip_prefix("/").map_err(io::Error::other)? {
            reached = match rustix::fs::openat(&reached, name, PASSAGE | OFlags::NOFOLLOW, Mode::empty()) {
                Err(Errno::NOTDIR | Errno::LOOP) => {
                    return Err(io::Error::other("a link or file has taken a folder's place in its path. Try again"));
                }
                opened => opened.map_err(about(root))?,
            };
        }
        Ok(Self { root: reached, recent: None })
    }

    /// The folder that holds the path, and its name there.
    pub fn parent<'a>(&mut self, path: &'a Path) -> rustix::io::Result<(BorrowedFd<'_>, &'a OsStr)> {
        let bytes = path.as_os_str().as_bytes();
        let is_plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..");
        if bytes.len() > MAX_PATH_BYTES || !bytes.split(|byte| *byte == b'/').all(is_plain) {
            return Err(Errno::INVAL);
        }
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        if self.recent.as_ref().is_none_or(|(recent, _)| recent != folder.as_os_str()) {
            self.recent = None;
            let mut reached: Option<OwnedFd> = None;
            for name in folder {
                let from = reached.as_ref().unwrap_or(&self.root);
                reached = Some(rustix::fs::openat(from, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())?);
            }
            self.recent = reached.map(|reached| (folder.into(), reached));
        }
        Ok((self.recent.as_ref().map_or(&self.root, |(_, folder)| folder).as_fd(), name))
    }

    /// Does something to the path by its folder and name. An error names the path.
    pub fn at<T>(
        &mut self,
        path: &Path,
        act: impl FnOnce(BorrowedFd, &OsStr) -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        self.parent(path).and_then(|(folder, name)| act(folder, name)).map_err(about(path))
    }

    /// `None` if nothing is there, or only through a link.
    pub fn stat(&mut self, path: &Path) -> io::Result<Option<Stat>> {
        let stat = |(folder, name)| rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW);
        unless_absent(self.parent(path).and_then(stat)).map_err(about(path))
    }

    /// `None` if no regular file is there.
    pub fn read(&mut self, path: &Path) -> io::Result<Option<(File, Stat)>> {
        let opened = self.parent(path).and_then(|(folder, name)| open(folder, name));
        let Some(file) = unless_absent(opened).map_err(about(path))? else { return Ok(None) };
        let stat = rustix::fs::fstat(&file)?;
        Ok((kind(&stat) == FileType::RegularFile).then(|| (file.into(), stat)))
    }

    /// `None` if no link is there.
    pub fn target(&mut self, path: &Path) -> io::Result<Option<OsString>> {
        match self.parent(path).and_then(|(folder, name)| rustix::fs::readlinkat(folder, name, Vec::new())) {
            Err(Errno::INVAL) => Ok(None),
            read => Ok(unless_absent(read).map_err(about(path))?.map(|text| OsString::from_vec(text.into_bytes()))),
        }
    }

    pub fn set_mode(&mut self, path: &Path, mode: u16) -> io::Result<()> {
        self.at(path, |folder, name| rustix::fs::fchmod(open(folder, name)?, permissions(mode)))
    }
}

/// A pipe that has taken a file's place must not block the opening.
fn open(folder: BorrowedFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags, Mode::empty())
}

fn unless_absent<T>(outcome: rustix::io::Result<T>) -> rustix::io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn permissions(mode: u16) -> Mode {
    Mode::from_raw_mode(RawMode::from(mode & 0o777))
}

/// Puts the path into an error.
pub fn about<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{}: {error}", path.display()))
    }
}
