//! The real Codex, in a network namespace that has only loopback. The cases are in `tests/codex`.

use std::fs;
use std::path::PathBuf;

use crate::support::{BINARY, Home, Program};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/codex/cases.py");
/// `scripts/test` installs these. One has the binary for this machine.
const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/codex/node_modules/@openai");

fn codex() -> PathBuf {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut targets = entries(PACKAGES.into()).flat_map(|package| entries(package.join("vendor")));
    targets.next().expect("scripts/test installs Codex").join("bin/codex")
}

fn run(case: &str) {
    let home = Home::new();
    let mut command = home.program("unshare");
    command.args(["--map-root-user", "--net", "python3", "-B", CASES, BINARY]).arg(codex()).arg(case);
    let mut script = Program::spawn(&mut command);
    script.finish_long().exits(0);
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn commands_write_only_what_its_sandbox_allows() {
    run("files");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn commands_have_only_the_network_that_its_sandbox_allows() {
    run("network");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn its_forbidden_and_prompt_rules_hold() {
    run("rules");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn its_verdicts_are_cached_and_follow_edits() {
    run("verdicts");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn only_a_person_lets_a_command_leave_its_sandbox() {
    run("elevation");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn a_call_that_cannot_be_confined_is_refused() {
    run("refusals");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn a_confined_call_feeds_only_its_own_sandbox() {
    run("sessions");
}

#[test]
#[ignore = "needs Codex, which scripts/test installs"]
fn a_job_keeps_the_sandbox_of_its_caller() {
    run("jobs");
}
