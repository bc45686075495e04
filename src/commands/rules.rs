//! `rules`: the stored rules, and what all rules make of a command.

use std::collections::BTreeMap;

use meanwhile_front::socket::{Connector, Op};
use meanwhile_tools::Refusal;
use serde_json::json;

use super::Outcome;
use super::gateway::ask;
use crate::cli::RulesAction;

pub async fn run(connector: &Connector, action: Option<RulesAction>, json: bool) -> Outcome {
    let op = match action {
        None => Op::Rules,
        Some(RulesAction::Remove { id }) => Op::RemoveRule { id },
        Some(RulesAction::Check { command, workdir, env, state }) => {
            let command = shell_text(&command)?;
            let env = BTreeMap::from_iter(env);
            Op::check_rules(&json!({"command": command, "workdir": workdir, "env": env, "state": state}))
        }
    };
    ask(connector, op, json).await
}

/// The text that `exec` makes of the same words.
fn shell_text(words: &[String]) -> Result<String, Refusal> {
    match words {
        [text] => Ok(text.clone()),
        _ => shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Refusal::new(error.to_string())),
    }
}
