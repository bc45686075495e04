//! `kill`, `clear` and `remove`.

use std::sync::Arc;

use meanwhile_proc::Signal;

use crate::notice::Shelf;
use crate::registry::Registry;
use crate::session::Session;
use crate::{Cleanup, Details, Refusal, Reply, Status};

pub(super) async fn kill(session: &Session) -> Result<Reply, Refusal> {
    super::require_live(session, &session.lock())?;
    session.stop();
    let cleanup = session.cleaned_up().await;
    let mut reply = session.report(&session.lock());
    if cleanup == Cleanup::Confirmed {
        reply.body = format!("Stopped session {}. None of its processes is left.", session.facts.id);
        if reply.details.status == Status::Killed {
            reply.notes.clear();
        }
    }
    Ok(reply)
}

pub(super) fn signal(session: &Session, signal: Signal) -> Result<Reply, Refusal> {
    let state = session.lock();
    super::require_live(session, &state)?;
    session.signal(&state, signal)?;
    Ok(Reply::saying(
        format!("Sent {signal} to the processes of session {}.", session.facts.id),
        session.details(&state),
    ))
}

pub(super) fn clear(registry: &Registry, session: &Session) -> Result<Reply, Refusal> {
    let id = &session.facts.id;
    if !session.lock().life.is_finished() {
        return Err(Refusal::new(format!("Session {id} is still live. Use kill first, or remove to do both.")));
    }
    registry.forget(id);
    Ok(Reply::saying(format!("Cleared session {id}."), gone(session, None)))
}

pub(super) fn remove(registry: &Arc<Registry>, session: &Arc<Session>) -> Reply {
    let (id, state) = (&session.facts.id, session.lock());
    let reply = if state.life.is_finished() {
        Reply::saying(format!("Removed session {id}."), gone(session, None))
    } else {
        session.stop();
        Reply::saying(format!("Removed session {id}. It is being stopped."), gone(session, Some(Cleanup::Pending)))
    };
    session.shelve(registry, state, Shelf::Removed);
    reply
}

fn gone(session: &Session, cleanup: Option<Cleanup>) -> Details {
    let facts = &session.facts;
    Details { session_id: Some(facts.id.clone()), name: Some(facts.name.clone()), cleanup, ..Details::default() }
}
