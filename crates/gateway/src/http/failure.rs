//! A request that cannot be served, and the reading of headers and bodies, which may fail so.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use meanwhile_engine::{Details, Refusal, Reply};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::MAX_REQUEST_BYTES;

/// Enough for the largest body at 5 Mbit/s.
const BODY_TIME: Duration = Duration::from_secs(30);

/// How long a body may stand still.
const BODY_PAUSE: Duration = Duration::from_secs(5);

/// A refusal with its status. Its body is that of a tool's result.
#[derive(Debug)]
pub(crate) struct Failure {
    pub status: StatusCode,
    pub refusal: Refusal,
}

/// A result as it is sent.
#[derive(Serialize)]
pub(super) struct Written {
    text: String,
    details: Details,
}

impl From<Reply> for Written {
    fn from(reply: Reply) -> Self {
        Self { text: reply.text(), details: reply.details }
    }
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, refusal: Refusal::new(message) }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// For `map_err`.
    pub fn with(status: StatusCode) -> impl Fn(Refusal) -> Self {
        move |refusal| Self { status, refusal }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { status: StatusCode::BAD_REQUEST, refusal }
    }
}

impl From<PathRejection> for Failure {
    fn from(_: PathRejection) -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such route: the path is not UTF-8. See /openapi.json.")
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Written::from(Reply::from(self.refusal)))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The text of a header, unless it is absent or empty.
pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Failure> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(Failure::bad(format!("The header {name} is given twice. Give it once.")));
    }
    let text = str::from_utf8(value.as_bytes()).map_err(|_| Failure::bad(format!("Write the header {name} in UTF-8.")));
    Ok(Some(text?.trim()).filter(|text| !text.is_empty()))
}

/// The whole body, within the limits of size and time.
pub(super) async fn read_body(body: Body) -> Result<Vec<u8>, Failure> {
    let too_large = || {
        let message = "The request is larger than 16 MiB, so nothing was done. Send it in parts.";
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let too_slow = |_| {
        let limits = format!("within {BODY_TIME:?}, with no pause of {BODY_PAUSE:?}");
        Failure::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("The body did not end, so nothing was done. Send it {limits}."),
        )
    };
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Err(too_large());
    }
    let (deadline, mut chunks, mut bytes) = (Instant::now() + BODY_TIME, body.into_data_stream(), Vec::new());
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + BODY_PAUSE), chunks.next()).await.map_err(too_slow)?
    {
        let chunk = chunk.map_err(|error| Failure::bad(format!("The body is broken: {error}. Send it again.")))?;
        if bytes.len() + chunk.len() > MAX_REQUEST_BYTES {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The body as JSON, whatever its `Content-Type`: `curl -d` calls it a form. An empty one is `null`.
pub(crate) async fn read_json(body: Body) -> Result<Value, Failure> {
    let bytes = read_body(body).await?;
    match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_end() {
        [] => Ok(Value::Null),
        text => serde_json::from_slice(text)
            .map_err(|error| Failure::bad(format!("The body is not JSON: {error}. Send one JSON object."))),
    }
}
