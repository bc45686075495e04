//! The daemon on a node: it keeps the workers while the link is down, and stops their commands at the orphan grace.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use meanwhile_proc::{Keepers, Ownership};
use meanwhile_session::Caller;
use meanwhile_session::threads::{keep_a_spare, look_up};
use meanwhile_sync::Store;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::copies;
use super::first_process::FirstProcess;
use super::link::{End, Link, MAX_SILENCE, MAX_WAITING_CHUNKS, Packet, Resume, Welcome, Wire, pour};
use super::trace::Trace;
use crate::channel::{Channel, Ending, spawn_kept};
use crate::home::{FileId, Home};
use crate::wire;

/// With no grace and no workers, how long it waits for a gateway that may never come back.
const IDLE_PATIENCE: Duration = Duration::from_secs(600);

/// A relay says whose it is as soon as it has connected.
const INTRODUCTION_PATIENCE: Duration = Duration::from_secs(2);

/// How long a worker whose stdin has ended gets to stop its sessions in their own time.
const WORKER_PATIENCE: Duration = Duration::from_secs(8);

/// The same at the orphan grace, when nobody waits and the sessions' output is at stake.
const REPORT_PATIENCE: Duration = Duration::from_secs(60);

/// How long it keeps results, in memory, for a gateway that has been away past the orphan grace: over a weekend.
const RESULTS_PATIENCE: Duration = Duration::from_secs(72 * 3600);

/// How often it checks that its folder is still there.
const FOLDER_CHECK: Duration = Duration::from_secs(2);

const TIDY_INTERVAL: Duration = Duration::from_secs(24 * 3600);

pub(super) const UNUSABLE_FOLDER: &str = "cannot use the folder";

/// What a daemon is told by its relay, and a relay by its gateway.
#[derive(Clone, Debug)]
pub struct DaemonOptions {
    /// The folder for its socket.
    pub folder: PathBuf,
    /// Whom it serves. A gateway picks a new number when it starts, and after it has stopped the node.
    pub run: u64,
    /// How long it keeps its processes with no word from the gateway; 0 is for ever.
    pub orphan_grace_ms: u64,
}

struct Daemon {
    id: u64,
    options: DaemonOptions,
    link: Link,
    keepers: Keepers,
    caller: Caller,
    workers: Mutex<HashMap<u64, Running>>,
    running: TaskTracker,
    trace: Trace,
    /// Whether a worker has ended with processes that may live on.
    is_in_doubt: AtomicBool,
    leave: CancellationToken,
}

/// A worker that the gateway has not closed.
struct Running {
    /// Absent from the orphan grace on, which makes the worker stop its sessions and report them.
    stdin: Option<mpsc::Sender<Vec<u8>>>,
    _closes: DropGuard,
}

/// Runs a node's daemon, unless one already does.
pub async fn serve_daemon(options: DaemonOptions) -> io::Result<()> {
    let home = Home::at(options.folder.clone());
    let unusable = |error| io::Error::other(format!("{UNUSABLE_FOLDER} {:?}: {error}", options.folder));
    let Some(_claim) = home.claim().map_err(unusable)? else { return Ok(()) };
    let folder = FileId::at(home.path()).map_err(unusable)?;
    let (listener, socket) = home.listen().map_err(unusable)?;
    let _copy = copies::hold_own();
    copies::follow_loader();
    if let Some(node_home) = options.folder.parent() {
        copies::remove_unused(node_home);
    }
    let first_process = FirstProcess::beside(&options.folder);
    let cwd = first_process.as_ref().and_then(FirstProcess::directory).or_else(meanwhile_proc::user_home);
    let caller = Caller { cwd: cwd.filter(|cwd| cwd.is_dir()).map(Into::into), ..Caller::current() };
    meanwhile_proc::raise_descriptor_limit();
    keep_a_spare();
    let trace = Trace::read(&options.folder);
    let daemon = Arc::new(Daemon {
        id: fastrand::u64(..),
        options,
        link: Link::new(),
        keepers: Keepers::new(Ownership::Auto),
        caller,
        workers: Mutex::default(),
        running: TaskTracker::new(),
        trace,
        is_in_doubt: AtomicBool::new(false),
        leave: CancellationToken::new(),
    });
    if let Some(first_process) = first_process {
        let this = daemon.clone();
        tokio::spawn(first_process.reassure(this.options.orphan_grace_ms, move || this.link.last_heard()));
    }
    let told_to_stop = crate::daemon::stop_signal()?;
    crate::daemon::release_starter()?;
    let mut connection = None;
    tokio::select! {
        () = daemon.accept(&listener, &mut connection) => {}
        () = daemon.orphaned() => {}
        () = daemon.keep_tidy() => {}
        () = daemon.stranded(folder) => {}
        () = daemon.leave.cancelled() => {}
        () = told_to_stop => {}
    }
    home.remove_socket(socket);
    daemon.leave.cancel();
    daemon.workers.lock().clear();
    daemon.running.close();
    daemon.running.wait().await;
    if folder.is_at(home.path()) && !daemon.is_in_doubt.load(Ordering::Relaxed) {
        Trace::leave(&daemon.options.folder, daemon.id);
    }
    // Its last packets say how the workers ended.
    tokio::task::yield_now().await;
    Ok(())
}

impl Daemon {
    /// Serves the newest connection. Ends when a later run of the gateway connects.
    async fn accept(self: &Arc<Self>, listener: &UnixListener, current: &mut Option<AbortOnDropHandle<io::Error>>) {
        loop {
            let Ok((mut stream, _)) = listener.accept().await else {
                sleep(crate::daemon::ACCEPT_RETRY).await;
                continue;
            };
            // These eight bytes are the same in every version, so that a newer gateway can end an older daemon.
            match timeout(INTRODUCTION_PATIENCE, stream.read_u64()).await {
                Ok(Ok(run)) if run == self.options.run => {
                    let this = self.clone();
                    *current = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                        this.converse(stream).await.unwrap_or_else(|error| error)
                    })));
                }
                Ok(Ok(_)) => return,
                Ok(Err(_)) | Err(_) => {}
            }
        }
    }

    async fn converse(self: &Arc<Self>, mut stream: UnixStream) -> io::Result<io::Error> {
        stream.write_all(wire::greeting().as_bytes()).await?;
        let (reader, writer) = stream.into_split();
        let mut wire = Wire::new(reader, writer);
        let resume: Resume = wire.receive().await?;
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        wire.send(&Welcome { daemon: self.id, received: self.link.received(), cpus, trace: self.trace.clone() })
            .await?;
        let count = if resume.daemon == Some(self.id) { resume.received } else { 0 };
        Ok(self.link.carry(wire, count, End::Daemon, |packet| self.take(packet)).await)
    }

    fn take(self: &Arc<Self>, packet: Packet) {
        let mut workers = self.workers.lock();
        match packet {
            Packet::Open(_) if self.leave.is_cancelled() => {}
            Packet::Open(number) => {
                let (stdin, chunks) = mpsc::channel(MAX_WAITING_CHUNKS);
                let closed = CancellationToken::new();
                workers.insert(number, Running { stdin: Some(stdin), _closes: closed.clone().drop_guard() });
                self.running.spawn(self.clone().keep_worker(number, chunks, closed));
            }
            Packet::Data(number, chunk) => {
                // A worker that has stopped reading is ended, so that it cannot hold up the others.
                if workers
                    .get(&number)
                    .and_then(|it| it.stdin.as_ref())
                    .is_some_and(|stdin| stdin.try_send(chunk).is_err())
                {
                    workers.remove(&number);
                }
            }
            Packet::Close(number) => drop(workers.remove(&number)),
            Packet::Discard(agent) => {
                let store = Store::at(self.options.folder.clone());
                if store.discard(agent.as_deref()) {
                    self.running.spawn(look_up(move || store.tidy()));
                }
            }
            Packet::Leave => self.leave.cancel(),
            Packet::Closed(..) => {}
        }
    }

    async fn keep_worker(self: Arc<Self>, number: u64, chunks: mpsc::Receiver<Vec<u8>>, closed: CancellationToken) {
        let ending = self
            .run_worker(number, chunks, closed)
            .await
            .unwrap_or_else(|complaint| Ending { confirmed: true, complaint });
        self.is_in_doubt.fetch_or(!ending.confirmed, Ordering::Relaxed);
        self.workers.lock().remove(&number);
        self.link.send(&Packet::Closed(number, ending));
    }

    async fn run_worker(
        &self,
        number: u64,
        chunks: mpsc::Receiver<Vec<u8>>,
        closed: CancellationToken,
    ) -> Result<Ending, String> {
        let mut words = copies::own_words().map_err(|error| error.to_string())?;
        words.extend(["worker".into(), self.options.folder.clone().into()]);
        let Channel { reader, writer, close } = spawn_kept(&self.keepers, &words, self.caller.clone()).await?;
        let input_ended = async {
            let given_up = async {
                closed.cancelled().await;
                sleep(WORKER_PATIENCE).await;
            };
            tokio::select! {
                () = pour(chunks, writer) => {}
                () = given_up => {}
            }
            closed.run_until_cancelled(self.time_to_report()).await;
            if self.leave.is_cancelled() {
                sleep(WORKER_PATIENCE).await;
            }
        };
        tokio::select! {
            () = self.link.send_stream(number, reader) => {}
            () = input_ended => {}
        }
        Ok(close.await)
    }

    /// Ends when a worker has had its time to stop and report its sessions. A full link does not count against it.
    async fn time_to_report(&self) {
        loop {
            let was_full = self.link.is_full();
            sleep(REPORT_PATIENCE).await;
            if !was_full && !self.link.is_full() {
                return;
            }
        }
    }

    /// Deletes the synced folders that are no longer used. It never ends.
    async fn keep_tidy(&self) {
        loop {
            let store = Store::at(self.options.folder.clone());
            look_up(move || store.tidy()).await;
            sleep(TIDY_INTERVAL).await;
        }
    }

    /// Without its folder, no new connection finds it. Ends when it is of no more use.
    async fn stranded(&self, folder: FileId) {
        let is_in_use = || !self.running.is_empty() && self.link.last_heard().elapsed() < MAX_SILENCE;
        while folder.is_at(&self.options.folder) || is_in_use() {
            sleep(FOLDER_CHECK).await;
        }
    }

    /// Stops the workers' sessions whenever the gateway has been silent for the grace. Ends when nothing is left to keep.
    async fn orphaned(&self) {
        let grace = Duration::from_millis(self.options.orphan_grace_ms);
        let patience = if grace.is_zero() { IDLE_PATIENCE } else { grace };
        loop {
            let heard = self.link.last_heard();
            sleep_until(heard + patience).await;
            if self.link.last_heard() > heard {
                continue;
            }
            if !grace.is_zero() {
                self.workers.lock().values_mut().for_each(|worker| worker.stdin = None);
            }
            let has_results = self.link.keeps_data();
            let is_owed = has_results && heard.elapsed() < patience + RESULTS_PATIENCE;
            let is_working = !self.running.is_empty() && (grace.is_zero() || !has_results);
            if !is_owed && !is_working {
                return;
            }
            sleep(FOLDER_CHECK).await;
        }
    }
}
