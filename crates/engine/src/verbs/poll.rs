//! `poll`, `wait` and `watch`: what is new in a session.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_term::Since;
use tokio::time::Instant;

use crate::session::{Goal, Session, Waiter, Woke, show_screen};
use crate::words::shorten;
use crate::{Cleanup, Condition, Details, ProcessRequest, Refusal, Reply, Wait};

/// The note of a result that has no output to give.
pub const NO_NEW_OUTPUT: &str = "No new output.";

/// What a wait that ran out shows, so that waiting again and again stays cheap for a model.
const GLIMPSE_CHARS: usize = 500;

/// Each is matched against all output.
const MAX_WATCHES: usize = 16;

pub(super) async fn poll(session: &Arc<Session>, request: &ProcessRequest, timeout_ms: u64) -> Reply {
    let waiter = Waiter::new(session, &mut session.lock(), Goal::Output, Since::Unpolled);
    waiter.until(Instant::now() + Duration::from_millis(timeout_ms)).await;
    session.freshen().await;
    take_news(session, request)
}

pub(super) async fn wait(session: &Arc<Session>, request: &ProcessRequest, wait: &Wait) -> Result<Reply, Refusal> {
    let goal = Goal::new(&wait.condition)?;
    let waiter = Waiter::new(session, &mut session.lock(), goal, Since::Unpolled);
    Ok(finish_wait(session, request, waiter, wait).await)
}

pub(super) async fn finish_wait(session: &Session, request: &ProcessRequest, waiter: Waiter, wait: &Wait) -> Reply {
    let woke = waiter.until(Instant::now() + Duration::from_millis(wait.timeout_ms)).await;
    if matches!(woke, Woke::Timeout(_) | Woke::Quiet) {
        session.freshen().await;
    }
    let mut reply =
        if matches!(woke, Woke::Timeout(_)) { glimpse(session, request) } else { take_news(session, request) };
    woke.describe(&mut reply.details);
    reply.notes.splice(..0, woke_note(&woke, &wait.condition, &reply.details));
    reply
}

pub(super) fn watch(session: &Session, source: &str) -> Result<Reply, Refusal> {
    let pattern = super::pattern(source)?;
    let mut state = session.lock();
    super::require_live(session, &state)?;
    if state.watches.len() >= MAX_WATCHES {
        return Err(Refusal::new(format!("A session can have {MAX_WATCHES} watches. Join patterns with `|`.")));
    }
    let watch = state.transcript.watch(pattern, Since::Unpolled);
    state.watches.push(watch);
    session.report_matches(&mut state);
    let mut reply = Reply::saying("Watching. The first match will be an event.", session.details(&state));
    if state.display.full_screen().is_some() {
        reply.details.warnings.push("a watch does not see what a full-screen program draws; wait does".into());
    }
    Ok(reply)
}

/// What ended a wait, where the rest of the result does not say.
pub(super) fn woke_note(woke: &Woke, condition: &Condition, details: &Details) -> Option<String> {
    match woke {
        Woke::Pattern(text) => Some(format!("Matched {:?}.", shorten(text, 120))),
        Woke::Listening(ports) => Some(format!("Listening on {}.", named_ports(ports))),
        Woke::Quiet => Some("It has gone quiet.".into()),
        Woke::Timeout(ports) if ports.is_empty() => Some("The wait ran out.".into()),
        Woke::Timeout(ports) => Some(format!("The wait ran out. It listens only on {}.", named_ports(ports))),
        Woke::Exit if details.cleanup == Some(Cleanup::Pending) => (*condition != Condition::Exit)
            .then(|| "The shell ended first. Wait again for what it left running.".into()),
        Woke::Exit if matches!(condition, Condition::Pattern(_)) => Some("It ended without a match.".into()),
        Woke::Exit if matches!(condition, Condition::Listening(_)) => Some("It ended without listening.".into()),
        Woke::Output | Woke::Exit | Woke::Input => None,
    }
}

pub(super) fn named_ports(ports: &[u16]) -> String {
    let numbers: Vec<_> = ports.iter().map(u16::to_string).collect();
    format!("port{} {}", if ports.len() == 1 { "" } else { "s" }, numbers.join(", "))
}

/// Takes the unpolled output. No await comes after this, so a cancelled call has consumed nothing.
fn take_news(session: &Session, request: &ProcessRequest) -> Reply {
    let mut state = session.lock();
    let mut reply = session.report(&state);
    let output = if request.onlooker {
        state.transcript.peek(request.max_chars)
    } else {
        state.mark_prompt_shown();
        state.display.mark_seen();
        state.transcript.poll(request.max_chars)
    };
    super::show_output(&mut reply, &state, output);
    match state.display.full_screen() {
        Some(screen) => show_screen(&mut reply, screen, request.max_chars),
        None if reply.body.is_empty() => reply.notes.insert(0, NO_NEW_OUTPUT.into()),
        None => {}
    }
    reply
}

fn glimpse(session: &Session, request: &ProcessRequest) -> Reply {
    let mut state = session.lock();
    let mut reply = session.report(&state);
    if !request.onlooker {
        state.mark_prompt_shown();
    }
    reply.body = state.transcript.unpolled_tail(GLIMPSE_CHARS.min(request.max_chars));
    (reply.details.output, reply.details.tail) = (Some(reply.body.clone()), Some(reply.body.clone()));
    match state.display.full_screen() {
        Some(screen) => show_screen(&mut reply, screen, request.max_chars),
        None if reply.body.is_empty() => reply.notes.insert(0, NO_NEW_OUTPUT.into()),
        None => reply.notes.insert(0, "The next poll or wait gives this output again, in full.".into()),
    }
    reply
}
