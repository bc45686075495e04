//! How work on files is watched from another thread.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Default)]
pub struct Pulse {
    steps: AtomicU64,
    bytes_left: AtomicU64,
    awaits_peer: AtomicBool,
    is_given_up: AtomicBool,
}

impl Pulse {
    /// A number that grows for as long as the work gets on.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// About how much a sync has yet to send.
    pub fn bytes_left(&self) -> u64 {
        self.bytes_left.load(Relaxed)
    }

    /// Whether it waits for the other end, and not for a disk.
    pub fn awaits_peer(&self) -> bool {
        self.awaits_peer.load(Relaxed)
    }

    /// Makes the work fail at its next step.
    pub fn give_up(&self) {
        self.is_given_up.store(true, Relaxed);
    }

    pub(crate) fn step(&self) -> io::Result<()> {
        self.steps.fetch_add(1, Relaxed);
        if self.is_given_up.load(Relaxed) { Err(io::Error::other("it was given up")) } else { Ok(()) }
    }

    pub(crate) fn set_bytes_left(&self, bytes: u64) {
        self.bytes_left.store(bytes, Relaxed);
    }

    pub(crate) fn await_peer<T>(&self, wait: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.step()?;
        self.awaits_peer.store(true, Relaxed);
        let outcome = wait();
        self.steps.fetch_add(1, Relaxed);
        self.awaits_peer.store(false, Relaxed);
        outcome
    }
}
