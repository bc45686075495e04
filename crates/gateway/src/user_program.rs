//! A program that the user's configuration names, such as `wake.command`. What it is told is in its environment alone.
//!
//! It runs under a keeper, as a session does, so nothing that it starts outlasts it or the gateway.

use std::path::PathBuf;
use std::time::Duration;

use meanwhile_hosts::SESSION_HOME_VARIABLE;
use meanwhile_proc::{Exit, Io, Keepers, Launch, Ownership, Report, SpawnError};
use meanwhile_session::{Caller, SYSTEM_PATH};
use tokio::time::timeout;

use crate::setup::Setup;

/// Such a program only queues a message.
const TIMEOUT: Duration = Duration::from_secs(10);

const KILL_GRACE: Duration = Duration::from_secs(1);

/// The gateway's own surroundings, never a client's: an agent must not choose what the user's program finds.
pub(crate) fn surroundings(setup: &Setup) -> Caller {
    let mut own = setup.own.clone();
    own.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"MEANWHILE_"));
    if own.var("PATH").is_none() {
        own.set_var("PATH", SYSTEM_PATH);
    }
    own.set_var("HOME", meanwhile_proc::user_home().unwrap_or_else(|| "/".into()));
    own.set_var("MEANWHILE_HOME", setup.home.path());
    own.set_var(SESSION_HOME_VARIABLE, setup.home.path());
    own
}

/// Runs the program that the configuration names at `key`, once.
pub(crate) async fn run(key: &str, argv: &[String], surroundings: Caller) -> Result<(), String> {
    let launch = Launch {
        search_path: surroundings.var("PATH").iter().flat_map(std::env::split_paths).collect(),
        cwd: surroundings.var("HOME").map(PathBuf::from).filter(|home| home.is_dir()).unwrap_or_else(|| "/".into()),
        ..surroundings.launch(argv.iter().map(Into::into).collect(), KILL_GRACE, Io::Null)
    };
    // These runs are rare, so no keeper is kept between them.
    let keepers = Keepers::new(Ownership::Auto);
    let mut tree = keepers.spawn(launch).await.map_err(|error| cannot_start(key, error))?.tree;
    let report = timeout(TIMEOUT, tree.next()).await;
    // What is left is stopped, so that tries never pile up.
    if !tree.is_gone() && !tree.end().await {
        tracing::warn!("{key} may have left processes");
    }
    Err(match report {
        Ok(Report::Exited(Exit::Code(0))) => return Ok(()),
        Ok(Report::Exited(Exit::Code(code))) => format!("{key} exited with code {code}"),
        Ok(Report::Exited(Exit::Signal(signal))) => format!("{key} was ended by {signal}"),
        Ok(_) => format!("{key} was lost"),
        Err(_) => format!("{key} did not end in {TIMEOUT:?}, and was stopped"),
    })
}

fn cannot_start(key: &str, error: SpawnError) -> String {
    match error {
        SpawnError::Program { cause, .. } if cause.kind() == std::io::ErrorKind::NotFound => {
            format!("{key} names a program that is not on the gateway's PATH; give its full path")
        }
        error => format!("{key} cannot start: {error}"),
    }
}
