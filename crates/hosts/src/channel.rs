//! The stream to a worker, and the proof of its end.

use std::ffi::OsString;
use std::time::Duration;

use futures_util::future::BoxFuture;
use meanwhile_proc::{Io, Keepers};
use meanwhile_session::Caller;
use meanwhile_tools::words::label;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::timeout;

/// Between TERM and KILL, for what is left of a worker that has failed.
const GRACE: Duration = Duration::from_secs(2);

/// The end of a program's stderr says why it gave up.
const COMPLAINT_BYTES: usize = 1000;

/// How long stderr may stay open after its program has gone, held by something that it started.
const COMPLAINT_WAIT: Duration = Duration::from_millis(500);

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub(crate) struct Channel {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// Ends the worker with all that it started. It is awaited after the reader and writer have been dropped.
    pub close: BoxFuture<'static, Ending>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ending {
    /// Whether it is certain that no process of the worker is left.
    pub confirmed: bool,
    /// What it had to say, if anything.
    pub complaint: String,
}

/// Starts a worker under a keeper, so that the kernel confirms its end, and it ends with us.
pub(crate) async fn spawn_kept(keepers: &Keepers, words: &[OsString], caller: Caller) -> Result<Channel, String> {
    let launch = caller.launch(words.to_vec(), GRACE, Io::Pipes { keep_stdin: true });
    let program = keepers.spawn_program(launch).await.map_err(|error| error.to_string())?;
    let tree = program.tree;
    let complaint = collect_complaints(program.stderr);
    let close = async move { Ending { confirmed: tree.end().await, complaint: complaint.await } };
    Ok(Channel { reader: Box::new(program.stdout), writer: Box::new(program.stdin), close: Box::pin(close) })
}

/// What a helper program prints, up to a limit, and the end of its stderr. Dropping the future stops it.
pub async fn output_of(keepers: &Keepers, words: &[OsString], caller: Caller) -> Result<(Vec<u8>, String), String> {
    let Channel { reader, writer, close } = spawn_kept(keepers, words, caller).await?;
    drop(writer);
    let mut output = Vec::new();
    reader.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.map_err(|error| error.to_string())?;
    Ok((output, close.await.complaint))
}

/// Keeps a program's stderr drained from now on. The future gives the end of it, as one line.
pub(crate) fn collect_complaints<R>(mut stderr: R) -> impl Future<Output = String> + Send + use<R>
where
    R: AsyncRead + Send + Unpin + 'static,
{
    let (sender, mut kept) = tokio::sync::watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut buffer = [0; 512];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await
            && !sender.is_closed()
        {
            sender.send_modify(|kept| {
                kept.extend(buffer.iter().take(length));
                kept.drain(..kept.len().saturating_sub(COMPLAINT_BYTES));
            });
        }
    });
    async move {
        let _ = timeout(COMPLAINT_WAIT, kept.wait_for(|_| false)).await;
        label(&String::from_utf8_lossy(&kept.borrow()).replace('\r', ""), COMPLAINT_BYTES)
    }
}
