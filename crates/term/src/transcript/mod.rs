//! A command's output as text: cleaned, capped, and read by polling, paging, searching or watching.
//!
//! Bytes pass through the lexer and `clean` into the cursor's `line`, on a terminal into the `rows` around it, and from
//! there into the `store`, where text no longer changes. A *position* counts the characters before it, dropped ones
//! included, so stored positions and line numbers never shift.

mod block;
mod bulk;
mod clean;
mod cut;
mod excerpt;
mod follow;
mod fragment;
mod line;
mod overwrites;
mod page;
mod passages;
mod piece;
mod reserve;
mod rows;
mod search;
mod selection;
mod shown;
mod signs;
mod store;
mod suspects;
mod unread;
mod watch;
mod window;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::cut::{ERROR_LINE_CHARS, ErrorLine, MAX_ERROR_LINES};
pub use self::excerpt::Excerpt;
pub use self::page::Page;
pub use self::search::{Query, Search};
pub use self::shown::Shown;
pub use self::unread::Bookmark;
pub use self::watch::{Match, Watch};
pub use self::window::{Focus, Row, Window};
use self::{clean::Cleaner, fragment::Fragment, line::Line, store::Store, watch::Watches};
use self::{overwrites::Overwrites, rows::Rows};
use crate::lexer::Lexer;
use crate::text::{count_chars, count_newlines};

/// Input is cleaned in blocks that stay in the processor's cache from one pass to the next.
const BLOCK_BYTES: usize = 64 * 1024;

/// Where output came from. A pty has only `Stdout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Which streams wrote to a line, indexed by [`Stream`]. Both can, as on a terminal.
type Writers = [bool; 2];

/// A terminal has one stream.
const ON_SCREEN: Writers = [true, false];

/// A terminal's columns and rows, until it is resized.
const USUAL_SIZE: (u16, u16) = (120, 30);

/// The output of one command, as a person would have seen it.
///
/// Serializing keeps the text of one that has finished. It leaves out watches.
#[derive(Debug, Serialize, Deserialize)]
pub struct Transcript {
    store: Store,
    line: Line,
    on_terminal: bool,
    alternate_screen: bool,
    /// Control characters so far, and sequences that are not UTF-8.
    controls: u64,
    invalid: u64,
    overwrites: Overwrites,
    /// How often the cursor has gone up, and the position of the line that it last went up to.
    repaints: u64,
    frame_start: u64,
    #[serde(skip)]
    rows: Rows,
    #[serde(skip)]
    lexers: [Lexer; 2],
    #[serde(skip)]
    watches: Watches,
}

impl Transcript {
    /// Retains the first tenth and the newest nine tenths of `retained_chars`, and for polls the newest
    /// `pending_chars` of each stream. With `on_terminal`, what is drawn on the alternate screen is left out.
    pub fn new(retained_chars: usize, pending_chars: usize, on_terminal: bool) -> Self {
        let mut transcript = Self {
            store: Store::new(retained_chars as u64, pending_chars as u64),
            line: Line::default(),
            on_terminal,
            alternate_screen: false,
            controls: 0,
            invalid: 0,
            overwrites: Overwrites::default(),
            repaints: 0,
            frame_start: 0,
            rows: Rows::default(),
            lexers: Default::default(),
            watches: Watches::default(),
        };
        transcript.resize(USUAL_SIZE.0, USUAL_SIZE.1);
        transcript
    }

    /// Takes the size of its terminal, which decides where a move of the cursor leads.
    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.rows.resize(cols.into(), if self.on_terminal { rows.max(1).into() } else { 0 });
    }

    /// A copy to read, with what serializing would keep.
    pub fn copy(&self) -> Self {
        Self {
            store: self.store.clone(),
            line: self.line.clone(),
            rows: self.rows.clone(),
            overwrites: self.overwrites.clone(),
            lexers: Default::default(),
            watches: Watches::default(),
            ..*self
        }
    }

    /// Keeps what is drawn on the alternate screen, for a command that got no terminal after all.
    pub fn leave_terminal(&mut self) {
        self.on_terminal = false;
        self.rows = Rows::default();
    }

    /// The memory that its text takes.
    pub fn held_bytes(&self) -> usize {
        self.store.held_bytes() + self.open_text().map(str::len).iter().sum::<usize>()
    }

    /// Takes the next bytes of a stream.
    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        let mut lexer = std::mem::take(&mut self.lexers[stream as usize]);
        let mut cleaner = Cleaner::new(self, stream);
        let mut invalid = 0;
        for mut block in bytes.chunks(BLOCK_BYTES) {
            if block.len() >= bulk::MIN_BYTES
                && let Some(settled) = lexer.settled_after(block)
            {
                invalid += lexer.feed(&block[..settled], &mut cleaner);
                block = bulk::feed(&block[settled..], &mut cleaner);
            }
            invalid += lexer.feed(block, &mut cleaner);
            cleaner.flush();
        }
        self.lexers[stream as usize] = lexer;
        self.invalid += invalid as u64;
        self.scan_open_text();
    }

    /// Adds the rows of a full-screen display that its program never closed, since a person would still see them.
    pub fn keep_display(&mut self, rows: &[String]) {
        Cleaner::new(self, Stream::Stdout).keep_display(rows);
    }

    /// Ends the output: unfinished characters and escapes become text, and spare memory is freed.
    pub fn finish(&mut self) {
        for (stream, mut lexer) in [Stream::Stdout, Stream::Stderr].into_iter().zip(std::mem::take(&mut self.lexers)) {
            let mut cleaner = Cleaner::new(self, stream);
            lexer.finish(&mut cleaner);
            cleaner.set_alternate_screen(false);
            cleaner.flush();
        }
        self.overwrites.end_line(self.line.before_cursor());
        self.rows.move_to_end(&mut self.line);
        self.commit_rows();
        self.scan_open_text();
        self.line.shrink();
        self.store.shrink();
    }

    /// Characters after cleaning, dropped ones included. Erasing lowers it.
    pub fn produced_chars(&self) -> u64 {
        let around = count_chars(self.rows.above()) + count_chars(self.rows.below(&self.line));
        self.store.end().saturating_add((self.line.chars() + around) as u64)
    }

    /// Characters that [`page`](Self::page) can still show.
    pub fn retained_chars(&self) -> usize {
        let dropped = self.dropped();
        (self.produced_chars() - (dropped.end - dropped.start)) as usize
    }

    /// Lines so far, dropped ones included. A final newline adds none.
    pub fn total_lines(&self) -> u64 {
        let open: u64 = self.open_text().map(count_newlines).iter().sum();
        let unfinished = !self.starts_line(self.produced_chars());
        self.store.newlines().saturating_add(open + u64::from(unfinished))
    }

    /// Whether more than a twentieth of the output, and more than a stray few bytes, was not text in any encoding.
    pub fn looks_binary(&self) -> bool {
        let unprintable = self.controls.saturating_add(self.invalid);
        // Text in another encoding has invalid sequences too, but next to no control characters.
        unprintable >= 8 && unprintable > self.produced_chars() / 20 && self.controls > self.invalid / 16
    }

    /// Whether it looks like text, of which some was not UTF-8.
    pub fn looks_misencoded(&self) -> bool {
        self.invalid > 0 && !self.looks_binary()
    }

    /// Whether carriage returns on a pipe have written over text that does not look like a progress bar.
    pub fn looks_overwritten(&self) -> bool {
        self.overwrites.has_lost_text() && !self.looks_binary()
    }

    /// The line that the cursor is on; of a very long line, only its end.
    pub fn unfinished_line(&self) -> String {
        self.line.text().to_owned()
    }

    /// The last `chars` characters, or as many as follow the dropped part.
    pub fn tail(&self, chars: usize) -> String {
        self.tail_from(0, chars)
    }

    /// Whether a deserialized transcript is one that these caps and some output could have made. Use no other.
    pub fn is_sound(&self, retained_chars: usize, pending_chars: usize) -> bool {
        self.store.is_sound(&Store::new(retained_chars as u64, pending_chars as u64)) && self.line.is_sound()
    }

    fn tail_from(&self, position: u64, chars: usize) -> String {
        let end = self.produced_chars();
        let dropped = self.dropped();
        let after_gap = if dropped.is_empty() { 0 } else { dropped.end };
        let start = end.saturating_sub(chars as u64).max(position).max(after_gap);
        self.retained(start..end).iter().map(|fragment| fragment.text).collect()
    }

    /// The positions between the retained start and the retained end.
    fn dropped(&self) -> Range<u64> {
        self.store.dropped(self.produced_chars())
    }

    /// The retained text within `range`, in order.
    fn retained(&self, range: Range<u64>) -> Vec<Fragment<'_>> {
        let dropped = self.dropped();
        let (head, tail) = (range.start..range.end.min(dropped.start), range.start.max(dropped.end)..range.end);
        let mut fragments = self.store.held(head.clone());
        fragments.extend(self.store.held(tail.clone()));
        fragments.extend([head, tail].into_iter().flat_map(|part| self.open_fragments(part)));
        fragments
    }

    /// The text after the store's, which can still change: the lines above the cursor, its own, and those below.
    fn open_text(&self) -> [&str; 3] {
        [self.rows.above(), self.line.text(), self.rows.below(&self.line)]
    }

    /// The parts of that text within `range`.
    fn open_fragments(&self, range: Range<u64>) -> impl Iterator<Item = Fragment<'_>> {
        let writers = if self.rows.is_on_screen() { ON_SCREEN } else { self.line.writers };
        let mut start = self.store.end();
        let mut line = self.store.newlines();
        self.open_text().into_iter().filter_map(move |text| {
            let fragment = Fragment { text, start, chars: count_chars(text) as u64, line, writers };
            start = fragment.end();
            line = line.saturating_add(count_newlines(text));
            fragment.clip(range.clone())
        })
    }

    fn scan_open_text(&mut self) {
        self.watches.scan([self.rows.above(), self.line.text(), self.rows.below(&self.line)]);
    }

    fn starts_line(&self, position: u64) -> bool {
        match position.checked_sub(1) {
            None => true,
            Some(before) if before < self.store.end() => self.store.has_newline_at(before),
            Some(before) => self.open_fragments(before..position).any(|found| found.text == "\n"),
        }
    }
}
