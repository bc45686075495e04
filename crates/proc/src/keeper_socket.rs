//! The owner's end of one keeper's socket. Dropping it makes the keeper stop its tree and leave.

use std::io;
use std::os::fd::BorrowedFd;

use tokio::io::{AsyncReadExt, Interest};
use tokio::net::UnixStream;

use crate::wire::{self, Event, HEADER, Request};

#[derive(Debug)]
pub struct KeeperSocket {
    socket: UnixStream,
    unparsed: Vec<u8>,
    /// Whether a keeper has ever answered. Until then, nothing can have run.
    answered: bool,
}

impl KeeperSocket {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, unparsed: Vec::new(), answered: false }
    }

    pub fn has_answered(&self) -> bool {
        self.answered
    }

    /// Sends a frame of any size. If this is cancelled, the socket must be dropped.
    pub async fn send(&self, mut frame: &[u8], mut descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        while !frame.is_empty() {
            let sent =
                self.socket.async_io(Interest::WRITABLE, || wire::send(&self.socket, frame, descriptors)).await?;
            frame = &frame[sent..];
            descriptors = &[];
        }
        Ok(())
    }

    /// Sends a small request at once. It fails if the keeper is dead, or hundreds of requests behind.
    pub fn post(&self, request: &Request) -> io::Result<()> {
        wire::post(&self.socket, request)
    }

    /// Gives the keeper end of file, which needs no room in the socket, and goes on listening.
    pub fn hang_up(&self) {
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
    }

    /// The next event, or `None` once both keeper and helper have left. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some((header, rest)) = self.unparsed.split_first_chunk()
                && let Some(body) = rest.get(..u32::from_ne_bytes(*header) as usize)
            {
                let event = postcard::from_bytes(body).ok();
                self.unparsed.drain(..HEADER + body.len());
                self.answered = true;
                return event;
            }
            if self.socket.read_buf(&mut self.unparsed).await.ok()? == 0 {
                return None;
            }
        }
    }
}
