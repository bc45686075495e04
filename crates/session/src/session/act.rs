//! The first step of a request: input, a stop, a signal, a new size or a watch.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use meanwhile_proc::Signal;
use meanwhile_term::keys::{self, Encoded};
use meanwhile_term::{Bookmark, Pattern, Terminal, Watch};
use tokio::time::Instant;

use super::display::{Display, is_large};
use super::pace::Pacer;
use super::read::Room;
use super::state::State;
use super::wait::Waiter;
use super::{Locked, Session, work_on};
use crate::answer::{Answer, Sent};
use crate::error::Error;
use crate::life::{Cause, Life};
use crate::request::{Act, Input, Request, Seen};
use crate::spec::{COLS, ROWS};

/// How many watches a session can have. Each is matched against all output.
pub const MAX_WATCHES: usize = 16;

/// For a pattern to get through the output that is already there.
pub(super) const PATTERN_PATIENCE: Duration = Duration::from_secs(3);

const CTRL_C: u8 = 0x03;

impl Session {
    /// Does a request's act. The future that it gives does the wait and the read, and can be dropped at any time.
    pub async fn act(self: Arc<Self>, request: Request) -> Result<impl Future<Output = Answer> + Send + use<>, Error> {
        let Request { seen, act, prompt_id, wait, read, max_chars, max_failure_chars, sets_pace } = request;
        let room = Room { max_chars, max_failure_chars };
        // A stop must reach a start that hangs. A wait must be in place before the first output.
        let needs_start = !matches!(act, None | Some(Act::Stop));
        let is_timely_stop = matches!(act, Some(Act::Stop)) && !self.is_finished.load(Ordering::Relaxed);
        if matches!(act, Some(Act::Stop)) {
            self.stop(Cause::Requested);
        }
        if prompt_id.is_some() {
            self.probe_before_answer().await;
        }
        let mut state = self.lock_when(|state| !needs_start || state.life != Life::Starting).await;
        // The stop does not wait for the lock, so it may have done its work by now.
        if let (Some(_), Life::Finished(outcome)) = (&act, &state.life)
            && !is_timely_stop
        {
            return Err(Error::Finished(Box::new(outcome.clone())));
        }
        let mut sent = None;
        match act {
            None | Some(Act::Stop) => {}
            Some(Act::Send(input)) => sent = Some(self.send_input(&mut state, input, prompt_id.as_deref())?),
            Some(Act::Signal(signal)) => state.signal(signal)?,
            Some(Act::Resize(cols, rows)) => {
                state = resize(state, cols, rows).await?;
                self.touch(&mut state);
            }
            Some(Act::Watch(_)) if state.watches.len() >= MAX_WATCHES => return Err(Error::TooManyWatches),
            Some(Act::Watch(pattern)) => {
                let watch;
                let since = state.unmatched(&pattern, &seen);
                (state, watch) = start_watch(state, pattern, since).await?;
                state.watches.push(watch);
                self.report_matches(&mut state);
            }
        }
        let pacer = sets_pace.then(|| Pacer::new(self.clone(), &mut state, &read));
        let waiter = match wait {
            Some(wait) => Some(Waiter::new(&self, state, wait, &seen, sent.is_some()).await?),
            None => None,
        };
        Ok(async move {
            let _pacer = pacer;
            Answer { sent, ..self.wait_and_read(waiter, read, seen, room).await }
        })
    }

    fn send_input(self: &Arc<Self>, state: &mut State, input: Input, prompt_id: Option<&str>) -> Result<Sent, Error> {
        let terminal = state.display.terminal();
        let eof = matches!(input, Input::Write { eof: true, .. });
        let is_keys = matches!(input, Input::Keys { .. } | Input::Typed(_));
        let is_bracketed = matches!(input, Input::Paste { bracketed: true, .. });
        let unasked_brackets = is_bracketed && !terminal.is_some_and(Terminal::bracketed_paste);
        let Encoded { mut bytes, warnings } = encode(input, terminal);
        if bytes.is_empty() && !eof {
            return Err(Error::NothingToSend);
        }
        if let Some(mask) = self.mask_in(&bytes) {
            return Err(Error::HasMask(mask));
        }
        // Without a terminal nothing would turn the key into the signal.
        let interrupted = terminal.is_none() && is_keys && bytes.contains(&CTRL_C);
        if interrupted {
            bytes.retain(|byte| *byte != CTRL_C);
        }
        if let Some(id) = prompt_id {
            state.check_prompt(id)?;
        }
        let written = if bytes.is_empty() && !eof { Ok(0) } else { self.send(state, &bytes, eof) };
        // No output need follow, and its viewers must stop offering input.
        if !state.stdin.is_open() {
            self.touch(state);
        }
        let written = written?;
        if interrupted {
            state.signal(Signal::INT)?;
        }
        Ok(Sent { bytes: bytes.len(), written, eof, interrupted, unasked_brackets, warnings })
    }
}

impl State {
    /// Where the output starts that a pattern may still match for this reader.
    pub(super) fn unmatched(&self, pattern: &Pattern, seen: &Seen) -> Bookmark {
        let Some(matched) = &seen.matched else { return seen.output.clone() };
        let end = if matched.pattern == pattern.source() { &matched.result_end } else { &matched.end };
        self.transcript.further(end, &seen.output).clone()
    }

    /// Sends one signal to the whole tree.
    fn signal(&mut self, signal: Signal) -> Result<(), Error> {
        let tree = self.tree.as_ref().ok_or(Error::CannotSignal(signal))?;
        tree.signals.try_send(signal).map_err(|_| Error::SignalsWaiting(signal))?;
        self.turns.end();
        Ok(())
    }
}

pub(super) async fn start_watch(state: Locked, pattern: Pattern, since: Bookmark) -> Result<(Locked, Watch), Error> {
    let is_slow = state.transcript.has_unread(&since) && (!pattern.is_quick() || state.is_slow_to_read(usize::MAX));
    let (state, watch) = work_on(state, is_slow, move |state| {
        let deadline = Instant::now() + PATTERN_PATIENCE;
        state.transcript.watch(pattern, &since, || Instant::now() < deadline)
    })
    .await;
    Ok((state, watch.ok_or(Error::SlowPattern(PATTERN_PATIENCE))?))
}

async fn resize(state: Locked, cols: Option<u16>, rows: Option<u16>) -> Result<Locked, Error> {
    let now = state.display.terminal().ok_or(Error::NoTerminal)?.size();
    // A viewer's window can have any size, and gets the nearest.
    let cols = cols.unwrap_or(now.0).clamp(*COLS.start(), *COLS.end());
    let rows = rows.unwrap_or(now.1).clamp(*ROWS.start(), *ROWS.end());
    let input = state.stdin.input().ok_or(Error::NoTerminal)?;
    input.resize(cols, rows).map_err(|error| Error::CannotResize(error.to_string()))?;
    let resizing = work_on(state, is_large(now) || is_large((cols, rows)), move |state| {
        if let Display::Live { terminal, .. } = &mut state.display {
            terminal.resize(cols, rows);
            state.transcript.resize(cols, rows);
        }
    });
    Ok(resizing.await.0)
}

fn encode(input: Input, terminal: Option<&Terminal>) -> Encoded {
    let plain = |bytes: Vec<u8>| Encoded { bytes, warnings: Vec::new() };
    match input {
        Input::Typed(bytes) => plain(bytes),
        Input::Write { data: text, .. } | Input::Paste { text, bracketed: false } => plain(text.into()),
        Input::Submit(data) => plain((data + if terminal.is_some() { "\r" } else { "\n" }).into()),
        Input::Keys { literal, hex, keys } => {
            keys::encode(&literal, &hex, &keys, terminal.is_some_and(Terminal::application_cursor))
        }
        Input::Paste { text, bracketed: true } => keys::bracketed_paste(&text),
    }
}
