//! The bridge passes signals on, and ends as its child did.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use meanwhile_proc::bridge;
use rustix::process::Signal as Raw;

use crate::support::*;

cases! { signals_reach_the_child, it_dies_as_the_child_died, the_earlier_handling_comes_back, fixture_bridge }

async fn fixture_bridge() {
    let script = std::env::var("SCRIPT").unwrap();
    bridge::exit_as(bridge::run(Command::new("bash").args(["--norc", "-c", &script])).unwrap())
}

fn signal_a_bridge(script: &str, signal: Raw) -> ExitStatus {
    let mut command = crate::run_as("bridge::fixture_bridge");
    let mut bridge = command.env("SCRIPT", script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _held_open = bridge.stdin.take();
    BufReader::new(bridge.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    kill(bridge.id(), signal);
    bridge.wait().unwrap()
}

async fn signals_reach_the_child() {
    // A bridge leaves HUP alone if the tests run under `nohup`. A handler here gives it the default action.
    let _hang_ups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).unwrap();
    for signal in [Raw::TERM, Raw::INT, Raw::HUP, Raw::QUIT] {
        let number = signal.as_raw();
        let script = format!("trap 'exit {number}' {number}; echo ready; while :; do sleep .01; done");
        assert_eq!(signal_a_bridge(&script, signal).code(), Some(number));
    }
    // The control: another signal ends the bridge itself.
    assert_eq!(signal_a_bridge("trap 'exit 1' USR1; echo ready; read", Raw::USR1).signal(), Some(libc::SIGUSR1));
}

async fn it_dies_as_the_child_died() {
    assert_eq!(signal_a_bridge("echo ready; read", Raw::TERM).signal(), Some(libc::SIGTERM));
    for number in [libc::SIGKILL, libc::SIGPIPE] {
        let status = crate::run_as("bridge::fixture_bridge").env("SCRIPT", format!("kill -{number} $$")).status();
        assert_eq!(status.unwrap().signal(), Some(number));
    }
}

async fn the_earlier_handling_comes_back() {
    let mut terms = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).unwrap();
    let me = std::process::id();
    let before = status(me, "SigCgt");
    assert!(bridge::run(&mut Command::new("true")).unwrap().success());
    assert_eq!(bridge::run(&mut Command::new("/missing")).unwrap_err().kind(), std::io::ErrorKind::NotFound);
    assert_eq!(status(me, "SigCgt"), before);
    kill(me, Raw::TERM);
    assert_eq!(terms.recv().await, Some(()));
}
