//! A session's port at this machine's loopback. Each connection there becomes a stream to the session's worker.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::select_all;
use meanwhile_session::{Machine, SessionId};
use meanwhile_tools::{Refusal, RefusalKind};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::streams::Stream;
use crate::wire::Purpose;
use crate::worker::Worker;

const MAX_FORWARDS_PER_WORKER: usize = 32;

/// For all the forwards to one worker. More wait to be served.
const MAX_CONNECTIONS_PER_WORKER: usize = 128;

const BUFFER_BYTES: usize = 64 << 10;
const BACKLOG: u32 = 1024;

/// A lower number is one that only root may take.
const FIRST_FREE_PORT: u16 = 1024;

/// How long a connection has, after its session's end, to deliver what the server sent last.
const LINGER: Duration = Duration::from_secs(5);

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// After a failure to accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Forwards(Arc<Mutex<HashMap<SessionId, Forwarded>>>);

struct Forwarded {
    worker: Arc<Worker>,
    /// The local port for each of the session's.
    ports: BTreeMap<u16, u16>,
    /// Shared by the worker's sessions.
    connections: Arc<Semaphore>,
}

impl Forwards {
    /// The local port for a session's port. A new one has the same number if that is free and `may_choose`.
    pub fn open(&self, worker: Arc<Worker>, id: &SessionId, port: u16, may_choose: bool) -> Result<u16, Refusal> {
        let mut all = self.0.lock();
        if let Some(local) = all.get(id).and_then(|forwarded| forwarded.ports.get(&port)) {
            return Ok(*local);
        }
        let siblings = || all.values().filter(|forwarded| Arc::ptr_eq(&forwarded.worker, &worker));
        if siblings().map(|forwarded| forwarded.ports.len()).sum::<usize>() >= MAX_FORWARDS_PER_WORKER {
            let full =
                format!("{MAX_FORWARDS_PER_WORKER} ports are forwarded from there. Kill a session that has one.");
            return Err(Refusal::of(RefusalKind::TooMany, full));
        }
        let connections = siblings().next().map(|forwarded| forwarded.connections.clone());
        let connections = connections.unwrap_or_else(|| Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_WORKER)));
        let same = (may_choose && port >= FIRST_FREE_PORT).then(|| listen(port).ok()).flatten();
        // The number that the kernel picks for IPv4 may be taken for IPv6.
        let (local, listeners) = same.map_or_else(|| listen(0).or_else(|_| listen(0)), Ok).map_err(|error| {
            Refusal::of(RefusalKind::Unavailable, format!("No port of this machine could be opened: {error}."))
        })?;
        let new = || Forwarded { worker: worker.clone(), ports: BTreeMap::new(), connections: connections.clone() };
        all.entry(id.clone()).or_insert_with(new).ports.insert(port, local);
        let all = self.0.clone();
        let id = id.clone();
        tokio::spawn(async move {
            let mut carried = JoinSet::new();
            let open_stream = || worker.open_stream(Purpose::Port(id.clone(), port));
            tokio::select! {
                biased;
                () = worker.until(|| !worker.runs(&id)) => {}
                () = accept(listeners, &connections, &mut carried, open_stream) => {}
            }
            all.lock().remove(&id);
            let _ = timeout(LINGER, async { while carried.join_next().await.is_some() {} }).await;
        });
        Ok(local)
    }

    /// Each forwarded port of a session, with its local one.
    pub fn of(&self, id: &SessionId) -> BTreeMap<u16, u16> {
        self.0.lock().get(id).map(|forwarded| forwarded.ports.clone()).unwrap_or_default()
    }
}

/// Listens at both loopback addresses, where there are two, so that `localhost` cannot lead to another program.
fn listen(port: u16) -> io::Result<(u16, Vec<TcpListener>)> {
    let bind = |socket: TcpSocket, address: IpAddr, port| {
        // On other systems this would let us take the connections of a program that listens on every address.
        socket.set_reuseaddr(cfg!(target_os = "linux"))?;
        socket.bind(SocketAddr::new(address, port))?;
        socket.listen(BACKLOG)
    };
    let first = bind(TcpSocket::new_v4()?, Ipv4Addr::LOCALHOST.into(), port)?;
    let port = first.local_addr()?.port();
    match TcpSocket::new_v6().and_then(|socket| bind(socket, Ipv6Addr::LOCALHOST.into(), port)) {
        Ok(second) => Ok((port, vec![first, second])),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
        Err(_) => Ok((port, vec![first])),
    }
}

async fn accept(
    listeners: Vec<TcpListener>,
    connections: &Arc<Semaphore>,
    carried: &mut JoinSet<()>,
    open_stream: impl Fn() -> io::Result<Stream>,
) {
    loop {
        let Ok((socket, _)) = select_all(listeners.iter().map(|listener| Box::pin(listener.accept()))).await.0 else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Ok(place) = connections.clone().acquire_owned().await else { return };
        while carried.try_join_next().is_some() {}
        if let Ok(stream) = open_stream() {
            carried.spawn(async move {
                carry(Connection { socket, is_whole: false }, stream).await;
                drop(place);
            });
        }
    }
}

/// The worker's end: connects a stream to the port, if it is the session's own at this moment.
pub async fn connect(machine: Arc<Machine>, id: SessionId, port: u16, stream: Stream) {
    let addresses = machine.addresses(&id, port).await;
    if let Ok(Ok(socket)) = timeout(CONNECT_PATIENCE, TcpStream::connect(&addresses[..])).await {
        carry(Connection { socket, is_whole: false }, stream).await;
    }
}

/// A socket that is reset if it is dropped early, so that half a transfer does not look like a whole one.
struct Connection {
    socket: TcpStream,
    is_whole: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.is_whole {
            let _ = self.socket.set_zero_linger();
        }
    }
}

/// A stream that is dropped with no shutdown stands for a reset, in either direction.
async fn carry(mut connection: Connection, mut stream: Stream) {
    stream.insist_on_shutdown();
    let _ = connection.socket.set_nodelay(true);
    let (from_socket, mut to_socket) = connection.socket.split();
    let (from_stream, mut to_stream) = tokio::io::split(&mut stream);
    // The kernel tells of a reset only once. If a write hears of it, reading ends as if all were well.
    let was_reset = AtomicBool::new(false);
    // A direction goes on when the other cannot write, since a server may answer and hang up before it has read all of
    // a request. A failure to read ends both.
    let inward = async {
        match pour(from_stream, &mut to_socket).await? {
            Ok(()) => connection.is_whole = to_socket.shutdown().await.is_ok(),
            Err(error) => was_reset.store(error.kind() == io::ErrorKind::ConnectionReset, Ordering::Relaxed),
        }
        io::Result::Ok(())
    };
    let outward = async {
        if pour(from_socket, &mut to_stream).await?.is_ok() && !was_reset.load(Ordering::Relaxed) {
            to_stream.shutdown().await?;
        }
        Ok(())
    };
    let _ = tokio::try_join!(inward, outward);
}

/// The outer error is that of reading, and the inner that of writing.
async fn pour(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<io::Result<()>> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        if let Err(error) = to.write_all(&buffer).await {
            return Ok(Err(error));
        }
        buffer.clear();
    }
    Ok(Ok(()))
}
