//! A client that we did not write: the official MCP SDK for Python.

use serde_json::json;

use crate::support::{BINARY, Gateway, Home, Program};

/// `scripts/test` makes this environment.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/venv/bin/python");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/drive.py");
const ELICIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/elicit.py");

#[test]
#[ignore = "needs the MCP SDK for Python, which scripts/test installs"]
fn the_python_sdk_drives_the_binary() {
    let home = Home::new();
    let mut script = Program::spawn(home.program(PYTHON).args([SCRIPT, BINARY]));
    assert_eq!(script.finish_long().exits(0).stdout, "auto: ok\nlegacy: ok\n");
}

#[test]
#[ignore = "needs the MCP SDK for Python, which scripts/test installs"]
fn the_python_sdk_approves_declines_and_abandons() {
    let home = Home::new();
    home.configure(json!({"tools": {"exec": {"mode": "ask"}}}));
    let gateway = Gateway::from_command(home.command(&["serve", "--listen", "127.0.0.1:0"]), home);
    let mut script = Program::spawn(gateway.program(PYTHON).args([ELICIT, BINARY]));
    let expected = "stdio 2026-07-28: ok\nstdio 2025-11-25: ok\nhttp 2026-07-28: ok\nhttp 2025-11-25: ok\n";
    assert_eq!(script.finish_long().exits(0).stdout, expected);
}
