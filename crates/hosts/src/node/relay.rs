//! The program that a transport starts on a node. It joins its stdin and stdout to the daemon, which it starts if need be.

use std::io;
use std::process::Command;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::{DaemonOptions, copies};
use crate::home::Home;
use crate::wire::own_stdio;

/// Long enough for the daemon of an earlier gateway to stop its processes.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(50);

/// Relays one connection.
pub async fn serve_relay(options: DaemonOptions) -> io::Result<()> {
    let _copy = copies::hold_own();
    let daemon =
        timeout(PATIENCE, reach_daemon(&options)).await.map_err(|_| io::Error::other("its daemon does not answer"))?;
    let (mut stdin, mut stdout) = own_stdio()?;
    let (mut from_daemon, mut to_daemon) = tokio::io::split(daemon?);
    tokio::select! {
        copied = tokio::io::copy(&mut stdin, &mut to_daemon) => copied.map(drop),
        copied = tokio::io::copy(&mut from_daemon, &mut stdout) => copied.map(drop),
    }
}

async fn reach_daemon(options: &DaemonOptions) -> io::Result<BufReader<UnixStream>> {
    let home = Home::at(options.folder.clone());
    let mut pause = Duration::ZERO;
    loop {
        if let Ok(stream) = home.connect().await {
            let mut daemon = BufReader::new(stream);
            // The daemon of another run of the gateway hangs up, and leaves.
            if daemon.write_u64(options.run).await.is_ok() && daemon.fill_buf().await.is_ok_and(|said| !said.is_empty())
            {
                return Ok(daemon);
            }
        }
        sleep(std::mem::replace(&mut pause, RETRY)).await;
        let mut words = copies::own_words()?.into_iter();
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .args(["node", "daemon"])
            .arg(&options.folder)
            .args([options.run, options.orphan_grace_ms].map(|n| n.to_string()));
        crate::daemon::start_detached(command).await?;
    }
}
