//! A password is held here until Enter, and then goes whole to the prompt that asked for it.
//!
//! Sent key by key, its start would lie in the session's terminal for the shell to read if the prompt timed out.

use std::time::{Duration, Instant};

use meanwhile_tools::Details;

/// These end a password: Enter and Ctrl-D.
const ENDING_KEYS: &[u8] = b"\r\n\x04";

/// These give it up: Ctrl-C, Ctrl-Z and Ctrl-\.
const SIGNAL_KEYS: &[u8] = b"\x03\x1a\x1c";

/// More than any terminal takes as a line, so the session refuses a password that was cut here.
const MAX_HELD_BYTES: usize = 1 << 16;

/// The time that a person needs to notice that a prompt has gone.
const NOTICE: Duration = Duration::from_secs(1);

/// Keys, and the prompt that alone may have them.
pub type Piece = (Vec<u8>, Option<String>);

#[derive(Default)]
pub struct Password {
    /// The secret prompt on the person's screen.
    shown: Option<String>,
    /// The last that they answered, which frames still show for a moment.
    answered: Option<String>,
    /// The prompt at which the held keys were begun.
    begun_at: Option<String>,
    held: Vec<u8>,
    last_key: Option<Instant>,
    /// A prompt that went away untouched, and when. Whoever starts to type just after that still means it.
    lapsed: Option<(String, Instant)>,
}

impl Password {
    pub fn see(&mut self, frame: &Details) {
        let before = self.shown.take();
        self.shown = frame.prompt_id.clone().filter(|_| frame.secret == Some(true));
        let is_untouched = self.begun_at.is_none() && self.last_key.is_none_or(|time| time.elapsed() >= NOTICE);
        if self.shown.is_some() {
            self.lapsed = None;
        } else if let Some(prompt) = before.filter(|_| is_untouched) {
            self.lapsed = Some((prompt, Instant::now()));
        }
    }

    /// What can be sent now, after these keys.
    pub fn take(&mut self, keys: &[u8]) -> Vec<Piece> {
        self.last_key = Some(Instant::now());
        if let Some((prompt, _)) = self.lapsed.take().filter(|(_, time)| time.elapsed() < NOTICE) {
            self.begun_at = Some(prompt);
        }
        let mut pieces = Vec::new();
        let mut plain = Vec::new();
        for &key in keys {
            if self.begun_at.is_none() && self.shown != self.answered {
                self.begun_at.clone_from(&self.shown);
            }
            if self.begun_at.is_none() {
                plain.push(key);
            } else if SIGNAL_KEYS.contains(&key) {
                self.finish();
                plain.push(key);
            } else if ENDING_KEYS.contains(&key) {
                self.held.push(key);
                pieces.extend([(std::mem::take(&mut plain), None), self.finish()]);
            } else if self.held.len() < MAX_HELD_BYTES {
                self.held.push(key);
            }
        }
        pieces.push((plain, None));
        pieces.retain(|(keys, _)| !keys.is_empty());
        pieces
    }

    /// The prompt may still be there after a refusal, and then the next try needs holding too.
    pub fn note_refusal(&mut self) {
        self.answered = None;
    }

    fn finish(&mut self) -> Piece {
        self.answered = self.begun_at.take();
        (std::mem::take(&mut self.held), self.answered.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_a_prompt() -> Password {
        let mut frame = Details::default();
        frame.prompt_id = Some("first".into());
        frame.secret = Some(true);
        let mut password = Password::default();
        password.see(&frame);
        password
    }

    #[test]
    fn keys_after_a_password_or_an_interrupt_go_at_once() {
        assert_eq!(at_a_prompt().take(b"pw\rls"), [(b"pw\r".into(), Some("first".into())), (b"ls".into(), None)]);
        assert_eq!(at_a_prompt().take(b"pw\x03ls"), [(b"\x03ls".into(), None)]);
    }

    #[test]
    fn a_password_begun_just_after_its_prompt_went_is_still_for_that_prompt() {
        let mut password = at_a_prompt();
        password.see(&Details::default());
        assert_eq!(password.take(b"pw\r"), [(b"pw\r".into(), Some("first".into()))]);
        assert_eq!(password.take(b"l"), [(b"l".into(), None)]);
    }
}
