//! MCP on stdin and stdout, in a process of its own that is a client of the gateway.
//!
//! The transport is ours because the library's leaves a request that it cannot parse without an answer.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use meanwhile_gateway::{Consent, catalogue, reported};
use meanwhile_tools::{Refusal, Reply};
use rmcp::model::{ClientJsonRpcMessage, Extensions, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncRead, BufReader};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::json::Limits;
use crate::lines::{Outbox, read_line, to_line};
use crate::mcp::{Call, Server, Tools, read_usual_call, unreadable};
use crate::socket::{ApprovalNotice, Connector, Op, Relay};

/// Results stay with the gateway long before this, so a client can write many calls before it reads any.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

/// How long a client that has closed stdin gets to read its last results.
const PARTING: Duration = Duration::from_secs(5);

/// Serves MCP until stdin ends.
pub async fn serve_stdio(connector: Connector) -> Result<(), Refusal> {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let (outbox, write) = Outbox::new(stdout);
    let (sender, messages) = mpsc::channel(1);
    tokio::spawn(write);
    tokio::spawn(read_messages(stdin, sender, outbox.clone()));

    let relay = Relay::new(connector.serving_mcp(outbox.clone()));
    let server = Server::new(&relay.catalogue().await, relay, Arc::default());
    let outcome = match server.serve(Stdio { messages, outbox: outbox.clone() }).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| Refusal::new(error.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Refusal::new(format!("The MCP client did not start a session: {error}"))),
    };
    let _ = timeout(PARTING, outbox.drained_to(0)).await;
    outcome
}

impl Tools for Relay {
    /// Without a gateway all tools are offered, so that a call can tell the model what is wrong.
    fn catalogue(&self) -> BoxFuture<'_, Value> {
        Box::pin(async {
            let reply = self.ask(&Op::Tools).await;
            if reply.is_error() { catalogue(None, false).into() } else { reported(&reply).clone() }
        })
    }

    fn for_request(self: Arc<Self>, _: &Extensions) -> Arc<dyn Tools> {
        self
    }

    /// This process has only the one client.
    fn owner(&self) -> String {
        String::new()
    }

    fn lacks_directory(&self) -> bool {
        !self.is_settled()
    }

    fn settle_in(&self, project: Option<std::path::PathBuf>) -> BoxFuture<'_, ()> {
        Box::pin(self.settle(project))
    }

    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Reply> {
        let Call { tool, arguments, origin, questions } = call;
        let state = arguments["state"].as_str().filter(|_| tool == "exec").map(String::from);
        let op = Op::call(tool, &arguments).with_questions(questions.is_some()).with_origin(origin);
        let pass_on = move |part: Reply| {
            if let (Some(ApprovalNotice { question, may_approve: true }), Some(questions)) =
                (ApprovalNotice::of(&part), &questions)
            {
                let _ = questions.try_send(question);
            }
        };
        Box::pin(async move { self.follow(&op, state.as_deref(), &pass_on).await })
    }

    fn answer<'a>(&'a self, id: &'a str, consent: Consent) -> BoxFuture<'a, Result<(), Refusal>> {
        let op = Op::Answer { id: id.into(), consent, was_elicited: true };
        Box::pin(async move { self.ask(&op).await.refusal().map_or(Ok(()), Err) })
    }

    fn settled<'a>(&'a self, id: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move { drop(self.ask(&Op::AwaitAnswer { id: id.into() }).await) })
    }
}

async fn read_messages(stdin: impl AsyncRead + Unpin, messages: mpsc::Sender<ClientJsonRpcMessage>, outbox: Outbox) {
    let mut stdin = BufReader::with_capacity(64 << 10, stdin);
    while let Some(mut line) = read_line(&mut stdin, Limits::default(), &mut None).await {
        let usual_call = line.text().ok().and_then(read_usual_call);
        match if let Some(call) = usual_call { Ok(call) } else { line.parse().await } {
            Ok(message) => drop(messages.send(message).await),
            // Nobody waits for the answer to a line without an id, and a peer might echo that without end.
            Err(refusal) => line.id().into_iter().for_each(|id| outbox.push(unreadable(&refusal, Some(id)), ())),
        }
        outbox.drained_to(MAX_BACKLOG_BYTES).await;
    }
}

struct Stdio {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: Outbox,
}

impl Transport<RoleServer> for Stdio {
    type Error = Infallible;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + 'static {
        self.outbox.push(to_line(&message), ());
        ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
