//! What crosses the stream: frames, each after its length. A file's content is raw frames, up to an empty one.
//!
//! Whatever a node sends is a `Result`, so that it can fail at any point and say why.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::pulse::Pulse;
use crate::stamp::{CHUNK_BYTES, read_through};

/// Room for all that a node can hold of one folder.
const MAX_FRAME_BYTES: usize = 16 << 20;
const MAX_NAMES: usize = 20;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The sums of the buckets follow, and get a `Held`. Then come `Change`s, whose last gets a `Synced`.
    Sync { agent: String, root: OsString },
    /// Gets `Item`s.
    Fetch { agent: String, path: OsString },
}

/// What the node has in the buckets whose sums differ.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub buckets: Vec<usize>,
    /// The key and version of each entry, and for a file the digest of what is there now.
    pub entries: Vec<(u64, u64, Option<u64>)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Thing {
    File { mode: u16, digest: u64 },
    Link(OsString),
    Folder { mode: u16 },
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    /// Content follows, for the next `Put` if that is of a file.
    Content,
    /// `modified` only gives the order of the files.
    Put {
        path: OsString,
        thing: Thing,
        version: u64,
        modified: i128,
    },
    /// The last content is not to be used, since its file changed while it was read.
    Abandon,
    Remove(u64),
    Commit,
}

#[derive(Serialize, Deserialize)]
pub struct Synced {
    pub folder: String,
    pub overwritten: Names,
    pub deleted: Names,
    pub set_aside: Names,
}

#[derive(Serialize, Deserialize)]
pub enum Item {
    /// Its content follows. With no path, it is what was asked for.
    File {
        path: OsString,
        mode: u16,
    },
    Folder {
        path: OsString,
        mode: u16,
    },
    Link {
        path: OsString,
        target: OsString,
    },
    /// A device, a socket or a pipe.
    Special(OsString),
    End,
}

/// Some paths: how many, and the first few.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Names {
    pub count: usize,
    first: Vec<String>,
}

impl Names {
    pub(crate) fn add(&mut self, path: &Path) {
        self.count += 1;
        if self.first.len() < MAX_NAMES {
            self.first.push(path.to_string_lossy().into());
        }
    }

    /// The paths in words, each as `show` gives it, unless there are none.
    pub fn list(&self, show: impl Fn(&str) -> String) -> Option<String> {
        let shown: Vec<_> = self.first.iter().take(MAX_NAMES).map(|name| show(name)).collect();
        let more = self.count.saturating_sub(shown.len());
        let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
        (self.count > 0).then(|| shown.join(", ") + &rest)
    }
}

pub struct Wire<'a, S> {
    stream: BufReader<S>,
    unsent: Vec<u8>,
    pub pulse: &'a Pulse,
}

impl<'a, S: Read + Write> Wire<'a, S> {
    pub fn new(stream: S, pulse: &'a Pulse) -> Self {
        Self { stream: BufReader::with_capacity(CHUNK_BYTES, stream), unsent: Vec::new(), pulse }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_frame(&postcard::to_stdvec(message).map_err(io::Error::other)?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        postcard::from_bytes(&self.receive_frame()?).map_err(|_| io::Error::other("the other end sent nonsense"))
    }

    /// Sends from the node.
    pub fn answer(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send(&Ok::<_, ()>(message))
    }

    /// Receives from the node.
    pub fn hear<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive::<Result<T, String>>()?.map_err(|why| io::Error::other(format!("on the node, {why}")))
    }

    /// Says why the node cannot go on. The gateway reads that only once it has sent all that it has.
    pub fn fail(&mut self, error: &io::Error) -> io::Result<()> {
        self.send(&Err::<(), _>(error.to_string()))?;
        loop {
            self.receive_frame()?;
        }
    }

    /// Returns the digest of what was sent.
    pub fn send_content(&mut self, file: &File, size: u64) -> io::Result<u64> {
        let digest = read_through(file, size, self.pulse, |chunk| self.send_frame(chunk));
        self.send_frame(&[])?;
        digest
    }

    /// Takes what it writes off `allowance`, and fails if that is not enough.
    pub fn receive_content(&mut self, mut file: &File, allowance: &mut u64) -> io::Result<()> {
        loop {
            let chunk = self.receive_frame()?;
            if chunk.is_empty() {
                return Ok(());
            }
            *allowance = allowance.checked_sub(chunk.len() as u64).ok_or(io::ErrorKind::QuotaExceeded)?;
            file.write_all(&chunk)?;
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            self.pulse.await_peer(|| self.stream.get_mut().write_all(&self.unsent)).map_err(broken)?;
            self.unsent.clear();
        }
        Ok(())
    }

    fn send_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.unsent.extend((frame.len() as u32).to_be_bytes());
        self.unsent.extend(frame);
        if self.unsent.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn receive_frame(&mut self) -> io::Result<Vec<u8>> {
        self.flush()?;
        let read = || {
            let mut length = [0; 4];
            self.stream.read_exact(&mut length)?;
            let length = Some(u32::from_be_bytes(length) as usize).filter(|length| *length <= MAX_FRAME_BYTES);
            let mut frame = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
            self.stream.read_exact(&mut frame).map(|()| frame)
        };
        self.pulse.await_peer(read).map_err(broken)
    }
}

fn broken(error: io::Error) -> io::Error {
    io::Error::other(format!("the transfer broke off ({error}). Try again"))
}
