//! Bytes in both directions, unread.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::gate::Passage;

/// A buffer starts small, and grows while reads fill it.
const FIRST_BUFFER_BYTES: usize = 8 << 10;
const MAX_BUFFER_BYTES: usize = 128 << 10;

/// Once one end has finished, how long the other may stay silent. Else a server could hold a dead client's place.
const HALF_OPEN_LIMIT: Duration = Duration::from_secs(120);

pub(super) async fn carry(mut client: TcpStream, mut passage: Passage) -> io::Result<()> {
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = passage.server.split();
    let one_ended = CancellationToken::new();
    let both =
        async { tokio::try_join!(pump(from_client, to_server, &one_ended), pump(from_server, to_client, &one_ended)) };
    let outcome = tokio::select! {
        outcome = both => outcome.map(drop),
        () = passage.permit.withdrawn() => Err(io::ErrorKind::ConnectionAborted.into()),
    };
    // A reset, so that half a transfer does not look like a whole one.
    if outcome.is_err() {
        let _ = client.set_zero_linger();
        let _ = passage.server.set_zero_linger();
    }
    outcome
}

async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, one_ended: &CancellationToken) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(FIRST_BUFFER_BYTES);
    loop {
        let silence = async {
            one_ended.cancelled().await;
            sleep(HALF_OPEN_LIMIT).await;
        };
        let length = tokio::select! {
            biased;
            length = from.read_buf(&mut buffer) => length?,
            () = silence => return Err(io::ErrorKind::TimedOut.into()),
        };
        if length == 0 {
            one_ended.cancel();
            return to.shutdown().await;
        }
        to.write_all(&buffer).await?;
        buffer.clear();
        if length == buffer.capacity() {
            buffer.reserve_exact(MAX_BUFFER_BYTES.min(2 * length));
        }
    }
}
