//! Puts off drawing plain and coloured lines until someone looks, and never draws those that would scroll off unseen.
//!
//! Skipping is exact. With no scrolling margins, let a CRLF be followed by twice as many newlines as there are rows.
//! The column is 0 after the CRLF, whatever came before. The first half of the newlines bring the cursor to the bottom
//! row, wherever it was, and the second half scroll off every row that existed by then. So of all that came before the
//! CRLF, only the colours that it left on matter.

use std::mem;

use memchr::memmem;

use super::emulator::Emulator;
use crate::lexer::{self, Sink, Token};

/// The most that is put off: many screens' worth, so that nearly all of a flood is skipped.
const MAX_BACKLOG_BYTES: usize = 64 * 1024;

pub struct Backlog {
    pub emulator: Emulator,
    /// Only text, carriage returns and colour changes.
    text: String,
}

impl Sink for Backlog {
    #[inline(always)]
    fn take(&mut self, token: Token<'_>) {
        match token {
            Token::Text(text) => {
                self.emulator.note_printed(text);
                self.text.push_str(text);
            }
            Token::Control(b'\r') => self.text.push('\r'),
            Token::Escape(escape) if escape.ends_with('m') && escape.starts_with("\x1b[") => self.text.push_str(escape),
            _ => {
                self.draw();
                self.emulator.take(token);
            }
        }
        if self.text.len() > MAX_BACKLOG_BYTES {
            self.skip_unseen();
            if self.text.len() > MAX_BACKLOG_BYTES / 2 {
                self.draw();
            }
        }
    }
}

impl Backlog {
    pub fn new(emulator: Emulator) -> Self {
        Self { emulator, text: String::new() }
    }

    /// Brings the emulator up to date.
    pub fn draw(&mut self) {
        if !self.text.is_empty() {
            self.skip_unseen();
            lexer::tokenize(&mem::take(&mut self.text), &mut self.emulator);
        }
    }

    fn skip_unseen(&mut self) {
        let bytes = self.text.as_bytes();
        if self.emulator.margins.is_none()
            && let Some(newline) = memchr::memrchr_iter(b'\n', bytes).nth(2 * self.emulator.rows())
            && let Some(crlf) = memmem::rfind(&bytes[..=newline], b"\r\n")
        {
            let mut escapes = memchr::memrchr_iter(b'\x1b', &bytes[..crlf]);
            let mut first = crlf;
            let mut reset = false;
            // Colours from before the last reset have no effect.
            while !reset && let Some(at) = escapes.next() {
                reset = ["\x1b[0m", "\x1b[m", "\x1b[00m"].iter().any(|form| self.text[at..].starts_with(form));
                first = at;
            }
            lexer::tokenize(&self.text[first..crlf], &mut ColoursOnly(&mut self.emulator));
            self.text.drain(..crlf);
        }
    }
}

struct ColoursOnly<'a>(&'a mut Emulator);

impl Sink for ColoursOnly<'_> {
    fn take(&mut self, token: Token<'_>) {
        if let Token::Escape(_) = token {
            self.0.take(token);
        }
    }
}
