//! Output that has not been polled. Nothing is given twice, except an unfinished line that was rewritten.

use serde::{Deserialize, Serialize};

use super::excerpt::{self, Excerpt};
use super::store::charged_stream;
use super::{Stream, Transcript};
use crate::text::count_chars;

/// How far polls have come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Polled {
    /// Never past the start of the unfinished line.
    pub position: u64,
    /// The unfinished line as the last poll gave it.
    pub shown: String,
}

impl Polled {
    /// Takes note of the final form of the line that was unfinished.
    pub fn settle(&mut self, line: &str) {
        if !self.shown.is_empty() {
            *self = Self { position: self.next(line), shown: String::new() };
        }
    }

    /// Where the next poll starts, now that the line which was unfinished reads `line`.
    fn next(&self, line: &str) -> u64 {
        let still_shown = if line.starts_with(&self.shown) { count_chars(&self.shown) } else { 0 };
        self.position.saturating_add(still_shown as u64)
    }
}

impl Transcript {
    /// Whether a poll would give anything.
    pub fn has_unpolled(&self) -> bool {
        self.polled.next(self.line.text()) < self.produced_chars()
    }

    /// Consumes the output not yet polled. Beyond `max` characters it gives the start and the end.
    pub fn poll(&mut self, max: usize) -> Excerpt {
        let excerpt = self.peek(max);
        self.polled = Polled { position: self.store.end(), shown: self.line.text().to_owned() };
        excerpt
    }

    /// What [`poll`](Self::poll) would give, without consuming it.
    pub fn peek(&self, max: usize) -> Excerpt {
        let unpolled = self.polled.next(self.line.text())..self.produced_chars();
        let mut fragments = Vec::new();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let line = Some(self.line_fragment()).filter(|line| charged_stream(line.writers) == stream);
            let start = self.store.pending_from(stream, line.map_or(0, |line| line.chars)).max(unpolled.start);
            fragments.extend(self.store.recent(stream, start..unpolled.end));
            fragments.extend(line.and_then(|line| line.clip(start..unpolled.end)));
        }
        fragments.sort_by_key(|fragment| fragment.start);
        Excerpt::new(&excerpt::fit(fragments, max / 2, max), unpolled, self.dropped())
    }

    /// The last `chars` characters not yet polled, without consuming them.
    pub fn unpolled_tail(&self, chars: usize) -> String {
        self.tail_from(self.polled.next(self.line.text()), chars)
    }
}
