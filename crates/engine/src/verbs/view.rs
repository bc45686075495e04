//! A session as a person sees it, one frame at a time. A viewer asks for each, so a stalled one costs nothing.

use std::time::Duration;

use meanwhile_term::{Cursor, Follower, Span};
use serde::{Deserialize, Serialize};

use crate::Reply;
use crate::notice::Shelf;
use crate::session::{Display, Session, State};

/// After this a viewer gets the same frame again, and so learns that it is still being served.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a viewer wants to see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Form {
    /// The terminal, in colour.
    Spans,
    /// The output since the follower, and with `unfinished` its unfinished line too.
    Text { follower: Follower, unfinished: bool },
    /// The same for the caller of a foreground `exec`. The session keeps the place, and that call's result has the rest.
    Live { unfinished: bool },
}

/// One frame.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// It differs whenever there is something new to see.
    pub revision: u64,
    /// The terminal's size, or 0 without one.
    pub cols: u16,
    pub rows: u16,
    pub cursor: Option<Cursor>,
    /// The terminal's private modes that are on, among those that change what keys send or how the cursor looks.
    pub modes: Vec<u16>,
    pub spans: Vec<Vec<Span>>,
    pub text: String,
    /// Where `text` ends.
    pub follower: Follower,
}

pub(super) async fn view(session: &Session, seen: Option<u64>, form: &Form) -> Reply {
    let is_over = |state: &State| {
        state.life.is_finished() || (matches!(form, Form::Live { .. }) && state.shelf != Shelf::Foreground)
    };
    let _ = tokio::time::timeout(PATIENCE, session.until(|state| Some(state.revision) != seen || is_over(state))).await;
    let state = &mut *session.lock();
    let mut view = View { revision: state.revision, ..View::default() };
    match form {
        Form::Spans => draw(&mut view, &state.display),
        Form::Text { follower, unfinished } => {
            view.follower = follower.clone();
            view.text = state.transcript.follow(&mut view.follower, *unfinished || state.life.is_finished());
        }
        Form::Live { unfinished } if state.shelf == Shelf::Foreground => {
            view.text = state.transcript.follow(state.live.get_or_insert_default(), *unfinished);
        }
        Form::Live { .. } => {}
    }
    let mut reply = session.report(state);
    reply.details.view = Some(Box::new(view));
    reply
}

fn draw(view: &mut View, display: &Display) {
    let Some(screen) = display.screen() else { return };
    (view.cols, view.rows, view.cursor) = (screen.cols, screen.rows, Some(screen.cursor));
    match display.terminal() {
        Some(terminal) => (view.spans, view.modes) = (terminal.spans(), terminal.modes()),
        None => view.spans = screen.lines.into_iter().map(|text| vec![Span::plain(text)]).collect(),
    }
}
