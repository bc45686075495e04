//! The worker itself: an engine on stdin and stdout. When its stdin ends, so do its sessions.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use meanwhile_engine::hosting::{Caller, Notice};
use meanwhile_engine::{Cleanup, Details, Engine, Ownership, Reply};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use super::wire::{self, Down, Request, Up};

struct Server {
    engine: Arc<Engine>,
    caller: Arc<Caller>,
    sandboxed: bool,
    /// Bounded by the open calls and the sessions, since only they add to it.
    outbox: mpsc::UnboundedSender<Up>,
    writer: FramedWrite<pipe::Sender, LengthDelimitedCodec>,
    open: HashMap<u64, OpenCall>,
    /// Sessions whose records wait for the last call about them to end.
    finished: HashSet<String>,
}

struct OpenCall {
    session: Option<String>,
    /// Dropped to cancel it.
    wanted: Option<oneshot::Sender<()>>,
}

/// Runs a worker until it is told to stop, or its gateway goes away.
pub async fn serve_worker(sandboxed: bool) -> io::Result<()> {
    let caller = Arc::new(Caller::current());
    meanwhile_proc::raise_descriptor_limit();
    if sandboxed {
        crate::sandbox::settle_in();
    }
    let (stdin, mut stdout) = wire::own_stdio()?;
    stdout.write_all(wire::greeting().as_bytes()).await?;
    let (outbox, queued) = mpsc::unbounded_channel();
    let notices = outbox.clone();
    let engine = Arc::new(Engine::hosted(move |notice| drop(notices.send(Up::Notice(notice)))));
    engine.warm(Ownership::Auto).await;
    let writer = FramedWrite::new(stdout, wire::frames());
    let mut server =
        Server { engine, caller, sandboxed, outbox, writer, open: HashMap::new(), finished: HashSet::new() };
    let outcome = server.serve(stdin, queued).await;
    server.engine.shutdown().await;
    outcome
}

impl Server {
    async fn serve(&mut self, stdin: pipe::Receiver, mut queued: mpsc::UnboundedReceiver<Up>) -> io::Result<()> {
        let mut frames = FramedRead::new(stdin, wire::frames());
        let (engine, (stop, told_to_stop)) = (self.engine.clone(), oneshot::channel::<()>());
        let mut stop = Some(stop);
        let mut shutdown = std::pin::pin!(async move {
            let _ = told_to_stop.await;
            engine.shutdown().await
        });
        let mut stopped = false;
        while !(stopped && self.open.is_empty() && queued.is_empty()) {
            tokio::select! {
                Some(message) = queued.recv() => self.send(message, queued.is_empty()).await?,
                _ = &mut shutdown, if !stopped => stopped = true,
                frame = frames.next() => match frame {
                    None => break,
                    Some(frame) => match serde_json::from_slice(&frame?)? {
                        Down::Call(call, request) => self.begin(call, request),
                        Down::Cancel(call) => drop(self.open.get_mut(&call).map(|open| open.wanted.take())),
                        Down::Ping => self.send(Up::Alive, true).await?,
                        Down::Stop => drop(stop.take()),
                    },
                },
            }
        }
        Ok(())
    }

    fn begin(&mut self, call: u64, request: Request) {
        let (wanted, cancelled) = oneshot::channel();
        self.open.insert(call, OpenCall { session: request.session().map(str::to_owned), wanted: Some(wanted) });
        let (engine, caller, outbox) = (self.engine.clone(), self.caller.clone(), self.outbox.clone());
        tokio::spawn(async move {
            let reply = tokio::select! {
                // Input and stops take effect at a call's first step, so one that was sent is never half cancelled.
                biased;
                reply = answer(&engine, &caller, request) => Some(Box::new(reply)),
                _ = cancelled => None,
            };
            let _ = outbox.send(Up::Answer(call, reply));
        });
    }

    async fn send(&mut self, message: Up, flush: bool) -> io::Result<()> {
        match &message {
            Up::Answer(call, _) => drop(self.open.remove(call)),
            // A sandbox's end is the one way left to stop those processes, and the proof of it.
            Up::Notice(Notice::Changed(standing)) if self.sandboxed && is_out_of_hand(&standing.details) => {
                return Err(io::Error::other("a command killed the processes that watch over the sandbox"));
            }
            Up::Notice(Notice::Changed(standing)) if !standing.is_live() => {
                self.finished.extend(standing.details.session_id.clone());
            }
            Up::Notice(_) | Up::Record(_) | Up::Alive => {}
        }
        self.write(&message).await?;
        let open = &self.open;
        let unused = |id: &String| open.values().all(|call| call.session.as_ref() != Some(id));
        for id in self.finished.extract_if(unused).collect::<Vec<_>>() {
            if let Some(record) = self.engine.export(&id) {
                self.write(&Up::Record(Box::new(record))).await?;
            }
        }
        if flush { SinkExt::<Bytes>::flush(&mut self.writer).await } else { Ok(()) }
    }

    async fn write(&mut self, message: &Up) -> io::Result<()> {
        self.writer.feed(Bytes::from(serde_json::to_vec(message)?)).await
    }
}

/// Whether nobody can tell any more which processes a session has.
fn is_out_of_hand(details: &Details) -> bool {
    details.cleanup == Some(Cleanup::Uncertain) && details.leftovers.is_none()
}

async fn answer(engine: &Engine, caller: &Caller, request: Request) -> Reply {
    match request {
        Request::Exec(job, None) => engine.run(*job, caller).await,
        Request::Exec(job, umask) => engine.run(*job, &Caller { umask, ..caller.clone() }).await,
        Request::Process(request) => engine.process(*request).await,
        Request::List(ids) => {
            let mut reply = Reply::default();
            reply.details.sessions = Some(engine.summaries(&ids).await);
            reply
        }
    }
}
