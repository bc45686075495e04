//! What a caller may act as, by any transport. An agent's token is that agent and no other; a local caller and an admin
//! token are whichever agent they name, or else the overseer.

mod tokens;

use std::sync::Arc;

use meanwhile_policy::{AgentId, Policy};
use meanwhile_tools::words::label;
use meanwhile_tools::{Refusal, RefusalKind};

pub(crate) use self::tokens::Tokens;
pub use self::tokens::{Hash, Token, TokenOp, UNKNOWN_TOKEN, hash, random_hex};

/// What a caller may act as.
#[derive(Clone)]
pub struct Access {
    pub agent: AgentId,
    pub overseer: bool,
    /// Absent for a local caller.
    token: Option<Arc<Token>>,
}

impl Access {
    pub fn new(token: Option<Arc<Token>>, named: Option<AgentId>) -> Result<Self, Refusal> {
        let own = token.as_ref().and_then(|token| token.agent.clone());
        if let (Some(own), Some(named)) = (&own, &named)
            && own != named
        {
            let own = label(own, 200);
            let named = label(named, 200);
            return Err(Refusal::of(
                RefusalKind::Forbidden,
                format!(
                    "This token is for the agent {own:?}, not {named:?}. Name no agent, or use that agent's token."
                ),
            ));
        }
        let agent = own.or(named);
        Ok(Self { overseer: agent.is_none(), agent: agent.unwrap_or_else(AgentId::main), token })
    }

    pub fn token(&self) -> Option<&Token> {
        self.token.as_deref()
    }

    pub fn is_admin(&self) -> bool {
        self.token().is_none_or(|token| token.agent.is_none())
    }

    /// Whether it may say in what surroundings it calls. The caller's directory can decide what a sandbox mounts.
    pub fn may_choose_surroundings(&self, policy: &Policy) -> bool {
        self.is_admin() || policy.sandbox().is_none()
    }

    /// Ends when its token is revoked.
    pub async fn revoked(&self) {
        match self.token() {
            Some(token) => token.revoked.cancelled().await,
            None => std::future::pending().await,
        }
    }
}
