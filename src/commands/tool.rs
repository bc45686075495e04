//! The tools. What was asked for goes to stdout, and what is said about it to stderr.

use std::process::ExitCode;

use meanwhile_front::socket::{ApprovalNotice, Connector, Op};
use meanwhile_proc::Signal;
use meanwhile_proc::evidence::Reading;
use meanwhile_tools::{COMMAND_LINE_MAX_CHARS, Details, ExitReason, Reply, Status};
use serde_json::{Value, json};

use super::Outcome;
use crate::print::{self, Colour};

const STILL_RUNNING: u8 = 75;
const TIMED_OUT: u8 = 124;
const LOST: u8 = 125;

pub async fn run(connector: &Connector, tool: &str, mut arguments: Value, json: bool) -> Outcome {
    let in_background = arguments["background"] == "true";
    if tool == "process" && arguments["action"] == "list" && arguments["maxChars"].is_null() {
        arguments["maxChars"] = COMMAND_LINE_MAX_CHARS.into();
    }
    let socket = connector.started().await?;
    let op = if tool == "exec" && !json && arguments["maxChars"].is_null() {
        arguments["maxChars"] = COMMAND_LINE_MAX_CHARS.into();
        Op::live_exec(&arguments, print::is_terminal())
    } else {
        Op::call(tool, &arguments).with_questions(true)
    };
    let reply = socket.follow(&op, show_part).await;
    let details = &reply.details;
    if json {
        print::lines(&json!(details).to_string());
    } else {
        // A live `exec` has printed its start, and `view` is the rest. One that was backgrounded has only a `tail`.
        let output = details.view.as_ref().map(|rest| &rest.text).or(details.output.as_ref()).or(details.tail.as_ref());
        match (output, &details.sessions) {
            (Some(output), _) if tool == "exec" => print::exactly(output),
            (_, Some(sessions)) => print::coloured_lines(&reply.body, sessions.iter().map(colour)),
            _ => print::lines(&reply.body),
        }
        print::note(&reply.remarks());
        let dropped = details.view.as_ref().map_or(details.dropped_chars, |rest| rest.dropped_chars);
        if let Some(chars @ 1..) = dropped.filter(|_| tool == "exec" && !print::is_terminal()) {
            print::note(&format!(
                "The output is not whole: {chars} characters were dropped. To keep all of it, redirect inside the command."
            ));
        }
    }
    match reply.refusal() {
        Some(refusal) => Err(refusal),
        None if tool == "exec" => Ok(exit_code(details, in_background).into()),
        None => Ok(ExitCode::SUCCESS),
    }
}

/// Prints what comes ahead of a result: a piece of output, or word that the command waits for approval or for its host.
fn show_part(part: Reply) {
    if let Some(reason) = &part.details.pending {
        return print::note(&format!(
            "Not started yet: {}.",
            meanwhile_tools::words::label(reason, 1000).trim_end_matches('.')
        ));
    }
    let Some(ApprovalNotice { question, may_approve }) = ApprovalNotice::of(&part) else {
        return print::exactly(&part.body);
    };
    let id = question.approval_id;
    let place = if may_approve { "in another terminal" } else { "at a terminal outside any session" };
    print::note(&format!("Waiting for approval. Answer {place}: `meanwhile approve {id}` or `meanwhile deny {id}`."));
}

fn colour(session: &Details) -> Option<Colour> {
    match session.status {
        _ if session.input == Some(Reading::Blocked) => Some(Colour::Yellow),
        Status::ApprovalPending => Some(Colour::Yellow),
        Status::Running => None,
        Status::Completed if session.exit_code == Some(0) => Some(Colour::Faint),
        Status::Killed => Some(Colour::Faint),
        _ => Some(Colour::Red),
    }
}

/// For `exec`. With no `exit_reason`, the command still runs, or waits for approval.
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
