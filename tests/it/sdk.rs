//! A client that we did not write: the official MCP SDK for Python.

use crate::support::{BINARY, Home, LONG_PATIENCE, Program, wait_within};

/// `scripts/test` makes this environment.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/venv/bin/python");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/drive.py");

#[test]
#[ignore = "needs the MCP SDK for Python, which scripts/test installs"]
fn the_python_sdk_drives_the_binary() {
    let home = Home::new();
    let mut script = Program::spawn(home.program(PYTHON).args([SCRIPT, BINARY]));
    wait_within(LONG_PATIENCE, "the script to end", || (!script.is_running()).then_some(()));
    assert_eq!(script.finish().exits(0).stdout, "auto: ok\nlegacy: ok\n");
}
