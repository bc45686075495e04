//! A password is held here until Enter, and then goes whole to the prompt that asked for it.
//!
//! Sent key by key, its start would lie in the session's terminal for the shell to read if the prompt timed out.

use meanwhile_tools::Details;

/// These end a password: Enter and Ctrl-D.
const ENDING_KEYS: &[u8] = b"\r\n\x04";

/// These give it up: Ctrl-C, Ctrl-Z and Ctrl-\.
const SIGNAL_KEYS: &[u8] = b"\x03\x1a\x1c";

/// More than any terminal takes as a line, so the session refuses a password that was cut here.
const MAX_HELD_BYTES: usize = 1 << 16;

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
}

impl Password {
    pub fn see(&mut self, frame: &Details) {
        self.shown = frame.prompt_id.clone().filter(|_| frame.secret == Some(true));
    }

    /// What can be sent now, after these keys.
    pub fn take(&mut self, keys: &[u8]) -> Vec<Piece> {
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
