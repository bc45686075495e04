//! `write`, `send-keys`, `submit` and `paste`.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::Signal;
use meanwhile_term::keys::{self, Encoded};
use meanwhile_term::{Since, Terminal};
use tokio::time::Instant;

use crate::session::{Goal, Session, State, Waiter, show_screen};
use crate::words::count;
use crate::{Input, ProcessRequest, Refusal, Reply, Wait};

const CTRL_C: u8 = 0x03;

/// A repaint is over after this silence, and is not awaited for longer than the second limit.
const REPAINT_SILENCE: Duration = Duration::from_millis(40);
const MAX_REPAINT: Duration = Duration::from_millis(300);

pub(super) async fn send(
    session: &Arc<Session>,
    request: &ProcessRequest,
    input: &Input,
    wait: Option<&Wait>,
) -> Result<Reply, Refusal> {
    let goal = wait.map(|wait| Goal::new(&wait.condition)).transpose()?;
    let (sent, waiter) = {
        let mut state = session.lock();
        super::require_live(session, &state)?;
        let sent = deliver(session, &mut state, input)?;
        (sent, goal.map(|goal| Waiter::new(session, &mut state, goal, Since::Now)))
    };
    if matches!(input, Input::Typed(_)) {
        return Ok(sent);
    }
    let Some((waiter, wait)) = waiter.zip(wait) else {
        return Ok(with_repaint(session, sent, request.max_chars).await);
    };
    let mut reply = super::poll::finish_wait(session, request, waiter, wait).await;
    reply.details.bytes_written = sent.details.bytes_written;
    reply.details.bytes_queued = Some(session.lock().stdin.queued());
    reply.details.warnings.extend(sent.details.warnings);
    Ok(reply)
}

/// Adds the screen of a full-screen program, once it has had a moment to react.
async fn with_repaint(session: &Arc<Session>, mut sent: Reply, max_chars: usize) -> Reply {
    if session.lock().display.terminal().is_some_and(Terminal::alternate_screen) {
        let waiter = Waiter::new(session, &mut session.lock(), Goal::Quiet(REPAINT_SILENCE), Since::Now);
        waiter.until(Instant::now() + MAX_REPAINT).await;
        if let Some(screen) = session.lock().display.full_screen() {
            sent.notes.push(std::mem::take(&mut sent.body));
            show_screen(&mut sent, screen, max_chars);
        }
    }
    sent
}

fn deliver(session: &Arc<Session>, state: &mut State, input: &Input) -> Result<Reply, Refusal> {
    let terminal = state.display.terminal();
    let Encoded { mut bytes, warnings } = encode(input, terminal);
    let eof = matches!(input, Input::Write { eof: true, .. });
    if bytes.is_empty() && !eof {
        return Err(Refusal::new("There is nothing to send. Give `data`, `eof`, `keys`, `hex`, `literal` or `text`."));
    }
    // Without a terminal nothing would turn the key into the signal.
    let interrupts =
        terminal.is_none() && matches!(input, Input::Keys { .. } | Input::Typed(_)) && bytes.contains(&CTRL_C);
    if interrupts {
        bytes.retain(|byte| *byte != CTRL_C);
    }
    let mut said = Vec::new();
    let mut written = 0;
    if !bytes.is_empty() || eof {
        written = session.send(state, &bytes, eof)?;
        let then = if eof { ", then the end of input" } else { "" };
        said.push(format!("Sent {}{then}.", count(bytes.len() as u64, "byte")));
    }
    if interrupts {
        session.signal(state, Signal::INT)?;
        said.push("Sent SIGINT.".into());
    }
    let queued = state.stdin.queued();
    if queued > 0 {
        said.push(format!("{} wait for the program to read them.", count(queued as u64, "queued byte")));
    }
    let mut reply = Reply::saying(said.join(" "), session.details(state));
    let details = &mut reply.details;
    (details.bytes_written, details.bytes_queued, details.warnings) = (Some(written), Some(queued), warnings);
    Ok(reply)
}

fn encode(input: &Input, terminal: Option<&Terminal>) -> Encoded {
    let plain = |text: &str| Encoded { bytes: text.into(), warnings: Vec::new() };
    match input {
        Input::Typed(bytes) => Encoded { bytes: bytes.clone(), warnings: Vec::new() },
        Input::Write { data, .. } => plain(data),
        Input::Submit(data) => plain(&format!("{data}{}", if terminal.is_some() { '\r' } else { '\n' })),
        Input::Keys { literal, hex, keys } => {
            keys::encode(literal, hex, keys, terminal.is_some_and(Terminal::application_cursor))
        }
        Input::Paste { text, bracketed: false } => plain(text),
        Input::Paste { text, bracketed: true } => {
            let mut encoded = keys::bracketed_paste(text);
            if !terminal.is_some_and(Terminal::bracketed_paste) {
                let warning = "the program has not turned bracketed paste on, so it may take the markers for text; \
                    bracketed: false leaves them out";
                encoded.warnings.push(warning.into());
            }
            encoded
        }
    }
}
