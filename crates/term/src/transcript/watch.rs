//! Patterns that wait for output. A watch sees cleaned text as it arrives, before any cap drops it.

use super::Transcript;
use crate::pattern::{self, Pattern};

/// How much earlier text a match can reach back into, across reads.
const LOOK_BACK_BYTES: usize = 4096;
/// Unscanned text is scanned at this size even within one read, which bounds a watch's memory.
const MAX_WINDOW_BYTES: usize = 64 * 1024;
/// A longer line is no progress bar, and scanning it before each edit would be slow.
const MAX_FRAME_BYTES: usize = 1024;

/// Which output a watch looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    /// What has not been polled and is still held, and all that follows.
    Unpolled,
    /// Only what follows.
    Now,
}

/// Names a watch on one transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(u64);

impl Transcript {
    /// Starts to look for `pattern`. At the end of the unfinished line `$` matches too, so that prompts can be found.
    pub fn watch(&mut self, pattern: Pattern, since: Since) -> WatchId {
        let id = WatchId(self.watches.started);
        let (start, seen) = match since {
            Since::Unpolled => (self.polled.position, self.polled.shown.clone()),
            Since::Now => (self.store.end(), self.line.text().to_owned()),
        };
        let mut watch = Watch { id, pattern, window: String::new(), from: 0, seen, found: None };
        watch.restart(self.starts_line(start));
        let mut position = start;
        for fragment in self.store.held(start) {
            if fragment.start > position {
                watch.scan("", false);
                watch.restart(self.starts_line(fragment.start));
            }
            watch.push(fragment.text);
            position = fragment.end();
        }
        watch.scan(self.line.text(), true);
        self.watches.started += 1;
        self.watches.all.push(watch);
        id
    }

    /// The first text that the watch matched, cut to 500 characters.
    pub fn matched(&self, id: WatchId) -> Option<&str> {
        self.watches.all.iter().find(|watch| watch.id == id)?.found.as_deref()
    }

    /// Ends a watch, matched or not.
    pub fn unwatch(&mut self, id: WatchId) {
        self.watches.all.retain(|watch| watch.id != id);
    }
}

#[derive(Debug, Default)]
pub struct Watches {
    all: Vec<Watch>,
    started: u64,
}

impl Watches {
    /// Takes text on its way to the store.
    pub fn push(&mut self, text: &str) {
        self.all.iter_mut().for_each(|watch| watch.push(text));
    }

    /// Looks at all that has arrived, up to the end of the unfinished `line`.
    pub fn scan(&mut self, line: &str) {
        self.all.iter_mut().for_each(|watch| watch.scan(line, true));
    }

    /// Looks at a line that may be about to be redrawn, so that a frame counts even if a read holds several.
    pub fn scan_frame(&mut self, line: &str) {
        if (1..=MAX_FRAME_BYTES).contains(&line.len()) {
            for watch in self.all.iter_mut().filter(|watch| watch.found.is_none()) {
                if watch.pattern.0.is_match(line) {
                    watch.scan(line, true);
                }
            }
        }
    }
}

#[derive(Debug)]
struct Watch {
    id: WatchId,
    pattern: Pattern,
    /// The newest stored text.
    window: String,
    /// Where in the window a match may start. What comes before only tells whether a line starts there.
    from: usize,
    /// The unfinished line as it was before the watch. It counts only if it is rewritten.
    seen: String,
    found: Option<String>,
}

impl Watch {
    fn restart(&mut self, at_line_start: bool) {
        self.window = String::from(if at_line_start { "\n" } else { " " });
        self.from = self.window.len();
    }

    fn push(&mut self, text: &str) {
        if self.found.is_none() {
            self.from = self.start_with(text);
            self.seen.clear();
            self.window.push_str(text);
            if self.window.len() > MAX_WINDOW_BYTES {
                self.scan("", false);
            }
        }
    }

    /// Where a match may start once `line` is added to the window.
    fn start_with(&self, line: &str) -> usize {
        if !self.seen.is_empty() && line.starts_with(&self.seen) {
            self.window.len() + self.seen.len()
        } else {
            self.from
        }
    }

    /// Unless `at_end`, more text follows at once, so the end of the window is not the end of a line.
    fn scan(&mut self, line: &str, at_end: bool) {
        if self.found.is_some() {
            return;
        }
        let (stored, from) = (self.window.len(), self.start_with(line));
        self.window.push_str(line);
        let end = self.window.len();
        let found = self.pattern.0.find_at(&self.window, from).filter(|found| {
            // A match that touches a false end is found again later, unless it is too long to be looked back on.
            found.start() < end && (at_end || found.end() < end || found.len() >= LOOK_BACK_BYTES / 2)
        });
        if let Some(found) = found {
            self.found = Some(pattern::quote(found.as_str()).to_owned());
            self.window = String::new();
            return;
        }
        self.window.truncate(stored);
        let excess = self.window.floor_char_boundary(stored.saturating_sub(LOOK_BACK_BYTES));
        self.window.drain(..excess);
        self.from = self.from.saturating_sub(excess).max(self.window.ceil_char_boundary(1));
    }
}
