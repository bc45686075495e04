//! `hook`: waits for a wake on behalf of Claude Code, which resumes a conversation when such a hook exits 2.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use meanwhile_front::json::MAX_REQUEST_BYTES;
use meanwhile_front::socket::{Connector, Op};
use meanwhile_tools::Refusal;
use serde_json::Value;

use super::Outcome;
use crate::print;

const WAKE: u8 = 2;

/// Where Claude Code started its MCP servers. A hook runs wherever the conversation has moved to since.
pub fn project() -> Option<PathBuf> {
    std::fs::canonicalize(std::env::var_os("CLAUDE_PROJECT_DIR")?).ok()
}

pub async fn run(connector: &Connector) -> Outcome {
    // Callers that name none count as one conversation.
    let conversation = input()["session_id"].as_str().unwrap_or_default().to_owned();
    // `claude -p` waits for its hooks, so one server that was left running would keep a script from ending.
    if std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entrypoint| entrypoint == "sdk-cli") {
        return Ok(ExitCode::SUCCESS);
    }
    let Some(mut socket) = connector.running().await? else { return Ok(ExitCode::SUCCESS) };
    loop {
        let reply = socket.ask(&Op::AwaitWake { conversation: conversation.clone() }).await;
        match reply.details.error {
            // A restart keeps the events.
            Some(_) if socket.is_closed() => match connector.successor().await? {
                Some(next) => socket = next,
                None => return Ok(ExitCode::SUCCESS),
            },
            Some(error) => return Err(Refusal::new(error)),
            None if reply.body.is_empty() => return Ok(ExitCode::SUCCESS),
            None => {
                print::note(&reply.body);
                return Ok(WAKE.into());
            }
        }
    }
}

/// The JSON that a hook gets on stdin.
pub fn input() -> Value {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Value::Null;
    }
    let mut values = serde_json::Deserializer::from_reader(stdin.take(MAX_REQUEST_BYTES as u64)).into_iter::<Value>();
    values.next().and_then(Result::ok).unwrap_or_default()
}
