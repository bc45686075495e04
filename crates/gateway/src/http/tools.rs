//! `/v1/tools`: the definitions, and a call.

use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use meanwhile_engine::Reply;
use meanwhile_engine::hosting::Tool;
use serde_json::{Map, Value};

use super::failure::{Failure, Written};
use super::idempotency::{Key, fingerprint};
use super::request::{header_text, read_json};
use super::{Visitor, context};
use crate::calls::{TOOLS, unknown_tool};

/// A call's result, ready to be sent any number of times.
#[derive(Clone)]
pub(super) struct Outcome {
    pub status: StatusCode,
    pub body: Bytes,
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        (self.status, [(header::CONTENT_TYPE, "application/json")], self.body).into_response()
    }
}

pub(super) async fn list(Extension(visitor): Extension<Visitor>) -> Json<Map<String, Value>> {
    Json(visitor.catalogue())
}

pub(super) async fn call(
    Extension(visitor): Extension<Visitor>,
    tool: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let Path(tool) = tool?;
    let known = TOOLS.iter().find(|known| known.name == tool).ok_or_else(|| unknown_tool(&tool));
    let tool = *known.map_err(Failure::with(StatusCode::NOT_FOUND))?;
    let key = header_text(&headers, "Idempotency-Key")?;
    let arguments = read_json(body).await?;
    let Some(key) = key else { return Ok(make(visitor, tool, arguments).await.into_response()) };

    let (gateway, key) = (visitor.gateway.clone(), Key::new(&visitor.access, key)?);
    let fingerprint = fingerprint(tool.name, &arguments);
    let (outcome, replayed) = gateway.http.keyed_calls.once(key, fingerprint, make(visitor, tool, arguments)).await?;
    Ok((replayed.then_some([("Idempotent-Replayed", "true")]), outcome).into_response())
}

async fn make(visitor: Visitor, tool: &Tool, mut arguments: Value) -> Outcome {
    let context = context::take(tool, &mut arguments);
    let (status, reply) = match visitor.call(tool.name, arguments, context).await {
        Ok(reply) if reply.is_error() => (StatusCode::BAD_REQUEST, reply),
        Ok(reply) => (StatusCode::OK, reply),
        Err(failure) => (failure.status, Reply::from(failure.refusal)),
    };
    Outcome { status, body: serde_json::to_vec(&Written::from(reply)).unwrap_or_default().into() }
}
