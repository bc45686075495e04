//! Tells what another process's descriptors refer to, without opening them.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The most descriptors listed for one process, which keeps a look at a busy server within tens of milliseconds.
/// They are listed from the lowest, where pipelines and listeners are.
const MAX_LISTED: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An unnamed pipe, by inode.
    Pipe(u64),
    /// A socket, by inode.
    Socket(u64),
    /// A character device, by number.
    Device(u64),
    Epoll,
    Eventfd,
    Signalfd,
    Pidfd,
    /// A file, a FIFO, a timer and so on.
    Other,
}

/// What a link in a `/proc/PID/fd` folder refers to.
pub(super) fn kind(link: &Path) -> io::Result<Kind> {
    let target = fs::read_link(link)?;
    let target = target.to_string_lossy();
    let inode = |prefix| target.strip_prefix(prefix)?.strip_suffix(']')?.parse().ok();
    Ok(match &*target {
        "anon_inode:[eventpoll]" => Kind::Epoll,
        "anon_inode:[eventfd]" => Kind::Eventfd,
        "anon_inode:[signalfd]" => Kind::Signalfd,
        "anon_inode:[pidfd]" => Kind::Pidfd,
        // Other paths are not followed: they may lie on a network file system that does not answer.
        path if path.starts_with("/dev/") => {
            let file = fs::metadata(link)?;
            if file.file_type().is_char_device() { Kind::Device(file.rdev()) } else { Kind::Other }
        }
        _ => inode("pipe:[").map(Kind::Pipe).or_else(|| inode("socket:[").map(Kind::Socket)).unwrap_or(Kind::Other),
    })
}

/// A process's descriptors, as links; none if it is gone or hidden.
pub(super) fn all(pid: i32) -> impl Iterator<Item = (PathBuf, Kind)> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().take(MAX_LISTED);
    links.map(|entry| entry.path()).filter_map(|link| kind(&link).ok().map(|kind| (link, kind)))
}

/// Whether a descriptor is open for writing, which the kernel shows in the mode of its link.
pub(super) fn is_writable(link: &Path) -> io::Result<bool> {
    Ok(fs::symlink_metadata(link)?.mode() & libc::S_IWUSR != 0)
}

/// The process that a pidfd stands for.
pub(super) fn pidfd_target(thread: &Path, fd: u32) -> Option<i32> {
    let info = fs::read_to_string(thread.join(format!("fdinfo/{fd}"))).ok()?;
    info.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok())
}
