//! The definitions of the tools, and how their arguments become typed requests.

mod action;
mod args;
mod condition;
mod definition;
mod exec;
mod process;
mod synonyms;

use meanwhile_session::{COLS, ROWS};

use crate::refusal::Refusal;
pub(crate) use action::DEFAULT_WAIT_MS;
pub use action::{Action, Lines, ProcessRequest, Wait};
pub use args::Args;
pub use condition::Condition;
pub use definition::{Field, Kind, Tool, Verb};
pub use exec::{EXEC, ExecRequest, MAX_TIMEOUT_SECONDS, check_exec};
pub use process::PROCESS;

/// Clients put a longer result in a file, or cut it without saying how much.
const DEFAULT_MAX_CHARS: usize = 30_000;

/// A pipe has no context to fill, so it gets all that a session retains, wherever that runs.
pub const COMMAND_LINE_MAX_CHARS: usize = 5_000_000;

const MAX_CHARS: Field = Field::new("maxChars", Kind::Whole, "Most output in this result (default 30000)");

/// With its markers and notes, such a result stays within 16,000 characters.
const DEFAULT_FAILURE_CHARS: usize = 15_300;

fn max_chars(args: &mut Args) -> Option<usize> {
    // No session retains more than the upper bound.
    args.whole(MAX_CHARS.name, 1..=50_000_000).map(|chars| chars as usize)
}

/// The lower limit on a failure that must be cut, unless the caller chose `max_chars`: in JSON, or by setting the field.
fn max_failure_chars(max_chars: usize, is_given: bool) -> Option<usize> {
    (!is_given && max_chars == DEFAULT_MAX_CHARS).then_some(DEFAULT_FAILURE_CHARS)
}

/// Refuses a size that `from_json` would have refused.
pub fn check_terminal_size(cols: Option<u16>, rows: Option<u16>) -> Result<(), Refusal> {
    if cols.is_none_or(|cols| COLS.contains(&cols)) && rows.is_none_or(|rows| ROWS.contains(&rows)) {
        return Ok(());
    }
    let cols = COLS.into_inner();
    let rows = ROWS.into_inner();
    Err(Refusal::new(format!("A terminal has {} to {} `cols`, and {} to {} `rows`.", cols.0, cols.1, rows.0, rows.1)))
}

/// The terminal's columns and rows, as far as they are given.
fn terminal_size(args: &mut Args) -> Result<(Option<u16>, Option<u16>), Refusal> {
    Ok((args.exact("cols", COLS)?, args.exact("rows", ROWS)?))
}
