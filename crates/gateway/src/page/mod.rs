//! The page of `meanwhile ui`, on a loopback listener of its own. Nothing here is built before the first link.
//!
//! Its files are public. Everything else needs a token, which only a link's code buys, and which opens nothing else.

mod asks;
mod files;
mod passes;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use meanwhile_engine::{Refusal, Reply};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::passes::{CODE_LIFE, Holder, Passes};
use crate::access::{Access, Client};
use crate::gateway::Gateway;
use crate::http::{Address, Failure, header_text, read_json};
use crate::link::report;

/// Each `--port` adds a listener, which stays for the pages that use it.
const MAX_LISTENERS: usize = 16;

/// With trusted types and no policy, the browser itself refuses to turn any text into markup.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// What the gateway keeps for the page.
#[derive(Default)]
pub(crate) struct Page {
    addresses: Mutex<Vec<SocketAddr>>,
    passes: Passes,
}

impl Gateway {
    /// Serves the page, on this port or else on any, and makes a link that shows it what the client may see.
    pub(crate) async fn link_to_page(
        self: &Arc<Self>,
        client: &Client,
        access: Option<Access>,
        port: Option<u16>,
    ) -> Result<Reply, Refusal> {
        let address = self.page_address(port.filter(|port| *port != 0)).await?;
        let client = Client { connection: None, caller: Arc::default(), ..client.clone() };
        let code = self.page.passes.issue(Holder { client, access }, Instant::now())?;
        let url = format!("http://{address}/#{code}");
        let mut reply = report(&url, json!({"url": url, "port": address.port()}));
        reply.notes.push(format!("The link works once, within {} minutes.", CODE_LIFE.as_secs() / 60));
        Ok(reply)
    }

    async fn page_address(self: &Arc<Self>, port: Option<u16>) -> Result<SocketAddr, Refusal> {
        let mut addresses = self.page.addresses.lock().await;
        if let Some(address) = addresses.iter().find(|address| port.is_none_or(|port| port == address.port())) {
            return Ok(*address);
        } else if addresses.len() >= MAX_LISTENERS {
            return Err(Refusal::new(format!("The page is on {MAX_LISTENERS} ports already. Leave out --port.")));
        }
        let port = port.unwrap_or(0);
        let address = Address::of_page(port).serve(self.clone()).await.map_err(|error| {
            Refusal::new(format!("Cannot serve the page on port {port}: {error}. Give another --port, or none."))
        })?;
        addresses.push(address);
        Ok(address)
    }
}

/// Answers a request to the page's listener, given the verdict on its `Host` and `Origin`.
pub(crate) async fn answer(gateway: &Arc<Gateway>, site: Result<(), Failure>, request: Request) -> Response {
    let mut response = match site {
        Ok(()) => route(gateway, request).await.into_response(),
        Err(foreign) => foreign.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn route(gateway: &Arc<Gateway>, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let secret = header_text(&head.headers, "Authorization")?.and_then(|text| text.strip_prefix("Bearer "));
    let (secret, passes) = (secret.unwrap_or_default(), &gateway.page.passes);
    let unauthorized = Failure::with(StatusCode::UNAUTHORIZED);
    let missing = || Failure::new(StatusCode::NOT_FOUND, "There is no such page. `meanwhile ui` prints the link.");
    match (head.method, head.uri.path()) {
        (Method::POST, "/enter") => {
            let token = passes.trade(secret, Instant::now()).map_err(unauthorized)?;
            Ok(Json(json!({"details": {"token": token}})).into_response())
        }
        (Method::POST, "/ask") => {
            let client = passes.admit(secret, Instant::now()).map_err(unauthorized)?;
            let details = asks::answer(gateway, &client, read_json(body).await?).await?;
            Ok(Json(json!({"details": details})).into_response())
        }
        (Method::GET | Method::HEAD, path) => files::find(path).ok_or_else(missing),
        _ => Err(missing()),
    }
}
