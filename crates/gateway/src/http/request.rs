//! Reads a request's headers and body, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::failure::Failure;
use crate::MAX_REQUEST_BYTES;

/// Enough for the largest body at 5 Mbit/s.
const BODY_TIME: Duration = Duration::from_secs(30);

/// How long a body may stand still.
const BODY_PAUSE: Duration = Duration::from_secs(5);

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
