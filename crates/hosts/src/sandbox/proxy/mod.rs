//! The proxy that is a sandbox's only way out: HTTP, CONNECT and SOCKS5 on one port of the sandbox's own loopback.
//!
//! One thread serves all sandboxes, so that no download slows the gateway. It starts with the first that needs it.

mod dial;
mod door;
mod gate;
mod http;
mod socks;
mod tunnel;
mod upstream;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use meanwhile_policy::{AgentId, Domains};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::door::Door;
pub(crate) use self::door::hand_out;
use self::gate::{Gate, Report};
use crate::daemon::ACCEPT_RETRY;
use crate::worker::{Attempt, Message, ProxyClient, Roster, Worker};

/// For one sandbox. Further ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 256;

/// How long a client may take to say where it wants to go.
const GREETING_LIMIT: Duration = Duration::from_secs(30);

/// Each connection takes two descriptors, and all together leave the gateway half of its own.
static MAX_IN_ALL: LazyLock<usize> = LazyLock::new(|| {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    (descriptors.unwrap_or(u64::MAX) / 4).clamp(8, 8192) as usize
});
static ALL_CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*MAX_IN_ALL));

/// One sandbox's proxy, as the gateway holds it.
pub(super) struct Proxy {
    /// As the sandbox began. They say whose lists it follows.
    first: Domains,
    domains: watch::Sender<Domains>,
    agent: Arc<Mutex<AgentId>>,
}

/// What a proxy needs that can fail, and so is made before its sandbox starts.
pub(super) struct Opening {
    pub door: Door,
    runtime: Handle,
}

impl Opening {
    pub fn new(home: &std::path::Path) -> io::Result<Self> {
        Ok(Self { door: Door::open(home)?, runtime: runtime()? })
    }

    /// Serves the worker's sandbox until that ends.
    pub fn serve(
        self,
        roster: &Roster,
        worker: Arc<Worker>,
        workspace: PathBuf,
        agent: AgentId,
        domains: Domains,
    ) -> Proxy {
        let (reports, mut reported) = mpsc::channel(MAX_CONNECTIONS);
        let proxy =
            Proxy { first: domains.clone(), domains: watch::Sender::new(domains), agent: Arc::new(Mutex::new(agent)) };
        let gate = Arc::new(Gate::new(proxy.domains.subscribe(), reports));
        let serving = AbortOnDropHandle::new(self.runtime.spawn(async move {
            match self.door.receive().await {
                Ok(listener) => accept(listener, gate).await,
                Err(error) => tracing::warn!("a sandbox's proxy could not start: {error}"),
            }
        }));
        let listener = roster.listener.clone();
        let agent = proxy.agent.clone();
        let section = proxy.first.section.clone();
        tokio::spawn(async move {
            let pass_on = async {
                while let Some(Report { destination, port, verdict, held }) = reported.recv().await {
                    let attempt = Attempt {
                        agent: agent.lock().clone(),
                        workspace: workspace.clone(),
                        section: section.clone(),
                        destination,
                        client: ProxyClient { worker: Arc::downgrade(&worker), port },
                        verdict,
                        held,
                    };
                    listener(Message::Connection(Box::new(attempt)));
                }
            };
            tokio::select! {
                () = pass_on => {}
                _ = worker.ended() => {}
            }
            drop(serving);
        });
        proxy
    }
}

impl Proxy {
    /// Takes note of the lists that an agent has now, whichever sandbox its command is for.
    pub fn follow(&self, agent: &AgentId, now: &Domains) {
        if self.first.is_a_clients || now.is_a_clients {
            return;
        }
        let next = if now.section == self.first.section {
            now.clone()
        } else if self.agent.lock().entry() == agent.entry() {
            // The agent has left these lists behind, so what it still runs here reaches nothing.
            Domains { section: self.first.section.clone(), ..Domains::default() }
        } else {
            return;
        };
        if *self.domains.borrow() != next {
            self.domains.send_replace(next);
        }
    }

    pub fn used_by(&self, agent: &AgentId) {
        self.agent.lock().clone_from(agent);
    }
}

/// What of the lists tells sandboxes apart. The rest can change while one runs.
pub(super) fn identity(domains: &Domains) -> Domains {
    match domains {
        Domains { is_a_clients: true, .. } => domains.clone(),
        Domains { section, .. } if domains.need_a_proxy() => Domains { section: section.clone(), ..Domains::default() },
        _ => Domains::default(),
    }
}

fn runtime() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = STARTED.lock();
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_io().enable_time().thread_name("resolver").build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("proxy".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(started.insert(handle).clone())
}

async fn accept(listener: TcpListener, gate: Arc<Gate>) {
    let most = MAX_CONNECTIONS.min(*MAX_IN_ALL / 4);
    let mut clients = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            Some(_) = clients.join_next() => continue,
            accepted = listener.accept(), if clients.len() < most => accepted,
        };
        let (Ok((client, from)), Ok(place)) = (accepted, ALL_CONNECTIONS.acquire().await) else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        let gate = gate.clone();
        clients.spawn(async move {
            // A client's fault ends its own connection, and is nobody else's concern.
            let _ = converse(client, from.port(), &gate).await;
            drop(place);
        });
    }
}

async fn converse(client: TcpStream, port: u16, gate: &Gate) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut first = [0];
    timeout(GREETING_LIMIT, client.peek(&mut first)).await??;
    match first {
        [socks::VERSION] => socks::serve(client, port, gate, GREETING_LIMIT).await,
        _ => http::serve(client, port, gate, GREETING_LIMIT).await,
    }
}
