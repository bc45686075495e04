//! What every transport needs in order to take a question to a person, and their answer back.

use std::future::ready;

use futures_util::future::Either;
use meanwhile_gateway::{Access, Client, Gateway, Question};
use meanwhile_tools::{Refusal, RefusalKind, Reply};
use tokio::sync::mpsc;

/// Who answered, in the audit trail, when an MCP client asked its user.
pub(crate) const BY_ELICITATION: &str = "elicitation";

/// Who answered, in the audit trail: a token, or else a local client that came this way.
pub(crate) fn name_of(access: &Access, way: &str) -> String {
    access.token().map_or_else(|| way.into(), |token| format!("token {}", token.id))
}

/// Runs a call until it asks or ends, and gives the rest of it. One that does not wait does both at once.
pub(crate) async fn question_or_reply<F: Future<Output = Reply> + Unpin>(
    mut call: F,
    questions: &mut mpsc::Receiver<Question>,
) -> (Option<Question>, impl Future<Output = Reply> + use<F>) {
    tokio::select! {
        biased;
        reply = &mut call => (questions.try_recv().ok(), Either::Left(ready(reply))),
        Some(question) = questions.recv() => (Some(question), Either::Right(call)),
    }
}

/// Refuses a process in a session the means to come back as an admin who is outside it.
pub(crate) fn check_may_delegate(gateway: &Gateway, client: &Client) -> Result<(), Refusal> {
    if client.may_approve || !gateway.has_rules() {
        return Ok(());
    }
    let message = "While rules are in force, a process inside a session may not make an admin token or a link to the \
        page. Run this at a terminal outside any session.";
    Err(Refusal::of(RefusalKind::Forbidden, message))
}
