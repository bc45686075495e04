//! A program under a keeper that its owner talks to over pipes, such as a sandbox or a worker.

use std::io;

use tokio::net::unix::pipe;

use crate::{Io, Keepers, Launch, Report, SpawnError, Tree};

/// A running program. Dropping its tree stops it, with all that it started.
#[derive(Debug)]
pub struct Program {
    /// Its stdin.
    pub stdin: pipe::Sender,
    /// Its stdout.
    pub stdout: pipe::Receiver,
    /// Its stderr.
    pub stderr: pipe::Receiver,
    /// It and its descendants.
    pub tree: Tree,
}

impl Keepers {
    /// Starts a command on three pipes, whatever `launch.io` says.
    pub async fn spawn_program(&self, launch: Launch) -> Result<Program, SpawnError> {
        let spawned = self.spawn(Launch { io: Io::Pipes { keep_stdin: true }, ..launch }).await?;
        let (Some(input), [stdout, stderr]) = (&spawned.input, spawned.outputs.as_slice()) else {
            return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
        };
        Ok(Program {
            stdin: pipe::Sender::from_owned_fd_unchecked(input.duplicate()?)?,
            stdout: pipe::Receiver::from_owned_fd_unchecked(stdout.duplicate()?)?,
            stderr: pipe::Receiver::from_owned_fd_unchecked(stderr.duplicate()?)?,
            tree: spawned.tree,
        })
    }
}

impl Tree {
    /// Stops the tree, and says whether the kernel confirmed its end.
    pub async fn end(mut self) -> bool {
        self.stop();
        loop {
            match self.next().await {
                Report::Exited(_) | Report::Lost => {}
                Report::Stuck(_) => return false,
                Report::Gone => return true,
            }
        }
    }
}
