//! The gateway over HTTP, on its socket and on TCP. Nothing here is built before the first request.
//!
//! Every request passes [`answer`]: its site is checked, and unless its path is public it needs an identity. A route
//! that is added is therefore closed until it is named in [`PUBLIC`].

mod connection;
mod context;
mod events;
mod failure;
mod health;
mod idempotency;
mod mcp;
mod openapi;
mod request;
mod site;
mod tcp;
mod tools;
mod turns;
mod visitor;

use std::sync::{Arc, LazyLock, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use self::connection::{Peer, Via};
pub(crate) use self::connection::{serve_socket, turn_away};
pub(crate) use self::failure::Failure;
pub(crate) use self::request::{header_text, read_json};
pub(crate) use self::tcp::Address;
pub(crate) use self::visitor::Visitor;

/// The paths that need no token.
const PUBLIC: [&str; 3] = ["/healthz", "/readyz", "/openapi.json"];

static ROUTES: LazyLock<TowerToHyperService<Router>> = LazyLock::new(|| {
    let unknown = |status, what| move || async move { Failure::new(status, format!("{what} See /openapi.json.")) };
    let routes = Router::new()
        .route("/v1/tools", get(tools::list))
        .route("/v1/tools/{tool}", post(tools::call))
        .route("/v1/events", get(events::follow))
        .route("/v1/events/ack", post(events::acknowledge))
        .route("/v1/turns", post(turns::open))
        .route("/v1/turns/{id}/finish", post(turns::finish))
        .route("/v1/turns/{id}/cancel", post(turns::cancel))
        .route("/mcp", any(mcp::serve))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/openapi.json", get(openapi::describe))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED, "This route takes another method."))
        .fallback(unknown(StatusCode::NOT_FOUND, "There is no such route."));
    TowerToHyperService::new(routes.with_state(()))
});

/// What the gateway keeps for its HTTP clients.
#[derive(Default)]
pub(crate) struct Http {
    /// The TCP address that it is bound to.
    pub address: OnceLock<std::net::SocketAddr>,
    keyed_calls: idempotency::KeyedCalls,
    mcp_sessions: mcp::Sessions,
    warned: visitor::Warned,
    responses: health::Responses,
}

async fn answer(peer: Arc<Peer>, request: Request) -> Response {
    if matches!(&peer.via, Via::Tcp(address) if address.is_page) {
        return crate::page::answer(&peer.gateway, site::check(&peer, request.headers()), request).await;
    }
    let response = route(&peer, request).await.into_response();
    peer.gateway.http.responses.count(response.status());
    response
}

async fn route(peer: &Arc<Peer>, mut request: Request) -> Result<Response, Failure> {
    site::check(peer, request.headers())?;
    if PUBLIC.contains(&request.uri().path()) {
        request.extensions_mut().insert(peer.gateway.clone());
    } else {
        let visitor = Visitor::identify(peer, request.headers()).await?;
        request.extensions_mut().insert(visitor);
    }
    Ok(ROUTES.call(request).await.into_response())
}
