//! The tools over MCP. All that depends on the MCP library is here.

use std::sync::Arc;
use std::time::Duration;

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
use crate::calls::catalogue;
use crate::link::{Connector, Link, Op, reported};

/// Well inside any client's idle timeout.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Serves MCP on stdin and stdout, as a client of the gateway, until stdin ends.
pub async fn serve_stdio(connector: Connector) -> Result<(), Refusal> {
    let mut server = Server { connector, link: Mutex::default(), instructions: String::new() };
    server.instructions = server.catalogue().await["instructions"].as_str().unwrap_or_default().into();
    match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| Refusal::new(error.to_string())),
        Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Refusal::new(format!("The MCP client did not start a session: {error}"))),
    }
}

struct Server {
    connector: Connector,
    link: Mutex<Option<Arc<Link>>>,
    instructions: String,
}

impl Server {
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

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("meanwhile", VERSION);
        info.instructions = Some(self.instructions.clone());
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools: Vec<Tool> = serde_json::from_value(self.catalogue().await["tools"].take()).unwrap_or_default();
        // Claude Code otherwise hides a tool behind its tool search.
        let up_front = |tool: Tool| tool.with_meta(meta("anthropic/alwaysLoad", true.into()));
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(up_front).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Codex names the thread, which is where its wake must go.
        let thread = context.meta.get("threadId").and_then(Value::as_str).map(String::from);
        let call = self.ask(Op::Call {
            tool: request.name.into(),
            arguments: request.arguments.unwrap_or_default().into(),
            thread,
        });
        let reply = tokio::select! {
            biased;
            () = context.ct.cancelled() => Refusal::new("The call was cancelled.").into(),
            reply = call => reply,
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
