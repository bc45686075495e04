//! CONNECT, and plain requests, of which each is judged by itself. A redirect is the client's to follow.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use meanwhile_policy::{Destination, Host};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::gate::{Gate, Obstacle, Passage};
use super::tunnel;
use super::upstream::Traffic;

/// The most that is buffered in each direction, and so the longest head.
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// These concern one connection, as do those that `Connection` names.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Answer = Response<Either<Incoming, Full<Bytes>>>;
type Fault = (StatusCode, String);

struct Conversation<'a> {
    gate: &'a Gate,
    port: u16,
    /// What a CONNECT has opened.
    tunnel: Mutex<Option<(OnUpgrade, Passage)>>,
    /// Drives the connection of the latest plain request, so that a client has only one.
    exchange: Mutex<Option<AbortOnDropHandle<()>>>,
}

pub(super) async fn serve(client: TcpStream, port: u16, gate: &Gate, greeting_limit: Duration) -> io::Result<()> {
    let conversation = Conversation { gate, port, tunnel: Mutex::new(None), exchange: Mutex::new(None) };
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(conversation.answer(request).await.unwrap_or_else(explain)) });
    hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(greeting_limit)
        .max_buf_size(MAX_BUFFER_BYTES)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)?;
    let Some((upgrade, mut passage)) = conversation.tunnel.into_inner() else { return Ok(()) };
    drop(conversation.exchange);
    let upgraded = upgrade.await.map_err(io::Error::other)?;
    let parts = upgraded.downcast::<TokioIo<TcpStream>>().map_err(|_| io::ErrorKind::InvalidData)?;
    passage.server.write_all(&parts.read_buf).await?;
    drop(parts.read_buf);
    tunnel::carry(parts.io.into_inner(), passage).await
}

impl Conversation<'_> {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Answer, Fault> {
        let traffic = if request.method() == Method::CONNECT { Traffic::Tunnel } else { Traffic::Request };
        let destination = destination(request.uri(), traffic)
            .map_err(|remedy| (StatusCode::BAD_REQUEST, format!("The sandbox's proxy cannot take that: {remedy}.")))?;
        // Its answer repeats the request, with the credentials for an upstream proxy.
        if request.method().as_str().eq_ignore_ascii_case("TRACE") {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "The sandbox's proxy does not pass TRACE on.".into()));
        }
        let passage = self.gate.pass(&destination, self.port, traffic).await.map_err(|obstacle| match obstacle {
            Obstacle::Refused(why) => (StatusCode::FORBIDDEN, why),
            Obstacle::Unreachable(why) => (StatusCode::BAD_GATEWAY, why),
        })?;
        if traffic == Traffic::Tunnel {
            *self.tunnel.lock() = Some((hyper::upgrade::on(&mut request), passage));
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let failed =
            |error| (StatusCode::BAD_GATEWAY, format!("{destination} is allowed, but gave no answer: {error}."));
        self.forward(request, &destination, passage).await.map_err(failed)
    }

    async fn forward(
        &self,
        mut request: Request<Incoming>,
        destination: &Destination,
        Passage { server, upstream, permit }: Passage,
    ) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>> {
        // The server is told the host that was judged, whatever the client's own header says.
        let host = if destination.port == 80 { destination.host.to_string() } else { destination.to_string() };
        let path = request.uri().path();
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        let origin = if upstream.is_some() { format!("http://{host}") } else { String::new() };
        *request.uri_mut() = format!("{origin}{path}{query}").parse()?;
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        remove_hop_by_hop(headers);
        headers.insert(header::HOST, host.parse()?);
        let credentials = upstream.as_ref().and_then(|upstream| upstream.credentials());
        headers.extend(credentials.map(|credentials| (header::PROXY_AUTHORIZATION, credentials.clone())));

        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .max_buf_size(MAX_BUFFER_BYTES)
            .preserve_header_case(true)
            .title_case_headers(true)
            .handshake(TokioIo::new(server))
            .await?;
        *self.exchange.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = permit.withdrawn() => {}
            }
        })));
        let mut response = sender.send_request(request).await?;
        // A proxy's own error page can quote the request, with its credentials.
        let is_the_proxys = response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            || response.headers().contains_key("x-squid-error");
        if upstream.is_some() && is_the_proxys {
            return Err(format!("the gateway's own proxy answered {}", response.status().as_u16()).into());
        }
        remove_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Either::Left))
    }
}

/// Fails with the remedy.
fn destination(target: &Uri, traffic: Traffic) -> Result<Destination, &'static str> {
    let usual_port = match (traffic, target.scheme_str()) {
        (Traffic::Request, Some("http")) => Some(80),
        (Traffic::Tunnel, None) => None,
        _ => return Err("ask for a whole http:// address, or CONNECT to HOST:PORT, as https:// needs"),
    };
    let authority = target.authority().ok_or("name a host")?;
    let has_port = !authority.as_str().trim_end_matches(':').ends_with(authority.host());
    let port = authority.port_u16().or(usual_port.filter(|_| !has_port)).filter(|port| *port > 0);
    Ok(Destination { host: Host::parse(authority.host())?, port: port.ok_or("write a port from 1 to 65535")? })
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    // Of two ways to tell a body's length, the next hop must not be left to choose.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let lists: Vec<_> = headers.get_all(header::CONNECTION).iter().cloned().collect();
    let named = lists.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
    for name in named.map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn explain((status, why): Fault) -> Answer {
    let mut answer = Response::new(Either::Right(Full::from(why + "\n")));
    *answer.status_mut() = status;
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    answer.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    answer
}
