//! A safe restart: wait until nothing runs, then run the binary afresh under the same pid.
//!
//! The home stays locked throughout, so no client's gateway can take it. The queued events pass to the new gateway,
//! since the exit that ends the wait has only just queued one.

use std::fs::File;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use meanwhile_gateway::{Gateway, Stage, blocked_by, report};
use meanwhile_hosts::daemon::own_binary;
use meanwhile_proc::Handoff;
use meanwhile_session::clock::millis;
use meanwhile_tools::words::{label, span};
use meanwhile_tools::{Refusal, Reply};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::http::Address;

/// A trial start only reads the configuration and `state.db`.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// A longer wait is one that its owner has forgotten.
const MAX_DEADLINE: Duration = Duration::from_secs(30 * 86_400);

/// Waits for a safe moment and begins the restart. `tell` hears what blocks it. Dropping the future gives it up.
pub(crate) async fn restart<Told: Future<Output = ()>>(
    gateway: &Gateway,
    listen: Option<SocketAddr>,
    patience: Duration,
    force: bool,
    tell: impl Fn(Reply) -> Told,
) -> Result<Reply, Refusal> {
    let deadline = Instant::now() + patience.min(MAX_DEADLINE);
    let mut told = Vec::new();
    try_starting(gateway, listen).await?;
    let mut trial_is_fresh = true;
    loop {
        let changed = gateway.changed();
        let blockers = gateway.blockers(force);
        if blockers.is_empty() && trial_is_fresh {
            // Nothing is awaited since the look at the blockers, and from here on no exec is let in.
            return begin_restarting(gateway);
        } else if blockers.is_empty() {
            try_starting(gateway, listen).await?;
            trial_is_fresh = true;
            continue;
        }
        if Instant::now() >= deadline {
            let text = format!(
                "Not restarted after {}. Give a longer --deadline, or kill what blocks it; \
                 `meanwhile suspend --drain` keeps new commands out.\n{}",
                span(millis(patience)),
                blocked_by(&blockers)
            );
            return Ok(report(text, json!({"status": "busy", "blockers": blockers})));
        }
        if blockers.iter().any(|blocker| !told.contains(blocker)) {
            tell(report(blocked_by(&blockers), json!({"status": "waiting", "blockers": blockers}))).await;
            told = blockers;
        }
        trial_is_fresh = false;
        let _ = timeout_at(deadline, changed).await;
    }
}

fn begin_restarting(gateway: &Gateway) -> Result<Reply, Refusal> {
    if !gateway.gate().begin_restarting() && gateway.gate().stage() != Stage::Restarting {
        return Err(Refusal::new("Not restarted: the gateway is stopping."));
    }
    Ok(report("", json!({"status": "restarting", "pid": std::process::id()})))
}

/// Has the binary that would take over read its arguments, the configuration and `state.db`.
async fn try_starting(gateway: &Gateway, listen: Option<SocketAddr>) -> Result<(), Refusal> {
    let refuse = |cause: &str| Refusal::new(format!("Not restarted, as the new gateway would fail. {cause}"));
    if let Some(problem) = gateway.config().current().problem {
        return Err(refuse(&problem));
    }
    check_new_address(gateway, listen).await.map_err(|refusal| refuse(&refusal.to_string()))?;
    let cannot_run = |error| refuse(&format!("Its binary cannot be run: {error}. Install it again."));
    let mut trial = tokio::process::Command::from(own_command().map_err(cannot_run)?);
    let trial = trial.arg("--check").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(TRIAL_TIMEOUT, trial).await.map_err(|_| refuse("Its binary hangs. Install it again."))?;
    let output = output.map_err(cannot_run)?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = label(complaint.trim_start_matches("meanwhile: "), 1000);
    Err(refuse(&format!("Its trial ended with {}. {complaint}", output.status)))
}

/// The trial cannot tell the port that we hold from one that another program does.
async fn check_new_address(gateway: &Gateway, listen: Option<SocketAddr>) -> Result<(), Refusal> {
    if std::env::args_os().any(|argument| argument.as_encoded_bytes().starts_with(b"--listen")) {
        return Ok(());
    }
    match Address::resolve(None, &gateway.config().current().config).await? {
        Some(address) => address.check_free(listen).await,
        None => Ok(()),
    }
}

/// Becomes the new gateway, or says why it could not. Its notes are a line of events, and then these lines.
pub(crate) fn start_again(gateway: &Gateway, claim: File, results: &[u8]) -> Refusal {
    tracing::info!("restarting");
    let limit = gateway.own().resources.descriptor_limit().unwrap_or_else(meanwhile_proc::descriptor_limit);
    let handoff = Handoff { file: claim, notes: [&gateway.pack_events(), results].concat() };
    let Err(error) = own_command().and_then(|mut command| handoff.leave_to(&mut command, limit));
    tracing::error!("cannot restart: {error}");
    Refusal::new(format!("The gateway stopped, and could not start again: {error}. Run `meanwhile serve`."))
}

/// This gateway's own command line, with whatever binary is now at its path.
fn own_command() -> std::io::Result<Command> {
    let mut arguments = std::env::args_os();
    let mut command = Command::new(own_binary()?);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    Ok(command)
}
