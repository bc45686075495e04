//! A command's standard streams: pipes or a terminal. Our ends never block, and the command's ends always do.

mod input;
mod output;
mod terminal;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use input::{Input, StdinId};
pub use output::{Output, Read};
pub use terminal::TerminalMode;

use crate::{Io, SpawnError};

#[derive(Default)]
pub struct Streams {
    pub outputs: Vec<Output>,
    pub input: Option<Input>,
    /// The command's ends, in the order of their descriptors.
    pub far_ends: Vec<OwnedFd>,
    pub terminal_path: Option<OsString>,
}

impl Streams {
    pub fn open(io: Io) -> Result<Self, SpawnError> {
        match io {
            Io::Null => Ok(Self::default()),
            Io::Pipes { keep_stdin } => Ok(Self::pipes(keep_stdin)?),
            Io::Terminal { cols, rows } => Self::terminal(cols, rows).map_err(SpawnError::NoTerminal),
        }
    }

    fn pipes(keep_stdin: bool) -> io::Result<Self> {
        let mut streams = Self::default();
        if keep_stdin {
            let (reader, writer) = io::pipe()?;
            streams.input = Some(Input::pipe(register(writer.into(), Interest::WRITABLE)?)?);
            streams.far_ends.push(reader.into());
        }
        for _ in 0..2 {
            let (reader, writer) = io::pipe()?;
            streams.outputs.push(Output::new(register(reader.into(), Interest::READABLE)?));
            streams.far_ends.push(writer.into());
        }
        Ok(streams)
    }

    fn terminal(cols: u16, rows: u16) -> io::Result<Self> {
        let (master, slave) = terminal::open(cols, rows)?;
        let terminal_path = Some(terminal::path(&master)?);
        let master = register(master, Interest::READABLE | Interest::WRITABLE)?;
        let input = Some(Input::terminal(master.clone(), &slave)?);
        Ok(Self { outputs: vec![Output::new(master)], input, far_ends: vec![slave], terminal_path })
    }
}

/// Our end of a stream. A terminal's input and output share one.
type NearEnd = Arc<AsyncFd<OwnedFd>>;

fn register(descriptor: OwnedFd, interest: Interest) -> io::Result<NearEnd> {
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    // SAFETY: an `OwnedFd` stays open and the same for as long as it is held.
    Ok(Arc::new(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?))
}

/// Makes a system call whatever readiness the runtime last saw, and clears that readiness if the call would block.
fn call_now(
    end: &NearEnd,
    interest: Interest,
    mut call: impl FnMut() -> rustix::io::Result<usize>,
) -> io::Result<usize> {
    let mut called = false;
    let mut attempt = || rustix::io::retry_on_intr(&mut call).map_err(io::Error::from);
    // Going through the runtime when it can means that no readiness that arrives during the call is cleared.
    let result = end.try_io(interest, |_| {
        called = true;
        attempt()
    });
    if called { result } else { attempt() }
}

/// Waits for readiness and leaves it set. A runtime that is shutting down has none to give.
async fn ready(end: &NearEnd, interest: Interest) {
    if end.ready(interest).await.is_err() {
        std::future::pending().await
    }
}

fn poll_now(descriptor: impl AsFd, wanted: PollFlags) -> PollFlags {
    let mut entry = [PollFd::new(&descriptor, wanted)];
    let polled = rustix::io::retry_on_intr(|| rustix::event::poll(&mut entry, Some(&Timespec::default())));
    polled.map_or(PollFlags::empty(), |_| entry[0].revents())
}
