//! `call`: tool calls written as JSON, for scripts.

use std::process::ExitCode;

use meanwhile_engine::{Refusal, Reply};
use meanwhile_gateway::MAX_REQUEST_BYTES;
use meanwhile_gateway::link::{Connector, Link, Op};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::Outcome;
use crate::print;

pub async fn run(connector: &Connector, call: Option<String>) -> Outcome {
    let mut link = connector.started().await?;
    if let Some(call) = call {
        return Ok(if make(&link, parse(call.as_bytes())).await { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let mut stdin = BufReader::new(tokio::io::stdin());
    let mut code = ExitCode::SUCCESS;
    // Whether the last piece was cut off at the limit, so that this one is the rest of its line.
    let mut in_long_line = false;
    loop {
        let mut line = Vec::new();
        let read = (&mut stdin).take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).await;
        if read.map_err(|error| Refusal::new(format!("Cannot read stdin: {error}")))? == 0 {
            return Ok(code);
        }
        let is_cut = line.len() > MAX_REQUEST_BYTES && !line.ends_with(b"\n");
        if std::mem::replace(&mut in_long_line, is_cut) || line.trim_ascii().is_empty() {
            continue;
        }
        if link.is_closed() {
            link = connector.started().await?;
        }
        let call = if is_cut {
            Err(Refusal::new("The request is larger than 16 MiB. Send it in parts."))
        } else {
            parse(&line)
        };
        if !make(&link, call).await {
            code = ExitCode::FAILURE;
        }
    }
}

fn parse(text: &[u8]) -> Result<Op, Refusal> {
    const EXAMPLE: &str = r#"Write it as {"tool":"exec","command":"date"}"#;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut arguments: Map<String, Value> = serde_json::from_slice(text)
        .map_err(|error| Refusal::new(format!("The call is not a JSON object: {error}. {EXAMPLE}.")))?;
    match arguments.shift_remove("tool") {
        Some(Value::String(tool)) => Ok(Op::Call { tool, arguments: arguments.into(), thread: None }),
        _ => Err(Refusal::new(format!("The call names no `tool`. {EXAMPLE}."))),
    }
}

/// Makes a call and prints its result. Says whether it could be done.
async fn make(link: &Link, call: Result<Op, Refusal>) -> bool {
    let reply = match call {
        Ok(call) => link.ask(call).await,
        Err(refusal) => Reply::from(refusal),
    };
    print::lines(&json!({"text": reply.text(), "details": reply.details}).to_string());
    !reply.is_error()
}
