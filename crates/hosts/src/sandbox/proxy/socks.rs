//! SOCKS5 (RFC 1928), for outgoing TCP and without a password.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use meanwhile_policy::{Destination, Host};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::gate::{Gate, Obstacle};
use super::tunnel;
use super::upstream::Traffic;

pub(super) const VERSION: u8 = 5;

const NO_PASSWORD: u8 = 0;
const NO_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;

const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

#[derive(Clone, Copy)]
enum Reply {
    Connected = 0,
    NotAllowed = 2,
    Unreachable = 4,
    UnknownCommand = 7,
    BadAddress = 8,
}

pub(super) async fn serve(mut client: TcpStream, port: u16, gate: &Gate, greeting_limit: Duration) -> io::Result<()> {
    let destination = match timeout(greeting_limit, read_request(&mut client)).await?? {
        Ok(destination) => destination,
        Err(fault) => return reply(&mut client, fault).await,
    };
    let passed = tokio::select! {
        passed = gate.pass(&destination, port, Traffic::Tunnel) => passed,
        () = hung_up(&client) => return Ok(()),
    };
    match passed {
        Ok(passage) => {
            reply(&mut client, Reply::Connected).await?;
            tunnel::carry(client, passage).await
        }
        Err(Obstacle::Refused(_)) => reply(&mut client, Reply::NotAllowed).await,
        Err(Obstacle::Unreachable(_)) => reply(&mut client, Reply::Unreachable).await,
    }
}

async fn read_request(client: &mut TcpStream) -> io::Result<Result<Destination, Reply>> {
    let _version = client.read_u8().await?;
    if !read_counted(client).await?.contains(&NO_PASSWORD) {
        client.write_all(&[VERSION, NO_METHOD]).await?;
        return Err(io::ErrorKind::Unsupported.into());
    }
    client.write_all(&[VERSION, NO_PASSWORD]).await?;
    let [version, command, _, kind] = client.read_u32().await?.to_be_bytes();
    let host = match kind {
        IPV4 => Some(IpAddr::from(client.read_u32().await?.to_be_bytes()).into()),
        IPV6 => Some(IpAddr::from(client.read_u128().await?.to_be_bytes()).into()),
        NAME => Host::parse(&String::from_utf8_lossy(&read_counted(client).await?)).ok(),
        _ => return Ok(Err(Reply::BadAddress)),
    };
    let port = client.read_u16().await?;
    if (version, command) != (VERSION, CONNECT) {
        return Ok(Err(Reply::UnknownCommand));
    }
    Ok(host.filter(|_| port > 0).map(|host| Destination { host, port }).ok_or(Reply::BadAddress))
}

async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn reply(client: &mut TcpStream, reply: Reply) -> io::Result<()> {
    client.write_all(&[VERSION, reply as u8, 0, IPV4, 0, 0, 0, 0, 0, 0]).await
}

/// A client that has sent data ahead counts as waiting.
async fn hung_up(client: &TcpStream) {
    if let Ok(1..) = client.peek(&mut [0]).await {
        std::future::pending::<()>().await;
    }
}
