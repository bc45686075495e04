//! The tools as a model sees them: their definitions, and how their arguments become typed requests.

mod action;
mod args;
mod condition;
mod definition;
mod exec;
mod process;

pub use action::{Action, Effect, Input, Lines, ProcessRequest, Wait};
pub use args::Args;
pub use condition::Condition;
pub use definition::{Field, Kind, Tool, Verb};
pub use exec::{EXEC, ExecRequest, MAX_TIMEOUT_SECONDS};
pub use process::PROCESS;

/// Clients put a longer result in a file, or cut it without saying how much.
const DEFAULT_MAX_CHARS: usize = 30_000;

const MAX_CHARS: Field = Field::new("maxChars", Kind::Whole, "Most output in this result (default 30000)");

fn max_chars(args: &mut Args) -> usize {
    // No session retains more than the upper bound.
    args.whole(MAX_CHARS.name, 1..=50_000_000).map_or(DEFAULT_MAX_CHARS, |chars| chars as usize)
}

/// The sizes that a terminal can have. A screen costs memory for every cell.
pub(crate) const COLS: std::ops::RangeInclusive<u16> = 2..=1000;
pub(crate) const ROWS: std::ops::RangeInclusive<u16> = 1..=500;

/// The terminal's columns and rows, as far as they are given.
fn terminal_size(args: &mut Args) -> Result<(Option<u16>, Option<u16>), crate::Refusal> {
    Ok((args.exact("cols", COLS)?, args.exact("rows", ROWS)?))
}
