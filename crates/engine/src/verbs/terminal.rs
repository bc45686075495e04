//! `screen` and `resize`.

use crate::session::{Display, Session, show_screen};
use crate::tools::{COLS, ROWS};
use crate::{ProcessRequest, Refusal, Reply};

pub(super) async fn screen(session: &Session, request: &ProcessRequest) -> Result<Reply, Refusal> {
    session.freshen().await;
    let mut state = session.lock();
    let screen = state.display.screen().ok_or_else(|| no_terminal(session))?;
    let mut reply = session.report(&state);
    show_screen(&mut reply, screen, request.max_chars);
    if !request.onlooker {
        state.mark_prompt_shown();
    }
    Ok(reply)
}

pub(super) fn resize(session: &Session, cols: Option<u16>, rows: Option<u16>) -> Result<Reply, Refusal> {
    let state = &mut *session.lock();
    super::require_live(session, state)?;
    let (Display::Live { terminal, .. }, Some(input)) = (&mut state.display, state.stdin.input()) else {
        return Err(no_terminal(session));
    };
    let now = terminal.screen();
    // A viewer's window can have any size, and gets the nearest.
    let cols = cols.unwrap_or(now.cols).clamp(*COLS.start(), *COLS.end());
    let rows = rows.unwrap_or(now.rows).clamp(*ROWS.start(), *ROWS.end());
    input.resize(cols, rows).map_err(|error| Refusal::new(format!("The terminal could not be resized: {error}")))?;
    terminal.resize(cols, rows);
    session.touch(state);
    let mut reply = Reply::saying(format!("The terminal is now {cols}x{rows}."), session.details(state));
    (reply.details.cols, reply.details.rows) = (Some(cols), Some(rows));
    Ok(reply)
}

fn no_terminal(session: &Session) -> Refusal {
    let id = &session.facts.id;
    Refusal::new(format!("Session {id} has no terminal. Use log for its output, or start the command with pty: true."))
}
