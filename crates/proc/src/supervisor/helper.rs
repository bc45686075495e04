//! The helper: a small process that forks keepers, and stands in for any that is killed.
//!
//! It is a subreaper too, so a dead keeper's tree comes to it. It holds a copy of each keeper's socket, and uses that
//! to report on the tree. It leaves when the owner has gone and nothing is left to watch.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::process::WaitOptions;

use super::keeper::Keeper;
use super::progress::{Entries, Progress};
use super::stop::Stop;
use super::{Children, backoff, has_child_changed, own_pid, reap, shield_from_signals, sleep, socket};
use crate::members::Members;
use crate::platform;
use crate::wire::{self, Event, Step};
use crate::{Ownership, Signal, close_inherited_descriptors, raise_descriptor_limit, signal};

struct Helper {
    ownership: Ownership,
    entries: Entries,
    keepers: Vec<LiveKeeper>,
    lost: Vec<LostTree>,
}

struct LiveKeeper {
    pid: i32,
    socket: OwnedFd,
    progress: &'static Progress,
}

/// The tree of a dead keeper.
struct LostTree {
    shell: i32,
    socket: OwnedFd,
    stop: Stop,
    since: Instant,
}

/// Becomes the helper. Descriptor 0 is the socket on which the owner asks for keepers.
pub fn run(ownership: Ownership) -> ! {
    if !rustix::fs::fstat(socket()).is_ok_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_socket()) {
        eprintln!("this option is for the program's own use; run it without");
        platform::exit_now(2);
    }
    shield_from_signals();
    platform::set_process_name(c"mw-helper");
    close_inherited_descriptors();
    raise_descriptor_limit();
    if rustix::process::setsid().is_err() || (ownership.is_exact() && platform::become_subreaper().is_err()) {
        platform::exit_now(1);
    }
    let mut helper = Helper { ownership, entries: Entries::default(), keepers: Vec::new(), lost: Vec::new() };
    let mut listening = true;
    let mut timeout = None;
    while listening || !helper.keepers.is_empty() || !helper.lost.is_empty() {
        if sleep(listening, timeout) {
            let mut sockets = Vec::new();
            listening = wire::receive(socket(), &mut [0], &mut sockets).is_ok();
            if let Some(socket) = sockets.pop() {
                helper.add_keeper(socket);
            }
            // The kernel goes through every keeper to find that none has ended.
            if timeout.is_none() && !has_child_changed() {
                continue;
            }
        }
        let children = helper.reap();
        helper.tend_lost_trees();
        timeout = if children == Children::Unreaped {
            Some(Duration::ZERO)
        } else {
            helper.lost.iter().map(|tree| tree.stop.patience().min(backoff(tree.since))).min()
        };
    }
    platform::exit_now(0)
}

impl Helper {
    fn add_keeper(&mut self, socket: OwnedFd) {
        match self.fork() {
            Ok((0, progress)) => {
                let keeper = Keeper { ownership: self.ownership, progress };
                keeper.settle(socket);
                // A keeper that held the others' sockets would hide their end from the owner.
                // SAFETY: the keeper never returns, so nothing that the helper opened is used or dropped again.
                if !unsafe { platform::close_all_but_standard_descriptors() } {
                    self.keepers.clear();
                    self.lost.clear();
                }
                keeper.run()
            }
            Ok((pid, progress)) => self.keepers.push(LiveKeeper { pid, socket, progress }),
            Err(error) => drop(wire::post(socket, &Event::NoKeeper(Step::Prepare.failed(error)))),
        }
    }

    /// Returns in both processes, with an id of 0 in the new one.
    fn fork(&mut self) -> std::io::Result<(i32, &'static Progress)> {
        let progress = self.entries.take()?;
        // SAFETY: the helper has one thread, so the copy finds no lock held.
        let pid = platform::check(unsafe { libc::fork() }).inspect_err(|_| self.entries.put_back(progress))?;
        Ok((pid, progress))
    }

    fn reap(&mut self) -> Children {
        let mut dead = Vec::new();
        let children =
            reap(WaitOptions::UNTRACED, |pid, status| match self.keepers.iter().position(|keeper| keeper.pid == pid) {
                Some(_) if status.stopped() => drop(signal::send(pid, Signal::CONT)),
                Some(index) => dead.push((self.keepers.swap_remove(index), status)),
                None => {}
            });
        for (LiveKeeper { socket, progress, .. }, status) in dead {
            let shell = progress.close();
            // One that was killed may have left a process on its way to being a shell, which must find this closed.
            if status.exited() && shell.is_none() {
                self.entries.put_back(progress);
            }
            let _ = wire::post(&socket, &Event::KeeperDied { shell });
            match shell {
                Some(shell) => {
                    let stop = Stop::begin(&self.strays(shell), progress.manner());
                    self.lost.push(LostTree { shell, socket, stop, since: Instant::now() });
                }
                None => drop(wire::post(&socket, &Event::Gone)),
            }
        }
        children
    }

    fn tend_lost_trees(&mut self) {
        for mut tree in std::mem::take(&mut self.lost) {
            let strays = self.strays(tree.shell);
            if are_gone(&strays) {
                let _ = wire::post(&tree.socket, &Event::Gone);
                continue;
            }
            if let Some(stuck) = tree.stop.advance(&strays) {
                let _ = wire::post(&tree.socket, &stuck);
            }
            self.lost.push(tree);
        }
    }

    /// What is left of a lost tree. Orphans do not say whose they were, so trees that are lost together end together.
    fn strays(&self, shell: i32) -> Members {
        if self.ownership.is_exact() {
            Members::Descendants { root: own_pid(), except: self.keepers.iter().map(|keeper| keeper.pid).collect() }
        } else {
            Members::Group(shell)
        }
    }
}

fn are_gone(strays: &Members) -> bool {
    match strays {
        // This listing is proof, unlike a walk of the tree: every stray descends from a child of ours, and a child
        // stays listed until we reap it.
        Members::Descendants { root, except } => {
            platform::Family::new().children(*root).is_some_and(|pids| pids.iter().all(|pid| except.contains(pid)))
        }
        Members::Group(group) => signal::group_is_gone(*group),
    }
}
