//! `doctor`.

use std::path::PathBuf;
use std::process::ExitCode;

use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::{Check, Verdict, reported};
use meanwhile_setup::Client;
use meanwhile_tools::words::table;
use serde_json::json;

use super::{Outcome, setup};
use crate::print::{self, Colour};

pub async fn run(connector: &Connector, config: Option<PathBuf>, json: bool) -> Outcome {
    let mut checks = gateways_checks(connector, "gateway").await;
    match setup::place(connector, config) {
        Ok(place) => {
            for client in Client::ALL {
                checks.extend(setup::proof::check(client, &place).await);
            }
        }
        Err(refusal) => checks.push(Check::new("client", Verdict::Warning, refusal.to_string())),
    }
    let healthy = checks.iter().all(|check| check.verdict != Verdict::Fault);
    if json {
        print::lines(&json!({"healthy": healthy, "checks": checks}).to_string());
    } else {
        let looks = |check: &Check| match check.verdict {
            Verdict::Ok => ("ok", None),
            Verdict::Unused => ("-", Some(Colour::Faint)),
            Verdict::Warning => ("warning", Some(Colour::Yellow)),
            Verdict::Fault => ("FAULT", Some(Colour::Red)),
        };
        let rows: Vec<_> =
            checks.iter().map(|check| [looks(check).0.into(), check.name.clone(), check.message.clone()]).collect();
        print::coloured_lines(&table(&rows), checks.iter().map(|check| looks(check).1));
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The checks that the gateway makes. If it cannot start, as with a broken `state.db`, that is a fault of this name.
pub(super) async fn gateways_checks(connector: &Connector, name: &str) -> Vec<Check> {
    let reply = match connector.started().await {
        Ok(socket) => socket.ask(&Op::Doctor).await,
        Err(refusal) => refusal.into(),
    };
    serde_json::from_value(reported(&reply)["checks"].clone())
        .unwrap_or_else(|_| vec![Check::new(name, Verdict::Fault, reply.text())])
}
