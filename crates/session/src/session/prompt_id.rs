//! Names the prompt that a program waits at, so that input can say which one it answers.
//!
//! The probe's own count of prompts will not do: it grows with every key and every line of output.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use meanwhile_proc::evidence::Reading;
use meanwhile_term::Terminal;

use super::state::State;
use crate::error::{Error, Gone};

/// Enter, and the keys that interrupt, end input, suspend and quit.
const ENDING_KEYS: &[u8] = b"\r\n\x03\x04\x1a\x1c";

#[derive(Default)]
pub(super) struct Turns {
    /// How often a prompt has been answered or interrupted.
    ended: u64,
    /// The prompt at which keys have been typed since. Their echo does not make it another.
    begun: Option<PromptId>,
}

#[derive(Clone, Copy, PartialEq)]
struct PromptId {
    turn: u64,
    is_secret: bool,
    /// The hash of its text.
    words: u32,
    lines_above: u64,
}

impl Turns {
    pub fn end(&mut self) {
        self.ended += 1;
        self.begun = None;
    }
}

impl PromptId {
    fn parse(text: &str) -> Option<Self> {
        let (turn, rest) = text.split_once(['p', 's'])?;
        let (lines_above, words) = rest.split_once('-')?;
        Some(Self {
            turn: turn.parse().ok()?,
            is_secret: text.contains('s'),
            words: u32::from_str_radix(words, 16).ok()?,
            lines_above: lines_above.parse().ok()?,
        })
    }
}

impl fmt::Display for PromptId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}-{:x}", self.turn, if self.is_secret { 's' } else { 'p' }, self.lines_above, self.words)
    }
}

impl State {
    /// The id of its prompt. A program that only listens, or reads without a word, has none.
    pub fn prompt_id(&self) -> Option<String> {
        let id = self.current_prompt();
        (self.turns.begun == Some(id) || self.is_prompting()).then(|| id.to_string())
    }

    /// Takes account of input, before the program can have reacted to it.
    pub fn note_turn(&mut self, bytes: &[u8], eof: bool) {
        if eof || bytes.iter().any(|byte| ENDING_KEYS.contains(byte)) {
            self.turns.end();
        } else if self.is_prompting() {
            self.turns.begun = Some(self.current_prompt());
        }
    }

    /// Whether keys are being typed to a program that wakes for each. That it does not read just then says nothing.
    pub fn is_taking_keys(&self) -> bool {
        self.turns.begun.is_some_and(|begun| !begun.is_secret && begun == self.current_prompt())
    }

    /// Fails if this prompt has gone. The terminal is asked now, so a password never follows the return of the echo.
    pub fn check_prompt(&self, id: &str) -> Result<(), Error> {
        let meant = PromptId::parse(id).ok_or(Error::PromptGone(Gone::NeverWas))?;
        let now = self.current_prompt();
        // A program that works beside its prompt may print below it, and draw it again.
        let is_replaced = match self.reading() {
            Reading::Blocked => meant != now,
            _ => meant.words != now.words && self.question().is_some(),
        };
        let gone = if meant.is_secret && !now.is_secret {
            Gone::NoLongerSecret
        } else if meant.turn != now.turn {
            Gone::Answered
        } else if is_replaced || meant.is_secret != now.is_secret {
            Gone::Replaced
        } else if self.reading() == Reading::None && self.is_probed() && !self.is_taking_keys() {
            Gone::NotReading
        } else {
            return Ok(());
        };
        Err(Error::PromptGone(gone))
    }

    fn is_prompting(&self) -> bool {
        let has_words = || !self.display.is_full_screen() && !self.cursor_line().trim().is_empty();
        self.stdin.is_secret() || self.question().is_some() || (self.reading() == Reading::Blocked && has_words())
    }

    fn current_prompt(&self) -> PromptId {
        let is_secret = self.stdin.is_secret();
        let has_open_line = !self.transcript.unfinished_line().is_empty();
        let lines_above = self.transcript.total_lines().saturating_sub(has_open_line.into());
        let begun = self.turns.begun.filter(|begun| (begun.is_secret, begun.lines_above) == (is_secret, lines_above));
        begun.unwrap_or_else(|| {
            let mut words = DefaultHasher::new();
            self.question().map_or_else(|| self.cursor_line(), |question| question.line).trim().hash(&mut words);
            PromptId { turn: self.turns.ended, is_secret, words: words.finish() as u32, lines_above }
        })
    }

    pub fn cursor_line(&self) -> String {
        self.display.terminal().map_or_else(|| self.transcript.unfinished_line(), Terminal::cursor_line)
    }
}
