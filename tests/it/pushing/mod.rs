//! Wakes that are pushed to an idle agent.

mod command;
mod hook;
mod webhook;

use std::fs;

use crate::support::{Home, wait_until};

fn log(home: &Home) -> String {
    fs::read_to_string(home.path.join("gateway.log")).unwrap()
}

#[track_caller]
fn await_log(home: &Home, words: &str) {
    wait_until(&format!("`{words}` in the log"), || log(home).contains(words));
}
