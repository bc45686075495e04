//! `list`, and the error that lists the real ids.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::evidence::Reading;
use tokio::time::Instant;

use crate::notice::Shelf;
use crate::session::Session;
use crate::words::{label, span, table};
use crate::{Cleanup, Details, ExitReason, Refusal, Reply};

/// A listing takes a verdict on input that is younger than this as it is.
const FRESH_ENOUGH: Duration = Duration::from_millis(500);

/// Time spent renewing older ones. The next listing goes on where this one stopped.
const RENEWAL_BUDGET: Duration = Duration::from_millis(3);

const NAMED_IDS: usize = 30;

pub(crate) async fn summaries(sessions: Vec<Arc<Session>>) -> Vec<Details> {
    let began = Instant::now();
    let fresh_since = began.checked_sub(FRESH_ENOUGH).unwrap_or(began);
    for session in &sessions {
        if began.elapsed() < RENEWAL_BUDGET && session.lock().is_stale(fresh_since) {
            session.freshen().await;
        }
    }
    let summary = |session: &Arc<Session>| {
        let state = session.lock();
        matches!(state.shelf, Shelf::Foreground | Shelf::Background).then(|| session.summary(&state))
    };
    sessions.iter().filter_map(summary).collect()
}

/// The result of `list` for these sessions. Of two that started in the same millisecond, the earlier given is first.
pub fn listing(mut sessions: Vec<Details>) -> Reply {
    sessions.sort_by_key(|session| Reverse(session.started_at));
    let row = |session: &Details| {
        [
            session.session_id.clone().unwrap_or_default(),
            label(session.agent.as_deref().unwrap_or_default(), 60),
            standing(session),
            span(session.runtime_ms.unwrap_or_default()),
            session.node.clone().unwrap_or_default(),
            session.name.clone().unwrap_or_default(),
        ]
    };
    let body =
        if sessions.is_empty() { "No sessions.".into() } else { table(&sessions.iter().map(row).collect::<Vec<_>>()) };
    Reply::saying(body, Details { sessions: Some(sessions), ..Details::default() })
}

fn standing(session: &Details) -> String {
    let how = match session.exit_reason {
        Some(ExitReason::Exit) => session.exit_code.map(|code| format!("exit {code}")),
        Some(ExitReason::Signal) => session.exit_signal.clone(),
        Some(ExitReason::OverallTimeout) => Some("timed out".into()),
        Some(ExitReason::Lost) => Some("lost".into()),
        Some(ExitReason::ManualCancel) | None => None,
    };
    let flags = [
        (session.unreachable == Some(true), "unreachable"),
        (session.input == Some(Reading::Blocked), "needs input"),
        (session.input != Some(Reading::Blocked) && session.waiting_for_input == Some(true), "may need input"),
        (session.cleanup == Some(Cleanup::Pending), "leftovers running"),
        (session.cleanup == Some(Cleanup::Uncertain), "cleanup uncertain"),
    ];
    let flags = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag));
    [session.status.as_str()].into_iter().chain(how.as_deref()).chain(flags).collect::<Vec<_>>().join(", ")
}

/// The error for an id that is not among the caller's. Those are given newest first, if they are known.
pub fn unknown_session(id: &str, real: Option<Vec<String>>) -> Refusal {
    let yours = match real {
        None => "The action list shows yours".into(),
        Some(real) if real.is_empty() => "You have no sessions".into(),
        Some(mut real) => {
            if real.len() > NAMED_IDS {
                let more = real.len() - NAMED_IDS;
                real.splice(NAMED_IDS.., [format!("and {more} more")]);
            }
            format!("Yours are: {}", real.join(", "))
        }
    };
    Refusal::new(format!("Unknown session {:?}; it may have expired or been removed. {yours}.", label(id, 60)))
}
