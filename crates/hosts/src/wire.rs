//! What crosses a worker's stream: a line that names the wire's version, then frames, each after its length. A
//! frame is JSON, unless it belongs to the [byte streams](crate::streams).

use std::io;
use std::os::fd::AsFd;

use meanwhile_proc::Resources;
use meanwhile_session::threads::compute;
use meanwhile_session::{Answer, Error, Notice, Record, Request, SessionId, Snapshot, Spec};
use meanwhile_tools::words::label;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::LengthDelimitedCodec;

/// Two builds work together if they have the same number. It grows with any change to what a worker or a node is sent,
/// or sends, since the other end would ignore a new field.
pub const WIRE_VERSION: u32 = 4;

/// Encoding or decoding more than this takes over a millisecond.
pub const QUICK_BYTES: usize = 512 << 10;

/// Room for the largest record, with as much unpolled on each stream, at four bytes a character.
const MAX_FRAME_BYTES: usize = 64 << 20;

/// What a login script or a container's runtime may print before the greeting.
const MAX_NOISE_BYTES: u64 = 1 << 20;

/// Starts the line that our own end of a stream begins with.
pub const MARK: &str = "meanwhile-says";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Down {
    /// Gets one `Up::Answer`, unless it is cancelled first. With `start`, the session is started unless it exists.
    Ask {
        call: u64,
        id: SessionId,
        start: Option<Box<Start>>,
        request: Box<Request>,
    },
    /// Gets one `Up::Snapshots`.
    Snapshots {
        call: u64,
        ids: Vec<SessionId>,
    },
    /// Gets one `Up::Connector`: the session that has a connection from this local port.
    Connector {
        call: u64,
        port: u16,
    },
    /// Gives up a request's wait. Its act is done all the same.
    Cancel(u64),
    Stop(SessionId),
    /// Lets go of all but this many bytes of a session's reserve.
    TrimReserve(SessionId, usize),
    /// Forgets a session that has finished.
    Release(SessionId),
    /// Gets `Up::Alive`.
    Ping,
    /// Stops every session, sends their records, and exits.
    Leave,
}

/// What the gateway opens a byte stream for. It crosses as postcard, so no field may be skipped or flattened.
#[derive(Debug, Serialize, Deserialize)]
pub enum Purpose {
    /// A connection to a port that the session listens on.
    Port(SessionId, u16),
    /// A sync, or a fetch of files.
    Files,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    pub spec: Spec,
    /// Absent on a node, which has nothing of the caller's machine.
    pub inherited: Option<Inherited>,
}

/// What a sandboxed command gets from its caller.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inherited {
    pub umask: Option<u32>,
    pub resources: Resources,
    /// Whether the worker's own limits were configured, and so hold where they are lower.
    pub is_bounded: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    Answer(u64, Result<Box<Answer>, Error>),
    Snapshots(u64, Vec<(SessionId, Snapshot)>),
    Connector(u64, Option<SessionId>),
    Notice(Box<Notice>),
    /// Follows the notice that a session has finished.
    Record(SessionId, Box<Record>),
    Alive,
}

impl Down {
    /// About how much text it holds.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Ask { start, request, .. } => request.bytes() + start.as_ref().map_or(0, |it| it.spec.command.len()),
            _ => 0,
        }
    }
}

/// Makes a frame of a message that holds about this many bytes.
pub async fn encode(message: impl Serialize + Send + 'static, bytes: usize) -> io::Result<Bytes> {
    Ok(compute(bytes > QUICK_BYTES, move || serde_json::to_vec(&message)).await?.into())
}

pub async fn decode<T: DeserializeOwned + Send + 'static>(frame: BytesMut) -> io::Result<T> {
    Ok(compute(frame.len() > QUICK_BYTES, move || serde_json::from_slice(&frame)).await?)
}

pub fn frames() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec()
}

/// The line that a stream begins with.
pub fn greeting() -> String {
    format!("\n{MARK} hello wire {WIRE_VERSION}\n")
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
    if said == format!("hello wire {WIRE_VERSION}") {
        return Ok(());
    }
    let theirs = label(said.strip_prefix("hello ").unwrap_or(said), 40);
    Err(format!(
        "it is another build of meanwhile ({theirs}), and the gateway's wire is {WIRE_VERSION}; `meanwhile restart` updates the gateway"
    ))
}

/// This process's stdin and stdout, which are pipes or sockets, without a thread in between.
pub fn own_stdio() -> io::Result<(pipe::Receiver, pipe::Sender)> {
    let stdin = io::stdin().as_fd().try_clone_to_owned()?;
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::io::ioctl_fionbio(&stdin, true)?;
    rustix::io::ioctl_fionbio(&stdout, true)?;
    Ok((pipe::Receiver::from_owned_fd_unchecked(stdin)?, pipe::Sender::from_owned_fd_unchecked(stdout)?))
}
