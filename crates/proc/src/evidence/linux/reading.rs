//! Puts the threads' waits together into one verdict on the tree.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::descriptor::{self, Kind};
use super::thread::{self, PipeEnd};
use super::{MAX_THREADS, pinentry, threads};
use crate::StdinId;
use crate::evidence::Reading;

pub fn reading(pids: &[i32], stdin: StdinId) -> Reading {
    let mut reader = false;
    let mut working = false;
    let mut hidden = pids.is_empty();
    let mut pipes = HashSet::new();
    for (count, (tid, folder)) in threads(pids).enumerate() {
        if count == MAX_THREADS {
            hidden = true;
            break;
        }
        match folder.and_then(|folder| thread::wakers(&folder, stdin, pids)) {
            Ok(wakers) => {
                reader |= wakers.input;
                working |= wakers.other || (wakers.input && wakers.tree);
                pipes.extend(wakers.pipes);
            }
            Err(_) if exists(tid) => hidden = true,
            // It has just ended, which may wake a thread that we saw asleep.
            Err(_) => working = true,
        }
        if reader && (working || hidden) {
            return Reading::Accepting;
        }
    }
    match (reader, hidden) {
        (false, _) if pinentry::asks(pids, stdin) => Reading::Accepting,
        (false, false) => Reading::None,
        (false, true) => Reading::Unknown,
        (true, false) if holds_other_ends(pids, pipes) && !pids.iter().copied().any(has_timer) => Reading::Blocked,
        (true, _) => Reading::Accepting,
    }
}

/// Asked with a signal, since `/proc` may be mounted to hide other users' processes.
fn exists(tid: i32) -> bool {
    Pid::from_raw(tid).is_some_and(|tid| test_kill_process(tid) != Err(Errno::SRCH))
}

/// Whether all these pipes lead back into the tree. One that does not, such as stdout, is moved from outside.
fn holds_other_ends(pids: &[i32], mut waiting: HashSet<PipeEnd>) -> bool {
    let mut descriptors = pids.iter().copied().flat_map(descriptor::all);
    while !waiting.is_empty() {
        let Some((link, kind)) = descriptors.next() else { return false };
        if let Kind::Pipe(inode) = kind
            && let Ok(writes) = descriptor::is_writable(&link)
        {
            waiting.remove(&PipeEnd { inode, writes: !writes });
        }
    }
    true
}

/// Whether a process has a POSIX timer, which can end any of its waits.
fn has_timer(pid: i32) -> bool {
    File::open(format!("/proc/{pid}/timers")).and_then(|mut timers| timers.read_exact(&mut [0])).is_ok()
}
