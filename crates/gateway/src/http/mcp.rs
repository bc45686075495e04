//! `/mcp`: the transport of MCP over streamable HTTP.
//!
//! Revisions before 2026-07-28 have sessions. Each identity has its own table of them, so another's id is unknown.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::Visitor;
use super::failure::Failure;
use super::request::read_body;
use crate::MAX_REQUEST_BYTES;
use crate::access::Access;
use crate::mcp::Server;

/// For one identity. A session that its client abandons is closed after five minutes.
const MAX_SESSIONS: usize = 256;

/// A token's id, an agent, and whether it oversees.
type Identity = (Option<String>, String, bool);

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<Identity, Arc<LocalSessionManager>>>);

impl Sessions {
    fn of(&self, access: &Access) -> Arc<LocalSessionManager> {
        let mut tables = self.0.lock();
        // Each session holds its table.
        tables.retain(|_, table| Arc::strong_count(table) > 1);
        let identity = (access.token().map(|token| token.id.clone()), access.agent.clone(), access.overseer);
        tables.entry(identity).or_default().clone()
    }
}

pub(super) async fn serve(Extension(visitor): Extension<Visitor>, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let body = read_body(body).await?;
    let sessions = visitor.gateway.http.mcp_sessions.of(&visitor.access);
    if may_open_session(&parts.headers) && sessions.sessions.read().await.len() >= MAX_SESSIONS {
        let message = format!("This client has {MAX_SESSIONS} MCP sessions. End one with DELETE, or wait 5 minutes.");
        return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    let config = StreamableHttpServerConfig::default()
        // Host and Origin have been checked, as for every route.
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .with_cancellation_token(visitor.access.token().map(|token| token.revoked.child_token()).unwrap_or_default());
    let (opener, method) = (visitor.clone(), parts.method.clone());
    let service = StreamableHttpService::new(move || Ok(Server::Http(opener.clone())), sessions, config);
    let response = service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new);
    Ok(match method {
        Method::GET => response.map(|body| Body::from_stream(body.into_data_stream().take_until(visitor.dismissed()))),
        // The Python SDK takes the library's 202 for a failure.
        Method::DELETE if response.status().is_success() => StatusCode::NO_CONTENT.into_response(),
        _ => response,
    })
}

/// A request without sessions names its method in a header, which the library holds it to.
fn may_open_session(headers: &HeaderMap) -> bool {
    !headers.contains_key("mcp-session-id") && headers.get("mcp-method").is_none_or(|method| method == "initialize")
}
