//! A client's end of a link.

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_engine::{Refusal, Reply};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;

use super::{Answer, Ask, MAX_LINE_BYTES, MAX_OPEN_ASKS, Op};

const GONE: &str = "The gateway went away during this call, and its sessions ended with it. \
    What the call did by then is unknown; check before repeating it.";

/// A connection to the gateway, for any number of calls at once.
pub struct Link {
    lines: mpsc::Sender<Vec<u8>>,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    asks: HashMap<u64, mpsc::Sender<Answer>>,
    last_id: u64,
}

/// The answers to one ask. Dropping it before the last cancels the ask.
pub struct Answers<'a> {
    link: &'a Link,
    id: u64,
    answers: mpsc::Receiver<Answer>,
    finished: bool,
}

impl Link {
    pub(super) fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        // Room for every open ask and its cancellation.
        let (lines, outgoing) = mpsc::channel(2 * MAX_OPEN_ASKS);
        let waiting = Arc::<Mutex<Waiting>>::default();
        let shared = waiting.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = read_answers(reader, &shared) => {}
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

    /// Asks something that has one answer.
    pub async fn ask(&self, op: Op) -> Reply {
        match self.stream(op) {
            Ok(mut answers) => answers.next().await.unwrap_or_default(),
            Err(refusal) => refusal.into(),
        }
    }

    /// Asks something that has any number of answers.
    pub fn stream(&self, op: Op) -> Result<Answers<'_>, Refusal> {
        let (sender, answers) = mpsc::channel(1);
        let id = {
            let mut waiting = self.waiting.lock();
            waiting.last_id += 1;
            let id = waiting.last_id;
            waiting.asks.insert(id, sender);
            id
        };
        let answers = Answers { link: self, id, answers, finished: false };
        self.send(id, op)?;
        Ok(answers)
    }

    fn send(&self, id: u64, op: Op) -> Result<(), Refusal> {
        let mut line = serde_json::to_vec(&Ask { id, op }).map_err(|error| Refusal::new(error.to_string()))?;
        if line.len() > MAX_LINE_BYTES {
            return Err(Refusal::new("The request is larger than 16 MiB, so nothing was done. Send it in parts."));
        }
        line.push(b'\n');
        self.lines.try_send(line).map_err(|_| Refusal::new("The gateway is not taking calls. Try again."))
    }
}

impl Answers<'_> {
    /// Whether the last answer has been given.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The next answer. If the gateway goes away first, the last is an error that says so.
    pub async fn next(&mut self) -> Option<Reply> {
        if self.finished {
            return None;
        }
        let answer = self.answers.recv().await;
        self.finished = answer.as_ref().is_none_or(|answer| !answer.more);
        Some(answer.map_or_else(|| Refusal::new(GONE).into(), |answer| answer.reply))
    }
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        self.link.waiting.lock().asks.remove(&self.id);
        if !self.finished {
            let _ = self.link.send(self.id, Op::Cancel);
        }
    }
}

async fn read_answers(reader: OwnedReadHalf, waiting: &Mutex<Waiting>) {
    let mut lines = BufReader::new(reader).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let Ok(answer) = serde_json::from_str::<Answer>(&line) else { return };
        let asker = waiting.lock().asks.get(&answer.id).cloned();
        if let Some(asker) = asker {
            let _ = asker.send(answer).await;
        }
    }
}

async fn write_lines(mut writer: OwnedWriteHalf, mut outgoing: mpsc::Receiver<Vec<u8>>) {
    while let Some(line) = outgoing.recv().await {
        if writer.write_all(&line).await.is_err() {
            return;
        }
    }
}
