//! Who sent a request, and the making of its tool call, for `/v1/tools` and `/mcp` alike.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::http::{HeaderMap, StatusCode};
use meanwhile_engine::Reply;
use meanwhile_engine::hosting::Caller;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::connection::{Peer, Via};
use super::context;
use super::failure::Failure;
use super::request::header_text;
use super::turns::unknown_turn;
use crate::access::tokens::UNKNOWN_TOKEN;
use crate::access::{Access, Client, check_agent};
use crate::calls::{catalogue, hidden_tools};
use crate::gateway::Gateway;

/// Beyond so many agents, warnings are given again.
const MAX_WARNED: usize = 1024;

/// The revision of the configuration whose warnings each agent has had. A request is too short-lived to remember it.
#[derive(Default)]
pub(super) struct Warned(Mutex<HashMap<String, Arc<AtomicU64>>>);

impl Warned {
    fn of(&self, client: &Client) -> Arc<AtomicU64> {
        let mut agents = self.0.lock();
        if agents.len() > MAX_WARNED {
            agents.clear();
        }
        agents.entry(client.agent.clone()).or_insert_with(|| client.warned_of.clone()).clone()
    }
}

/// The sender of a request that has been let in.
#[derive(Clone)]
pub(crate) struct Visitor {
    pub gateway: Arc<Gateway>,
    pub access: Access,
    on_socket: bool,
    turn: Option<String>,
    thread: Option<String>,
}

impl Visitor {
    pub(super) async fn identify(peer: &Peer, headers: &HeaderMap) -> Result<Self, Failure> {
        let unauthorized = |message| Failure::new(StatusCode::UNAUTHORIZED, message);
        let token = match (header_text(headers, "Authorization")?, &peer.via) {
            (Some(credentials), _) => {
                let bearer = credentials.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
                let (_, secret) =
                    bearer.ok_or_else(|| unauthorized("Send the token as `Authorization: Bearer TOKEN`."))?;
                let found = peer.gateway.find_token(secret).await;
                let found = found.map_err(Failure::with(StatusCode::SERVICE_UNAVAILABLE))?;
                Some(found.ok_or_else(|| unauthorized(UNKNOWN_TOKEN))?)
            }
            (None, Via::Socket { is_local: true }) => None,
            (None, Via::Socket { .. }) => {
                return Err(unauthorized(
                    "This client is in another mount or network namespace than the gateway, so it needs a token. \
                     Send `Authorization: Bearer TOKEN`, with one from `meanwhile token create`.",
                ));
            }
            (None, Via::Tcp(_)) => {
                return Err(unauthorized(
                    "A token is needed. Send `Authorization: Bearer TOKEN`, with one from `meanwhile token create`.",
                ));
            }
        };
        let named = header_text(headers, "Meanwhile-Agent")?;
        named.map(check_agent).transpose()?;
        Ok(Self {
            gateway: peer.gateway.clone(),
            access: Access::new(token, named.map(Into::into)).map_err(Failure::with(StatusCode::FORBIDDEN))?,
            on_socket: matches!(peer.via, Via::Socket { .. }),
            turn: header_text(headers, "Meanwhile-Turn")?.map(Into::into),
            thread: None,
        })
    }

    /// The same visitor, calling from this conversation of its agent.
    pub fn in_thread(&self, thread: Option<String>) -> Self {
        Self { thread, ..self.clone() }
    }

    /// Its agent's `tools` and `instructions`.
    pub fn catalogue(&self) -> Map<String, Value> {
        catalogue(&hidden_tools(&self.gateway.policy(&self.access.agent)))
    }

    /// The client that it is for work that runs no command.
    pub(super) fn onlooker(&self) -> Result<Client, Failure> {
        Ok(self.access.client(&self.gateway, Caller::default())?)
    }

    /// Ends when nothing more may be sent to it.
    pub(super) async fn dismissed(self) {
        tokio::select! {
            () = self.access.revoked() => {}
            _ = self.gateway.stopped() => {}
        }
    }

    /// Makes a call. Dropping the future, cancelling its turn and revoking its token each cancel it.
    pub async fn call(&self, tool: &str, arguments: Value, context: Option<Value>) -> Result<Reply, Failure> {
        let client = self.client(tool, context)?;
        let call = async {
            let call = self.gateway.call(&client, tool, arguments);
            let Some(turn) = &client.turn else { return Ok(call.await) };
            let message = "This call's turn was cancelled. Its command is being stopped, unless it was backgrounded.";
            turn.run(call).await.ok_or_else(|| Failure::new(StatusCode::CONFLICT, message))
        };
        tokio::select! {
            biased;
            () = self.access.revoked() => Err(Failure::new(StatusCode::UNAUTHORIZED, UNKNOWN_TOKEN)),
            reply = call => reply,
        }
    }

    fn client(&self, tool: &str, context: Option<Value>) -> Result<Client, Failure> {
        let (gateway, agent) = (&self.gateway, &self.access.agent);
        let policy = gateway.policy(agent);
        policy.allow(tool).map_err(Failure::with(StatusCode::FORBIDDEN))?;
        let mut caller = gateway.default_surroundings(&policy);
        if let Some(context) = context {
            if !self.on_socket || !self.access.may_choose_surroundings(&policy) {
                return Err(Failure::bad(
                    "`context` is not taken over TCP, nor with a sandboxed agent's token. Use `workdir` and `env`.",
                ));
            }
            context::apply(context, &mut caller)?;
        }
        let turn = self.turn.as_ref().map(|id| gateway.turns.get(agent, id).ok_or_else(|| unknown_turn(id)));
        let client = self.access.client(gateway, caller)?.in_thread(self.thread.as_deref());
        Ok(Client { turn: turn.transpose()?, warned_of: gateway.http.warned.of(&client), ..client })
    }
}
