//! A worker's stream from the first byte to the last, and when a silent worker is given up.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::codec::{FramedRead, FramedWrite};

use super::handle::Worker;
use crate::channel::{Channel, Ending};
use crate::streams::Streams;
use crate::wire::{self, Down};

/// A worker that has work to do is asked this often whether it lives, and given up after this many silences.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const MAX_MISSED_PINGS: u32 = 5;

/// A container's runtime may have to unpack an image first.
const START_PATIENCE: Duration = Duration::from_secs(60);

impl Worker {
    pub(super) async fn converse(self: &Arc<Self>, channel: Channel, queued: mpsc::Receiver<Down>) -> Ending {
        let Channel { reader, writer, close } = channel;
        let fault = tokio::select! {
            fault = self.listen(reader) => fault.err(),
            () = speak(writer, queued, &self.streams) => None,
            () = self.abandon.notified() => Some("it did not do as it was told".into()),
        };
        self.state.lock().leaving = true;
        let Ending { confirmed, complaint } = close.await;
        let reasons: Vec<_> = fault.into_iter().chain([complaint]).filter(|reason| !reason.is_empty()).collect();
        Ending { confirmed, complaint: reasons.join("; ") }
    }

    /// Takes in what it says, until it ends or gives cause to be ended.
    async fn listen(self: &Arc<Self>, reader: impl AsyncRead + Unpin) -> Result<(), String> {
        let mut reader = BufReader::new(reader);
        tokio::select! {
            said = wire::read_marked(&mut reader) => match said {
                Some(said) => wire::check_greeting(&said)?,
                None => return Ok(()),
            },
            () = self.fair_chance(START_PATIENCE) => return Err(format!("it did not start within {START_PATIENCE:?}")),
        }
        let mut frames = FramedRead::new(reader, wire::frames());
        let read = async {
            while let Some(frame) = frames.next().await {
                self.missed_pings.store(0, Ordering::Relaxed);
                self.take_in(frame.map_err(|error| format!("it sent a bad frame ({error})"))?).await?;
                // A worker that talks without a pause must leave time for the others.
                tokio::task::yield_now().await;
            }
            Ok(())
        };
        tokio::select! {
            outcome = read => outcome,
            () = self.stalled() => Err("it stopped answering".into()),
        }
    }

    /// Ends when it has work and does not answer. An idle worker is left in peace.
    async fn stalled(&self) {
        let mut link = self.reachable.clone();
        loop {
            let changed = self.changed.notified();
            let has_work = {
                let state = self.state.lock();
                !state.sessions.is_empty() || !state.calls.is_empty() || !self.streams.is_empty()
            };
            if !has_work {
                changed.await;
                continue;
            }
            sleep(PING_INTERVAL).await;
            // Behind a link that is down, was down or is busy, silence may be the link's.
            if link.has_changed().unwrap_or(false) | !*link.borrow_and_update() {
                self.missed_pings.store(0, Ordering::Relaxed);
            } else if self.missed_pings.fetch_add(1, Ordering::Relaxed) > MAX_MISSED_PINGS {
                return;
            } else {
                self.post(Down::Ping);
            }
        }
    }
}

/// Writes what is queued, and else what the streams have. After a failed write it waits, so that what the worker
/// said last is still read.
async fn speak(writer: impl AsyncWrite + Unpin, mut queued: mpsc::Receiver<Down>, streams: &Streams) {
    let mut frames = FramedWrite::new(writer, wire::frames());
    loop {
        let frame = tokio::select! {
            biased;
            message = queued.recv() => {
                let Some(message) = message else { return };
                let bytes = message.bytes();
                wire::encode(message, bytes).await
            }
            frame = streams.next_frame() => frame,
        };
        if async { frames.send(frame?).await }.await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
