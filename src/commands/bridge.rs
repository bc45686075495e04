//! `bridge`: a program outside any session, which gets this process's signals.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Command, ExitCode};

use meanwhile_proc::bridge;

pub fn run(words: &[OsString]) -> ExitCode {
    let Some((program, arguments)) = words.split_first() else { return ExitCode::FAILURE };
    match bridge::run(Command::new(program).args(arguments)) {
        Ok(status) => bridge::exit_as(status),
        Err(error) => {
            crate::print::note(&format!("meanwhile: cannot run {}: {error}", program.display()));
            // As a shell would.
            ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
    }
}
