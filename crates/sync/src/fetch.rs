//! The gateway's end of a fetch. Nothing that the node sends is trusted.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use rustix::fs::{AtFlags, FileType, OFlags};

use crate::pulse::Pulse;
use crate::scan::MAX_ENTRIES;
use crate::stamp::kind;
use crate::tree::{Tree, about, permissions};
use crate::wire::{Item, Names, Request, Wire};

const MAX_BYTES: u64 = 8 << 30;
/// Links wait in memory until the rest is there.
const MAX_LINK_BYTES: usize = 32 << 20;
const MAX_LINKS_IN_A_ROW: usize = 8;

/// What a fetch brought.
#[derive(Debug, Default)]
pub struct Fetched {
    /// The file or folder that was written.
    pub path: PathBuf,
    pub files: u64,
    pub bytes: u64,
    /// Devices and the like, `.git`, and links that could lead out.
    pub left_out: Names,
}

struct Receiver<'a, S> {
    wire: Wire<'a, S>,
    fetched: Fetched,
    allowance: u64,
    /// The name of each file until it is whole.
    draft: String,
}

/// Copies the node's file to `local`, or into it if that is a folder. What a folder holds is copied into `local`.
pub fn fetch(
    stream: impl Read + Write,
    agent: &str,
    remote: &Path,
    local: &Path,
    pulse: &Pulse,
) -> io::Result<Fetched> {
    let draft = format!(".meanwhile-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    let fetched = Fetched { path: local.into(), ..Fetched::default() };
    let mut receiver = Receiver { wire: Wire::new(stream, pulse), fetched, allowance: MAX_BYTES, draft };
    receiver.wire.send(&Request::Fetch { agent: agent.into(), path: remote.into() })?;
    match receiver.wire.hear()? {
        Item::File { path, mode } if path.is_empty() => {
            let is_folder = local.is_dir() || local.as_os_str().as_bytes().ends_with(b"/");
            let path = if is_folder { local.join(remote.file_name().unwrap_or_default()) } else { local.into() };
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
            receiver.file(&mut open(folder)?, name.as_ref(), mode, Receiver::expect_end)?;
            receiver.fetched.path = path;
        }
        first => receiver.folder(&mut open(local)?, first)?,
    }
    Ok(Fetched { bytes: MAX_BYTES - receiver.allowance, ..receiver.fetched })
}

fn open(folder: &Path) -> io::Result<Tree> {
    fs::create_dir_all(folder).map_err(about(folder))?;
    Tree::open(folder)
}

impl<S: Read + Write> Receiver<'_, S> {
    fn folder(&mut self, tree: &mut Tree, mut item: Item) -> io::Result<()> {
        let mut links = Vec::new();
        let mut link_bytes = 0;
        for _ in 0..=MAX_ENTRIES {
            match item {
                Item::End => return links.into_iter().try_for_each(|(path, target)| self.link(tree, path, target)),
                Item::File { path, .. } if is_gits(&path) => {
                    let nowhere = File::options().write(true).open("/dev/null")?;
                    self.wire.receive_content(&nowhere, &mut self.allowance).map_err(explain)?;
                    self.leave_out_git(&path);
                }
                Item::Folder { path, .. } | Item::Link { path, .. } if is_gits(&path) => self.leave_out_git(&path),
                Item::File { path, mode } => self.file(tree, path.as_ref(), mode, |_| Ok(()))?,
                Item::Folder { path, mode } => make_folder(tree, path.as_ref(), mode)?,
                Item::Link { path, target } => {
                    link_bytes += path.len() + target.len();
                    links.push((path, target));
                }
                Item::Special(path) => self.fetched.left_out.add(path.as_ref()),
            }
            if link_bytes > MAX_LINK_BYTES {
                break;
            }
            item = self.wire.hear()?;
        }
        Err(too_much())
    }

    fn leave_out_git(&mut self, path: &OsString) {
        if !Path::new(path).parent().is_some_and(is_gits) {
            self.fetched.left_out.add(path.as_ref());
        }
    }

    fn expect_end(&mut self) -> io::Result<()> {
        matches!(self.wire.hear()?, Item::End).then_some(()).ok_or_else(|| io::Error::other("the node sent too much"))
    }

    /// `confirm` is called once the content has come.
    fn file(
        &mut self,
        tree: &mut Tree,
        path: &Path,
        mode: u16,
        confirm: fn(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let create = |folder: BorrowedFd, _: &_| rustix::fs::openat(folder, &self.draft, flags, permissions(mode));
        let file = File::from(tree.at(path, create)?);
        let written =
            self.wire.receive_content(&file, &mut self.allowance).map_err(explain).and_then(|()| confirm(self));
        self.finish(tree, path, written)
    }

    fn link(&mut self, tree: &mut Tree, path: OsString, target: OsString) -> io::Result<()> {
        self.wire.pulse.step()?;
        let path = Path::new(&path);
        if !stays_inside(tree, path, target.as_ref(), MAX_LINKS_IN_A_ROW) {
            self.fetched.left_out.add(path);
            return Ok(());
        }
        tree.at(path, |folder, _| rustix::fs::symlinkat(&target, folder, &self.draft))?;
        self.finish(tree, path, Ok(()))
    }

    /// Gives the draft its name, which replaces a link there and does not follow it, or else removes it.
    fn finish(&mut self, tree: &mut Tree, path: &Path, written: io::Result<()>) -> io::Result<()> {
        let rename = |folder: BorrowedFd, name: &_| rustix::fs::renameat(folder, &self.draft, folder, name);
        let outcome = written.and_then(|()| tree.at::<()>(path, rename));
        if outcome.is_err() {
            let _ = tree.at(path, |folder, _| rustix::fs::unlinkat(folder, &self.draft, AtFlags::empty()));
        }
        self.fetched.files += 1;
        outcome
    }
}

fn make_folder(tree: &mut Tree, path: &Path, mode: u16) -> io::Result<()> {
    match tree.stat(path)?.as_ref().map(kind) {
        Some(FileType::Directory) => Ok(()),
        Some(_) => Err(about(path)(io::Error::other("a file or link is where this folder would go. Move it away"))),
        None => tree.at(path, |folder, name| rustix::fs::mkdirat(folder, name, permissions(mode | 0o700))),
    }
}

/// Git would run a hook, or a program from a configuration, that the node had put there.
fn is_gits(path: &(impl AsRef<Path> + ?Sized)) -> bool {
    path.as_ref().iter().any(|name| name.eq_ignore_ascii_case(".git"))
}

/// Whether a link would lead inside, whatever links come later. It may pass only real folders, which no fetch replaces.
fn stays_inside(tree: &mut Tree, link: &Path, target: &Path, links_left: usize) -> bool {
    let mut reached = link.parent().map(Path::to_owned).unwrap_or_default();
    let is_root = |path: &Path| path.as_os_str().is_empty();
    for step in target.components() {
        let is_folder =
            is_root(&reached) || matches!(tree.stat(&reached), Ok(Some(it)) if kind(&it) == FileType::Directory);
        match step {
            _ if !is_folder => return false,
            Component::CurDir => {}
            Component::ParentDir if reached.pop() => {}
            Component::Normal(name) => reached.push(name),
            _ => return false,
        }
    }
    match tree.target(&reached) {
        Ok(Some(next)) => links_left > 0 && stays_inside(tree, &reached, next.as_ref(), links_left - 1),
        Ok(None) => true,
        Err(_) => false,
    }
}

fn explain(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::QuotaExceeded && error.raw_os_error().is_none() { too_much() } else { error }
}

fn too_much() -> io::Error {
    io::Error::other(format!("it holds more than {} GiB or {MAX_ENTRIES} files. Copy it in parts", MAX_BYTES >> 30))
}
