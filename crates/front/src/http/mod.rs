//! The gateway over HTTP, on its socket and on TCP. Nothing here is built before the first request.
//!
//! Every request passes [`Api::answer`]: its origin is checked, and unless its path is public it needs an identity.
//! A route that is added is therefore closed until it is named in [`PUBLIC`].

mod connection;
mod context;
mod events;
mod failure;
mod health;
mod idempotency;
mod mcp;
mod openapi;
mod origin;
mod permissions;
mod request;
mod response;
mod tcp;
mod tools;
mod turns;
mod visitor;

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use futures_util::future::BoxFuture;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use meanwhile_gateway::{Gateway, Login};
use meanwhile_tools::{Refusal, RefusalKind};
use tokio::net::UnixStream;

pub(crate) use self::connection::{Site, Via, turn_away};
pub(crate) use self::failure::Failure;
pub(crate) use self::origin::check_origin;
pub(crate) use self::request::{header_text, read_json};
pub(crate) use self::response::counted;
pub(crate) use self::tcp::Address;
use self::visitor::Visitor;
use crate::clients::{Clients, Peer};
use crate::mcp::Parked;

/// The paths that need no token.
const PUBLIC: [&str; 3] = ["/healthz", "/readyz", "/openapi.json"];

static ROUTES: LazyLock<TowerToHyperService<Router>> = LazyLock::new(|| {
    let unknown = |kind, what| move || async move { Failure::new(kind, format!("{what} See /openapi.json.")) };
    let routes = Router::new()
        .route("/v1/tools", get(tools::list))
        .route("/v1/tools/{tool}", post(tools::call))
        .route("/v1/events", get(events::follow))
        .route("/v1/events/ack", post(events::acknowledge))
        .route("/v1/turns", post(turns::open))
        .route("/v1/turns/{id}/finish", post(turns::finish))
        .route("/v1/turns/{id}/cancel", post(turns::cancel))
        .route("/v1/approvals", get(permissions::approvals))
        .route("/v1/approvals/{id}", post(permissions::answer))
        .route("/v1/rules", get(permissions::rules))
        .route("/v1/rules/{id}", delete(permissions::remove_rule))
        .route("/v1/audit", get(permissions::audit))
        .route("/mcp", any(mcp::serve))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/openapi.json", get(openapi::describe))
        .method_not_allowed_fallback(unknown(RefusalKind::WrongMethod, "This route takes another method."))
        .fallback(unknown(RefusalKind::NotFound, "There is no such route."));
    TowerToHyperService::new(routes.with_state(()))
});

/// What the API's requests share.
pub(crate) struct Api {
    gateway: Arc<Gateway>,
    clients: Arc<Clients>,
    /// The TCP address that it is bound to.
    pub address: OnceLock<SocketAddr>,
    keyed_calls: idempotency::KeyedCalls,
    mcp_sessions: mcp::Sessions,
    parked_calls: Arc<Parked>,
    /// One for all MCP clients, since they all have the gateway's environment.
    mcp_login: OnceLock<Option<Arc<Login>>>,
    warned: visitor::Warned,
    statuses: health::Statuses,
}

impl Api {
    pub fn new(gateway: Arc<Gateway>, clients: Arc<Clients>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            clients,
            address: OnceLock::new(),
            keyed_calls: Default::default(),
            mcp_sessions: Default::default(),
            parked_calls: Default::default(),
            mcp_login: OnceLock::new(),
            warned: Default::default(),
            statuses: Default::default(),
        })
    }

    /// The results of calls with a key, for the gateway that follows this one. Each begins a new line.
    pub fn pack_results(&self) -> Vec<u8> {
        self.keyed_calls.pack()
    }

    pub fn unpack_results(&self, lines: &[u8]) {
        self.keyed_calls.unpack(lines);
    }

    /// Serves one connection to the socket.
    pub async fn serve_socket(self: &Arc<Self>, stream: UnixStream, peer: Peer) {
        connection::serve(self.clone(), Via::Socket(peer), stream).await;
    }

    /// Serves this TCP address too.
    pub async fn listen(self: &Arc<Self>, address: Address) -> Result<(), Refusal> {
        let unusable = tcp::unusable(address.given.clone());
        let bound = address.serve(self.clone()).await.map_err(unusable)?;
        self.address.get_or_init(|| bound);
        tracing::info!("listening on http://{bound}");
        Ok(())
    }

    async fn route(self: &Arc<Self>, via: &Via, mut request: Request) -> Result<Response, Failure> {
        check_origin(via, request.headers())?;
        let mut agent = None;
        if PUBLIC.contains(&request.uri().path()) {
            request.extensions_mut().insert(self.gateway.clone());
        } else {
            let visitor = Visitor::identify(self, via, request.headers()).await?;
            agent = Some(visitor.access.agent.clone());
            request.extensions_mut().insert(visitor);
        }
        Ok(counted(ROUTES.call(request).await.into_response(), self.gateway.clone(), agent))
    }
}

impl Site for Api {
    fn gateway(&self) -> &Arc<Gateway> {
        &self.gateway
    }

    fn clients(&self) -> &Arc<Clients> {
        &self.clients
    }

    fn answer(self: Arc<Self>, via: Via, request: Request) -> BoxFuture<'static, Response> {
        Box::pin(async move {
            let response = self.route(&via, request).await.into_response();
            self.statuses.count(response.status());
            response
        })
    }
}
