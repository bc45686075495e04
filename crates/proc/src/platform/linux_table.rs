//! Linux's process table, read from `/proc`. Any process may vanish between two reads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use procfs::FromRead;
use procfs::process::Stat;

use super::Process;

/// More than is ever shown of a command line, which can be megabytes long.
const COMMAND_LINE_BYTES: u64 = 1024;

fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

pub fn process(pid: i32) -> Option<Process> {
    let stat = stat(pid)?;
    // A process shows as a zombie once its first thread has ended, though others may run on.
    let alive = !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1;
    Some(Process { pid, parent: stat.ppid, group: stat.pgrp, alive })
}

/// The arguments joined by spaces, or the name of a process that shows none.
pub fn command_line(pid: i32) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(format!("/proc/{pid}/cmdline")).ok()?.take(COMMAND_LINE_BYTES).read_to_end(&mut bytes).ok()?;
    match String::from_utf8_lossy(&bytes).trim_end_matches('\0') {
        "" => Some(stat(pid)?.comm),
        arguments => Some(arguments.replace('\0', " ")),
    }
}

/// In the order of their ids, which puts parents first until the ids wrap around.
pub fn group_members(group: i32) -> Vec<Process> {
    if !super::tracks_descent() {
        return Vec::new();
    }
    // SAFETY: `getpgid` takes no pointers. It is much cheaper than a read of each `stat`.
    let in_group = |&pid: &i32| unsafe { libc::getpgid(pid) } == group;
    all_pids().unwrap_or_default().into_iter().filter(in_group).filter_map(process).collect()
}

fn all_pids() -> io::Result<Vec<i32>> {
    let mut pids = Vec::new();
    for entry in fs::read_dir("/proc")? {
        pids.extend(entry?.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
    }
    Ok(pids)
}

/// Tells who is whose child.
pub enum Family {
    /// The kernel lists each thread's children.
    Listed,
    /// It was built without those lists, so the whole table was read. `None` if that failed.
    Scanned(Option<Vec<Process>>),
}

impl Family {
    pub fn new() -> Self {
        if Path::new("/proc/thread-self/children").exists() {
            return Self::Listed;
        }
        Self::Scanned(all_pids().ok().map(|pids| pids.into_iter().filter_map(process).collect()))
    }

    /// The children of a process, zombies included, or `None` if they cannot be read.
    pub fn children(&self, parent: i32) -> Option<Vec<i32>> {
        match self {
            Self::Scanned(table) => {
                Some(table.as_ref()?.iter().filter(|row| row.parent == parent).map(|row| row.pid).collect())
            }
            Self::Listed => {
                let threads = fs::read_dir(format!("/proc/{parent}/task")).ok()?;
                // One thread may end without hiding the children of the others.
                let lists = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
                let text = lists.reduce(|all, list| all + " " + &list)?;
                text.split_whitespace().map(|pid| pid.parse().ok()).collect()
            }
        }
    }
}
