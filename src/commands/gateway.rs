//! The subcommands about the gateway itself.

use std::process::ExitCode;

use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::{report, reported};
use meanwhile_tools::Reply;
use serde_json::json;

use super::Outcome;
use crate::print;

pub async fn status(connector: &Connector, json: bool) -> Outcome {
    match connector.running().await? {
        Some(socket) => show(&socket.ask(&Op::Status).await, json),
        None => show(&none_runs(connector), json).map(|_| ExitCode::FAILURE),
    }
}

pub async fn stop(connector: &Connector, json: bool) -> Outcome {
    let Some(socket) = connector.running().await? else { return show(&none_runs(connector), json) };
    let reply = socket.ask(&Op::Stop).await;
    socket.closed().await;
    show(&reply, json)
}

pub async fn events(connector: &Connector, follow: bool, json: bool) -> Outcome {
    let socket = connector.started().await?;
    let mut responses = socket.stream(&Op::Events { follow })?;
    while let Some(reply) = responses.next().await {
        if reply.is_error() || !reply.body.is_empty() {
            show(&reply, json)?;
        } else if follow {
            print::note("Following events; Ctrl-C ends it.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks a gateway, which is started if need be, and prints its report.
pub async fn ask(connector: &Connector, op: Op, json: bool) -> Outcome {
    show(&connector.started().await?.ask(&op).await, json)
}

/// Prints a report, or passes its error on.
pub fn show(reply: &Reply, json: bool) -> Outcome {
    if let Some(refusal) = reply.refusal() {
        return Err(refusal);
    }
    print::lines(&if json { reported(reply).to_string() } else { reply.body.clone() });
    print::note(&reply.remarks());
    Ok(ExitCode::SUCCESS)
}

pub fn none_runs(connector: &Connector) -> Reply {
    let home = connector.home().path().display().to_string();
    report(format!("No gateway runs in {home}."), json!({"running": false, "home": home}))
}
