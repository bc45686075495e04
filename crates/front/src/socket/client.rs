//! A client's end of the socket.

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_tools::{Refusal, RefusalKind, Reply};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;

use super::{Ask, FAREWELL_ID, LINE_LIMITS, MAX_OPEN_ASKS, Op, Response};
use crate::json::too_large;
use crate::lines::{MAX_UNSENT_BYTES, Outbox, to_line};

const GONE: &str = "The gateway went away during this call, and its sessions ended with it. \
    What the call did by then is unknown; check before repeating it.";

/// A connection to the gateway, for any number of calls at once.
pub struct GatewaySocket {
    lines: mpsc::Sender<Vec<u8>>,
    waiting: Arc<Mutex<OpenAsks>>,
}

#[derive(Default)]
struct OpenAsks {
    asks: HashMap<u64, mpsc::Sender<Response>>,
    last_id: u64,
    /// What a gateway that left in good order says to the asks that it did not read.
    farewell: Option<Reply>,
}

/// The responses to one ask. Dropping it before the last cancels the ask.
pub struct Responses<'a> {
    socket: &'a GatewaySocket,
    id: u64,
    responses: mpsc::Receiver<Response>,
    finished: bool,
}

impl GatewaySocket {
    /// With `pace`, responses are left with the gateway while that outbox is full.
    pub(super) fn new(stream: UnixStream, pace: Option<Outbox>) -> Self {
        let (reader, writer) = stream.into_split();
        // Room for every open ask and its cancellation.
        let (lines, outgoing) = mpsc::channel(2 * MAX_OPEN_ASKS);
        let waiting = Arc::<Mutex<OpenAsks>>::default();
        let shared = waiting.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = read_responses(reader, &shared, pace) => {}
                () = write_lines(writer, outgoing) => {}
            }
            shared.lock().asks.clear();
        });
        Self { lines, waiting }
    }

    /// Whether the gateway has gone.
    pub fn is_closed(&self) -> bool {
        self.lines.is_closed()
    }

    /// Waits until it has.
    pub async fn closed(&self) {
        self.lines.closed().await;
    }

    /// Asks something that has one response.
    pub async fn ask(&self, op: &Op) -> Reply {
        match self.stream(op) {
            Ok(mut responses) => responses.next().await.unwrap_or_default(),
            Err(refusal) => refusal.into(),
        }
    }

    /// Asks something, and gives its last response. `hear` gets each of the others.
    pub async fn follow(&self, op: &Op, hear: impl Fn(Reply)) -> Reply {
        let mut responses = match self.stream(op) {
            Ok(responses) => responses,
            Err(refusal) => return refusal.into(),
        };
        loop {
            let reply = responses.next().await.unwrap_or_default();
            if responses.finished {
                return reply;
            }
            hear(reply);
        }
    }

    /// Asks something that has any number of responses.
    pub fn stream(&self, op: &Op) -> Result<Responses<'_>, Refusal> {
        let (sender, responses) = mpsc::channel(1);
        let id = {
            let mut waiting = self.waiting.lock();
            waiting.last_id += 1;
            let id = waiting.last_id;
            waiting.asks.insert(id, sender);
            id
        };
        let responses = Responses { socket: self, id, responses, finished: false };
        self.send(id, op)?;
        Ok(responses)
    }

    fn send(&self, id: u64, op: &Op) -> Result<(), Refusal> {
        let line = to_line(&Ask { id, op });
        if line.len() > LINE_LIMITS.bytes {
            return Err(too_large());
        }
        let kind = if self.is_closed() { RefusalKind::Leaving } else { RefusalKind::Unavailable };
        self.lines.try_send(line).map_err(|_| Refusal::of(kind, "The gateway is not taking calls. Try again."))
    }
}

impl Responses<'_> {
    /// The next response. If the gateway goes away first, the last is an error that says so.
    pub async fn next(&mut self) -> Option<Reply> {
        if self.finished {
            return None;
        }
        let response = self.responses.recv().await;
        self.finished = response.as_ref().is_none_or(|response| !response.more);
        let gone = || Refusal::of(RefusalKind::Unavailable, GONE).into();
        Some(response.map_or_else(
            || self.socket.waiting.lock().farewell.clone().unwrap_or_else(gone),
            |response| response.reply,
        ))
    }
}

impl Drop for Responses<'_> {
    fn drop(&mut self) {
        self.socket.waiting.lock().asks.remove(&self.id);
        if !self.finished {
            let _ = self.socket.send(self.id, &Op::Cancel);
        }
    }
}

async fn read_responses(reader: OwnedReadHalf, waiting: &Mutex<OpenAsks>, pace: Option<Outbox>) {
    let mut lines = BufReader::new(reader).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let Ok(response) = serde_json::from_str::<Response>(&line) else { return };
        if response.id == FAREWELL_ID {
            waiting.lock().farewell = Some(response.reply);
            continue;
        }
        let asker = waiting.lock().asks.get(&response.id).cloned();
        if let Some(asker) = asker {
            let _ = asker.send(response).await;
        }
        if let Some(outbox) = &pace {
            outbox.drained_to(MAX_UNSENT_BYTES).await;
        }
    }
}

async fn write_lines(mut writer: OwnedWriteHalf, mut outgoing: mpsc::Receiver<Vec<u8>>) {
    while let Some(line) = outgoing.recv().await {
        // If the gateway has gone, the reader finds that out, after it has read the last responses.
        let _ = writer.write_all(&line).await;
    }
}
