//! `token`: bearer tokens, for clients over TCP or in another namespace.

use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::TokenOp;
use meanwhile_tools::Refusal;

use super::Outcome;
use super::gateway::ask;
use crate::cli::TokenAction;

/// Here `--agent` names the token's holder, so the connector has none.
pub async fn run(connector: &Connector, action: TokenAction, agent: Option<String>, json: bool) -> Outcome {
    let op = match action {
        TokenAction::Create { admin } if admin == agent.is_some() => {
            return Err(Refusal::new("Say whom the token is for, with one of --agent ID and --admin."));
        }
        TokenAction::Create { .. } => TokenOp::Create(agent),
        TokenAction::List => TokenOp::List,
        TokenAction::Revoke { id } => TokenOp::Revoke(id),
    };
    ask(connector, Op::Token(op), json).await
}
