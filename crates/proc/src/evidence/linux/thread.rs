//! Works out what could wake one thread: the session's input, the rest of the tree, or something else.
//!
//! Whatever is in doubt counts as something else, so doubt never makes a command look blocked.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, SpecialCodeIndex};

use super::call::{self, Call, Set};
use super::descriptor::{self, Kind};
use super::sets::{self, Entry, Interest, MAX_WATCHED};
use crate::StdinId;

/// `/dev/tty`, which stands for the controlling terminal of whoever opens it.
const OWN_TERMINAL: u64 = libc::makedev(5, 0);

/// The most entries followed through nested epoll sets, which could otherwise multiply.
const MAX_NESTED_ENTRIES: u32 = 4 * MAX_WATCHED;

/// The kernel's own limit on the nesting of epoll sets.
const MAX_DEPTH: u8 = 5;

/// What could wake a thread. With nothing set, it is stopped or dead.
#[derive(Default)]
pub(super) struct Wakers {
    /// The session's input.
    pub input: bool,
    /// A child, another thread, a signal or a pipe.
    pub tree: bool,
    /// A clock or the outside world; or the thread is awake already.
    pub other: bool,
    /// The pipe ends that it waits on, which belong to `tree` only if the tree holds their other ends.
    pub pipes: Vec<PipeEnd>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PipeEnd {
    pub inode: u64,
    pub writes: bool,
}

/// Inspects the thread whose `/proc` folder this is. An error means that it is gone, or hidden from us.
pub(super) fn wakers(folder: &Path, stdin: StdinId, tree: &[i32]) -> io::Result<Wakers> {
    let stat = Stat::from_read(&*fs::read(folder.join("stat"))?).map_err(io::Error::other)?;
    if matches!(stat.state, 'T' | 't' | 'Z' | 'X') {
        return Ok(Wakers::default());
    }
    // Asked of a running thread too, so that a hidden one is hidden whatever it does.
    let call = call::of(folder)?;
    let call = if stat.state == 'S' { call } else { Call::Other };
    let mut thread = Thread { folder, stat, stdin, tree, wakers: Wakers::default(), budget: MAX_NESTED_ENTRIES };
    match thread.follow(call) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
        // It woke up, and closed or unmapped what it had waited on.
        Err(_) => thread.wakers.other = true,
        Ok(()) => {}
    }
    Ok(thread.wakers)
}

struct Thread<'a> {
    folder: &'a Path,
    stat: Stat,
    stdin: StdinId,
    tree: &'a [i32],
    wakers: Wakers,
    budget: u32,
}

impl Thread<'_> {
    fn follow(&mut self, call: Call) -> io::Result<()> {
        match call {
            Call::Read(fd) => {
                self.follow_entry(Entry { fd, interest: Interest::Read, inode: None }, 0)?;
                self.wakers.other |= self.wakers.input && reads_time_out(self.stdin).unwrap_or(false);
            }
            Call::Write(fd) => self.follow_entry(Entry { fd, interest: Interest::Write, inode: None }, 0)?,
            Call::Watch { set, timed } => {
                self.follow_set(&set, 0)?;
                self.wakers.other |= timed || !(self.wakers.input || self.wakers.tree);
            }
            Call::Relative => self.wakers.tree = true,
            Call::Signal => self.follow_signal(),
            Call::Other => self.wakers.other = true,
        }
        Ok(())
    }

    /// The kernel does not show whether an alarm is set, so a thread that is ready for one is taken to wait for it.
    fn follow_signal(&mut self) {
        let expects_alarm = (self.stat.sigcatch | self.stat.blocked) & (1 << (libc::SIGALRM - 1)) != 0;
        self.wakers.tree = true;
        self.wakers.other |= expects_alarm;
    }

    fn follow_set(&mut self, set: &Set, depth: u8) -> io::Result<()> {
        let entries = sets::entries(self.folder, set)?;
        self.wakers.other |= entries.cut;
        for entry in entries.list {
            if self.budget == 0 {
                self.wakers.other = true;
                break;
            }
            self.budget -= 1;
            match self.follow_entry(entry, depth) {
                // Epoll goes on watching a file whose number was closed, as long as a copy is open.
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.wakers.other = true,
                result => result?,
            }
        }
        Ok(())
    }

    fn follow_entry(&mut self, Entry { fd, interest, inode }: Entry, depth: u8) -> io::Result<()> {
        let link = self.folder.join(format!("fd/{fd}"));
        let mut kind = descriptor::kind(&link)?;
        if kind != Kind::Other && inode.is_some() && inode != Some(fs::metadata(&link)?.ino()) {
            kind = Kind::Other;
        }
        match (kind, interest) {
            (_, Interest::Read) if self.is_input(kind) && !self.is_in_background() => self.wakers.input = true,
            (_, Interest::Urgent) if self.is_input(kind) => {}
            (Kind::Pipe(_), Interest::Urgent) => {}
            (Kind::Pipe(inode), _) => {
                self.wakers.tree = true;
                self.wakers.pipes.push(PipeEnd { inode, writes: interest == Interest::Write });
            }
            (Kind::Epoll, Interest::Read) if depth < MAX_DEPTH => self.follow_set(&Set::Epoll(fd), depth + 1)?,
            (Kind::Eventfd, _) => self.wakers.tree = true,
            (Kind::Signalfd, _) => self.follow_signal(),
            (Kind::Pidfd, _) if self.is_pidfd_of_tree(fd) => self.wakers.tree = true,
            _ => self.wakers.other = true,
        }
        Ok(())
    }

    fn is_input(&self, kind: Kind) -> bool {
        match (self.stdin, kind) {
            (StdinId::Pipe { inode: stdin }, Kind::Pipe(inode)) => inode == stdin,
            (StdinId::Terminal { .. }, Kind::Device(OWN_TERMINAL)) => self.is_controlled_by_session(),
            (StdinId::Terminal { device: stdin }, Kind::Device(device)) => device == stdin,
            _ => false,
        }
    }

    fn is_controlled_by_session(&self) -> bool {
        let (major, minor) = self.stat.tty_nr();
        matches!(self.stdin, StdinId::Terminal { device } if device == libc::makedev(major as u32, minor as u32))
    }

    /// A background job may watch its terminal, but would be stopped for reading it.
    fn is_in_background(&self) -> bool {
        self.is_controlled_by_session() && self.stat.pgrp != self.stat.tpgid
    }

    fn is_pidfd_of_tree(&self, fd: u32) -> bool {
        descriptor::pidfd_target(self.folder, fd).is_some_and(|pid| self.tree.contains(&pid))
    }
}

/// Whether the terminal is set to end a `read` by itself, after `VTIME`. `None` if it cannot be asked.
fn reads_time_out(stdin: StdinId) -> Option<bool> {
    let StdinId::Terminal { device } = stdin else { return Some(false) };
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(format!("/dev/pts/{}", libc::minor(device)), flags, Mode::empty()).ok()?;
    let modes = rustix::termios::tcgetattr(terminal).ok()?;
    Some(!modes.local_modes.contains(LocalModes::ICANON) && modes.special_codes[SpecialCodeIndex::VMIN] == 0)
}
