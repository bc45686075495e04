//! The frames of streams, which share a wire with frames of JSON.

use std::io;

use serde::{Deserialize, Serialize};
use tokio_util::bytes::Bytes;

use crate::wire::Purpose;

/// The first byte of each. No JSON begins with it.
const MARK: u8 = 0;

#[derive(Serialize, Deserialize)]
pub(super) enum Frame<'a> {
    Open(u64, Purpose),
    Data(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// This many more bytes of the stream have been read.
    Credit(u64, usize),
    /// No more data follows.
    Shut(u64),
    /// The same, and no more is read.
    Dropped(u64),
    /// This many more frames of data have left the wire, whether or not they have been read.
    Arrived(u64),
}

pub fn is_stream_frame(frame: &[u8]) -> bool {
    frame.first() == Some(&MARK)
}

impl<'a> Frame<'a> {
    pub fn encode(&self) -> io::Result<Bytes> {
        postcard::to_stdvec(&(MARK, self)).map(Bytes::from).map_err(io::Error::other)
    }

    pub fn decode(frame: &'a [u8]) -> io::Result<Self> {
        postcard::from_bytes(frame.get(1..).unwrap_or_default()).map_err(io::Error::other)
    }
}
