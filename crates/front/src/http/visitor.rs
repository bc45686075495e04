//! Who sent a request, and the making of its tool call, for `/v1/tools` and `/mcp` alike.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::http::HeaderMap;
use meanwhile_gateway::{Access, Client, Login, McpOrigin, Question, Share, UNKNOWN_TOKEN};
use meanwhile_policy::AgentId;
use meanwhile_session::Caller;
use meanwhile_tools::{RefusalKind, Reply};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;

use super::Api;
use super::connection::Via;
use super::context;
use super::failure::Failure;
use super::request::header_text;
use super::turns::unknown_turn;

const SEND_ONE: &str = "Send `Authorization: Bearer TOKEN`, with one from `meanwhile token create`.";

/// Beyond so many agents, warnings are given again.
const MAX_WARNED: usize = 1024;

/// The revision of the configuration whose warnings each agent has had. A request is too short-lived to remember it.
#[derive(Default)]
pub(super) struct Warned(Mutex<HashMap<AgentId, Arc<AtomicU64>>>);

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
pub(super) struct Visitor {
    pub api: Arc<Api>,
    pub access: Access,
    pub may_approve: bool,
    on_socket: bool,
    turn: Option<String>,
    origin: McpOrigin,
    questions: Option<mpsc::Sender<Question>>,
    login: Option<Arc<Login>>,
}

impl Visitor {
    pub(super) async fn identify(api: &Arc<Api>, via: &Via, headers: &HeaderMap) -> Result<Self, Failure> {
        let unauthorized = |message: &str| Failure::new(RefusalKind::Unauthorized, message);
        let token = match (header_text(headers, "Authorization")?, via) {
            (Some(credentials), _) => {
                let bearer = credentials.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
                let (_, secret) =
                    bearer.ok_or_else(|| unauthorized("Send the token as `Authorization: Bearer TOKEN`."))?;
                let found = api.gateway.find_token(secret).await?;
                Some(found.ok_or_else(|| unauthorized(UNKNOWN_TOKEN))?)
            }
            (None, Via::Socket(peer)) => match peer.locality.why_not_local() {
                Some(reason) => return Err(unauthorized(&format!("{reason}, so it needs a token. {SEND_ONE}"))),
                None => None,
            },
            (None, Via::Tcp(_)) => return Err(unauthorized(&format!("A token is needed. {SEND_ONE}"))),
        };
        let named = header_text(headers, "Meanwhile-Agent")?.map(AgentId::checked).transpose()?;
        let access = Access::new(token, named)?;
        Ok(Self {
            api: api.clone(),
            may_approve: access.is_admin() && !matches!(via, Via::Socket(peer) if peer.is_in_session),
            access,
            on_socket: matches!(via, Via::Socket(_)),
            turn: header_text(headers, "Meanwhile-Turn")?.map(Into::into),
            origin: McpOrigin::default(),
            questions: None,
            login: None,
        })
    }

    /// The same visitor, calling from this conversation of its agent.
    pub fn calling_from(&self, origin: McpOrigin) -> Self {
        Self { origin, ..self.clone() }
    }

    /// The same visitor, who hears here if its call needs approval, provided that it may give that.
    pub fn taking_questions(self, questions: Option<mpsc::Sender<Question>>) -> Self {
        Self { questions: questions.filter(|_| self.may_approve), ..self }
    }

    /// The same visitor as an MCP client, whose commands get the user's environment.
    pub fn with_login(self) -> Self {
        let login =
            self.api.mcp_login.get_or_init(|| self.api.gateway.login(&self.access.agent, self.api.gateway.own()));
        Self { login: login.clone(), ..self }
    }

    /// Its agent's `tools` and `instructions`.
    pub fn definitions(&self) -> Value {
        self.api.gateway.catalogue(&self.access.agent).into()
    }

    /// A share of the budget for its request.
    pub fn share(&self) -> Share {
        self.api.gateway.budget().share(Some(&self.access.agent))
    }

    /// The client that it is for work that runs no command.
    pub(super) fn onlooker(&self) -> Client {
        Client { may_approve: self.may_approve, ..self.api.gateway.client(&self.access, Caller::default()) }
    }

    /// Ends when nothing more may be sent to it.
    pub(super) async fn dismissed(self) {
        tokio::select! {
            () = self.access.revoked() => {}
            _ = self.api.gateway.gate().stopped() => {}
        }
    }

    /// Makes a call. Dropping the future, cancelling its turn and revoking its token each cancel it.
    pub async fn make_call(&self, tool: &str, arguments: Value, context: Option<Value>) -> Reply {
        let call = async {
            let client = self.client(tool, context)?;
            let call = self.api.gateway.call(&client, tool, arguments);
            let Some(turn) = &client.turn else { return Ok(call.await) };
            let message = "This call's turn was cancelled. Its command is being stopped, unless it was backgrounded.";
            turn.run(call).await.ok_or_else(|| Failure::new(RefusalKind::Cancelled, message))
        };
        let reply = tokio::select! {
            biased;
            () = self.access.revoked() => Err(Failure::new(RefusalKind::Unauthorized, UNKNOWN_TOKEN)),
            reply = call => reply,
        };
        reply.unwrap_or_else(|failure| failure.0.into())
    }

    fn client(&self, tool: &str, context: Option<Value>) -> Result<Client, Failure> {
        let gateway = &self.api.gateway;
        let agent = &self.access.agent;
        let policy = gateway.policy(agent);
        policy.allow(tool)?;
        let mut caller = gateway.default_surroundings(&policy);
        if let Some(context) = context {
            if !self.on_socket || !self.access.may_choose_surroundings(&policy) {
                return Err(Failure::bad(
                    "`context` is not taken over TCP, nor with a sandboxed agent's token. Use `workdir` and `env`.",
                ));
            }
            context::apply(context, &mut caller)?;
        }
        let turn = self.turn.as_ref().map(|id| gateway.turns().get(agent, id).ok_or_else(|| unknown_turn(id)));
        let client = gateway.client(&self.access, caller).calling_from(&self.origin);
        Ok(Client {
            turn: turn.transpose()?,
            warned_of: self.api.warned.of(&client),
            login: self.login.clone(),
            may_approve: self.may_approve,
            questions: self.questions.clone(),
            ..client
        })
    }
}
