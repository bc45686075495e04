//! The proxy that the gateway's own variables name. No error here quotes its address or its credentials.

use std::io;
use std::net::IpAddr;
use std::sync::LazyLock;

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use meanwhile_policy::{Destination, Host};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::dial::{self, CONNECT_LIMIT, Resolver};

static VARIABLES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

const MAX_ANSWER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    /// One plain HTTP request.
    Request,
    Tunnel,
}

pub(super) struct Upstream(Intercept);

impl Upstream {
    pub fn for_destination(destination: &Destination, traffic: Traffic) -> Option<Self> {
        let scheme = if traffic == Traffic::Request { "http" } else { "https" };
        VARIABLES.intercept(&format!("{scheme}://{destination}").parse::<Uri>().ok()?).map(Self)
    }

    /// Whether it gets the request itself. Most HTTP proxies refuse a tunnel to port 80.
    pub fn takes_requests(&self, traffic: Traffic) -> bool {
        traffic == Traffic::Request && self.0.uri().scheme_str() == Some("http")
    }

    pub fn credentials(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    pub async fn connect(&self, resolver: &Resolver, to: &Destination, traffic: Traffic) -> io::Result<TcpStream> {
        let uri = self.0.uri();
        let connected = async {
            let is_socks = match uri.scheme_str() {
                Some("http") => false,
                Some("socks5" | "socks5h") => true,
                _ => return Err(io::Error::other("its address must begin with http://, socks5:// or socks5h://")),
            };
            let host = Host::parse(uri.host().unwrap_or_default()).map_err(io::Error::other)?;
            let port = uri.port_u16().unwrap_or(if is_socks { 1080 } else { 80 });
            let mut proxy = dial::connect(&resolver.resolve(&host, CONNECT_LIMIT).await?, port).await?;
            if is_socks {
                self.open_socks(&mut proxy, to).await?;
            } else if traffic == Traffic::Tunnel {
                self.open_tunnel(&mut proxy, to).await?;
            }
            Ok(proxy)
        };
        let connected = timeout(CONNECT_LIMIT, connected).await.unwrap_or_else(|late| Err(late.into()));
        connected.map_err(|error| io::Error::other(format!("the gateway's own proxy failed ({error})")))
    }

    /// Reads no byte past the answer's head, since a server such as sshd speaks first.
    async fn open_tunnel(&self, proxy: &mut TcpStream, to: &Destination) -> io::Result<()> {
        let mut request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n").into_bytes();
        if let Some(credentials) = self.credentials() {
            request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        proxy.write_all(&request).await?;
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            if head.len() == MAX_ANSWER_BYTES {
                return Err(io::Error::other("its answer has no end"));
            }
            head.push(proxy.read_u8().await?);
        }
        match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
            Some(200..300) => Ok(()),
            Some(status) => Err(io::Error::other(format!("it answered {status}"))),
            None => Err(io::Error::other("its answer is not HTTP")),
        }
    }

    async fn open_socks(&self, proxy: &mut TcpStream, to: &Destination) -> io::Result<()> {
        let counted = |text: &str| {
            let length = u8::try_from(text.len()).map_err(io::Error::other)?;
            io::Result::Ok([&[length], text.as_bytes()].concat())
        };
        let credentials = self.0.raw_auth();
        proxy.write_all(if credentials.is_some() { &[5, 2, 0, 2] } else { &[5, 1, 0] }).await?;
        let is_welcome = match (proxy.read_u16().await?.to_be_bytes(), credentials) {
            ([5, 0], _) => true,
            ([5, 2], Some((user, password))) => {
                proxy.write_all(&[vec![1], counted(user)?, counted(password)?].concat()).await?;
                matches!(proxy.read_u16().await?.to_be_bytes(), [_, 0])
            }
            _ => false,
        };
        if !is_welcome {
            return Err(io::Error::other("it wants other credentials"));
        }
        let host = match &to.host {
            Host::Address(IpAddr::V4(address)) => [&[1][..], &address.octets()].concat(),
            Host::Name(name) => [vec![3], counted(name)?].concat(),
            Host::Address(IpAddr::V6(address)) => [&[4][..], &address.octets()].concat(),
        };
        proxy.write_all(&[&[5, 1, 0][..], &host, &to.port.to_be_bytes()].concat()).await?;
        let address_bytes = match proxy.read_u32().await?.to_be_bytes() {
            [5, 0, _, 1] => 4,
            [5, 0, _, 3] => proxy.read_u8().await?.into(),
            [5, 0, _, 4] => 16,
            [_, code, ..] => return Err(io::Error::other(format!("it answered with SOCKS code {code}"))),
        };
        proxy.read_exact(&mut vec![0; address_bytes + size_of::<u16>()]).await.map(drop)
    }
}
