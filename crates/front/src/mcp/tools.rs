//! What the handler needs of a transport.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use meanwhile_gateway::{Consent, McpOrigin, Question};
use meanwhile_tools::{Refusal, Reply};
use rmcp::model::Extensions;
use serde_json::Value;
use tokio::sync::mpsc;

/// A transport's way to the gateway.
pub(crate) trait Tools: Send + Sync {
    /// The agent's `tools` and `instructions`.
    fn catalogue(&self) -> BoxFuture<'_, Value>;

    /// The way for one request, given what the transport knows of it.
    fn for_request(self: Arc<Self>, request: &Extensions) -> Arc<dyn Tools>;

    /// Tells this caller from all others that share its parked calls.
    fn owner(&self) -> String;

    /// Whether it was started in no project, and has yet to hear of the client's.
    fn lacks_directory(&self) -> bool {
        false
    }

    /// Takes the client's project as its directory, if the client has one.
    fn settle_in(&self, _project: Option<PathBuf>) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Makes a call.
    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Reply>;

    /// Passes on what the client's user said to a question.
    fn answer<'a>(&'a self, approval_id: &'a str, consent: Consent) -> BoxFuture<'a, Result<(), Refusal>>;

    /// Ends once an approval is no longer pending.
    fn settled<'a>(&'a self, approval_id: &'a str) -> BoxFuture<'a, ()>;
}

pub(crate) struct Call {
    pub tool: String,
    pub arguments: Value,
    pub origin: McpOrigin,
    /// Gets the question if the call needs approval, but only where the caller may give it.
    pub questions: Option<mpsc::Sender<Question>>,
}
