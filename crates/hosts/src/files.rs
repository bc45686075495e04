//! Syncs and fetches: each end of one works on a thread of its own, joined to a worker's byte stream.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_policy::{AgentId, Project};
use meanwhile_session::Spec;
use meanwhile_session::threads::LOOK_UP_LIMIT;
use meanwhile_sync::{Fetched, Names, Pulse, Pushed, Store};
use meanwhile_tools::Refusal;
use meanwhile_tools::words::{label, span};
use tokio::io::copy_bidirectional_with_sizes;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep};

use crate::progress::Progress;
use crate::streams::Stream;
use crate::wire::Purpose;
use crate::worker::Worker;

/// How long the other end may be silent: for an outage, or while another sync has the copy.
const PEER_PATIENCE: Duration = Duration::from_secs(600);
const CHECK: Duration = Duration::from_millis(500);
const BUFFER_BYTES: usize = 64 << 10;

/// A thread that waits for a hung mount cannot be ended, so their number is limited.
static THREADS: Semaphore = Semaphore::const_new(1024);

/// Brings the agent's copy of the project up to date, and has the command start there. Returns what to tell of it.
pub(crate) async fn sync(
    worker: &Arc<Worker>,
    agent: AgentId,
    project: Project,
    spec: &mut Spec,
    progress: &Progress,
) -> Result<Vec<String>, Refusal> {
    let root = label(&project.root().to_string_lossy(), 1000);
    let start = project.start.clone();
    let push = move |socket, pulse: &Pulse| {
        meanwhile_sync::push(socket, &agent, project.root(), &|path| project.may_read(path), pulse)
    };
    let tell = |pulse: &Pulse| match pulse.bytes_left() >> 20 {
        _ if !worker.is_reachable() => progress.say("its files are being synced, and the link is down"),
        0 => progress.say("its files are being synced"),
        left => progress.say(format!("its files are being synced, with {left} MiB to go")),
    };
    let pushed = async { transfer(worker.open_stream(Purpose::Files)?, push, tell).await };
    let pushed =
        pushed.await.map_err(|why| Refusal::new(format!("Nothing ran: {root} was not synced: {}.", said(&why))))?;
    let folder: PathBuf = PathBuf::from(&pushed.folder).join(start).components().collect();
    spec.workdir = Some(folder.to_string_lossy().into());
    Ok(notes(&pushed))
}

fn notes(pushed: &Pushed) -> Vec<String> {
    let note = |(what, names): (&str, &Names)| Some(format!("The sync {what}: {}.", names.list(|it| label(it, 200))?));
    [
        ("overwrote edits on the node", &pushed.overwritten),
        ("deleted files that were edited on the node", &pushed.deleted),
        ("set aside folders that held the node's own files", &pushed.set_aside),
        ("left out what this agent may not read", &pushed.withheld),
        ("did not send files that kept changing", &pushed.restless),
    ]
    .into_iter()
    .filter_map(note)
    .collect()
}

/// Copies a file or folder from the worker's machine to `local`, which is absolute.
pub(crate) async fn fetch(
    worker: &Arc<Worker>,
    agent: AgentId,
    remote: PathBuf,
    local: PathBuf,
) -> Result<Fetched, Refusal> {
    let fetch = move |socket, pulse: &Pulse| meanwhile_sync::fetch(socket, &agent, &remote, &local, pulse);
    let fetched = async { transfer(worker.open_stream(Purpose::Files)?, fetch, |_| {}).await };
    fetched.await.map_err(|why| Refusal::new(format!("The copy failed: {}.", said(&why))))
}

/// The worker's end.
pub(crate) async fn serve(stream: Stream, store: Store) {
    let _ = transfer(stream, move |socket, pulse| meanwhile_sync::serve(socket, &store, pulse), |_| {}).await;
}

/// An error can hold a file's name, or a node's words.
fn said(error: &io::Error) -> String {
    label(&error.to_string(), 2000)
}

struct GiveUp(Arc<Pulse>);

impl Drop for GiveUp {
    fn drop(&mut self) {
        self.0.give_up();
    }
}

/// Does the work on a thread, which ends soon after this future does. `tell` is called now and then, if it takes long.
async fn transfer<T: Send + 'static>(
    mut stream: Stream,
    work: impl FnOnce(UnixStream, &Pulse) -> io::Result<T> + Send + 'static,
    tell: impl Fn(&Pulse),
) -> io::Result<T> {
    let place = THREADS.try_acquire().map_err(|_| io::Error::other("too many transfers are under way. Try again"))?;
    let (near, far) = UnixStream::pair()?;
    near.set_nonblocking(true)?;
    let mut near = tokio::net::UnixStream::from_std(near)?;
    let watched = GiveUp(Arc::default());
    let pulse = watched.0.clone();
    let (sender, outcome) = oneshot::channel();
    std::thread::Builder::new().name("files".into()).spawn(move || drop((sender.send(work(far, &pulse)), place)))?;
    let finished = async {
        // The last bytes are on their way when the thread ends, so this goes on until the other end has closed too.
        let carry = async move {
            let _ = copy_bidirectional_with_sizes(&mut near, &mut stream, BUFFER_BYTES, BUFFER_BYTES).await;
        };
        let carrying = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(carry));
        let value = outcome.await.map_err(io::Error::other)??;
        tokio::spawn(tokio::time::timeout(PEER_PATIENCE, carrying));
        Ok(value)
    };
    tokio::select! {
        outcome = finished => outcome,
        error = stalled(&watched.0, tell) => Err(error),
    }
}

async fn stalled(pulse: &Pulse, tell: impl Fn(&Pulse)) -> io::Error {
    let mut last = (pulse.steps(), Instant::now());
    loop {
        sleep(CHECK).await;
        tell(pulse);
        if pulse.steps() != last.0 {
            last = (pulse.steps(), Instant::now());
        } else if !pulse.awaits_peer() && last.1.elapsed() > LOOK_UP_LIMIT {
            return io::Error::other("a path did not answer, as on a mount that hangs");
        } else if last.1.elapsed() > PEER_PATIENCE {
            let silence = span(meanwhile_session::clock::millis(PEER_PATIENCE));
            return io::Error::other(format!("the node was silent for {silence}. Try again"));
        }
    }
}
