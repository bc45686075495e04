//! Whether a client that has said `Hello` is let in, and as what.

use meanwhile_engine::Refusal;

use super::Hello;
use crate::access::tokens::UNKNOWN_TOKEN;
use crate::access::{Access, Client, MAIN, configured_as};
use crate::gateway::Gateway;
use crate::home::same_file;

const APART: &str = "Set MEANWHILE_HOME to another folder to get a gateway of your own";

/// A local client needs no token, and one that it has is not looked at.
pub(super) async fn admit(gateway: &Gateway, hello: Hello, is_local: bool) -> Result<(Client, Access), Refusal> {
    if let Some(named) = hello.config.filter(|named| !same_file(named, gateway.config.path())) {
        let used = gateway.config.path();
        return Err(Refusal::new(format!("The gateway uses the configuration {used:?}, not {named:?}. {APART}.")));
    }
    let access = match hello.token {
        _ if is_local => Access::new(None, hello.agent)?,
        Some(secret) => {
            let token = gateway.find_token(&secret).await?;
            let token = token.ok_or_else(|| Refusal::new(format!("MEANWHILE_TOKEN was refused. {UNKNOWN_TOKEN}")))?;
            // `mcp` calls itself `main@DIR` when it was given no agent.
            let is_default = |agent: &str| agent != MAIN && configured_as(agent) == MAIN;
            let named = hello.agent.filter(|agent| token.agent.is_none() || !is_default(agent));
            Access::new(Some(token), named)?
        }
        None => {
            return Err(Refusal::new(format!(
                "This client is in another mount or network namespace than the gateway, so its commands would run \
                 outside its own confinement. {APART}, or MEANWHILE_TOKEN to a token from `meanwhile token create`."
            )));
        }
    };
    let policy = gateway.policy(&access.agent);
    let caller =
        if access.may_choose_surroundings(&policy) { hello.caller } else { gateway.default_surroundings(&policy) };
    Ok((access.client(gateway, caller)?, access))
}
