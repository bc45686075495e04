//! The tools over MCP: one handler, for stdio and for HTTP.

mod call;
mod codex;
mod elicitation;
mod parked;
mod roots;
mod shortcut;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use meanwhile_gateway::{McpOrigin, TOOLS, unknown_tool};
use meanwhile_hosts::VERSION;
use meanwhile_tools::{Refusal, RefusalKind, Reply};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ProgressNotificationParam, RequestId, ServerCapabilities, ServerConfig,
    ServerJsonRpcMessage, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use self::call::{Outcome, begin, resume};
pub(crate) use self::parked::Parked;
pub(crate) use self::shortcut::read_usual_call;
pub(crate) use self::tools::{Call, Tools};
use crate::lines::to_line;

/// Well inside any client's idle timeout.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    tools: Arc<dyn Tools>,
    parked: Arc<Parked>,
    instructions: Option<String>,
}

impl Server {
    pub fn new(catalogue: &Value, tools: impl Tools + 'static, parked: Arc<Parked>) -> Self {
        Self { tools: Arc::new(tools), parked, instructions: catalogue["instructions"].as_str().map(Into::into) }
    }
}

/// The error for a message that could not be read, as a line.
pub(crate) fn unreadable(refusal: &Refusal, id: Option<RequestId>) -> Vec<u8> {
    let error = if id.is_some() { ErrorData::invalid_request } else { ErrorData::parse_error };
    to_line(&ServerJsonRpcMessage::error(error(refusal.to_string(), Some(json!({"errorKind": refusal.kind()}))), id))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.capabilities.experimental = Some([(codex::CAPABILITY.into(), Map::new())].into());
        info.server_info = Implementation::new("meanwhile", VERSION);
        info.instructions.clone_from(&self.instructions);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut catalogue = self.tools.catalogue().await;
        let tools: Vec<Tool> = serde_json::from_value(catalogue["tools"].take()).unwrap_or_default();
        // Claude Code otherwise hides a tool behind its tool search.
        let up_front = |tool: Tool| tool.with_meta(meta("anthropic/alwaysLoad", true.into()));
        // Each tool can run any command: `process` by typing it into a shell, and `cron` later.
        let hints = ToolAnnotations::new().read_only(false).destructive(true).open_world(true);
        let tools = tools.into_iter().map(|tool| tool.with_annotations(hints.clone()));
        Ok(ListToolsResult::with_all_items(tools.map(up_front).collect()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // The protocol counts this as its own error, not a tool's.
        if !TOOLS.iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(unknown_tool(&request.name).to_string(), None));
        }
        if let Some(question) = roots::settle(&*self.tools, &mut request, &context).await {
            return Ok(question.into());
        }
        let call = Call {
            tool: request.name.into_owned(),
            arguments: request.arguments.unwrap_or_default().into(),
            origin: origin(&context),
            questions: None,
        };
        let tools = self.tools.clone().for_request(&context.extensions);
        let make = async {
            let Some(state) = &request.request_state else {
                return begin(tools.clone(), &self.parked, call, &context).await;
            };
            let responses = request.input_responses.unwrap_or_default();
            resume(tools.clone(), &self.parked, call, state, responses).await.unwrap_or_else(Reply::from).into()
        };
        let outcome = tokio::select! {
            biased;
            () = context.ct.cancelled() => Reply::from(Refusal::of(RefusalKind::Cancelled, "The call was cancelled.")).into(),
            outcome = make => outcome,
            never = send_progress(&context) => match never {},
        };
        let mut reply = match outcome {
            Outcome::Done(reply) => reply,
            Outcome::InputRequired(request) => return Ok(request.into()),
        };
        if !context.ct.is_cancelled() {
            reply.details.events.splice(..0, self.parked.take_events(|| tools.owner()));
        }
        // No structured content: clients show that in place of the text.
        let content = vec![ContentBlock::text(reply.text())];
        let mut result =
            if reply.is_error() { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.meta = Some(meta("meanwhile/details", json!(reply.details)));
        Ok(result.into())
    }
}

fn origin(context: &RequestContext<RoleServer>) -> McpOrigin {
    let mcp_name = context.client_info().map(|client| client.name);
    McpOrigin {
        // Codex names the thread, which is where its wake must go.
        thread: context.meta.get("threadId").and_then(Value::as_str).map(String::from),
        codex: codex::read(&context.meta, mcp_name.as_deref()),
        mcp_name,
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
