//! `call`: tool calls written as JSON, for scripts.

use std::process::ExitCode;

use meanwhile_front::json::{self, MAX_REQUEST_BYTES};
use meanwhile_front::socket::{Connector, Op, Relay};
use meanwhile_tools::{Refusal, Reply};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::Outcome;
use crate::print;

pub async fn run(connector: Connector, call: Option<String>) -> Outcome {
    let relay = Relay::new(connector);
    relay.connect().await?;
    if let Some(call) = call {
        return Ok(if make(&relay, parse(call.into()).await).await { ExitCode::SUCCESS } else { ExitCode::FAILURE });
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
        let call = if is_cut { Err(json::too_large()) } else { parse(line).await };
        if !make(&relay, call).await {
            code = ExitCode::FAILURE;
        }
    }
}

async fn parse(text: Vec<u8>) -> Result<Op, Refusal> {
    const EXAMPLE: &str = r#"Write it as {"tool":"exec","command":"date"}"#;
    let read = json::read(text).await;
    let mut arguments: Map<String, Value> =
        read.map_err(|refusal| Refusal::of(refusal.kind(), format!("{refusal} {EXAMPLE}.")))?;
    match arguments.shift_remove("tool") {
        Some(Value::String(tool)) => Ok(Op::call(tool, &arguments.into())),
        _ => Err(Refusal::new(format!("The call names no `tool`. {EXAMPLE}."))),
    }
}

/// Makes a call and prints its result. Says whether it could be done.
async fn make(relay: &Relay, call: Result<Op, Refusal>) -> bool {
    let reply = match call {
        Ok(call) => relay.ask(&call).await,
        Err(refusal) => Reply::from(refusal),
    };
    print::lines(&json!({"text": reply.text(), "details": reply.details}).to_string());
    !reply.is_error()
}
