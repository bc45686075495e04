//! Systems with no subreaper and no `/proc`, such as macOS. Trees are process groups there, and `ps` lists them.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{BorrowedFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr;

pub(super) use libc::__error as errno_location;
use rustix::io::FdFlags;
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::Resource;

use super::{Process, check, exit_now};

pub const SEND_FLAGS: SendFlags = SendFlags::empty();
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();
pub const SIGNAL_NAMES: &[(&str, i32)] = &[("EMT", libc::SIGEMT), ("INFO", libc::SIGINFO)];
pub const DESCRIPTOR_DIRECTORY: &str = "/dev/fd";

/// macOS can refuse a higher soft limit, whatever the hard one.
pub const DESCRIPTOR_CEILING: Option<u64> = Some(10_240);

/// The bytes that a terminal in line mode keeps before the newline.
pub const LINE_LIMIT: usize = 1023;

pub fn tracks_descent() -> bool {
    false
}

pub fn become_subreaper() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn own_executable() -> PathBuf {
    std::env::current_exe().and_then(std::path::absolute).unwrap_or_default()
}

/// No path here leads through an open folder, or to another process's descriptor.
pub fn path_of_descriptor(_: BorrowedFd) -> Option<PathBuf> {
    None
}

/// One start of the machine is not told from another here.
pub fn boot_id() -> Option<String> {
    None
}

/// There is no systemd here.
pub fn is_in_a_login_scope() -> bool {
    false
}

pub fn settle_name_lookups() {}

pub fn set_process_name(_: &CStr) {}

pub fn umask() -> Option<u32> {
    None
}

/// Whether a process has our mount and network namespaces, as all do on a system that has none.
pub fn same_namespaces(_pid: u32) -> io::Result<bool> {
    Ok(true)
}

/// Mounts a file read-only in a running sandbox, of which this system has none.
pub fn remount_read_only(_first: &[std::ffi::OsString], _path: &std::path::Path, _file: (u64, u64)) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn remount_if_asked() {}

/// Gives freed memory back to the system, which this system's allocator does unasked.
pub fn release_memory() {}

/// Only glibc needs this.
pub fn keep_heaps_small() {}

/// An empty string with this capacity.
pub fn resident_string(capacity: usize) -> String {
    String::with_capacity(capacity)
}

pub fn anonymous_file() -> io::Result<File> {
    let mut path = std::env::temp_dir().join("meanwhile-XXXXXX\0").into_os_string().into_vec();
    // SAFETY: `path` is writable and ends in NUL, and the new descriptor has no other owner.
    let file = unsafe {
        let file = File::from_raw_fd(check(libc::mkstemp(path.as_mut_ptr().cast()))?);
        libc::unlink(path.as_ptr().cast());
        file
    };
    rustix::io::fcntl_setfd(&file, FdFlags::CLOEXEC)?;
    Ok(file)
}

pub fn grow_pipe(_: BorrowedFd, _size: usize) {}

/// A session's leader keeps its terminal for life here.
pub fn release_terminal(_: BorrowedFd) -> bool {
    false
}

pub fn first_real_time_signal() -> Option<i32> {
    None
}

pub fn last_signal() -> i32 {
    libc::SIGUSR2
}

pub fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    info.si_pid == 0
}

pub fn reset_signal(number: i32) {
    // SAFETY: the default action runs none of our code.
    unsafe { libc::signal(number, libc::SIG_DFL) };
}

pub fn set_signal_mask(mask: &libc::sigset_t) {
    // SAFETY: `mask` is a valid set, and the old one is not asked for.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

/// Closes every descriptor above 2 in one call, and says whether the system has such a call.
///
/// # Safety
///
/// If it has, their owners must never use or drop them.
pub unsafe fn close_all_but_standard_descriptors() -> bool {
    false
}

/// The first of Linux's limits, which all systems have.
pub const LIMITS: &[(&str, Resource)] = &[
    ("nofile", Resource::Nofile),
    ("cpu", Resource::Cpu),
    ("fsize", Resource::Fsize),
    ("data", Resource::Data),
    ("stack", Resource::Stack),
    ("core", Resource::Core),
    ("as", Resource::As),
    ("nproc", Resource::Nproc),
];

pub fn cpus() -> Vec<usize> {
    Vec::new()
}

pub fn set_cpus(_: impl Iterator<Item = usize>) {}

/// Does nothing, because a nice value here belongs to the whole process.
pub fn lower_thread_priority() {}

pub fn hasten(_: i32) {}

pub fn no_new_privs() -> bool {
    false
}

pub fn set_no_new_privs() {}

pub fn set_groups(_primary: u32, _others: &[u32]) {}

pub fn is_privileged() -> bool {
    false
}

pub fn seccomp_filters() -> u32 {
    0
}

pub fn cgroup() -> Option<String> {
    None
}

pub fn cgroup_has_limits(_: &Path) -> bool {
    false
}

pub fn oom_score() -> Option<i32> {
    None
}

pub fn set_oom_score(_: i32) {}

/// Tells when a folder may have changed, by the clock.
pub struct FolderWatch;

impl FolderWatch {
    /// Starts to watch.
    pub fn new(_: &Path) -> io::Result<Self> {
        Ok(Self)
    }

    /// Waits until it is worth looking again.
    pub async fn changed(&self) -> io::Result<()> {
        tokio::time::sleep(std::time::Duration::from_secs(10)).await;
        Ok(())
    }
}

/// There is no such score here.
pub struct OomScore;

impl OomScore {
    pub fn open() -> Self {
        Self
    }

    pub fn raised_during<T>(&self, _callers: Option<i32>, spawn: impl FnOnce() -> T) -> T {
        spawn()
    }
}

/// Runs `child` in a new process, and returns its id once it has called `exec` or returned.
///
/// # Safety
///
/// The caller must have one thread.
pub unsafe fn spawn(child: &dyn Fn()) -> io::Result<i32> {
    // The writing end closes with the `exec`. It is kept clear of the low numbers that the child fills.
    let (mut done, writer) = io::pipe()?;
    let held = rustix::io::fcntl_dupfd_cloexec(writer, 10)?;
    // SAFETY: the caller has one thread.
    let pid = check(unsafe { libc::fork() })?;
    if pid == 0 {
        child();
        exit_now(127);
    }
    drop(held);
    let _ = done.read_to_end(&mut Vec::new());
    Ok(pid)
}

fn ps(arguments: &[&str]) -> Option<String> {
    let output = Command::new("/bin/ps").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn table() -> Option<Vec<Process>> {
    let row = |line: &str| {
        let mut fields = line.split_whitespace();
        let mut number = || fields.next()?.parse().ok();
        Some(Process { pid: number()?, parent: number()?, group: number()?, alive: !fields.next()?.starts_with('Z') })
    };
    Some(ps(&["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="])?.lines().filter_map(row).collect())
}

pub fn process(pid: i32) -> Option<Process> {
    table()?.into_iter().find(|row| row.pid == pid)
}

pub fn command_line(pid: i32) -> Option<String> {
    ps(&["-ww", "-o", "args=", "-p", &pid.to_string()])
}

pub fn group_members(group: i32) -> Vec<Process> {
    table().unwrap_or_default().into_iter().filter(|row| row.group == group).collect()
}

/// Tells who is whose child.
pub struct Family(Option<Vec<Process>>);

impl Family {
    pub fn new() -> Self {
        Self(table())
    }

    pub fn children(&self, parent: i32) -> Option<Vec<i32>> {
        Some(self.0.as_ref()?.iter().filter(|row| row.parent == parent).map(|row| row.pid).collect())
    }
}

/// Waits until the wall clock shows this many milliseconds since 1970. It may end early: the caller reads the clock.
pub async fn wall_clock_alarm(time_ms: i64) -> io::Result<()> {
    use std::time::{Duration, SystemTime};
    /// Nothing here reports a change of the clock or a sleep of the machine, so this is how late they are noticed.
    const LONGEST_NAP: Duration = Duration::from_secs(30);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    tokio::time::sleep(Duration::from_millis(time_ms.max(0).unsigned_abs()).saturating_sub(now).min(LONGEST_NAP)).await;
    Ok(())
}

/// Only a sandbox needs this, and sandboxes are for Linux.
pub fn refuse_tracing() {}

/// Nothing of this system could run in a sandbox.
pub fn linked_files() -> Option<(PathBuf, Vec<PathBuf>)> {
    None
}
