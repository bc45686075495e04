//! A client that we did not write: the official MCP SDK for Python.

use crate::support::{BINARY, Home, Program};

/// `scripts/test` makes this environment.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/venv/bin/python");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/drive.py");

#[test]
#[ignore = "needs the MCP SDK for Python, which scripts/test installs"]
fn the_python_sdk_drives_the_binary() {
    let home = Home::new();
    let ended = Program::run(home.program(PYTHON).args([SCRIPT, BINARY])).exits(0);
    assert_eq!(ended.stdout, "auto: ok\nlegacy: ok\n");
}
