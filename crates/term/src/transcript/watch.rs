//! Patterns that wait for output. A watch sees cleaned text as it arrives, before any cap drops it.

use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use serde::{Deserialize, Serialize};

use super::{Bookmark, Transcript};
use crate::pattern::{self, Pattern};
use crate::text::{common_prefix, count_chars, split_chars, split_last_line};

/// How much earlier text a match can reach back into, across reads.
const LOOK_BACK_BYTES: usize = 4096;
/// Unscanned text is scanned at this size even within one read, which bounds a watch's memory.
const MAX_WINDOW_BYTES: usize = 64 * 1024;
/// A longer line is no progress bar, and scanning it before each edit would be slow.
const MAX_FRAME_BYTES: usize = 1024;
/// How much of its line is quoted before a match.
const LEAD_BYTES: usize = 250;

/// What a pattern matched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    /// The text, cut to 500 characters.
    pub text: String,
    /// The lines that it is on, as far as they had been printed, cut likewise.
    pub line: String,
    /// Where it ends.
    pub end: Bookmark,
}

/// A pattern that is being looked for. Dropping it ends the search.
#[derive(Debug)]
pub struct Watch(Arc<OnceLock<Match>>);

impl Watch {
    /// The first text that matched, cut to 500 characters.
    pub fn matched(&self) -> Option<&str> {
        self.found().map(|found| found.text.as_str())
    }

    /// The first match.
    pub fn found(&self) -> Option<&Match> {
        self.0.get()
    }
}

impl Transcript {
    /// Starts to look for `pattern` in what follows the bookmark and is still held, and in all that is to come. At the
    /// end of the unfinished line `$` matches too, so that prompts can be found.
    ///
    /// There is no watch if `has_time` says no before the held text has been looked through.
    pub fn watch(&mut self, pattern: Pattern, since: &Bookmark, has_time: impl Fn() -> bool) -> Option<Watch> {
        let start = self.first_change(since).min(self.store.end());
        let seen = if start < self.store.end() {
            String::new()
        } else {
            split_chars(&since.shown, start.saturating_sub(since.position) as usize).1.to_owned()
        };
        let watch = Watch(Arc::default());
        let mut scanner =
            Scanner { pattern, window: String::new(), from: 0, position: start, seen, found: Arc::downgrade(&watch.0) };
        scanner.restart(self.starts_line(start));
        let mut position = start;
        for fragment in self.store.held(start..u64::MAX) {
            if !has_time() {
                return None;
            }
            if fragment.start > position {
                scanner.scan("", false);
                scanner.restart(self.starts_line(fragment.start));
                scanner.position = fragment.start;
            }
            scanner.push(fragment.text);
            position = fragment.end();
        }
        scanner.scan(&self.open_text().concat(), true);
        self.watches.0.retain(Scanner::is_looking);
        self.watches.0.push(scanner);
        Some(watch)
    }

    /// Whether feeding it runs a pattern that may be slow.
    pub fn has_slow_watch(&self) -> bool {
        self.watches.0.iter().any(|scanner| scanner.is_looking() && !scanner.pattern.is_quick())
    }
}

#[derive(Debug, Default)]
pub struct Watches(Vec<Scanner>);

impl Watches {
    /// Takes text on its way to the store.
    pub fn push(&mut self, text: &str) {
        self.0.iter_mut().for_each(|scanner| scanner.push(text));
    }

    /// Looks at all that has arrived, up to the end of the `open` text, which can still change.
    pub fn scan(&mut self, open: [&str; 3]) {
        if !self.0.is_empty() {
            let open = open.concat();
            self.0.iter_mut().for_each(|scanner| scanner.scan(&open, true));
            self.0.retain(Scanner::is_looking);
        }
    }

    /// Looks at a line that may be about to be redrawn, so that a frame counts even if a read holds several.
    pub fn scan_frame<'a>(&mut self, line: &str, open: impl Fn() -> [&'a str; 3]) {
        if (1..=MAX_FRAME_BYTES).contains(&line.len()) {
            for scanner in self.0.iter_mut().filter(|scanner| scanner.is_looking()) {
                // A line that matches but does not count could otherwise be scanned again at every move.
                if scanner.pattern.0.is_match(line) && !scanner.has_seen(line) {
                    scanner.scan(&open().concat(), true);
                }
            }
        }
    }
}

#[derive(Debug)]
struct Scanner {
    pattern: Pattern,
    /// The newest stored text.
    window: String,
    /// Where in the window a match may start. What comes before only tells whether a line starts there.
    from: usize,
    /// The position of the window's end.
    position: u64,
    /// The text after the window as it was before the watch. It counts only from a line that is rewritten.
    seen: String,
    found: Weak<OnceLock<Match>>,
}

impl Scanner {
    fn is_looking(&self) -> bool {
        self.found.upgrade().is_some_and(|found| found.get().is_none())
    }

    fn has_seen(&self, line: &str) -> bool {
        self.seen.split('\n').any(|seen| seen == line)
    }

    fn restart(&mut self, at_line_start: bool) {
        self.window = String::from(if at_line_start { "\n" } else { " " });
        self.from = self.window.len();
    }

    fn push(&mut self, text: &str) {
        if self.is_looking() {
            self.from = self.start_with(text);
            self.seen = self.seen.strip_prefix(text).unwrap_or_default().to_owned();
            self.window.push_str(text);
            self.position = self.position.saturating_add(count_chars(text) as u64);
            if self.window.len() > MAX_WINDOW_BYTES {
                self.scan("", false);
            }
        }
    }

    /// Where a match may start once `text` is added to the window.
    fn start_with(&self, text: &str) -> usize {
        let same =
            if text.starts_with(&self.seen) { &self.seen } else { split_last_line(common_prefix(&self.seen, text)).0 };
        if same.is_empty() { self.from } else { self.window.len() + same.len() }
    }

    /// The match at this place in the window, of which `stored` bytes can no longer change.
    fn describe(&self, found: Range<usize>, stored: usize) -> Match {
        let window = &self.window;
        let text = &window[found.clone()];
        let lead = split_last_line(&window[..found.start]).1;
        let lead = &lead[lead.ceil_char_boundary(lead.len().saturating_sub(LEAD_BYTES))..];
        let last = found.end - usize::from(text.ends_with('\n'));
        let line_end = window[last..].find('\n').map_or(window.len(), |length| last + length);
        let line = pattern::quote(window[found.start - lead.len()..line_end].trim()).to_owned();
        let stored_after = count_chars(&window[found.end.min(stored)..stored]) as u64;
        let shown = window[stored..found.end.max(stored)].to_owned();
        let end = Bookmark { position: self.position.saturating_sub(stored_after), shown, ..Bookmark::default() };
        Match { text: pattern::quote(text).to_owned(), line, end }
    }

    /// Unless `at_end`, more text follows at once, so the end of the window is not the end of a line.
    fn scan(&mut self, line: &str, at_end: bool) {
        if !self.is_looking() {
            return;
        }
        let stored = self.window.len();
        let from = self.start_with(line);
        self.window.push_str(line);
        let end = self.window.len();
        let found = self.pattern.0.find_at(&self.window, from).filter(|found| {
            // A match that touches a false end is found again later, unless it is too long to be looked back on.
            found.start() < end && (at_end || found.end() < end || found.len() >= LOOK_BACK_BYTES / 2)
        });
        if let Some(found) = found {
            let _ = self.found.upgrade().map(|slot| slot.set(self.describe(found.range(), stored)));
            self.window = String::new();
            return;
        }
        self.window.truncate(stored);
        let excess = self.window.floor_char_boundary(stored.saturating_sub(LOOK_BACK_BYTES));
        self.window.drain(..excess);
        self.from = self.from.saturating_sub(excess).max(self.window.ceil_char_boundary(1));
    }
}
