//! The link between a gateway and a node's daemon: many byte streams over one connection, which may break at any byte.
//!
//! Each side keeps a packet until the other has counted it. A new connection begins with both counts, so every packet
//! arrives once and in order. Only the gateway keeps time: it sends beats, and the daemon answers them.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::bytes::{Buf, Bytes};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use super::trace::Trace;
use crate::channel::Ending;

/// Small, so that a slow connection still shows signs of life, and no stream holds up the others.
const CHUNK_BYTES: usize = 16 << 10;
const MAX_FRAME_BYTES: usize = 4 * CHUNK_BYTES;

/// Kept for the other side before the streams have to wait. It is told our count well before that.
const MAX_UNCOUNTED_BYTES: usize = 4 << 20;
const COUNT_EVERY_BYTES: usize = 256 << 10;

/// Chunks that wait for one worker, or for the gateway's handle on it: several requests of the largest size.
pub(super) const MAX_WAITING_CHUNKS: usize = 8192;

/// While it has workers or awaits an answer, the gateway speaks at least this often.
pub(super) const BEAT: Duration = Duration::from_secs(2);

/// How long the gateway speaks with no answer before it takes the connection for broken.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(6);

/// Which end of the link this is.
pub(super) enum End<'a> {
    Gateway {
        /// The longest that it may stay silent, as things stand.
        beat: &'a (dyn Fn() -> Duration + Sync),
        /// Called as bulk data gets through in either direction.
        on_bulk: &'a (dyn Fn() + Sync),
    },
    Daemon,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Packet {
    /// Starts the worker of this number.
    Open(u64),
    Data(u64, #[serde(with = "serde_bytes")] Vec<u8>),
    /// Ends it by force.
    Close(u64),
    /// It has ended, after all its data.
    Closed(u64, Ending),
    /// Ends the daemon.
    Leave,
    /// Deletes the synced folders of this agent, or of all.
    Discard(Option<String>),
}

/// The gateway's first frame.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Resume {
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
    pub trace: Trace,
}

pub(super) struct Link {
    state: Mutex<State>,
    /// Wakes the writer, and the streams that wait for room.
    changed: Notify,
}

struct State {
    /// Our packets from number `counted` on.
    kept: VecDeque<Kept>,
    kept_bytes: usize,
    counted: u64,
    received: u64,
    received_untold_bytes: usize,
    /// Whether to tell our count now, with or without a packet.
    owes_count: bool,
    last_heard: Instant,
    last_spoke: Instant,
    /// When we first spoke since we last heard.
    unanswered_since: Option<Instant>,
}

struct Kept {
    packet: Bytes,
    is_data: bool,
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
    fn heard(&mut self) {
        self.last_heard = Instant::now();
        self.unanswered_since = None;
    }

    /// The next frame to send.
    fn frame(&mut self, packet: Option<Bytes>) -> Bytes {
        self.received_untold_bytes = 0;
        self.owes_count = false;
        self.last_spoke = Instant::now();
        self.unanswered_since.get_or_insert(self.last_spoke);
        Bytes::from([&self.received.to_be_bytes()[..], &packet.unwrap_or_default()].concat())
    }

    /// Lets go of the packets that the other side has.
    fn take_count(&mut self, count: u64) -> io::Result<()> {
        let newly = count.checked_sub(self.counted).filter(|newly| *newly <= self.kept.len() as u64);
        let newly = newly.ok_or_else(|| io::Error::other("the other side miscounted its packets"))?;
        self.kept_bytes -= self.kept.drain(..newly as usize).map(|kept| kept.packet.len()).sum::<usize>();
        self.counted = count;
        Ok(())
    }
}

impl Link {
    pub fn new() -> Self {
        let state = State {
            kept: VecDeque::new(),
            kept_bytes: 0,
            counted: 0,
            received: 0,
            received_untold_bytes: 0,
            owes_count: false,
            last_heard: Instant::now(),
            last_spoke: Instant::now(),
            unanswered_since: None,
        };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn received(&self) -> u64 {
        self.state.lock().received
    }

    pub fn last_heard(&self) -> Instant {
        self.state.lock().last_heard
    }

    /// Whether the streams have to wait for the other side.
    pub fn is_full(&self) -> bool {
        self.state.lock().kept_bytes >= MAX_UNCOUNTED_BYTES
    }

    /// Whether it keeps something that a worker said, and that the other side may not have.
    pub fn keeps_data(&self) -> bool {
        self.state.lock().kept.iter().any(|kept| kept.is_data)
    }

    pub fn send(&self, packet: &Packet) {
        let is_data = matches!(packet, Packet::Data(..));
        let Ok(packet) = postcard::to_stdvec(packet) else { return };
        let mut state = self.state.lock();
        state.kept_bytes += packet.len();
        state.kept.push_back(Kept { packet: packet.into(), is_data });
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
                if !self.is_full() {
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
        end: End<'_>,
        deliver: impl FnMut(Packet),
    ) -> io::Error {
        {
            let mut state = self.state.lock();
            state.heard();
            if let Err(error) = state.take_count(count) {
                return error;
            }
        }
        let Err(error) = tokio::select! {
            biased;
            broken = self.read(wire.reader, &end, deliver) => broken,
            broken = self.write(wire.writer, count, &end) => broken,
            () = self.silence(), if matches!(end, End::Gateway { .. }) => Err(io::Error::other("it fell silent")),
        };
        error
    }

    async fn silence(&self) {
        loop {
            let changed = self.changed.notified();
            let since = self.state.lock().unanswered_since;
            match since {
                None => changed.await,
                Some(since) if since.elapsed() < MAX_SILENCE => sleep_until(since + MAX_SILENCE).await,
                Some(_) => return,
            }
        }
    }

    /// A frame is the sender's count, then a packet or nothing.
    async fn read(
        &self,
        mut frames: FramedRead<impl AsyncRead + Unpin, LengthDelimitedCodec>,
        end: &End<'_>,
        mut deliver: impl FnMut(Packet),
    ) -> io::Result<std::convert::Infallible> {
        loop {
            let mut frame = frames.next().await.ok_or_else(|| io::Error::other("the connection ended"))??;
            let count = frame.try_get_u64().map_err(io::Error::other)?;
            let packet =
                (!frame.is_empty()).then(|| postcard::from_bytes(&frame)).transpose().map_err(io::Error::other)?;
            let moved_bytes = {
                let mut state = self.state.lock();
                let kept_bytes = state.kept_bytes;
                state.take_count(count)?;
                state.heard();
                state.received += u64::from(packet.is_some());
                state.received_untold_bytes += frame.len();
                let must_answer = matches!(end, End::Daemon) && (packet.is_none() || state.last_spoke.elapsed() > BEAT);
                // A daemon stays for as long as a worker's last words may not have arrived.
                let is_last = matches!(packet, Some(Packet::Closed(..)));
                state.owes_count |= must_answer || is_last || state.received_untold_bytes >= COUNT_EVERY_BYTES;
                frame.len() + kept_bytes - state.kept_bytes
            };
            if let (End::Gateway { on_bulk, .. }, CHUNK_BYTES..) = (end, moved_bytes) {
                on_bulk();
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
        end: &End<'_>,
    ) -> io::Result<std::convert::Infallible> {
        loop {
            let changed = self.changed.notified();
            let beat = if let End::Gateway { beat, .. } = end { Some(beat()) } else { None };
            let (frame, beat_at) = {
                let mut state = self.state.lock();
                let beat = beat.map(|beat| if state.unanswered_since.is_some() { beat.min(BEAT) } else { beat });
                let beat_at = beat.map(|beat| state.last_spoke + beat);
                let packet =
                    state.kept.get(next.saturating_sub(state.counted) as usize).map(|kept| kept.packet.clone());
                next += u64::from(packet.is_some());
                let is_due = packet.is_some() || state.owes_count || beat_at.is_some_and(|at| at <= Instant::now());
                (is_due.then(|| state.frame(packet)), beat_at)
            };
            if let Some(frame) = frame {
                self.changed.notify_waiters();
                frames.feed(frame).await?;
                continue;
            }
            SinkExt::<Bytes>::flush(&mut frames).await?;
            match beat_at {
                Some(beat_at) => drop(timeout_at(beat_at, changed).await),
                None => changed.await,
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
