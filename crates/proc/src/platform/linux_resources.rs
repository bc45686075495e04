//! Linux: what a process inherits beyond POSIX, such as its processors, OOM score and cgroup.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::process::{Gid, Resource};
use rustix::thread::{CapabilitySet, CpuSet};

/// The limits, by `prlimit`'s names for them. Their order is part of what clients and workers are sent.
pub const LIMITS: &[(&str, Resource)] = &[
    ("nofile", Resource::Nofile),
    ("cpu", Resource::Cpu),
    ("fsize", Resource::Fsize),
    ("data", Resource::Data),
    ("stack", Resource::Stack),
    ("core", Resource::Core),
    ("as", Resource::As),
    ("nproc", Resource::Nproc),
    ("memlock", Resource::Memlock),
    ("rss", Resource::Rss),
    ("locks", Resource::Locks),
    ("sigpending", Resource::Sigpending),
    ("msgqueue", Resource::Msgqueue),
    ("nice", Resource::Nice),
    ("rtprio", Resource::Rtprio),
    ("rttime", Resource::Rttime),
];

const OOM_SCORE: &str = "/proc/self/oom_score_adj";

pub fn cpus() -> Vec<usize> {
    let set = rustix::thread::sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
}

/// The kernel leaves out those that do not exist, or that the cgroup forbids. It does not allocate.
pub fn set_cpus(cpus: impl Iterator<Item = usize>) {
    let mut set = CpuSet::new();
    cpus.take_while(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| set.set(cpu));
    let _ = rustix::thread::sched_setaffinity(None, &set);
}

/// Lets this thread give way to all others. On Linux a nice value belongs to one thread.
pub fn lower_thread_priority() {
    const STEPS: i32 = 10;
    let _ = rustix::process::nice(STEPS);
}

/// Lets a process run as soon as it wakes, where it would wait for a busy one's time slice to end.
///
/// It gets the shortest slices, and no greater share. Its children are not affected, and nor is Linux before 6.12.
pub fn hasten(pid: i32) {
    const SLICE_NANOSECONDS: u64 = 100_000;
    // SAFETY: the structure holds only integers, and the kernel is told its size, or finds that in it.
    unsafe {
        let mut manner: libc::sched_attr = std::mem::zeroed();
        let is_known = libc::syscall(libc::SYS_sched_getattr, pid, &raw mut manner, size_of_val(&manner), 0) == 0;
        // The flag would also keep a higher priority from its children.
        if is_known && manner.sched_policy == libc::SCHED_OTHER as u32 && manner.sched_nice >= 0 {
            manner.sched_flags = libc::SCHED_FLAG_RESET_ON_FORK as u64;
            manner.sched_runtime = SLICE_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, pid, &raw const manner, 0);
        }
    }
}

pub fn no_new_privs() -> bool {
    rustix::thread::no_new_privs().unwrap_or(false)
}

pub fn set_no_new_privs() {
    let _ = rustix::thread::set_no_new_privs(true);
}

/// Only a privileged process can. It does not allocate.
pub fn set_groups(primary: u32, others: &[u32]) {
    // SAFETY: the kernel reads as many ids as it is told that there are.
    if unsafe { libc::syscall(libc::SYS_setgroups, others.len(), others.as_ptr()) } == 0 && primary != u32::MAX {
        let _ = rustix::thread::set_thread_gid(Gid::from_raw(primary));
    }
}

/// Whether this process can give its children any limits, priority and groups.
pub fn is_privileged() -> bool {
    let needed = CapabilitySet::SYS_RESOURCE | CapabilitySet::SYS_NICE | CapabilitySet::SETGID;
    rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(needed))
}

pub fn seccomp_filters() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:")?.trim().parse().ok()).unwrap_or(0)
}

/// This process's place in the unified hierarchy.
pub fn cgroup() -> Option<String> {
    fs::read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| line.strip_prefix("0::").map(Into::into))
}

/// Whether this process is in the scope that systemd makes for a login.
pub fn is_in_a_login_scope() -> bool {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut names = cgroups.lines().filter_map(|line| Path::new(line).file_name()?.to_str());
    names.any(|name| name.starts_with("session-") && name.ends_with(".scope"))
}

/// Whether a cgroup caps memory or processor time. systemd caps the number of tasks in every unit, so that tells nothing.
pub fn cgroup_has_limits(cgroup: &Path) -> bool {
    let is_set = |file| {
        fs::read_to_string(format!("/sys/fs/cgroup{}/{file}", cgroup.display()))
            .is_ok_and(|cap| !cap.starts_with("max"))
    };
    ["memory.max", "memory.high", "cpu.max"].into_iter().any(is_set)
}

pub fn oom_score() -> Option<i32> {
    fs::read_to_string(OOM_SCORE).ok()?.trim().parse().ok()
}

pub fn set_oom_score(score: i32) {
    let _ = fs::write(OOM_SCORE, score.to_string());
}

/// This process's OOM score. A child that inherits its own is spared the cost of opening a file in `/proc`.
pub struct OomScore(Option<(File, i32)>);

impl OomScore {
    /// Counts a command as larger by 30% of memory: far more than an owner uses, yet less than a runaway elsewhere.
    const LEAST_FOR_COMMANDS: i32 = 300;

    /// A sandbox may refuse, which is no reason not to run.
    pub fn open() -> Self {
        Self(File::options().write(true).open(OOM_SCORE).ok().zip(oom_score()))
    }

    /// Gives what `spawn` starts its caller's score or else ours, but no less than any command has.
    pub fn raised_during<T>(&self, callers: Option<i32>, spawn: impl FnOnce() -> T) -> T {
        let Some((file, ours)) = &self.0 else { return spawn() };
        let set = |score: i32| io::Write::write(&mut &*file, score.to_string().as_bytes());
        let _ = set(callers.unwrap_or(*ours).max(Self::LEAST_FOR_COMMANDS));
        let spawned = spawn();
        let _ = set(*ours);
        spawned
    }
}
