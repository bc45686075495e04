//! Proving a registration: the server is started as the client's file says, and runs a command.

use std::io::{Error, Result};
use std::process::Stdio;
use std::time::Duration;

use meanwhile_gateway::{Check, Verdict};
use meanwhile_hosts::{SESSION_HOME_VARIABLE, VERSION};
use meanwhile_setup::{Client, Place, Registration, registration};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

/// Longer than a client waits for its gateway.
const TIME: Duration = Duration::from_secs(30);

const MAX_BYTES: u64 = 1 << 20;

/// Empty for a client that has no entry for meanwhile.
pub async fn check(client: Client, place: &Place) -> Vec<Check> {
    let name = client.name();
    let registration = match registration(client, place) {
        Ok(Some(registration)) => registration,
        Ok(None) => return Vec::new(),
        Err(refusal) => return vec![Check::new(name, Verdict::Fault, refusal.to_string())],
    };
    let Some(program) = &registration.command else {
        return vec![Check::new(name, Verdict::Unused, "it reaches meanwhile over HTTP, which was not tried")];
    };
    let outcome = tokio::time::timeout(TIME, converse(program, &registration)).await;
    let (verdict, message) = match outcome.unwrap_or_else(|_| Err(Error::other(format!("no answer in {TIME:?}")))) {
        Ok((tools, result)) if result["_meta"]["meanwhile/details"]["exitCode"] == 0 => {
            (Verdict::Ok, format!("{program} started as registered and ran a command. The agent has {tools}."))
        }
        Ok((_, result)) => {
            let text = result["content"][0]["text"].as_str().unwrap_or_default();
            (Verdict::Warning, format!("{program} started as registered, but did not run `pwd`: {text}"))
        }
        Err(error) => (Verdict::Fault, format!("{program} does not serve: {error}. Run `meanwhile setup {name}`.")),
    };
    let doubts = registration.doubts.iter().map(|doubt| Check::new(name, Verdict::Warning, doubt));
    [Check::new(name, verdict, message)].into_iter().chain(doubts).collect()
}

/// The names of the tools, and the result of a command.
async fn converse(program: &str, registration: &Registration) -> Result<(String, Value)> {
    // No client passes on less. The last of them keeps a gateway from being started inside a session.
    let kept = ["HOME", "PATH", "USER", "LOGNAME", "SHELL", SESSION_HOME_VARIABLE];
    let mut command = Command::new(program);
    command.args(&registration.arguments).env_clear().kill_on_drop(true);
    command.envs(kept.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.envs(registration.env.clone()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = command.spawn()?;
    let pipes = server.stdin.take().zip(server.stdout.take()).zip(server.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.ok_or_else(|| Error::other("it has no pipes"))?;
    let mut lines = BufReader::new(stdout.take(MAX_BYTES)).lines();
    let mut stderr = stderr.take(MAX_BYTES);
    let mut ask = async |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        // A server that has ended says why on its stderr.
        let _ = stdin.write_all(format!("{request}\n").as_bytes()).await;
        while let Some(line) = lines.next_line().await? {
            let mut response: Value = serde_json::from_str(&line)?;
            if let Some(error) = response["error"]["message"].as_str() {
                return Err(Error::other(error));
            } else if response["id"] == method {
                return Ok(response["result"].take());
            }
        }
        let mut complaint = String::new();
        stderr.read_to_string(&mut complaint).await?;
        Err(Error::other(format!("it ended. {complaint}").trim_end().trim_end_matches('.')))
    };
    let identity = json!({"name": "meanwhile-setup", "version": VERSION});
    ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity})).await?;
    let catalogue = ask("tools/list", json!({})).await?;
    let tools = catalogue["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
    let result = ask("tools/call", json!({"name": "exec", "arguments": {"command": "pwd"}})).await?;
    Ok((tools.collect::<Vec<_>>().join(", "), result))
}
