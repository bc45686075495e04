//! `poll`, `wait` and `watch`: what is new in a session.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_term::Since;
use tokio::time::Instant;

use crate::session::{Goal, Session, Waiter, Woke, show_screen};
use crate::words::{shorten, span};
use crate::{ProcessRequest, Refusal, Reply, Wait};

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
    Ok(finish_wait(session, request, waiter, wait.timeout_ms).await)
}

pub(super) async fn finish_wait(session: &Session, request: &ProcessRequest, waiter: Waiter, timeout_ms: u64) -> Reply {
    let woke = waiter.until(Instant::now() + Duration::from_millis(timeout_ms)).await;
    if matches!(woke, Woke::Timeout | Woke::Quiet) {
        session.freshen().await;
    }
    let mut reply =
        if woke == Woke::Timeout { glimpse(session, request, timeout_ms) } else { take_news(session, request) };
    woke.describe(&mut reply.details);
    reply.notes.splice(..0, woke_note(&woke));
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
    Ok(Reply::saying("Watching. The first match will be an event.", session.details(&state)))
}

/// What ended a wait, where the rest of the result does not say.
pub(super) fn woke_note(woke: &Woke) -> Option<String> {
    match woke {
        Woke::Pattern(text) => Some(format!("Matched {:?}.", shorten(text, 120))),
        Woke::Listening(ports) => {
            let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
            Some(format!("Listening on port {}.", ports.join(", ")))
        }
        Woke::Quiet => Some("It has gone quiet.".into()),
        Woke::Timeout => Some("The wait ran out.".into()),
        Woke::Output | Woke::Exit | Woke::Input => None,
    }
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
        Some(screen) => show_screen(&mut reply, screen),
        None if reply.body.is_empty() => reply.notes.insert(0, "No new output.".into()),
        None => {}
    }
    reply
}

fn glimpse(session: &Session, request: &ProcessRequest, waited_ms: u64) -> Reply {
    let mut state = session.lock();
    let mut reply = session.report(&state);
    if !request.onlooker {
        state.mark_prompt_shown();
    }
    reply.body = state.transcript.unpolled_tail(GLIMPSE_CHARS.min(request.max_chars));
    (reply.details.output, reply.details.tail) = (Some(reply.body.clone()), Some(reply.body.clone()));
    match state.display.full_screen() {
        Some(screen) => show_screen(&mut reply, screen),
        None if reply.body.is_empty() => reply.notes.insert(0, format!("No new output in {}.", span(waited_ms))),
        None => reply.notes.insert(0, "Above is only the newest output; the next poll or wait gives all of it.".into()),
    }
    reply
}
