//! The answer to a request that cannot be served.

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use meanwhile_engine::{Details, Refusal, Reply};
use serde::Serialize;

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
