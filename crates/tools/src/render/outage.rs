//! Results about a session whose node cannot be reached. Each starts from its last known details.

use meanwhile_session::SessionId;
use meanwhile_session::clock::now_ms;

use crate::details::{Cleanup, Details, WokeOn};
use crate::refusal::{Refusal, RefusalKind};
use crate::reply::Reply;
use crate::request::{Action, ProcessRequest};

const UNREACHABLE: &str = "Its node is unreachable. Nothing was stopped for that, and the link is being retried.";

/// The result of an `exec` whose command was sent, and has not been heard of since.
pub fn sent_unheard(id: &SessionId, last_known: Details) -> Reply {
    saying(
        last_known,
        [&format!("Sent as session {id}; it runs once. Call process wait to learn how it ends."), UNREACHABLE],
    )
}

/// The same for an agent that cannot come back to a session.
pub fn fate_unknown() -> Refusal {
    let message =
        "Its node is unreachable, so how it ended is unknown. If it still runs, it is stopped when the link is back.";
    Refusal::of(RefusalKind::Unavailable, message)
}

/// The note on a gap in a finished session's output that its node can fill.
pub fn reserve_out_of_reach() -> String {
    "Its node holds the middle of this log, and is unreachable. That part can be read again when the link is back."
        .into()
}

/// The result of a `process` call. An act that `was_sent` is done when the link is back.
pub fn unreachable(call: &ProcessRequest, mut last_known: Details, was_sent: bool) -> Result<Reply, Refusal> {
    let fate = match call.action {
        Action::Kill | Action::Remove => {
            last_known.cleanup = Some(Cleanup::Uncertain);
            "Cleanup is uncertain: it will be stopped when the link is back."
        }
        Action::Forward(_) => {
            let message = format!("Nothing was forwarded. {UNREACHABLE} Try again later.");
            return Err(Refusal::of(RefusalKind::Unavailable, message));
        }
        Action::Send(..) | Action::Signal(_) | Action::Resize(..) | Action::Watch(_) if was_sent => {
            "What you sent arrives once, when the link is back. Do not send it again."
        }
        Action::Send(..) | Action::Signal(_) | Action::Resize(..) | Action::Watch(_) => {
            let message = format!("Nothing was sent to session {}. {UNREACHABLE} Try again later.", call.session_id);
            return Err(Refusal::of(RefusalKind::Unavailable, message));
        }
        _ => "Its output is kept there. Call process wait, or ask again later.",
    };
    last_known.woke_on = matches!(call.action, Action::Wait(_) | Action::Send(_, Some(_))).then_some(WokeOn::Timeout);
    Ok(saying(last_known, [UNREACHABLE, fate]))
}

fn saying(last_known: Details, notes: [&str; 2]) -> Reply {
    let runtime_ms = last_known.duration_ms.or(last_known.started_at.map(|time| now_ms().saturating_sub(time)));
    let details = Details { unreachable: Some(true), runtime_ms, ..last_known };
    Reply { body: String::new(), notes: notes.map(Into::into).into(), details }
}
