//! Starting and stopping this program as a daemon: the gateway, or its counterpart on a node.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

/// The pause after a failed accept, such as for want of descriptors.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Starts a daemon, and reads its stderr until it lets go of that. Whatever it wrote there is why it failed.
pub async fn start_detached(mut command: Command) -> std::io::Result<()> {
    meanwhile_proc::detach(&mut command);
    let mut command = tokio::process::Command::from(command);
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let complaint = child.wait_with_output().await?.stderr;
    match String::from_utf8_lossy(&complaint).trim().trim_start_matches("meanwhile: ") {
        "" => Ok(()),
        complaint => Err(std::io::Error::other(complaint)),
    }
}

/// Tells whoever waits in [`start_detached`] that this daemon is ready.
pub fn release_starter() -> std::io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(std::fs::OpenOptions::new().write(true).open("/dev/null")?)?)
}

/// The path that this program was started from. After an upgrade it leads to the new version.
pub fn own_binary() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

/// Ends when a signal asks the daemon to stop.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut term = signal(SignalKind::terminate())?;
    let mut int = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        loop {
            tokio::select! {
                _ = term.recv() => return,
                _ = int.recv() => return,
                // It comes from a closed terminal or a wish to reload, and neither should end every session.
                _ = hangup.recv() => tracing::info!("SIGHUP changes nothing: the configuration is read at each call"),
            }
        }
    })
}

/// Whether a search of `PATH` stops at this file.
pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
