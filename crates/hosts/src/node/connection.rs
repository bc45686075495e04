//! One node at the gateway: keeping it connected, and opening streams to its workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use meanwhile_policy::AgentId;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::link::{BEAT, End, Link, MAX_WAITING_CHUNKS, Packet, Resume, Welcome, pour};
use super::pairing::Pairing;
use super::pool::{Exec, Pool};
use super::slots::Slot;
use super::trace::Trace;
use super::transport::{self, Login};
use crate::channel::{Channel, Ending};
use crate::worker::{Message, Roster};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// How often a node with no workers hears from its gateway. Routers forget a connection that is quiet for minutes.
const IDLE_BEAT: Duration = Duration::from_secs(60);

/// How long a daemon gets to leave once it has no workers.
const LEAVE_PATIENCE: Duration = Duration::from_secs(2);

/// Between a worker's handle and the link.
const STREAM_BUFFER_BYTES: usize = 64 << 10;

/// A paired machine, a pool, or one pod of a pool.
pub struct Node {
    pub(super) roster: Arc<Roster>,
    pub pairing: Pairing,
    /// A pool has no daemon or slots, which its pods have. It counts as connected while its cluster answers.
    pub pool: Option<Arc<Pool>>,
    /// How a pod is reached, in place of a program.
    exec: Option<Exec>,
    /// It is also marked as changed while bulk data crosses, which holds up the workers' answers.
    pub(super) reachable: watch::Sender<bool>,
    /// Why the last try failed or the last connection broke. It changes at every try.
    pub problem: watch::Sender<Option<String>>,
    /// Cuts short the pause before the next try.
    pub(super) wanted: Notify,
    pub(super) slots: Mutex<Vec<Slot>>,
    /// The agents whose processes here are being stopped, and who get no slot meanwhile. `None` is everyone.
    pub(super) barred: Mutex<Vec<Option<AgentId>>>,
    /// 0 until it has been connected.
    cpus: AtomicUsize,
    daemon: Mutex<Option<Arc<DaemonRun>>>,
    /// The task that keeps it connected, unless it has been stopped.
    reconnector: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// One run of the node's daemon. Its workers end with it.
struct DaemonRun {
    id: u64,
    trace: Trace,
    link: Link,
    streams: Mutex<WorkerStreams>,
}

#[derive(Default)]
struct WorkerStreams {
    open: HashMap<u64, WorkerStream>,
    last_number: u64,
}

struct WorkerStream {
    /// Absent once its data can no longer be delivered whole.
    chunks: Option<mpsc::Sender<Vec<u8>>>,
    ended: oneshot::Sender<Ending>,
    _sender: AbortOnDropHandle<()>,
}

impl Node {
    pub(super) fn new(pairing: Pairing, roster: Arc<Roster>, pool: Option<Arc<Pool>>, exec: Option<Exec>) -> Arc<Self> {
        Arc::new(Self {
            pool,
            exec,
            roster,
            pairing,
            reachable: watch::Sender::new(false),
            problem: watch::Sender::new(None),
            wanted: Notify::new(),
            slots: Mutex::default(),
            barred: Mutex::default(),
            cpus: AtomicUsize::new(0),
            daemon: Mutex::default(),
            reconnector: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.pairing.node.name
    }

    pub fn is_connected(&self) -> bool {
        *self.reachable.borrow()
    }

    pub fn capacity(&self) -> usize {
        self.pairing.node.capacity.unwrap_or(self.cpus.load(Ordering::Relaxed).max(1))
    }

    /// Whether it has been connected in this gateway's life, which ended whatever an earlier one left there.
    pub fn was_reached(&self) -> bool {
        self.cpus.load(Ordering::Relaxed) > 0 || self.pool.as_ref().is_some_and(|pool| pool.was_listed())
    }

    pub fn is_stopped(&self) -> bool {
        self.reconnector.lock().is_none()
    }

    /// Has it connect, now and whenever the link drops.
    pub fn wake(self: &Arc<Self>) {
        self.reconnector
            .lock()
            .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(self.clone().stay_connected())));
        self.wanted.notify_waiters();
    }

    /// Waits until it is connected, or one more try has failed.
    pub async fn connected(self: &Arc<Self>) -> Result<(), String> {
        let mut tries = self.problem.subscribe();
        // Nothing tells an idle pool that its cluster has gone.
        if !self.is_connected() || self.pool.is_some() {
            self.wake();
            let _ = tries.changed().await;
        }
        if self.is_connected() { Ok(()) } else { Err(tries.borrow().clone().unwrap_or_default()) }
    }

    /// The same, and of a pool also whether it may make its pods.
    pub async fn check(self: &Arc<Self>) -> Result<(), String> {
        let Some(pool) = &self.pool else { return self.connected().await };
        let (allowed, connected) = tokio::join!(pool.check(), self.connected());
        allowed.and(connected)
    }

    /// Ends its daemon if that can be reached, and stops connecting. Workers that remain are lost.
    pub async fn disconnect(&self) {
        let daemon = self.daemon.lock().take();
        if let Some(daemon) = &daemon {
            daemon.link.send(&Packet::Leave);
            let _ = timeout(LEAVE_PATIENCE, self.reachable.subscribe().wait_for(|reachable| !reachable)).await;
        }
        self.pool.iter().for_each(|pool| pool.give_up());
        *self.reconnector.lock() = None;
        self.reachable.send_replace(false);
        self.problem.send_replace(Some("it was stopped; the next command connects it again.".into()));
        daemon.inspect(|daemon| daemon.lose_workers(false, "its node was let go"));
    }

    /// Stops connecting, without a word to its daemon. Workers that remain are lost, for this reason.
    pub(super) fn abandon(&self, is_gone: bool, why: &str) {
        *self.reconnector.lock() = None;
        self.reachable.send_replace(false);
        self.daemon.lock().take().inspect(|daemon| daemon.lose_workers(is_gone, why));
    }

    /// Has the synced folders of one agent, or of all, deleted: now, or when the link is back.
    pub fn discard_copies(&self, agent: Option<&AgentId>) {
        let packet = Packet::Discard(agent.map(|agent| agent.to_string()));
        self.daemon.lock().iter().for_each(|daemon| daemon.link.send(&packet));
    }

    /// Starts a worker there. What is written to the channel follows at once, with no round trip between.
    pub(super) fn open_worker(&self) -> Result<Channel, String> {
        let daemon = self.daemon.lock().clone().ok_or("its node is not connected")?;
        let (near, far) = tokio::io::duplex(STREAM_BUFFER_BYTES);
        let (reader, writer) = tokio::io::split(near);
        let (from_handle, to_handle) = tokio::io::split(far);
        let (chunks, received) = mpsc::channel(MAX_WAITING_CHUNKS);
        let (ended, ending) = oneshot::channel();
        let mut streams = daemon.streams.lock();
        streams.last_number += 1;
        let number = streams.last_number;
        let sending = daemon.clone();
        daemon.link.send(&Packet::Open(number));
        tokio::spawn(pour(received, to_handle));
        let sender = tokio::spawn(async move { sending.link.send_stream(number, from_handle).await });
        streams
            .open
            .insert(number, WorkerStream { chunks: Some(chunks), ended, _sender: AbortOnDropHandle::new(sender) });
        drop(streams);
        let close = async move {
            if daemon.streams.lock().open.contains_key(&number) {
                daemon.link.send(&Packet::Close(number));
            }
            ending.await.unwrap_or_default()
        };
        Ok(Channel { reader: Box::new(reader), writer: Box::new(writer), close: Box::pin(close) })
    }

    async fn stay_connected(self: Arc<Self>) {
        if let Some(pool) = &self.pool {
            return pool.follow(&self).await;
        }
        // A daemon that knows another number belongs to a past that we have forgotten, and has to leave.
        let run = fastrand::u64(..);
        let mut pause = FIRST_RETRY;
        loop {
            let known = self.daemon.lock().clone();
            let resume = Resume {
                daemon: known.as_ref().map(|daemon| daemon.id),
                received: known.map_or(0, |daemon| daemon.link.received()),
            };
            // Boxed, so that a connected node does not carry the room that connecting takes.
            let problem = match Box::pin(transport::connect(&self.pairing, self.exec.as_ref(), run, resume)).await {
                Ok(connection) => {
                    pause = FIRST_RETRY;
                    self.carry(connection).await
                }
                Err(problem) => problem,
            };
            self.problem.send_replace(Some(problem));
            let _ = timeout(pause, self.wanted.notified()).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    async fn carry(&self, Login { wire, welcome, transport: _transport }: Login) -> String {
        let daemon = self.daemon_of(&welcome);
        tracing::info!("node {} is connected", self.name());
        self.cpus.store(welcome.cpus.max(1), Ordering::Relaxed);
        self.reachable.send_replace(true);
        self.problem.send_replace(None);
        // Often enough that the node never takes a quiet gateway for a dead one.
        let grace = Some(self.pairing.node.orphan_grace_ms).filter(|ms| *ms > 0);
        let longest = grace.map_or(IDLE_BEAT, |ms| IDLE_BEAT.min(Duration::from_millis(ms / 4)));
        let end = End::Gateway {
            beat: &|| if daemon.streams.lock().open.is_empty() { longest } else { longest.min(BEAT) },
            on_bulk: &|| self.reachable.send_modify(|_| {}),
        };
        let error = daemon.link.carry(wire, welcome.received, end, |packet| daemon.take(packet)).await;
        self.reachable.send_replace(false);
        (self.roster.listener)(Message::HostsChanged);
        tracing::info!("node {} is disconnected: {error}", self.name());
        format!("{error}.")
    }

    /// The daemon that answered. If it is a new one, the workers of the last are lost.
    fn daemon_of(&self, welcome: &Welcome) -> Arc<DaemonRun> {
        let mut known = self.daemon.lock();
        if let Some(earlier) = known.take_if(|daemon| daemon.id != welcome.daemon) {
            earlier.lose_workers(welcome.trace.clears(earlier.id, &earlier.trace), "its node restarted");
        }
        let new = || DaemonRun {
            id: welcome.daemon,
            trace: welcome.trace.clone(),
            link: Link::new(),
            streams: Mutex::default(),
        };
        known.get_or_insert_with(|| Arc::new(new())).clone()
    }
}

impl DaemonRun {
    fn take(&self, packet: Packet) {
        let open = &mut self.streams.lock().open;
        match packet {
            Packet::Data(number, chunk) => {
                if let Some(stream) = open.get_mut(&number) {
                    stream.chunks.take_if(|chunks| chunks.try_send(chunk).is_err());
                }
            }
            Packet::Closed(number, ending) => drop(open.remove(&number).map(|stream| stream.ended.send(ending))),
            Packet::Open(_) | Packet::Close(_) | Packet::Leave | Packet::Discard(_) => {}
        }
    }

    fn lose_workers(&self, confirmed: bool, why: &str) {
        for (_, stream) in self.streams.lock().open.drain() {
            let _ = stream.ended.send(Ending { confirmed, complaint: why.into() });
        }
    }
}
