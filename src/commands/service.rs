//! `suspend`, `resume` and `restart`.

use std::process::ExitCode;

use meanwhile_gateway::link::{Connector, Op, reported};

use super::Outcome;
use super::gateway::{none_runs, show};

/// As from an `exec` whose command still runs, so that `meanwhile suspend && …` goes on only when it is safe.
const NOT_READY: u8 = 75;

/// It starts a gateway if none runs: otherwise the next client would start one that knows of no lease.
pub async fn suspend(connector: &Connector, drain: bool, force: bool, json: bool) -> Outcome {
    let reply = connector.started().await?.ask(Op::Suspend { drain, force }).await;
    show(&reply, json)?;
    Ok(if reported(&reply)["status"] == "ready" { ExitCode::SUCCESS } else { NOT_READY.into() })
}

pub async fn resume(connector: &Connector, json: bool) -> Outcome {
    match connector.running().await? {
        Some(link) => show(&link.ask(Op::Resume).await, json),
        None => show(&none_runs(connector), json),
    }
}
