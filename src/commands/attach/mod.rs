//! `attach`: a person joins a session. What they type goes to the command, and into no result.

mod canvas;
mod keys;
mod password;
mod tty;

use std::cell::RefCell;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::select_all;
use meanwhile_front::socket::Connector;
use meanwhile_session::{Form, View};
use meanwhile_tools::{Action, Cleanup, Details, Refusal, Reply};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::timeout;

use self::canvas::Canvas;
use self::password::Password;
use self::tty::Tty;
use super::Outcome;
use super::follow::Onlooker;
use crate::print;

/// How long each last call may hold up a person who is leaving.
const PARTING: Duration = Duration::from_secs(2);

pub async fn run(connector: &Connector, id: &str) -> Outcome {
    if !std::io::stdin().is_terminal() || !print::is_terminal() {
        return Err(Refusal::new(format!("attach needs a terminal. Without one, use `meanwhile log --follow {id}`.")));
    }
    let socket = connector.started().await?;
    let session = Onlooker { socket: &socket, id };
    let first = first_view(&session).await?;
    let has_screen = first.cols > 0;

    let failed = |error| Refusal::new(format!("Cannot use this terminal: {error}"));
    // Caught before the terminal is changed, so that none of them can leave it changed.
    let endings = [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];
    let mut endings = endings.into_iter().map(signal).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let resized = signal(SignalKind::window_change()).map_err(failed)?;

    print::note(&format!("[Attached to {id}. Ctrl-] detaches.]"));
    let canvas = RefCell::new(Canvas::new());
    let mut refused = None;
    let tty = if has_screen { Tty::raw() } else { Tty::lines() }.map_err(failed)?;
    let node_is_back = Notify::new();
    let password = RefCell::new(Password::default());
    let draw = |view: Option<View>, frame: &Details| {
        if view.is_some() {
            password.borrow_mut().see(frame);
        }
        if view.is_some() && canvas.borrow().is_stale() {
            node_is_back.notify_one();
        }
        canvas.borrow_mut().draw(view);
    };
    let show = async { if has_screen { session.watch(Form::Spans, draw).await } else { session.follow_text().await } };
    let ending = tokio::select! {
        last = show => Some(last),
        () = keys::pass(&session, has_screen, &canvas, &password, &mut refused) => None,
        () = follow_size(&session, &canvas, resized, &node_is_back), if has_screen => None,
        _ = select_all(endings.iter_mut().map(|ending| Box::pin(ending.recv()))) => None,
    };
    drop(tty);

    print::note(&refused.map(|refusal| format!("[{refusal}]")).unwrap_or_default());
    if let Some(last) = ending.transpose()? {
        print::lines(&canvas.borrow().text());
        print::note(&last.remarks());
    } else {
        if has_screen {
            // The agent gets its terminal back as it had it.
            let _ = timeout(PARTING, session.ask(Action::Resize(Some(first.cols), Some(first.rows)))).await;
        }
        print::note(&format!("[Detached from {id}, which goes on.]"));
    }
    Ok(ExitCode::SUCCESS)
}

/// The session as it looks now, if it can be joined.
async fn first_view(session: &Onlooker<'_>) -> Result<Box<View>, Refusal> {
    let id = session.id;
    let Reply { details, notes, .. } = session.ask(Action::View { seen: None, form: Form::Spans }).await?;
    if details.cleanup == Some(Cleanup::Confirmed) {
        let ending = notes.join(" ");
        return Err(Refusal::new(format!("Session {id} has already ended. {ending} See `meanwhile log {id}`.")));
    }
    details.view.ok_or_else(|| Refusal::new(format!("The node of session {id} is unreachable. Try again later.")))
}

/// Keeps the session's terminal the size of the person's. An unreachable node takes no resize, so it is asked again.
async fn follow_size(session: &Onlooker<'_>, canvas: &RefCell<Canvas>, mut resized: Signal, node_is_back: &Notify) {
    loop {
        if let Some((cols, rows)) = Tty::usable_size()
            && session.ask(Action::Resize(Some(cols), Some(rows))).await.is_err()
        {
            canvas.borrow_mut().redraw();
        }
        tokio::select! {
            _ = resized.recv() => {}
            () = node_is_back.notified() => {}
        }
    }
}
