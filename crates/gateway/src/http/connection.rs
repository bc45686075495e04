//! Connections: telling HTTP from a link on the socket, and how long a client may hold one.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use meanwhile_engine::{Refusal, Reply};
use rustix::net::RecvFlags;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::failure::Written;
use super::tcp::Address;
use crate::gateway::Gateway;
use crate::link;

/// Each transport has its own count, so that strangers on TCP cannot shut out the socket's clients.
const MAX_CONNECTIONS: usize = 1024;
static ON_TCP: Semaphore = Semaphore::const_new(MAX_CONNECTIONS);
static ON_SOCKET: Semaphore = Semaphore::const_new(MAX_CONNECTIONS);

/// The wait for a request's headers, which is also how long an idle connection is kept.
const HEADER_TIME: Duration = Duration::from_secs(30);

/// Of a request's headers, and of what is buffered for a client that is slow to read.
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// Many clients read no answer until they have sent their whole body, even one that has been refused.
const LINGER: Duration = Duration::from_secs(2);

/// The other end of a connection.
pub(super) struct Peer {
    pub gateway: Arc<Gateway>,
    pub via: Via,
}

pub(super) enum Via {
    /// From the gateway's own user. A local peer is in its namespaces too.
    Socket {
        is_local: bool,
    },
    Tcp(Arc<Address>),
}

/// Serves one connection to the socket. A link opens with `{`, which no HTTP request does.
pub(crate) async fn serve_socket(gateway: Arc<Gateway>, stream: UnixStream) {
    let Some(credentials) = stream.peer_cred().ok().filter(|peer| peer.uid() == rustix::process::geteuid().as_raw())
    else {
        return tracing::warn!("refused a connection from another user");
    };
    let is_local = meanwhile_proc::same_namespaces(credentials.pid().and_then(|pid| pid.try_into().ok()).unwrap_or(0));
    match timeout(HEADER_TIME, first_byte(&stream)).await {
        Ok(Some(b'{')) => link::serve(gateway, stream, is_local).await,
        // Boxed, so that a link's task is not as large as HTTP's.
        Ok(Some(_)) => Box::pin(serve(Peer { gateway, via: Via::Socket { is_local } }, stream, &ON_SOCKET)).await,
        _ => {}
    }
}

/// Tells one client of the socket why it is not served, and gives it a moment to hang up.
pub(crate) async fn refuse_socket(mut stream: UnixStream, refusal: Refusal) {
    let refuse = async {
        match first_byte(&stream).await {
            Some(b'{') => link::turn_away(&mut stream, refusal).await,
            _ => turn_away(&mut stream, refusal).await,
        }
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, refuse).await;
}

async fn first_byte(stream: &UnixStream) -> Option<u8> {
    let mut first = [0];
    let peek = stream.async_io(Interest::READABLE, || Ok(rustix::net::recv(stream, &mut first, RecvFlags::PEEK)?));
    matches!(peek.await, Ok((1, _))).then_some(first[0])
}

/// Serves one TCP connection.
pub(super) async fn serve_tcp(gateway: Arc<Gateway>, address: Arc<Address>, stream: TcpStream) {
    serve(Peer { gateway, via: Via::Tcp(address) }, stream, &ON_TCP).await;
}

async fn serve(peer: Peer, mut stream: impl AsyncRead + AsyncWrite + Unpin, places: &Semaphore) {
    let Ok(_place) = places.try_acquire() else {
        let refusal = Refusal::new(format!("The gateway has {MAX_CONNECTIONS} connections. Close one, or try again."));
        return turn_away(stream, refusal).await;
    };
    converse(Arc::new(peer), &mut stream).await;
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}

/// Answers requests. If the client hangs up, the one in flight is dropped, which cancels its call.
async fn converse(peer: Arc<Peer>, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let gateway = peer.gateway.clone();
    let (_counted, _unanswered) = (gateway.open_connection(), gateway.unanswered.token());
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        let response = super::answer(peer.clone(), request.map(Body::new));
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(MAX_BUFFER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = gateway.stopped() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

async fn turn_away(mut stream: impl AsyncWrite + Unpin, refusal: Refusal) {
    let body = json!(Written::from(Reply::from(refusal))).to_string();
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json";
    let _ = stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await;
}
