//! Wakes that are pushed to an idle agent, and notices to the person.

mod command;
mod hook;
mod notify;
mod webhook;

use std::fs;

use crate::support::{Home, wait_for, wait_until};

fn log(home: &Home) -> String {
    fs::read_to_string(home.path.join("gateway.log")).unwrap()
}

#[track_caller]
fn await_log(home: &Home, words: &str) {
    wait_until(&format!("`{words}` in the log"), || log(home).contains(words));
}

/// A file in the user's home, where their command runs, once it has this many lines.
#[track_caller]
fn await_lines(home: &Home, name: &str, count: usize) -> Vec<String> {
    let lines = || Some(fs::read_to_string(home.user.path().join(name)).ok()?.lines().map(String::from).collect());
    wait_for(&format!("{count} lines in {name}"), || lines().filter(|lines: &Vec<_>| lines.len() >= count))
}
