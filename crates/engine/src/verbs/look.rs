//! `screen`, `resize` and `inspect`.

use meanwhile_proc::evidence::Process;

use crate::session::{Display, Session, show_screen};
use crate::tools::{COLS, ROWS};
use crate::words::{label, span, table};
use crate::{ProcessRequest, Refusal, Reply};

/// The text of a fork storm's processes would fill a model's context. The details have them all.
const SHOWN_PROCESSES: usize = 100;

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

pub(super) async fn inspect(session: &Session) -> Reply {
    let (processes, ports) = session.look(|tree| (tree.processes(), tree.ports())).await.unwrap_or_default();
    let mut reply = session.report(&session.lock());
    let row = |process: &Process| {
        [
            process.pid.to_string(),
            process.parent.to_string(),
            process.state.clone(),
            span(process.cpu_ms),
            format!("{:.1}M", process.rss_bytes as f64 / f64::from(1 << 20)),
            label(&process.command, 200),
        ]
    };
    let heading = ["PID", "PARENT", "STATE", "CPU", "MEMORY", "COMMAND"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(processes.iter().take(SHOWN_PROCESSES).map(row)).collect();
    reply.body = if processes.is_empty() { "No processes.".into() } else { table(&rows) };
    if processes.len() > SHOWN_PROCESSES {
        reply.notes.push(format!("And {} more processes.", processes.len() - SHOWN_PROCESSES));
    }
    if !ports.is_empty() {
        reply.notes.push(format!("Listening on {}.", super::poll::named_ports(&ports)));
    }
    (reply.details.processes, reply.details.ports) = (Some(processes), Some(ports));
    reply
}

fn no_terminal(session: &Session) -> Refusal {
    let id = &session.facts.id;
    Refusal::new(format!("Session {id} has no terminal. Use log for its output, or start the command with pty: true."))
}
