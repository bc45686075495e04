//! A session's input. Sending never blocks, and no byte is lost without a word: it is delivered, refused, or counted.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;

use meanwhile_proc::{Input, TerminalMode};
use tokio::task::AbortHandle;

use super::Session;
use super::state::State;
use crate::error::Error;

/// Input held for a program that does not read it.
const MAX_QUEUED_BYTES: usize = 16 << 20;

/// A program that lets this much input pile up is not reading the answers to its queries either.
const MAX_QUEUED_FOR_ANSWERS: usize = 64 << 10;

pub(super) struct Stdin {
    /// Absent when it is `/dev/null`, or has been closed.
    input: Option<Arc<Input>>,
    queue: VecDeque<u8>,
    /// The task that delivers the queue, while there is one.
    writer: Option<AbortHandle>,
    /// Whether the pipe closes once the queue is delivered.
    ending: bool,
    /// Whether it was ever more than `/dev/null`.
    was_open: bool,
    /// The length of the line that has been typed but not entered.
    open_line: usize,
    /// Queued bytes that the program never took.
    pub undelivered: usize,
}

impl Stdin {
    pub(super) fn new(input: Option<Input>) -> Self {
        let was_open = input.is_some();
        let input = input.map(Arc::new);
        Self { input, was_open, queue: VecDeque::new(), writer: None, ending: false, open_line: 0, undelivered: 0 }
    }

    pub fn input(&self) -> Option<&Arc<Input>> {
        self.input.as_ref()
    }

    pub fn is_open(&self) -> bool {
        !self.ending && self.input.as_ref().is_some_and(|input| !input.is_closed())
    }

    pub fn was_open(&self) -> bool {
        self.was_open
    }

    fn why_closed(&self) -> Error {
        if self.was_open { Error::StdinClosed } else { Error::NoStdin }
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Whether the program has taken all that was sent.
    pub fn is_taken(&self) -> bool {
        self.queue.is_empty() && self.input.as_ref().is_none_or(|input| input.unread() == 0)
    }

    pub fn mode(&self) -> Option<TerminalMode> {
        self.input.as_ref()?.terminal_mode()
    }

    /// Whether a line is being read without being shown, as a password is.
    pub fn is_secret(&self) -> bool {
        self.mode().is_some_and(|mode| mode.canonical && !mode.echo)
    }

    pub(super) fn close(&mut self) {
        self.undelivered += std::mem::take(&mut self.queue).len();
        self.input = None;
        self.writer.take().inspect(|writer| writer.abort());
    }

    /// After a send that met a closed input, says how many of its bytes went. Its caller is told of the rest, so only
    /// what was queued before it counts as undelivered.
    fn take_back(&mut self, lost_before: usize, bytes: usize, marks: usize) -> usize {
        let unsent = self.undelivered.saturating_sub(lost_before).min(bytes + marks);
        self.undelivered -= unsent;
        bytes.min(bytes + marks - unsent)
    }

    /// Writes as much of the queue as fits, and says whether the program can still read.
    fn flush(&mut self) -> bool {
        let Some(input) = &self.input else { return false };
        while !self.queue.is_empty() {
            match input.try_write(self.queue.as_slices().0) {
                Ok(written) if written > 0 => drop(self.queue.drain(..written)),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return false,
                _ => return true,
            }
        }
        self.queue.shrink_to_fit();
        if self.ending {
            self.input = None;
        }
        true
    }

    /// The length of the open line after these bytes. A terminal in line mode would silently cut a longer one.
    fn open_line_after(&self, bytes: &[u8], mode: TerminalMode) -> Result<usize, Error> {
        const INTERRUPT: u8 = 0x03;
        const KILL_LINE: u8 = 0x15;
        const ERASE: u8 = 0x7f;
        let mut length = self.open_line;
        for &byte in bytes {
            length = match byte {
                b'\n' | b'\r' | INTERRUPT | KILL_LINE => 0,
                ERASE => length.saturating_sub(1),
                _ if byte == mode.eof => 0,
                _ => length + 1,
            };
            if length > mode.line_limit {
                return Err(Error::LineTooLong { limit: mode.line_limit });
            }
        }
        Ok(length)
    }
}

impl Session {
    /// Takes the bytes whole, unless the program closes its input meanwhile, and returns how many were delivered at once.
    pub(super) fn send(self: &Arc<Self>, state: &mut State, bytes: &[u8], eof: bool) -> Result<usize, Error> {
        let stdin = &mut state.stdin;
        if !stdin.is_open() {
            return Err(stdin.why_closed());
        }
        if stdin.queue.len() + bytes.len() > MAX_QUEUED_BYTES {
            return Err(Error::QueueFull { queued: stdin.queue.len() });
        }
        let mode = stdin.mode();
        stdin.open_line = match mode {
            Some(mode) if mode.canonical => stdin.open_line_after(bytes, mode)?,
            _ => 0,
        };
        // A terminal cannot be half closed. Its end-of-file character ends the input only at the start of a line.
        let marks = match mode {
            Some(mode) if eof => vec![mode.eof; if std::mem::take(&mut stdin.open_line) > 0 { 2 } else { 1 }],
            _ => Vec::new(),
        };
        stdin.ending = eof && mode.is_none();
        stdin.queue.extend(bytes);
        stdin.queue.extend(&marks);
        let lost_before = stdin.undelivered;
        if !self.deliver(stdin) {
            return Err(match stdin.take_back(lost_before, bytes.len(), marks.len()) {
                0 => stdin.why_closed(),
                sent => Error::CutOff { sent, of: bytes.len() },
            });
        }
        let written = bytes.len().saturating_sub(stdin.queue.len().saturating_sub(marks.len()));
        state.note_turn(bytes, eof);
        state.note_input(bytes);
        self.note_activity(state);
        Ok(written)
    }

    /// Sends the terminal's answers to a program's queries.
    pub(super) fn answer_queries(self: &Arc<Self>, state: &mut State, answers: &[u8]) {
        if !answers.is_empty() && state.stdin.queue.len() < MAX_QUEUED_FOR_ANSWERS {
            state.stdin.queue.extend(answers);
            self.deliver(&mut state.stdin);
        }
    }

    /// Writes what fits now, and leaves the rest to a task. Says whether the program can still read.
    fn deliver(self: &Arc<Self>, stdin: &mut Stdin) -> bool {
        if !stdin.flush() {
            stdin.close();
            return false;
        }
        if let Some(input) = stdin.input.clone().filter(|_| !stdin.queue.is_empty() && stdin.writer.is_none()) {
            stdin.writer = Some(tokio::spawn(self.clone().write_queue(input)).abort_handle());
        }
        true
    }

    async fn write_queue(self: Arc<Self>, input: Arc<Input>) {
        loop {
            input.writable().await;
            {
                let mut state = self.lock().await;
                if !state.stdin.flush() {
                    state.stdin.close();
                }
                self.note_activity(&mut state);
                if state.stdin.queue.is_empty() {
                    state.stdin.writer = None;
                    return;
                }
            }
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_send_that_is_cut_off_counts_what_went_and_keeps_earlier_losses() {
        // Of 10 bytes and one end-of-file mark, after an earlier loss of 5.
        let cut_off = |left_in_queue| {
            let mut stdin = Stdin { undelivered: 5, queue: vec![0; left_in_queue].into(), ..Stdin::new(None) };
            stdin.close();
            (stdin.take_back(5, 10, 1), stdin.undelivered)
        };
        assert_eq!([1, 4, 11, 14].map(cut_off), [(10, 5), (7, 5), (0, 5), (0, 8)]);
    }
}
