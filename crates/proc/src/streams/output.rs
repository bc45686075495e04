//! What a command writes.

use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::event::PollFlags;
use tokio::io::Interest;

use super::{NearEnd, call_now, poll_now, ready};
use crate::platform;

/// After this much output a pipe is grown. Most commands never get there, and a user's pipes share a quota.
const FLOOD_BYTES: usize = 256 << 10;

/// Lets a fast writer go on while we work on what it wrote before.
const FLOOD_PIPE_BYTES: usize = 512 << 10;

/// The reading end of stdout, stderr or a terminal.
#[derive(Debug)]
pub struct Output {
    end: NearEnd,
    /// Counted only as far as a flood.
    bytes_read: AtomicUsize,
}

/// What one read found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// This many bytes.
    Data(usize),
    /// Nothing for now.
    Empty,
    /// Nothing, and no writer is left. A terminal ends when its tree is gone.
    End,
}

impl Output {
    pub(super) fn new(end: NearEnd) -> Self {
        Self { end, bytes_read: AtomicUsize::new(0) }
    }

    pub(crate) fn duplicate(&self) -> std::io::Result<std::os::fd::OwnedFd> {
        self.end.get_ref().try_clone()
    }

    /// Waits until a read may find data or the end. Cancel-safe.
    pub async fn readable(&self) {
        ready(&self.end, Interest::READABLE).await;
    }

    /// Whether something has been written and not yet read.
    pub fn has_unread(&self) -> bool {
        // Polling makes a terminal take in what was just written. On some systems the end is readable too.
        poll_now(&self.end, PollFlags::IN).contains(PollFlags::IN)
            && rustix::io::ioctl_fionread(&self.end).is_ok_and(|count| count > 0)
    }

    /// Reads without waiting. It always asks the kernel, so `Empty` means that all that was written has been read.
    pub fn try_read(&self, buf: &mut [u8]) -> Read {
        if buf.is_empty() {
            return Read::Data(0);
        }
        match call_now(&self.end, Interest::READABLE, || rustix::io::read(&self.end, &mut *buf)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Read::Empty,
            // A terminal ends with EIO.
            Ok(0) | Err(_) => Read::End,
            Ok(count) => {
                if self.bytes_read.load(Ordering::Relaxed) < FLOOD_BYTES
                    && self.bytes_read.fetch_add(count, Ordering::Relaxed) + count >= FLOOD_BYTES
                {
                    platform::grow_pipe(self.end.as_fd(), FLOOD_PIPE_BYTES);
                }
                Read::Data(count)
            }
        }
    }
}
