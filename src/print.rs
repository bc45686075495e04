//! Writing to stdout and stderr, where a closed pipe is a quiet end and not a panic.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE: i32 = 141;

/// Whether the text on stdout so far ends within a line, as a prompt does.
static IS_MID_LINE: AtomicBool = AtomicBool::new(false);

/// Writes text to stdout as it is.
pub fn exactly(text: &str) {
    if !text.is_empty() {
        IS_MID_LINE.store(!text.ends_with('\n'), Ordering::Relaxed);
        escapes(text);
    }
}

/// Writes to stdout what drives a terminal, and is no part of a line.
pub fn escapes(text: &str) {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(CLOSED_PIPE),
        Err(error) => {
            note(&format!("meanwhile: cannot write the result: {error}"));
            std::process::exit(1);
        }
    }
}

/// Writes whole lines to stdout, if there are any.
pub fn lines(text: &str) {
    if !text.is_empty() {
        exactly(&format!("{}\n", text.strip_suffix('\n').unwrap_or(text)));
    }
}

/// Writes whole lines to stderr, if there are any.
pub fn note(text: &str) {
    if !text.is_empty() {
        let mut stderr = std::io::stderr();
        let shares_a_line = IS_MID_LINE.swap(false, Ordering::Relaxed) && is_terminal() && stderr.is_terminal();
        let _ = writeln!(stderr, "{}{text}", if shares_a_line { "\n" } else { "" });
    }
}

/// Whether stdout is a terminal.
pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

#[derive(Clone, Copy)]
pub enum Colour {
    Faint = 2,
    Red = 31,
    Yellow = 33,
}

/// Writes lines to stdout, each in its colour if a person is looking who has not set `NO_COLOR`.
pub fn coloured_lines(text: &str, colours: impl Iterator<Item = Option<Colour>>) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let wanted = is_terminal() && !is_set("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let colours = colours.map(|colour| colour.filter(|_| wanted)).chain(std::iter::repeat(None));
    let paint = |(line, colour): (&str, Option<Colour>)| match colour {
        Some(colour) => format!("\x1b[{}m{line}\x1b[0m\n", colour as u8),
        None => format!("{line}\n"),
    };
    exactly(&text.lines().zip(colours).map(paint).collect::<String>());
}
