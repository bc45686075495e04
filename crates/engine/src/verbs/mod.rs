//! What each call does to a session, and what it answers. One file for each verb or family of verbs.

mod exec;
mod inspect;
mod kill;
mod list;
mod log;
mod poll;
mod send;
mod terminal;
mod view;

use meanwhile_term::{Excerpt, Pattern};

pub(crate) use self::exec::exec;
pub(crate) use self::list::summaries;
pub use self::list::{listing, unknown_session};
pub use self::poll::NO_NEW_OUTPUT;
pub use self::view::{Form, View};
use crate::session::{Session, State};
use crate::{Action, Engine, ProcessRequest, Refusal, Reply};

pub(crate) async fn act(engine: &Engine, request: &ProcessRequest) -> Result<Reply, Refusal> {
    let session = || engine.session(&request.session_id);
    match &request.action {
        Action::List => Ok(listing(engine.summaries(&engine.known_ids()).await)),
        Action::Poll(timeout_ms) => Ok(poll::poll(&session()?, request, *timeout_ms).await),
        Action::Wait(wait) => poll::wait(&session()?, request, wait).await,
        Action::Watch(source) => poll::watch(&*session()?, source),
        Action::Log(lines) => log::log(&*session()?, request, lines).await,
        Action::Send(input, wait) => send::send(&session()?, request, input, wait.as_ref()).await,
        Action::Kill => kill::kill(&*session()?).await,
        Action::Signal(signal) => kill::signal(&*session()?, *signal),
        Action::Clear => kill::clear(&engine.registry, &*session()?),
        Action::Remove => Ok(kill::remove(&engine.registry, &session()?)),
        Action::Screen => terminal::screen(&*session()?, request).await,
        Action::Resize(cols, rows) => terminal::resize(&*session()?, *cols, *rows),
        Action::View { seen, form } => Ok(view::view(&*session()?, *seen, form).await),
        Action::Inspect => Ok(inspect::inspect(&*session()?).await),
    }
}

pub(crate) fn pattern(source: &str) -> Result<Pattern, Refusal> {
    Pattern::new(source).map_err(|error| Refusal::new(format!("`pattern`: {error}")))
}

/// Refuses an action that needs a process.
fn require_live(session: &Session, state: &State) -> Result<(), Refusal> {
    if !state.life.is_finished() {
        return Ok(());
    }
    let (id, ending) = (&session.facts.id, session.details(state).ending().unwrap_or_default());
    Err(Refusal::new(format!("Session {id} has already ended: it {ending}. The action log shows its output.")))
}

/// Makes output the body of a result, and accounts for its gaps.
fn show_output(reply: &mut Reply, state: &State, excerpt: Excerpt) {
    let Excerpt { text, omitted_chars, dropped_chars } = excerpt;
    if state.transcript.looks_binary() && !text.is_empty() {
        reply.notes.push("The output looks binary. Send it to a file, or through xxd or base64.".into());
    }
    let details = &mut reply.details;
    details.truncated = Some(omitted_chars + dropped_chars > 0);
    if details.truncated == Some(true) {
        (details.omitted_chars, details.dropped_chars) = (Some(omitted_chars), Some(dropped_chars));
    }
    details.output = Some(text.clone());
    reply.body = text;
}
