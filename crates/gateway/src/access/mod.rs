//! What a caller may act as, by any transport. An agent's token is that agent and no other; a local caller and an admin
//! token are whichever agent they name, or else the overseer.

mod client;
mod policy;
pub mod tokens;
pub mod turns;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::{Caller, label};

pub(crate) use self::client::{Client, MAIN, check_agent, configured_as};
pub(crate) use self::policy::Policy;
use self::tokens::Token;
use crate::gateway::Gateway;
use crate::home::SESSION_HOME_VARIABLE;

#[derive(Clone)]
pub(crate) struct Access {
    pub agent: String,
    pub overseer: bool,
    /// Absent for a local caller.
    token: Option<Arc<Token>>,
}

impl Access {
    pub fn new(token: Option<Arc<Token>>, named: Option<String>) -> Result<Self, Refusal> {
        let own = token.as_ref().and_then(|token| token.agent.clone());
        if let (Some(own), Some(named)) = (&own, &named)
            && own != named
        {
            let (own, named) = (label(own, 200), label(named, 200));
            return Err(Refusal::new(format!(
                "This token is for the agent {own:?}, not {named:?}. Name no agent, or use that agent's token."
            )));
        }
        let agent = own.or(named);
        Ok(Self { overseer: agent.is_none(), agent: agent.unwrap_or_else(|| MAIN.into()), token })
    }

    pub fn token(&self) -> Option<&Token> {
        self.token.as_deref()
    }

    fn is_admin(&self) -> bool {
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

    /// The client that it is in these surroundings.
    pub fn client(&self, gateway: &Gateway, mut caller: Caller) -> Result<Client, Refusal> {
        caller.set_var(SESSION_HOME_VARIABLE, gateway.home.path());
        let client = Client::new(self.agent.clone(), Arc::new(caller))?;
        Ok(Client { overseer: self.overseer, is_admin: self.is_admin(), ..client })
    }
}

impl Gateway {
    /// For a caller who brings none: the gateway's environment, in the agent's workspace or else the user's home.
    pub fn default_surroundings(&self, policy: &Policy) -> Caller {
        let folder: PathBuf = self.own.expand(policy.agent.workspace().unwrap_or(Path::new("~")));
        Caller { cwd: Some(folder.into()), ..self.own.clone() }
    }
}
