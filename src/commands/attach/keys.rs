//! What the person types. It is read apart from being sent, so that Ctrl-] works while the gateway does not answer.

use std::cell::RefCell;

use meanwhile_session::Input;
use meanwhile_tools::{Action, Refusal};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::PARTING;
use super::canvas::Canvas;
use super::password::Password;
use super::tty::{DETACH, Tty};
use crate::commands::follow::Onlooker;
use crate::print;

const READ_BYTES: usize = 4096;

/// Reads that wait to be sent. Beyond them, the rest waits in the terminal.
const MAX_WAITING: usize = 4096;

/// Sends what is typed, in order, until the person detaches. Input that is refused rings the bell.
pub async fn pass(
    session: &Onlooker<'_>,
    has_screen: bool,
    canvas: &RefCell<Canvas>,
    password: &RefCell<Password>,
    refused: &mut Option<Refusal>,
) {
    let (typed, mut waiting) = mpsc::channel(MAX_WAITING);
    let send = async {
        while let Some((input, prompt_id)) = waiting.recv().await {
            canvas.borrow_mut().hide_hint();
            let is_password = Option::is_some(&prompt_id);
            if let Err(refusal) = session.ask_at(prompt_id, Action::Send(input, None)).await {
                print::escapes("\x07");
                if is_password {
                    password.borrow_mut().note_refusal();
                    canvas.borrow_mut().say_withheld();
                }
                *refused = Some(refusal);
            }
        }
    };
    tokio::select! {
        () = send => {}
        () = async { read(typed, has_screen, password).await; sleep(PARTING).await } => {
            *refused = Some(Refusal::new("The session did not answer, so your last keys may not have arrived."));
        }
    }
}

async fn read(typed: mpsc::Sender<(Input, Option<String>)>, has_screen: bool, password: &RefCell<Password>) {
    let mut stdin = tokio::io::stdin();
    let mut buffer = [0; READ_BYTES];
    while let Ok(length) = stdin.read(&mut buffer).await {
        let bytes = buffer.get(..length).unwrap_or_default();
        let keys = bytes.split(|byte| *byte == DETACH).next().unwrap_or_default();
        // Reading nothing is Ctrl-D at the start of a line, unless the terminal is raw or has gone.
        let is_ctrl_d = bytes.is_empty() && !has_screen && Tty::size().is_some();
        let inputs = match keys {
            _ if is_ctrl_d => vec![(Input::Write { data: String::new(), eof: true }, None)],
            [] => return,
            keys => password.borrow_mut().take(keys).into_iter().map(|(keys, at)| (Input::Typed(keys), at)).collect(),
        };
        for input in inputs {
            if typed.send(input).await.is_err() {
                return;
            }
        }
        if bytes.contains(&DETACH) {
            return;
        }
    }
}
