//! The page of `meanwhile ui`, on a loopback listener of its own. Nothing here is built before the first link.
//!
//! Its files are public. Everything else needs a token, which only a link's code buys, and which opens nothing else.

mod asks;
mod files;
mod order;
mod passes;
mod permissions;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use meanwhile_gateway::{Access, Client, Gateway, report};
use meanwhile_tools::{Refusal, RefusalKind, Reply};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::order::Order;
use self::passes::{CODE_LIFE, Holder, Passes};
use crate::clients::Clients;
use crate::http::{Address, Failure, Site, Via, check_origin, counted, header_text, read_json};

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

/// What the page's requests share.
pub(crate) struct Page {
    gateway: Arc<Gateway>,
    clients: Arc<Clients>,
    addresses: Mutex<Vec<SocketAddr>>,
    passes: Passes,
    order: Order,
}

impl Page {
    pub fn new(gateway: Arc<Gateway>, clients: Arc<Clients>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            clients,
            addresses: Mutex::default(),
            passes: Passes::default(),
            order: Order::default(),
        })
    }

    /// Serves the page, on this port or else on any, and makes a link that shows it what the client may see.
    pub async fn link(
        self: &Arc<Self>,
        client: &Client,
        access: &Access,
        port: Option<u16>,
        command: Option<String>,
    ) -> Result<Reply, Refusal> {
        let address = self.address(port.filter(|port| *port != 0)).await?;
        let client = Client { connection: None, caller: Arc::default(), ..client.clone() };
        // A browser remembers its place by the port, so the next link names the port even if this one did not.
        let command = format!("{} --port {}", command.as_deref().unwrap_or("meanwhile ui"), address.port());
        let code = self.passes.issue(Holder { client, access: access.clone(), command }, Instant::now())?;
        let url = format!("http://{address}/#{code}");
        let mut reply = report(&url, json!({"url": url, "port": address.port(), "guarded": self.gateway.has_rules()}));
        reply.notes.push(format!("The link works once, within {} minutes.", CODE_LIFE.as_secs() / 60));
        Ok(reply)
    }

    async fn address(self: &Arc<Self>, port: Option<u16>) -> Result<SocketAddr, Refusal> {
        let mut addresses = self.addresses.lock().await;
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

impl Site for Page {
    fn gateway(&self) -> &Arc<Gateway> {
        &self.gateway
    }

    fn clients(&self) -> &Arc<Clients> {
        &self.clients
    }

    fn answer(self: Arc<Self>, via: Via, request: Request) -> BoxFuture<'static, Response> {
        Box::pin(async move {
            let mut response = route(&self, &via, request).await.into_response();
            for (name, value) in HEADERS {
                response.headers_mut().insert(name, HeaderValue::from_static(value));
            }
            response
        })
    }
}

async fn route(Page { gateway, passes, order, .. }: &Page, via: &Via, request: Request) -> Result<Response, Failure> {
    check_origin(via, request.headers())?;
    let (head, body) = request.into_parts();
    let secret = header_text(&head.headers, "Authorization")?.and_then(|text| text.strip_prefix("Bearer "));
    let secret = secret.unwrap_or_default();
    let missing = || Failure::new(RefusalKind::NotFound, "There is no such page. `meanwhile ui` prints the link.");
    match (head.method, head.uri.path()) {
        (Method::POST, "/enter") => {
            let (token, command) = passes.trade(secret, Instant::now())?;
            Ok(Json(json!({"details": {"token": token, "command": command}})).into_response())
        }
        (Method::POST, "/ask") => {
            let client = passes.admit(secret, Instant::now())?;
            let mut share = gateway.budget().share(Some(&client.agent));
            let ask = read_json(body, &mut share).await?;
            let details = order.keep(ask, |ask| asks::answer(gateway, &client, ask)).await?;
            Ok(counted(Json(json!({"details": details})).into_response(), gateway.clone(), Some(client.agent)))
        }
        (Method::GET | Method::HEAD, path) => files::find(path).ok_or_else(missing),
        _ => Err(missing()),
    }
}
