//! Transcripts, keys and screens for meanwhile.
//!
//! A [`Transcript`] turns a command's bytes into the text that a person would have seen. A [`Terminal`] keeps the
//! screen of a command on a pty. [`keys`] turns key names into bytes. Nothing here does I/O or reads a clock, and no
//! output can make memory grow without bound.
//!
//! This crate is internal: but for the items that `meanwhile-engine` exports, it may change in any release.

mod escape;
pub mod keys;
mod lexer;
mod mask;
mod pattern;
pub mod question;
mod stride;
mod terminal;
mod text;
mod transcript;

pub use mask::{Masker, Needle, Needles};
pub use pattern::{Pattern, PatternError};
pub use terminal::{Cursor, Highlight, Screen, Span, Terminal};
pub use transcript::{
    Bookmark, ERROR_LINE_CHARS, ErrorLine, Excerpt, Focus, MAX_ERROR_LINES, Match, Page, Query, Row, Search, Shown,
    Stream, Transcript, Watch, Window,
};
