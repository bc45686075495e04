//! Names to addresses, and addresses to a connection.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use meanwhile_policy::Host;
use rustix::io::Errno;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

/// A look-up takes a thread that cannot be ended, so each sandbox has only so many.
const MAX_LOOK_UPS: usize = 16;

pub(super) const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// The head start that each address has on the next, and how many of each family are tried.
const STAGGER: Duration = Duration::from_millis(250);
const TRIED_PER_FAMILY: usize = 2;

pub(super) struct Resolver(Arc<Semaphore>);

impl Resolver {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_LOOK_UPS)))
    }

    pub async fn resolve(&self, host: &Host, limit: Duration) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            Host::Address(address) => return Ok(vec![*address]),
            // Not every resolver knows these, and an upstream proxy would take them for itself.
            Host::Name(name) if name.rsplit('.').next() == Some("localhost") => {
                return Ok(vec![Ipv4Addr::LOCALHOST.into()]);
            }
            Host::Name(name) => name.clone(),
        };
        let look_up = async {
            let place = self.0.clone().acquire_owned().await.map_err(io::Error::other)?;
            let found = tokio::task::spawn_blocking(move || {
                let _place = place;
                (name, 0).to_socket_addrs()
            });
            Ok(found.await??.map(|address| address.ip().to_canonical()).collect())
        };
        timeout(limit, look_up).await?
    }
}

/// Whether this machine has the address, which only then can be the source of a route. Nothing is sent.
pub(super) fn is_own(address: IpAddr) -> bool {
    let Err(error) = UdpSocket::bind((address, 0)).and_then(|socket| socket.connect(socket.local_addr()?)) else {
        return true;
    };
    // Any other error, such as a lack of descriptors, proves nothing.
    !matches!(Errno::from_io_error(&error), Some(Errno::ADDRNOTAVAIL | Errno::NETUNREACH | Errno::AFNOSUPPORT))
}

/// Connects to the first of these that answers. The families take turns, since often one of them has no route.
pub(super) async fn connect(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let first = addresses.first().ok_or(ErrorKind::AddrNotAvailable)?;
    let (preferred, others): (Vec<_>, Vec<_>) = addresses.iter().partition(|it| it.is_ipv4() == first.is_ipv4());
    let in_turn = (0..TRIED_PER_FAMILY).flat_map(|index| [preferred.get(index), others.get(index)]).flatten();
    let attempts = in_turn.copied().zip(0..).map(|(address, turn)| {
        Box::pin(async move {
            if turn > 0 {
                sleep(STAGGER * turn).await;
            }
            TcpStream::connect(SocketAddr::new(address, port)).await
        })
    });
    let (server, _) = timeout(CONNECT_LIMIT, select_ok(attempts.collect::<Vec<_>>())).await??;
    server.set_nodelay(true)?;
    Ok(server)
}
