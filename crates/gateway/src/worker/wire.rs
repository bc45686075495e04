//! What crosses a worker's stream: a line that names the version, then frames of JSON, each after its length.

use std::io;
use std::os::fd::AsFd;

use meanwhile_engine::hosting::{Job, Notice, Record};
use meanwhile_engine::{ProcessRequest, Reply};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio_util::codec::LengthDelimitedCodec;

use crate::VERSION;

/// The most that a session on a worker retains, or gives in one result.
pub const MAX_CHARS: usize = 5_000_000;

/// Room for a record of `MAX_CHARS` with as much unpolled on each stream, at four bytes a character.
const MAX_FRAME_BYTES: usize = 64 << 20;

/// What a login script or a container's runtime may print before the greeting.
const MAX_NOISE_BYTES: u64 = 1 << 20;

/// Starts the line that our own end of a stream begins with.
pub const MARK: &str = "meanwhile-says";

#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// Gets one `Up::Answer`, even if it is cancelled.
    Call(u64, Request),
    Cancel(u64),
    /// Gets `Up::Alive`.
    Ping,
    /// Stops every session, hands over their records, and exits.
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// With the caller's umask, where that applies.
    Exec(Box<Job>, Option<u32>),
    Process(Box<ProcessRequest>),
    /// The summaries of these sessions.
    List(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    /// Empty for a call that was cancelled in time.
    Answer(u64, Option<Box<Reply>>),
    Notice(Notice),
    Record(Box<Record>),
    Alive,
}

impl Request {
    /// The session that it is about.
    pub fn session(&self) -> Option<&str> {
        match self {
            Self::Exec(job, _) => Some(&job.id),
            Self::Process(request) => Some(&request.session_id),
            Self::List(_) => None,
        }
    }
}

/// Whether a call takes the output that it gives.
pub fn consumes(request: &ProcessRequest) -> bool {
    !request.onlooker && request.action.takes_output()
}

pub fn frames() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec()
}

/// The line that a stream begins with. Both ends are the same version, so the frames need no rules for change.
pub fn greeting() -> String {
    format!("\n{MARK} hello {VERSION}\n")
}

/// Skips to the next line of our own, and returns what follows its mark. `None` if the stream ends first.
pub async fn read_marked(reader: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut lines = reader.take(MAX_NOISE_BYTES).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        if let Some(said) = String::from_utf8_lossy(&line).strip_prefix(MARK) {
            return Some(said.trim().to_owned());
        }
    }
    None
}

/// Checks what `read_marked` found against our own greeting.
pub fn check_greeting(said: &str) -> Result<(), String> {
    match said.strip_prefix("hello ") {
        Some(VERSION) => Ok(()),
        other => {
            let theirs = meanwhile_engine::hosting::label(other.unwrap_or(said), 40);
            Err(format!(
                "it is meanwhile {theirs}, and the gateway is {VERSION}; `meanwhile restart` updates the gateway"
            ))
        }
    }
}

/// This process's stdin and stdout, which are pipes or sockets, without a thread in between.
pub fn own_stdio() -> io::Result<(pipe::Receiver, pipe::Sender)> {
    let (stdin, stdout) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    rustix::io::ioctl_fionbio(&stdin, true)?;
    rustix::io::ioctl_fionbio(&stdout, true)?;
    Ok((pipe::Receiver::from_owned_fd_unchecked(stdin)?, pipe::Sender::from_owned_fd_unchecked(stdout)?))
}
