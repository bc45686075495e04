//! The owner's side of starting commands: the helper process, the idle keepers, and the handshake of a launch.
//!
//! A launch is tried again only when it is certain that the command did not start, so nothing runs twice.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::link::Link;
use crate::members::Members;
use crate::streams::Streams;
use crate::wire::{self, Event, Request};
use crate::{Input, Launch, Output, Ownership, Signal, SpawnError, Tree, own_process, signal};

/// One for the next command, and one so that a run of commands forks none.
const IDLE_LIMIT: usize = 2;

/// Every idle keeper may have been killed, and the helper too. A failure after those is not chance.
const ATTEMPTS: usize = IDLE_LIMIT + 2;

/// A start takes a millisecond or so. This leaves time for a disk to spin up, or for an automatic mount.
pub(crate) const START_LIMIT: Duration = Duration::from_secs(15);

/// Starts commands, each under a keeper. Trees that are running outlive it.
#[derive(Debug)]
pub struct Keepers {
    ownership: Ownership,
    helper: Mutex<Option<Arc<Helper>>>,
}

/// A command that has started.
#[derive(Debug)]
pub struct Spawned {
    /// The shell's process id, which is also its group's.
    pub pid: u32,
    /// The shell and all that descends from it.
    pub tree: Tree,
    /// Stdout and stderr, or the terminal alone.
    pub outputs: Vec<Output>,
    /// Stdin, unless that is `/dev/null`.
    pub input: Option<Input>,
}

impl Keepers {
    /// Starts nothing until it is first used.
    pub fn new(ownership: Ownership) -> Self {
        Self { ownership, helper: Mutex::new(None) }
    }

    /// Has a keeper wait for the first command. If that fails, [`spawn`](Self::spawn) will say why.
    pub async fn warm(&self) {
        if let Ok(helper) = self.helper()
            && let Ok((mut link, _)) = helper.take_keeper().await
            && (link.has_answered() || matches!(link.next().await, Some(Event::Ready)))
        {
            helper.put_keeper(link);
        }
    }

    /// Starts a command. If the future is dropped, whatever has started is stopped.
    pub async fn spawn(&self, launch: Launch) -> Result<Spawned, SpawnError> {
        let (plan, script) = launch.plan()?;
        let frame = wire::encode(&Request::Launch(plan))?;
        let Streams { outputs, input, far_ends } = Streams::open(launch.io)?;
        let descriptors: Vec<_> = far_ends.iter().chain(&script).map(AsFd::as_fd).collect();
        for _ in 0..ATTEMPTS {
            let attempt = timeout(START_LIMIT, self.attempt(&launch, &frame, &descriptors));
            if let Some((pid, tree)) = attempt.await.map_err(|_| SpawnError::Stalled(launch.cwd.clone()))?? {
                return Ok(Spawned { pid: pid.unsigned_abs(), tree, outputs, input });
            }
        }
        Err(SpawnError::Helper(io::Error::other("it keeps ending before it answers")))
    }

    /// Gives the launch to one keeper. `None` means that it died, and that the command did not start.
    async fn attempt(
        &self,
        launch: &Launch,
        frame: &[u8],
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<Option<(i32, Tree)>, SpawnError> {
        let helper = self.helper()?;
        let (mut link, was_idle) = match helper.take_keeper().await {
            Ok(taken) => taken,
            Err(error) if peer_left(&error) => {
                // It may be too early in its death for `wait` to tell.
                self.helper.lock().take_if(|current| Arc::ptr_eq(current, &helper));
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        let sent = match link.send(frame, descriptors).await {
            Ok(()) => true,
            // Its last words may give the reason.
            Err(error) if peer_left(&error) => false,
            Err(error) => return Err(error.into()),
        };
        loop {
            match link.next().await {
                Some(Event::Ready) => {}
                Some(Event::Started { keeper, shell, cwd }) => {
                    let members = Members::of(self.ownership, keeper, shell);
                    let cwd = OsString::from_vec(cwd.into_bytes()).into();
                    let tree = Tree::new(link, Some(members), Some(cwd), Arc::downgrade(&helper));
                    helper.fork_ahead().await;
                    return Ok(Some((shell, tree)));
                }
                // The command was quick enough to kill its keeper before that could speak.
                Some(Event::KeeperDied { shell: Some(shell) }) => return Ok(Some((shell, Tree::lost(link)))),
                Some(Event::KeeperDied { shell: None }) => return Ok(None),
                // One that was asked for ahead of time may have met a shortage that has passed.
                Some(Event::NoKeeper(_)) if was_idle => return Ok(None),
                Some(Event::NoKeeper(failure)) => return Err(SpawnError::from_failure(failure, launch)),
                Some(Event::Failed(failure)) => {
                    helper.put_keeper(link);
                    return Err(SpawnError::from_failure(failure, launch));
                }
                None if !sent || !link.has_answered() => return Ok(None),
                None | Some(Event::Exited { .. } | Event::Stuck(_) | Event::Gone) => {
                    return Err(SpawnError::Interrupted);
                }
            }
        }
    }

    /// The running helper. The idle keepers of a dead one go with it, since nobody would stand in for them.
    fn helper(&self) -> Result<Arc<Helper>, SpawnError> {
        let mut current = self.helper.lock();
        match &*current {
            Some(helper) if helper.rouse() => Ok(helper.clone()),
            _ => {
                *current = None;
                let command = own_process::helper_command(self.ownership).ok_or(SpawnError::NotInitialized)?;
                let helper = Helper::start(command.into())
                    .map_err(|error| SpawnError::shortage_or(error, SpawnError::Helper))?;
                Ok(current.insert(Arc::new(helper)).clone())
            }
        }
    }
}

fn peer_left(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset | io::ErrorKind::NotConnected)
}

/// One helper process and its idle keepers. Once this is dropped, it leaves after its last keeper.
#[derive(Debug)]
pub(crate) struct Helper {
    process: Mutex<Child>,
    control: UnixStream,
    idle: Mutex<Vec<Link>>,
}

impl Helper {
    fn start(mut command: Command) -> io::Result<Self> {
        let (control, far_end) = socket_pair()?;
        command.env_clear().current_dir("/").stdin(far_end).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { process: Mutex::new(command.spawn()?), control, idle: Mutex::default() })
    }

    /// Says whether the helper lives, and continues it in case a command has stopped it.
    fn rouse(&self) -> bool {
        let mut process = self.process.lock();
        matches!(process.try_wait(), Ok(None))
            && process.id().is_some_and(|pid| signal::send(pid.cast_signed(), Signal::CONT).is_ok())
    }

    /// A keeper, and whether it was an idle one.
    async fn take_keeper(&self) -> io::Result<(Link, bool)> {
        let idle = self.idle.lock().pop();
        match idle {
            Some(link) => Ok((link, true)),
            None => Ok((self.fork_keeper().await?, false)),
        }
    }

    pub(crate) fn put_keeper(&self, link: Link) {
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_LIMIT {
            idle.push(link);
        }
    }

    /// Keeps the next command from waiting for a fork.
    async fn fork_ahead(&self) {
        let none_idle = self.idle.lock().is_empty();
        if none_idle && let Ok(link) = self.fork_keeper().await {
            self.put_keeper(link);
        }
    }

    /// Asks for a keeper by sending the helper a socket for it. The link can be written to at once.
    async fn fork_keeper(&self) -> io::Result<Link> {
        let (socket, far_end) = socket_pair()?;
        self.control.async_io(Interest::WRITABLE, || wire::send(&self.control, &[0], &[far_end.as_fd()])).await?;
        Ok(Link::new(socket))
    }
}

/// Our end, and a blocking one to give away.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    Ok((UnixStream::from_std(near)?, far.into()))
}
