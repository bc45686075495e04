//! From a command's pipes or terminal into its transcript and screen, in turns that are budgeted in time.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::{Output, Read};
use meanwhile_term::Stream;
use tokio::time::{Instant, timeout_at};

use super::display::Display;
use super::state::State;
use super::{Session, work_on};
use crate::snapshot::Change;

/// A turn on the thread that answers calls, and one on another, where only this session's requests wait for it.
const TURN: Duration = Duration::from_micros(400);
const SLOW_TURN: Duration = Duration::from_millis(10);

/// The most that is fed between two looks at the clock. One escape can cost as much as a whole screen of text.
const PIPE_SLICE_BYTES: usize = 32 << 10;
const SLOW_SLICE_BYTES: usize = 1 << 10;

const READ_BYTES: usize = 256 << 10;

/// More than any pipe holds, so a drain gets all that the shell wrote, but does not follow a leftover for ever.
const DRAIN_BYTES: usize = 2 << 20;

/// On some AMD processors the kernel copies at half speed to 16 bytes past a page's start, where `malloc` puts it.
const ALIGNMENT: usize = 64;

thread_local! {
    /// Shared by all sessions, so that a quiet one costs no buffer.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; ALIGNMENT + READ_BYTES]);
}

#[derive(Clone, Copy, PartialEq)]
enum Intake {
    /// It follows the output for as long as there is any, at the pace of its reader.
    Pump,
    /// It takes what the pipes hold now, and waits for no reader.
    Drain,
}

/// What one turn did.
struct Turn {
    ends_at: Instant,
    fed_bytes: usize,
    /// The terminal's answers to the program's queries.
    answers: Vec<u8>,
}

impl Session {
    pub(super) async fn pump(self: Arc<Self>, stream: Stream, output: Arc<Output>) {
        let mut due = None;
        loop {
            match due {
                Some(due) => drop(timeout_at(due, output.readable()).await),
                None => output.readable().await,
            }
            let last = self.take_in(stream, &output, Intake::Pump).await;
            if self.secrets.is_some() {
                let state = &mut *self.lock().await;
                due = state.masking.as_ref().and_then(|masking| masking.due(stream));
                if due.take_if(|due| last == Read::End || *due <= Instant::now()).is_some() {
                    self.release(state, &[stream]);
                    // The prober has been waiting for this.
                    self.stir.notify_one();
                }
            }
            if last == Read::End {
                return;
            }
        }
    }

    /// Shows what these streams hold back as the possible start of a secret.
    pub(super) fn release(self: &Arc<Self>, state: &mut State, streams: &[Stream]) {
        let mut turn = Turn { ends_at: Instant::now(), fed_bytes: 0, answers: Vec::new() };
        streams.iter().for_each(|stream| state.release(*stream, &mut turn));
        self.report_turn(state, &turn);
    }

    fn report_turn(self: &Arc<Self>, state: &mut State, turn: &Turn) {
        if turn.fed_bytes > 0 {
            self.answer_queries(state, &turn.answers);
            state.last_output = Instant::now();
            self.note_activity(state);
            self.report_masks(state);
            self.report_matches(state);
            self.report_reserve(state);
            self.touch(state);
        }
    }

    /// Takes in all that has been written so far.
    pub(super) async fn drain(self: &Arc<Self>, stream: Stream, output: &Arc<Output>) {
        self.take_in(stream, output, Intake::Drain).await;
    }

    /// Takes turns until nothing is left to read, and returns the last read.
    async fn take_in(self: &Arc<Self>, stream: Stream, output: &Arc<Output>, intake: Intake) -> Read {
        let mut total = 0;
        let mut is_flood = false;
        loop {
            if intake == Intake::Pump {
                self.keep_pace().await;
            }
            let _flooding = if is_flood { Some(self.common.floods.lock().await) } else { None };
            // The lock is held across a turn's reads, so that a pump and a drain cannot put their pieces out of order.
            let state = self.lock().await;
            let is_slow = state.display.is_large() || state.is_slow_to_feed();
            let _flooding = _flooding.filter(|_| !is_slow);
            let output = output.clone();
            let (mut state, (last, turn)) =
                work_on(state, is_slow, move |state| state.take_turn(stream, &output, is_slow)).await;
            if last == Read::End && stream == Stream::Stdout {
                state.output_closed.get_or_insert_with(Instant::now);
            }
            self.report_turn(&mut state, &turn);
            drop(state);
            total = turn.fed_bytes.saturating_add(total);
            if !matches!(last, Read::Data(_)) || (intake == Intake::Drain && total >= DRAIN_BYTES) {
                return last;
            }
            is_flood = !is_slow;
            tokio::task::yield_now().await;
        }
    }

    /// Gives notice of each watch that has matched.
    pub(super) fn report_matches(&self, state: &mut State) {
        let mut matches = Vec::new();
        for watch in std::mem::take(&mut state.watches) {
            match watch.found() {
                Some(found) => matches.push(Change::Matched { text: found.text.clone(), line: found.line.clone() }),
                None => state.watches.push(watch),
            }
        }
        matches.into_iter().for_each(|change| self.announce(state, change));
    }
}

impl State {
    /// Whether its processes have written something that has not been taken in.
    pub fn is_behind(&self) -> bool {
        self.unfed.is_some() || self.tree.iter().flat_map(|tree| &tree.outputs).any(|(_, output)| output.has_unread())
    }

    /// Reads and feeds until nothing is left or the time is up. `Read::Data` means that more may be waiting.
    fn take_turn(&mut self, stream: Stream, output: &Output, is_slow: bool) -> (Read, Turn) {
        let ends_at = Instant::now() + if is_slow { SLOW_TURN } else { TURN };
        let mut turn = Turn { ends_at, fed_bytes: 0, answers: Vec::new() };
        if let Some((stream, bytes)) = self.unfed.take() {
            self.feed(stream, &bytes, &mut turn);
        }
        let last = BUFFER.with_borrow_mut(|buffer| {
            let start = ALIGNMENT - buffer.as_ptr().addr() % ALIGNMENT;
            let buffer = &mut buffer[start..start + READ_BYTES];
            while self.unfed.is_none() && !turn.is_over() {
                let began = Instant::now();
                let read = output.try_read(buffer);
                let Read::Data(length) = read else { return read };
                self.feed(stream, buffer.get(..length).unwrap_or_default(), &mut turn);
                // With no time for another full read, the rest of it would have to be copied aside.
                if length == READ_BYTES && Instant::now() + began.elapsed() > ends_at {
                    break;
                }
            }
            Read::Data(turn.fed_bytes)
        });
        if is_slow && let Display::Live { terminal, .. } = &mut self.display {
            terminal.draw();
        }
        (last, turn)
    }

    fn feed(&mut self, stream: Stream, mut bytes: &[u8], turn: &mut Turn) {
        let is_plain = self.display.terminal().is_none() && !self.is_slow_to_feed();
        let slice_bytes = if is_plain { PIPE_SLICE_BYTES } else { SLOW_SLICE_BYTES };
        // What the other stream wrote first comes first.
        let other = if stream == Stream::Stdout { Stream::Stderr } else { Stream::Stdout };
        if self.masking.as_ref().is_some_and(|masking| masking.holds_by_chance(other)) {
            self.release(other, turn);
        }
        while !bytes.is_empty() && !turn.is_over() {
            let (slice, rest) = bytes.split_at(slice_bytes.min(bytes.len()));
            let shown = self.masking.as_mut().map_or(Cow::Borrowed(slice), |masking| masking.feed(stream, slice));
            self.show(stream, &shown, turn);
            turn.fed_bytes += slice.len();
            bytes = rest;
        }
        self.unfed = (!bytes.is_empty()).then(|| (stream, bytes.to_vec()));
    }

    fn release(&mut self, stream: Stream, turn: &mut Turn) {
        // What is unfed may complete the match.
        let is_behind = self.unfed.as_ref().is_some_and(|(unfed, _)| *unfed == stream);
        let held = self.masking.as_mut().filter(|_| !is_behind).map(|it| it.release(stream)).unwrap_or_default();
        self.show(stream, &held, turn);
        turn.fed_bytes += held.len();
    }

    fn show(&mut self, stream: Stream, bytes: &[u8], turn: &mut Turn) {
        if bytes.is_empty() {
            return;
        }
        self.transcript.feed(stream, bytes);
        if let Display::Live { terminal, paints } = &mut self.display {
            *paints += 1;
            turn.answers.extend(terminal.feed(bytes));
        }
    }

    fn is_slow_to_feed(&self) -> bool {
        self.transcript.has_slow_watch() || self.masking.as_ref().is_some_and(|masking| masking.is_slow())
    }
}

impl Turn {
    /// Every turn gets something done, however late it comes.
    fn is_over(&self) -> bool {
        self.fed_bytes > 0 && Instant::now() >= self.ends_at
    }
}
