//! `attach`: a person joins a session. What they type goes to the command, and into no result.

mod canvas;
mod tty;

use std::io::IsTerminal;
use std::process::ExitCode;

use meanwhile_engine::hosting::Form;
use meanwhile_engine::{Action, Cleanup, Input, Refusal, Reply};
use meanwhile_gateway::link::Connector;
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::canvas::Canvas;
use self::tty::{DETACH, Tty};
use super::Outcome;
use super::follow::Onlooker;
use crate::print;

pub async fn run(connector: &Connector, id: &str) -> Outcome {
    if !std::io::stdin().is_terminal() || !print::is_terminal() {
        return Err(Refusal::new(format!("attach needs a terminal. Without one, use `meanwhile log --follow {id}`.")));
    }
    let link = connector.started().await?;
    let session = Onlooker { link: &link, id };
    let first = session.ask(Action::View { seen: None, form: Form::Spans }).await?.details;
    if first.cleanup == Some(Cleanup::Confirmed) {
        let ending = first.ending().unwrap_or_default();
        return Err(Refusal::new(format!("Session {id} has already ended: it {ending}. See `meanwhile log {id}`.")));
    }
    let view =
        first.view.ok_or_else(|| Refusal::new(format!("The node of session {id} is unreachable. Try again later.")))?;
    let failed = |error| Refusal::new(format!("Cannot use this terminal: {error}"));
    // Caught before the terminal is changed, so that none of them can leave it changed.
    let endings = [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];
    let mut endings = endings.into_iter().map(signal).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let resized = signal(SignalKind::window_change()).map_err(failed)?;

    print::note(&format!("[Attached to {id}. Ctrl-] detaches.]"));
    let has_screen = view.cols > 0;
    let (mut canvas, mut refused) = (Canvas::default(), None);
    let ended = {
        let _tty = if has_screen { Tty::raw() } else { Tty::lines() }.map_err(failed)?;
        let shown = async {
            if has_screen {
                session.watch(Form::Spans, |view| canvas.draw(view)).await
            } else {
                session.follow_text().await
            }
        };
        tokio::select! {
            last = shown => Some(last),
            () = pass_keys(&session, has_screen, &mut refused) => None,
            () = follow_size(&session, resized), if has_screen => None,
            _ = futures_util::future::select_all(endings.iter_mut().map(|ending| Box::pin(ending.recv()))) => None,
        }
    };
    print::note(&refused.map(|refusal| format!("[{refusal}]")).unwrap_or_default());
    finish(&session, ended, &canvas, (view.cols, view.rows)).await
}

async fn finish(
    session: &Onlooker<'_>,
    ended: Option<Result<Reply, Refusal>>,
    canvas: &Canvas,
    size: (u16, u16),
) -> Outcome {
    match ended.transpose()? {
        Some(last) => {
            print::lines(&canvas.text());
            print::note(&last.remarks());
        }
        None => {
            // The agent gets its terminal back as it had it.
            if size.0 > 0 {
                let _ = session.ask(Action::Resize(Some(size.0), Some(size.1))).await;
            }
            print::note(&format!("[Detached from {}, which goes on.]", session.id));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Sends what is typed, in order, until the person detaches. Input that is refused rings the bell.
async fn pass_keys(session: &Onlooker<'_>, has_screen: bool, refused: &mut Option<Refusal>) {
    let (mut stdin, mut buffer) = (tokio::io::stdin(), vec![0; 4096]);
    while let Ok(length) = stdin.read(&mut buffer).await {
        let typed = buffer.get(..length).unwrap_or_default();
        let keys = typed.split(|byte| *byte == DETACH).next().unwrap_or_default();
        let input = match keys {
            [] if length > 0 || has_screen || Tty::size().is_none() => return,
            // Ctrl-D at the start of a line.
            [] => Input::Write { data: String::new(), eof: true },
            keys => Input::Typed(keys.to_vec()),
        };
        if let Err(refusal) = session.ask(Action::Send(input, None)).await {
            print::exactly("\x07");
            *refused = Some(refusal);
        }
        if keys.len() < typed.len() {
            return;
        }
    }
}

/// Keeps the session's terminal the size of the person's.
async fn follow_size(session: &Onlooker<'_>, mut resized: Signal) {
    loop {
        if let Some((cols, rows)) = Tty::size().filter(|(cols, rows)| *cols > 1 && *rows > 0) {
            let _ = session.ask(Action::Resize(Some(cols), Some(rows))).await;
        }
        resized.recv().await;
    }
}
