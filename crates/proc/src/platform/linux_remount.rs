//! Makes a file read-only in a sandbox that already runs. Whoever started the sandbox owns its user namespace, and so
//! may mount there. Only a process with one thread can enter, so this program runs itself again.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use procfs::process::{Process, all_processes};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{check, own_executable};

const ARGUMENT: &str = "--mw-remount";

const NS_GET_USERNS: u32 = 0xb701;
const OPEN_TREE_CLONE: i32 = 1;
/// `MOVE_MOUNT_F_EMPTY_PATH` and `MOVE_MOUNT_T_EMPTY_PATH`.
const MOVE_BY_DESCRIPTORS: i32 = 0x04 | 0x40;
/// A `struct mount_attr` that sets `MOUNT_ATTR_RDONLY` and changes nothing else.
const READ_ONLY: [u64; 4] = [1, 0, 0, 0];

/// Mounts `path` read-only on itself, in the sandbox whose first process has the command line `first`, if it is the
/// file with this device and inode. It blocks, and needs [`init`](crate::init).
pub fn remount_read_only(first: &[OsString], path: &Path, (device, inode): (u64, u64)) -> io::Result<()> {
    let namespace = mount_namespace(first).ok_or_else(|| io::Error::other("the sandbox cannot be entered"))?;
    let mut helper = Command::new(own_executable());
    let output = helper.arg(ARGUMENT).arg(path).arg(format!("{device}:{inode}")).stdin(namespace).output()?;
    output.status.success().then_some(()).ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))
}

/// A command can copy the command line, but can be the first process only of a namespace that lies deeper.
fn mount_namespace(first: &[OsString]) -> Option<File> {
    let ids = |process: &Process| process.status().ok()?.nspid;
    let depth = ids(&Process::myself().ok()?)?.len();
    let is_first = |process: &Process| {
        ids(process).is_some_and(|ids| ids.get(depth..) == Some(&[1]))
            && process.cmdline().is_ok_and(|words| words.iter().map(OsStr::new).eq(first))
    };
    all_processes().ok()?.flatten().find(is_first)?.open_relative("ns/mnt").ok()
}

/// If this process is the helper of [`remount_read_only`], does its work and exits.
pub fn remount_if_asked() {
    let words: Vec<_> = std::env::args_os().skip(1).take(3).collect();
    if let [first, path, identity] = words.as_slice()
        && first == ARGUMENT
    {
        let outcome = enter().and_then(|()| remount(Path::new(path), identity));
        let _ = outcome.as_ref().map_err(|error| io::Write::write_all(&mut io::stderr(), error.to_string().as_bytes()));
        std::process::exit(outcome.is_err().into());
    }
}

/// Enters the mount namespace that is stdin.
fn enter() -> io::Result<()> {
    // SAFETY: the request takes no argument, and returns a new descriptor.
    let owner = unsafe { OwnedFd::from_raw_fd(check(libc::ioctl(0, NS_GET_USERNS as _))?) };
    match move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)) {
        // Root's containers are in the user namespace that we are in already.
        Ok(()) | Err(Errno::INVAL) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(move_into_link_name_space(io::stdin().as_fd(), Some(LinkNameSpaceType::Mount))?)
}

fn remount(path: &Path, identity: &OsStr) -> io::Result<()> {
    let file = File::from(openat2(CWD, path, OFlags::PATH, Mode::empty(), ResolveFlags::NO_SYMLINKS)?);
    let found = file.metadata()?;
    if *identity != *format!("{}:{}", found.dev(), found.ino()) {
        return Err(io::Error::other("another file is in its place"));
    }
    let target = file.as_raw_fd();
    let empty = c"".as_ptr();
    let by_descriptor = libc::AT_EMPTY_PATH;
    // SAFETY: the calls only read the string and the attributes, and the first returns a new descriptor.
    unsafe {
        let copy = check(libc::syscall(libc::SYS_open_tree, target, empty, OPEN_TREE_CLONE | by_descriptor) as i32)?;
        let copy = OwnedFd::from_raw_fd(copy);
        let source = copy.as_raw_fd();
        let attributes = READ_ONLY;
        let size = size_of_val(&READ_ONLY);
        check(libc::syscall(libc::SYS_mount_setattr, source, empty, by_descriptor, attributes.as_ptr(), size) as i32)?;
        check(libc::syscall(libc::SYS_move_mount, source, empty, target, empty, MOVE_BY_DESCRIPTORS) as i32)?;
    }
    // No link can be made from now on, but an earlier one would still be writable.
    (file.metadata()?.nlink() == 1).then_some(()).ok_or_else(|| io::Error::other("it has another name"))
}
