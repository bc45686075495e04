//! Writing to stdout and stderr, where a closed pipe is a quiet end and not a panic.

use std::io::{ErrorKind, Write};

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE: i32 = 141;

/// Writes text to stdout as it is.
pub fn exactly(text: &str) {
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
        let _ = writeln!(std::io::stderr(), "{text}");
    }
}
