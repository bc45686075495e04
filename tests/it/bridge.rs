//! `meanwhile bridge` passes signals on to its child, and ends as the child did.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::{Home, Program, Sleeper, assert_mentions, wait_until};

#[test]
fn the_child_has_its_streams_and_decides_the_exit_code() {
    let home = Home::new();
    let mut bridge = Program::spawn(&mut home.command(&["bridge", "--", "sh", "-c", "cat; echo err >&2; exit 9"]));
    bridge.feed("in\n");
    let ended = bridge.finish().exits(9);
    assert_eq!((ended.stdout.as_str(), ended.stderr.as_str()), ("in\n", "err\n"));
    assert!(!home.socket().exists());
}

#[test]
fn four_signals_are_forwarded() {
    let home = Home::new();
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::INT, "INT"), (Signal::HUP, "HUP"), (Signal::QUIT, "QUIT")] {
        let script = format!("trap 'echo got {name}; exit 5' {name}; echo ready; while :; do sleep .02; done");
        let mut bridge = Program::spawn(&mut home.command(&["bridge", "--", "sh", "-c", &script]));
        wait_until("the trap", || bridge.stdout() == "ready\n");
        bridge.signal(signal);
        assert_eq!(bridge.finish().exits(5).stdout, format!("ready\ngot {name}\n"));
    }
}

#[test]
fn a_child_that_a_signal_ends_is_reported_so() {
    let (home, sleeper) = (Home::new(), Sleeper::new());
    let mut bridge = Program::spawn(home.command(&["bridge", "--"]).args(sleeper.to_string().split(' ')));
    sleeper.await_count(1);
    bridge.signal(Signal::TERM);
    let status = bridge.finish().status;
    assert_eq!(status.code().or(status.signal().map(|signal| 128 + signal)), Some(143));
    sleeper.assert_count(0);
}

#[test]
fn a_child_that_cannot_start_is_named() {
    let ended = Home::new().cli(&["bridge", "--", "no-such-program"]);
    assert!(!ended.status.success());
    assert_mentions(&ended.stderr, &["no-such-program"]);
}
