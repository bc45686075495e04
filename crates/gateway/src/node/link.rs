//! The link between a gateway and a node's daemon: many byte streams over one connection, which may break at any byte.
//!
//! Each side keeps a packet until the other has counted it. A new connection begins with both counts, so every packet
//! arrives once and in order.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::bytes::{Buf, Bytes};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::worker::Ending;

/// Small, so that a slow connection still shows signs of life, and no stream holds up the others.
const CHUNK_BYTES: usize = 16 << 10;
const MAX_FRAME_BYTES: usize = 4 * CHUNK_BYTES;

/// Kept for the other side before the streams have to wait. It is told our count well before that.
const MAX_UNCOUNTED_BYTES: usize = 4 << 20;
const COUNT_EVERY_BYTES: usize = 256 << 10;

/// Chunks that wait for one worker, or for the gateway's handle on it: several requests of the largest size.
pub(super) const MAX_WAITING_CHUNKS: usize = 8192;

/// Each side speaks at least this often, and takes a longer silence for a broken connection.
pub(super) const BEAT: Duration = Duration::from_secs(2);
const MAX_SILENCE: Duration = Duration::from_secs(7);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Packet {
    /// Starts the worker of this number.
    Open(u64),
    Data(u64, Vec<u8>),
    /// Ends it by force.
    Close(u64),
    /// It has ended, after all its data.
    Closed(u64, Ending),
    /// Ends the daemon.
    Leave,
}

/// The gateway's first frame.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    /// The daemon that `received` counts the packets of.
    pub daemon: Option<u64>,
    pub received: u64,
}

/// The daemon's answer.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Welcome {
    pub daemon: u64,
    pub received: u64,
    pub cpus: usize,
    /// Whether it is certain that no process of an earlier daemon is left.
    pub clean_start: bool,
}

pub(super) struct Link {
    state: Mutex<State>,
    /// Wakes the writer, and the streams that wait for room.
    changed: Notify,
}

struct State {
    /// Our packets from number `counted` on.
    kept: VecDeque<Bytes>,
    kept_bytes: usize,
    counted: u64,
    received: u64,
    received_untold_bytes: usize,
    last_heard: Instant,
}

/// One connection's frames.
pub(super) struct Wire<R, W> {
    reader: FramedRead<R, LengthDelimitedCodec>,
    writer: FramedWrite<W, LengthDelimitedCodec>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Wire<R, W> {
    pub fn new(reader: R, writer: W) -> Self {
        let codec = || LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
        Self { reader: FramedRead::new(reader, codec()), writer: FramedWrite::new(writer, codec()) }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.writer.send(Bytes::from(postcard::to_stdvec(message).map_err(io::Error::other)?)).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        postcard::from_bytes(&self.reader.next().await.ok_or(io::ErrorKind::UnexpectedEof)??).map_err(io::Error::other)
    }
}

impl State {
    /// Lets go of the packets that the other side has.
    fn take_count(&mut self, count: u64) -> io::Result<()> {
        let newly = count.checked_sub(self.counted).filter(|newly| *newly <= self.kept.len() as u64);
        let newly = newly.ok_or_else(|| io::Error::other("the other side miscounted its packets"))?;
        self.kept_bytes -= self.kept.drain(..newly as usize).map(|packet| packet.len()).sum::<usize>();
        self.counted = count;
        Ok(())
    }
}

impl Link {
    pub fn new() -> Self {
        let (kept, last_heard) = (VecDeque::new(), Instant::now());
        let state = State { kept, kept_bytes: 0, counted: 0, received: 0, received_untold_bytes: 0, last_heard };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn received(&self) -> u64 {
        self.state.lock().received
    }

    pub fn last_heard(&self) -> Instant {
        self.state.lock().last_heard
    }

    pub fn send(&self, packet: &Packet) {
        let Ok(packet) = postcard::to_stdvec(packet) else { return };
        let mut state = self.state.lock();
        state.kept_bytes += packet.len();
        state.kept.push_back(packet.into());
        self.changed.notify_waiters();
    }

    /// Sends all that a stream yields, as the data of a worker.
    pub async fn send_stream(&self, worker: u64, mut stream: impl AsyncRead + Unpin) {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while stream.read_buf(&mut chunk).await.is_ok_and(|length| length > 0) {
            self.send(&Packet::Data(worker, chunk.clone()));
            chunk.clear();
            loop {
                let changed = self.changed.notified();
                if self.state.lock().kept_bytes < MAX_UNCOUNTED_BYTES {
                    break;
                }
                changed.await;
            }
        }
    }

    /// Carries packets both ways until the connection breaks. The other side has `count` of ours.
    pub async fn carry(
        &self,
        wire: Wire<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
        count: u64,
        beat: Duration,
        deliver: impl FnMut(Packet),
    ) -> io::Error {
        {
            let mut state = self.state.lock();
            state.last_heard = Instant::now();
            if let Err(error) = state.take_count(count) {
                return error;
            }
        }
        let Err(error) = tokio::select! {
            broken = self.read(wire.reader, deliver) => broken,
            broken = self.write(wire.writer, count, beat) => broken,
        };
        error
    }

    /// A frame is the sender's count, then a packet or nothing.
    async fn read(
        &self,
        mut frames: FramedRead<impl AsyncRead + Unpin, LengthDelimitedCodec>,
        mut deliver: impl FnMut(Packet),
    ) -> io::Result<std::convert::Infallible> {
        loop {
            let frame = timeout(MAX_SILENCE, frames.next()).await.map_err(|_| io::Error::other("it fell silent"))?;
            let mut frame = frame.ok_or_else(|| io::Error::other("the connection ended"))??;
            let count = frame.try_get_u64().map_err(io::Error::other)?;
            let packet =
                (!frame.is_empty()).then(|| postcard::from_bytes(&frame)).transpose().map_err(io::Error::other)?;
            {
                let mut state = self.state.lock();
                state.take_count(count)?;
                state.last_heard = Instant::now();
                state.received += u64::from(packet.is_some());
                state.received_untold_bytes += frame.len();
            }
            self.changed.notify_waiters();
            if let Some(packet) = packet {
                deliver(packet);
            }
        }
    }

    async fn write(
        &self,
        mut frames: FramedWrite<impl AsyncWrite + Unpin, LengthDelimitedCodec>,
        mut next: u64,
        beat: Duration,
    ) -> io::Result<std::convert::Infallible> {
        let mut beat_at = Instant::now() + beat;
        loop {
            let changed = self.changed.notified();
            let frame = {
                let mut state = self.state.lock();
                let packet = state.kept.get(next.saturating_sub(state.counted) as usize).cloned();
                next += u64::from(packet.is_some());
                let is_due =
                    packet.is_some() || state.received_untold_bytes >= COUNT_EVERY_BYTES || beat_at <= Instant::now();
                is_due.then(|| {
                    state.received_untold_bytes = 0;
                    Bytes::from([&state.received.to_be_bytes()[..], &packet.unwrap_or_default()].concat())
                })
            };
            if let Some(frame) = frame {
                frames.feed(frame).await?;
                beat_at = Instant::now() + beat;
            } else {
                SinkExt::<Bytes>::flush(&mut frames).await?;
                let _ = tokio::time::timeout_at(beat_at, changed).await;
            }
        }
    }
}

/// Writes a worker's data to its stream, until there is no more. If the stream takes none, the rest is let go.
pub(super) async fn pour(mut chunks: mpsc::Receiver<Vec<u8>>, mut stream: impl AsyncWrite + Unpin) {
    while let Some(chunk) = chunks.recv().await {
        let _ = stream.write_all(&chunk).await;
    }
    let _ = stream.shutdown().await;
}
