//! The worker itself: a machine on stdin and stdout. When its stdin ends, so do its sessions.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use futures_util::{SinkExt, StreamExt};
use meanwhile_proc::Ownership;
use meanwhile_session::{Caller, Cause, Change, Life, Machine, Notice, Request, SessionId};
use meanwhile_sync::Store;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::forward;
use crate::streams::{Stream, Streams, is_stream_frame};
use crate::wire::{self, Down, Inherited, Purpose, Start, Up};

/// Bounded by the open calls and the sessions, since only they add to it. `None` is the last.
type Outbox = mpsc::UnboundedSender<Option<Up>>;

struct Server {
    machine: Arc<Machine>,
    own: Arc<Caller>,
    outbox: Outbox,
    streams: Arc<Streams>,
    /// Only a node has one.
    store: Option<Store>,
    /// Whatever has yet to put something in the outbox.
    tasks: TaskTracker,
    told_to_leave: CancellationToken,
}

/// Runs a worker until it is told to leave, or its gateway goes away.
pub async fn serve_worker(sandboxed: bool, node_folder: Option<PathBuf>) -> io::Result<()> {
    let mut own = Caller::current();
    meanwhile_proc::raise_descriptor_limit();
    crate::node::follow_loader();
    if sandboxed {
        crate::sandbox::settle_in();
        crate::sandbox::hand_out(&mut own)?;
    }
    let own = Arc::new(own);
    let (stdin, mut stdout) = wire::own_stdio()?;
    stdout.write_all(wire::greeting().as_bytes()).await?;
    let (outbox, queued) = mpsc::unbounded_channel();
    let tasks = TaskTracker::new();
    let machine = Arc::new_cyclic(|machine| Machine::new(pass_on(machine.clone(), outbox.clone(), tasks.clone())));
    machine.warm(Ownership::Auto).await;
    let server = Server {
        machine,
        own,
        outbox,
        streams: Arc::default(),
        store: node_folder.map(Store::at),
        tasks,
        told_to_leave: CancellationToken::new(),
    };
    // Apart, so that the end of stdin is seen while nobody reads stdout.
    let outcome = tokio::try_join!(server.serve(stdin), write(stdout, queued, &server.streams, sandboxed));
    server.machine.shut_down(Cause::Abandoned).await;
    outcome.map(drop)
}

/// Sends each notice, and after a session's last one its record.
fn pass_on(machine: Weak<Machine>, outbox: Outbox, tasks: TaskTracker) -> impl Fn(Notice) {
    move |notice| {
        let is_last = notice.change == Change::Life && notice.snapshot.life.is_finished();
        let finished = machine.upgrade().filter(|_| is_last).and_then(|machine| machine.session(&notice.id).ok());
        if let Some(session) = finished {
            let id = notice.id.clone();
            let outbox = outbox.clone();
            tasks.spawn(async move {
                // Whoever waits for the end is answered first.
                tokio::task::yield_now().await;
                let _ = outbox.send(Some(Up::Record(id, Box::new(session.record().await))));
            });
        }
        let _ = outbox.send(Some(Up::Notice(Box::new(notice))));
    }
}

impl Server {
    async fn serve(&self, stdin: pipe::Receiver) -> io::Result<()> {
        let leaving = async {
            self.told_to_leave.cancelled().await;
            self.wind_up(Cause::Requested).await;
        };
        tokio::select! {
            () = leaving => {}
            outcome = self.listen(stdin) => {
                outcome?;
                // A node's daemon keeps what is still written, for a gateway that may come back.
                self.wind_up(Cause::Abandoned).await;
            }
        }
        let _ = self.outbox.send(None);
        Ok(())
    }

    async fn wind_up(&self, cause: Cause) {
        self.machine.shut_down(cause).await;
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn listen(&self, stdin: pipe::Receiver) -> io::Result<()> {
        let mut frames = FramedRead::new(stdin, wire::frames());
        let mut open: HashMap<u64, (CancellationToken, DropGuard)> = HashMap::new();
        while let Some(frame) = frames.next().await {
            let frame = frame?;
            if is_stream_frame(&frame) {
                if let Some((purpose, stream)) = self.streams.take_in_or_accept(&frame)? {
                    self.serve_stream(purpose, stream);
                }
                continue;
            }
            match wire::decode(frame).await? {
                Down::Ask { call, id, start, request } => {
                    if let Some(Start { spec, inherited }) = start.map(|start| *start) {
                        self.machine.start(id.clone(), spec, self.caller(inherited));
                    }
                    let over = CancellationToken::new();
                    self.answer(call, &id, *request, over.clone());
                    open.retain(|_, (over, _)| !over.is_cancelled());
                    open.insert(call, (over.clone(), over.drop_guard()));
                }
                Down::Snapshots { call, ids } => {
                    let machine = self.machine.clone();
                    let outbox = self.outbox.clone();
                    self.tasks.spawn(async move {
                        drop(outbox.send(Some(Up::Snapshots(call, machine.snapshots(&ids).await))))
                    });
                }
                Down::Connector { call, port } => {
                    let machine = self.machine.clone();
                    let outbox = self.outbox.clone();
                    self.tasks.spawn(async move {
                        drop(outbox.send(Some(Up::Connector(call, machine.connector(port).await))))
                    });
                }
                Down::Cancel(call) => drop(open.remove(&call)),
                Down::Stop(id) => self.machine.stop(&id),
                Down::TrimReserve(id, bytes) => self.machine.trim_reserve(&id, bytes),
                Down::Release(id) => self.machine.release(&id),
                Down::Ping => drop(self.outbox.send(Some(Up::Alive))),
                Down::Leave => self.told_to_leave.cancel(),
            }
        }
        Ok(())
    }

    /// Hands a stream to a task, which the worker does not wait for when it leaves.
    fn serve_stream(&self, purpose: Purpose, stream: Stream) {
        match purpose {
            Purpose::Port(id, port) => drop(tokio::spawn(forward::connect(self.machine.clone(), id, port, stream))),
            Purpose::Files => drop(self.store.clone().map(|store| tokio::spawn(crate::files::serve(stream, store)))),
        }
    }

    fn caller(&self, inherited: Option<Inherited>) -> Arc<Caller> {
        let Some(Inherited { umask, resources, is_bounded }) = inherited else { return self.own.clone() };
        let resources = if is_bounded { resources.within(&self.own.resources) } else { resources.without_groups() };
        Arc::new(Caller { umask: umask.or(self.own.umask), resources, ..(*self.own).clone() })
    }

    /// Answers a request, unless it is `over` first.
    fn answer(&self, call: u64, id: &SessionId, request: Request, over: CancellationToken) {
        let session = self.machine.session(id);
        let outbox = self.outbox.clone();
        self.tasks.spawn(async move {
            let acted = async { session?.act(request).await };
            let answer = match acted.await {
                Ok(rest) => over.run_until_cancelled(rest).await.map(|answer| Ok(Box::new(answer))),
                Err(error) => Some(Err(error)),
            };
            over.cancel();
            let _ = answer.map(|answer| outbox.send(Some(Up::Answer(call, answer))));
        });
    }
}

async fn write(
    stdout: pipe::Sender,
    mut queued: mpsc::UnboundedReceiver<Option<Up>>,
    streams: &Streams,
    sandboxed: bool,
) -> io::Result<()> {
    let mut frames = FramedWrite::new(stdout, wire::frames());
    loop {
        let message = tokio::select! {
            biased;
            message = queued.recv() => message.flatten(),
            frame = streams.next_frame() => {
                frames.send(frame?).await?;
                continue;
            }
        };
        let Some(message) = message else { break };
        let bytes = match &message {
            // A sandbox's end is the one way left to stop those processes, and the proof of it.
            Up::Notice(notice) if sandboxed && is_out_of_hand(&notice.snapshot.life) => {
                return Err(io::Error::other("a command killed the processes that watch over the sandbox"));
            }
            Up::Answer(_, Ok(answer)) => answer.bytes(),
            Up::Record(_, record) => record.snapshot.held_bytes,
            _ => 0,
        };
        frames.feed(wire::encode(message, bytes).await?).await?;
        if queued.is_empty() {
            SinkExt::<Bytes>::flush(&mut frames).await?;
        }
    }
    SinkExt::<Bytes>::flush(&mut frames).await
}

/// Whether nobody can tell any more which processes a session has.
fn is_out_of_hand(life: &Life) -> bool {
    matches!(life, Life::Uncertain(_, known) if known.is_empty())
}
