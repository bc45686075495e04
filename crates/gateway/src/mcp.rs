//! The tools over MCP: one handler, for stdio and for HTTP. Only `http/mcp.rs` also knows the MCP library.

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use meanwhile_engine::{Refusal, Reply};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use crate::VERSION;
use crate::calls::{TOOLS, catalogue, unknown_tool};
use crate::http::Visitor;
use crate::link::{Connector, Link, Op, reported};

/// Well inside any client's idle timeout.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Serves MCP on stdin and stdout, as a client of the gateway, until stdin ends.
pub async fn serve_stdio(connector: Connector) -> Result<(), Refusal> {
    let mut relay = Relay { connector, link: Mutex::default(), instructions: String::new() };
    relay.instructions = relay.catalogue().await["instructions"].as_str().unwrap_or_default().into();
    match Server::Stdio(Box::new(relay)).serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| Refusal::new(error.to_string())),
        Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Refusal::new(format!("The MCP client did not start a session: {error}"))),
    }
}

pub(crate) enum Server {
    /// In a process of its own.
    Stdio(Box<Relay>),
    /// In the gateway, for this visitor alone.
    Http(Visitor),
}

/// Passes calls on to the gateway.
pub(crate) struct Relay {
    connector: Connector,
    link: Mutex<Option<Arc<Link>>>,
    instructions: String,
}

impl Relay {
    /// Asks the gateway, over a new link if the last one has closed.
    async fn ask(&self, op: Op) -> Reply {
        let link = {
            let mut link = self.link.lock().await;
            match link.as_ref().filter(|link| !link.is_closed()) {
                Some(open) => open.clone(),
                None => match self.connector.started().await {
                    Ok(new) => link.insert(Arc::new(new)).clone(),
                    Err(refusal) => return refusal.into(),
                },
            }
        };
        link.ask(op).await
    }

    /// Without a gateway all tools are offered, so that a call can tell the model what is wrong.
    async fn catalogue(&self) -> Value {
        let reply = self.ask(Op::Tools).await;
        if reply.is_error() { catalogue(&Map::new()).into() } else { reported(&reply).clone() }
    }
}

impl Server {
    async fn call(&self, request: CallToolRequestParams, context: &RequestContext<RoleServer>) -> Reply {
        let (tool, arguments) = (request.name.into_owned(), request.arguments.unwrap_or_default().into());
        // Codex names the thread, which is where its wake must go.
        let thread = context.meta.get("threadId").and_then(Value::as_str).map(String::from);
        match self {
            Self::Stdio(relay) => relay.ask(Op::Call { tool, arguments, thread }).await,
            Self::Http(opener) => {
                // A later request of a session may name another turn.
                let visitor = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Visitor>());
                let visitor = visitor.unwrap_or(opener).in_thread(thread);
                visitor.call(&tool, arguments, None).await.unwrap_or_else(|failure| failure.refusal.into())
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("meanwhile", VERSION);
        info.instructions = match self {
            Self::Stdio(relay) => Some(relay.instructions.clone()),
            Self::Http(visitor) => Value::from(visitor.catalogue())["instructions"].as_str().map(Into::into),
        };
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut catalogue = match self {
            Self::Stdio(relay) => relay.catalogue().await,
            Self::Http(visitor) => visitor.catalogue().into(),
        };
        let tools: Vec<Tool> = serde_json::from_value(catalogue["tools"].take()).unwrap_or_default();
        // Claude Code otherwise hides a tool behind its tool search.
        let up_front = |tool: Tool| tool.with_meta(meta("anthropic/alwaysLoad", true.into()));
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(up_front).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // The protocol counts this as its own error, not a tool's.
        if !TOOLS.iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(unknown_tool(&request.name).to_string(), None));
        }
        let reply = tokio::select! {
            biased;
            () = context.ct.cancelled() => Refusal::new("The call was cancelled.").into(),
            reply = self.call(request, &context) => reply,
            never = send_progress(&context) => match never {},
        };
        // No structured content: clients show that in place of the text.
        let content = vec![ContentBlock::text(reply.text())];
        let mut result =
            if reply.is_error() { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.meta = Some(meta("meanwhile/details", json!(reply.details)));
        Ok(result.into())
    }
}

async fn send_progress(context: &RequestContext<RoleServer>) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let mut waited = Duration::ZERO;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        waited += PROGRESS_INTERVAL;
        let _ = context.peer.notify_progress(ProgressNotificationParam::new(token.clone(), waited.as_secs_f64())).await;
    }
}

fn meta(key: &str, value: Value) -> MetaObject {
    MetaObject(Map::from_iter([(key.into(), value)]))
}
