//! What a command reads, and what the kernel can tell about it.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use rustix::event::PollFlags;
use tokio::io::Interest;

use super::{NearEnd, TerminalMode, call_now, poll_now, ready, terminal};

/// The writing end of a command's stdin. Dropping it gives a pipe's reader end of file, and leaves a terminal open.
#[derive(Debug)]
pub struct Input {
    end: NearEnd,
    identity: StdinId,
}

/// How to know a command's stdin among the open files of its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StdinId {
    /// A pipe.
    Pipe {
        /// Its `st_ino`.
        inode: u64,
    },
    /// A terminal.
    Terminal {
        /// The `st_rdev` of the side that the command has.
        device: u64,
    },
}

impl Input {
    pub(super) fn pipe(end: NearEnd) -> io::Result<Self> {
        let inode = rustix::fs::fstat(&end)?.st_ino;
        Ok(Self { end, identity: StdinId::Pipe { inode } })
    }

    pub(super) fn terminal(end: NearEnd, slave: &OwnedFd) -> io::Result<Self> {
        let device = File::from(slave.try_clone()?).metadata()?.rdev();
        Ok(Self { end, identity: StdinId::Terminal { device } })
    }

    pub(crate) fn duplicate(&self) -> io::Result<OwnedFd> {
        self.end.get_ref().try_clone()
    }

    /// Waits until a write may go through or fail for good. Cancel-safe.
    pub async fn writable(&self) {
        ready(&self.end, Interest::WRITABLE).await;
    }

    /// Writes what fits now. It fails with `WouldBlock` if nothing does, and `BrokenPipe` if no reader is left.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        // A terminal would go on taking what nobody can read.
        if self.is_terminal() && self.is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        call_now(&self.end, Interest::WRITABLE, || rustix::io::write(&self.end, bytes))
    }

    /// Whether no reader is left. For a terminal that is so once its tree is gone.
    pub fn is_closed(&self) -> bool {
        poll_now(&self.end, PollFlags::OUT).intersects(PollFlags::ERR | PollFlags::HUP)
    }

    /// The bytes that the program could read now. In line mode an unfinished line does not count.
    pub fn unread(&self) -> usize {
        let count = if self.is_terminal() {
            // The slave is not kept open, or the output would never end.
            terminal::open_slave(&self.end).map_or(0, |slave| {
                // Polling makes the kernel take in what was just written. It also shows an end-of-file character.
                let readable = poll_now(&slave, PollFlags::IN).contains(PollFlags::IN);
                rustix::io::ioctl_fionread(&slave).unwrap_or(0).max(readable.into())
            })
        } else {
            rustix::io::ioctl_fionread(&self.end).unwrap_or(0)
        };
        count.try_into().unwrap_or(usize::MAX)
    }

    /// How the terminal treats input now, or `None` for a pipe.
    pub fn terminal_mode(&self) -> Option<TerminalMode> {
        terminal::mode(&self.end).ok()
    }

    /// Sets the terminal's size, and so signals its foreground processes. It fails for a pipe.
    pub fn resize(&self, cols: u16, rows: u16) -> io::Result<()> {
        terminal::resize(&self.end, cols, rows)
    }

    /// What to compare a process's descriptors with.
    pub fn identity(&self) -> StdinId {
        self.identity
    }

    fn is_terminal(&self) -> bool {
        matches!(self.identity, StdinId::Terminal { .. })
    }
}
