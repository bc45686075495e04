//! `exec` and the `process` actions. What was asked for goes to stdout, and what is said about it to stderr.

use std::process::ExitCode;

use meanwhile_engine::{Details, ExitReason, Refusal};
use meanwhile_gateway::link::{Connector, Op};
use meanwhile_proc::Signal;
use serde_json::{Value, json};

use super::Outcome;
use crate::print;

const STILL_RUNNING: u8 = 75;
const TIMED_OUT: u8 = 124;
const LOST: u8 = 125;

pub async fn run(connector: &Connector, tool: &str, arguments: Value, json: bool) -> Outcome {
    let in_background = arguments["background"] == "true";
    let link = connector.started().await?;
    let reply = link.ask(Op::Call { tool: tool.into(), arguments, thread: None }).await;
    let details = &reply.details;
    if json {
        print::lines(&json!(details).to_string());
    } else {
        match details.output.as_ref().or(details.tail.as_ref()) {
            Some(output) if tool == "exec" => print::exactly(output),
            _ => print::lines(&reply.body),
        }
        print::note(&reply.remarks());
    }
    match &details.error {
        Some(error) => Err(Refusal::new(error)),
        None if tool == "exec" => Ok(exit_code(details, in_background).into()),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn exit_code(details: &Details, in_background: bool) -> u8 {
    let signal = details.exit_signal.as_ref().and_then(|name| name.parse::<Signal>().ok());
    match details.exit_reason {
        None if in_background => 0,
        None => STILL_RUNNING,
        Some(ExitReason::OverallTimeout) => TIMED_OUT,
        Some(_) => {
            let code = details.exit_code.or(signal.map(|signal| 128 + signal.number()));
            code.and_then(|code| code.try_into().ok()).unwrap_or(LOST)
        }
    }
}
