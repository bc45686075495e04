//! From a command's pipes or terminal into its transcript and screen.

use std::cell::RefCell;
use std::sync::Arc;

use meanwhile_proc::{Output, Read};
use meanwhile_term::{Screen, Stream, Terminal};
use tokio::time::Instant;

use super::{Session, State};
use crate::notice::{Event, EventKind, Notice};

/// Read before other work gets its turn: well under a millisecond of cleaning.
const TURN_BYTES: usize = 256 << 10;

/// More than any pipe holds, so a drain gets all that the shell wrote, but does not follow a leftover for ever.
const DRAIN_BYTES: usize = 2 << 20;

/// On some AMD processors the kernel copies at half speed to 16 bytes past a page's start, where `malloc` puts it.
const ALIGNMENT: usize = 64;

thread_local! {
    /// Shared by all sessions, so that a quiet one costs no buffer.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; ALIGNMENT + TURN_BYTES]);
}

/// A session's terminal.
pub(crate) enum Display {
    /// It runs on pipes.
    None,
    Live {
        terminal: Box<Terminal>,
        /// Whether it has been drawn on since a result last showed it.
        redrawn: bool,
    },
    /// How it looked when its last process ended.
    Last(Screen),
}

impl Display {
    pub(super) fn live(terminal: Terminal) -> Self {
        Self::Live { terminal: Box::new(terminal), redrawn: false }
    }

    pub fn terminal(&self) -> Option<&Terminal> {
        match self {
            Self::Live { terminal, .. } => Some(terminal),
            Self::None | Self::Last(_) => None,
        }
    }

    pub fn screen(&self) -> Option<Screen> {
        match self {
            Self::None => None,
            Self::Live { terminal, .. } => Some(terminal.screen()),
            Self::Last(screen) => Some(screen.clone()),
        }
    }

    /// The screen, while a full-screen program draws on it and so keeps out of the transcript.
    pub fn full_screen(&self) -> Option<Screen> {
        self.terminal().filter(|terminal| terminal.alternate_screen()).map(Terminal::screen)
    }

    pub fn has_news(&self) -> bool {
        matches!(self, Self::Live { terminal, redrawn: true } if terminal.alternate_screen())
    }

    pub fn mark_seen(&mut self) {
        if let Self::Live { redrawn, .. } = self {
            *redrawn = false;
        }
    }
}

impl Session {
    pub(super) async fn pump(self: Arc<Self>, stream: Stream, output: Arc<Output>) {
        loop {
            output.readable().await;
            match self.read(stream, &output, TURN_BYTES) {
                Read::Data(_) => tokio::task::yield_now().await,
                Read::Empty => {}
                Read::End => return,
            }
        }
    }

    /// Takes in all that has been written so far.
    pub(super) fn drain(self: &Arc<Self>, stream: Stream, output: &Output) {
        self.read(stream, output, DRAIN_BYTES);
    }

    /// Reads until nothing is left or the budget is spent, and returns the last read.
    fn read(self: &Arc<Self>, stream: Stream, output: &Output, budget: usize) -> Read {
        // Held across the reads, so that a pump and a drain cannot put their pieces out of order.
        let mut state = self.lock();
        let mut total = 0;
        let last = BUFFER.with_borrow_mut(|buffer| {
            let start = ALIGNMENT - buffer.as_ptr().addr() % ALIGNMENT;
            let buffer = &mut buffer[start..start + TURN_BYTES];
            loop {
                let read = output.try_read(buffer);
                let Read::Data(length) = read else { break read };
                self.take_in(&mut state, stream, buffer.get(..length).unwrap_or_default());
                total += length;
                if total >= budget {
                    break read;
                }
            }
        });
        if last == Read::End && stream == Stream::Stdout {
            state.output_closed.get_or_insert_with(Instant::now);
        }
        if total > 0 {
            state.last_output = Instant::now();
            self.note_activity(&mut state);
            self.report_matches(&mut state);
            self.touch(&mut state);
        }
        last
    }

    fn take_in(self: &Arc<Self>, state: &mut State, stream: Stream, bytes: &[u8]) {
        state.transcript.feed(stream, bytes);
        if let Display::Live { terminal, redrawn } = &mut state.display {
            *redrawn = true;
            let answers = terminal.feed(bytes);
            self.answer_queries(state, &answers);
        }
    }

    /// Turns each `watch` that has matched into an event.
    pub fn report_matches(&self, state: &mut State) {
        for watch in std::mem::take(&mut state.watches) {
            let Some(text) = state.transcript.matched(watch).map(str::to_owned) else {
                state.watches.push(watch);
                continue;
            };
            state.transcript.unwatch(watch);
            let event = Event::about(&self.facts.details(), EventKind::Match, &format!("printed {text:?}."));
            (self.listener)(Notice::Event(Event { matched: Some(text), ..event }.into()));
        }
    }

    /// Gives up all that a session without processes has no use for.
    pub(super) fn wind_up(&self, state: &mut State) {
        state.transcript.finish();
        self.report_matches(state);
        state.display = state.display.screen().map_or(Display::None, Display::Last);
        state.stdin.close();
        state.tree = None;
    }
}
