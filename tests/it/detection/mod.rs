//! The input state of real programs: those that wait for input, and those that only look as if they did.

mod asking;
mod hidden;
pub mod user;
mod waiting;
mod working;

use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};

use crate::support::{LONG_PATIENCE, Mcp, Reply, assert_has, wait_for};

/// How many programs of a table run at once. Most of a row's time is silence.
const AT_ONCE: usize = 6;

const BLOCKED: &str = "blocked";
const ACCEPTING: &str = "accepting";
const NONE: &str = "none";

/// Whether a row runs on a terminal, on pipes, or once on each: the values of `pty`.
type On = &'static [bool];
const PTY: On = &[true];
const PIPE: On = &[false];
const BOTH: On = &[true, false];

/// Checks every row, several at a time. A row that fails ends only its own thread, so one run shows several.
fn check_all<Row: Sync>(rows: &[Row], on: fn(&Row) -> On, check: impl Fn(&Row, bool) + Sync) {
    let runs = Mutex::new(rows.iter().flat_map(|row| on(row).iter().map(move |pty| (row, *pty))));
    let next = || runs.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(row, pty)| check(row, pty)));
        }
    });
}

/// Runs a command in a folder of its own, with writable input, until `condition`.
#[track_caller]
fn start(client: &Mcp, command: &str, pty: bool, mut condition: Value) -> Reply {
    condition["command"] = format!("cd \"$(mktemp -d -p .)\"; {command}").into();
    condition[if pty { "pty" } else { "keepStdin" }] = true.into();
    // A JVM's start is seconds of computing.
    condition["yieldMs"] = json!(120_000);
    let reply = client.begin("exec", condition).reply_within(LONG_PATIENCE);
    assert!(reply["status"] == "running", "`{command}` (pty: {pty}) should still run: {reply}");
    reply
}

/// Waits until the session has this input state and prompt. On the way it must not be called blocked, unless it is.
#[track_caller]
fn settle(client: &Mcp, started: &Reply, what: &str, input: &str, prompt: &str) -> Reply {
    let mut last = String::new();
    wait_for(&format!("{what} to be {input} at {prompt:?}"), || {
        let log = client.act("log", &started.id()).ok();
        let wrongly_blocked = input != BLOCKED && [started, &log].iter().any(|it| it["input"] == BLOCKED);
        assert!(log["status"] == "running" && !wrongly_blocked, "{what} should be {input}: {started}\nthen {log}");
        let seen = format!("{what} is {} at {}", log["input"], log["prompt"]);
        if seen != last {
            println!("{seen}");
            last = seen;
        }
        (log["input"] == input && log["prompt"].as_str().unwrap_or_default().contains(prompt)).then_some(log)
    })
}

#[test]
#[ignore = "needs python3"]
fn only_its_own_listening_ports_and_processes_are_reported() {
    let _other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let user = user::User::ordinary();
    let code =
        "import socket; s = socket.create_server(('127.0.0.1', 0)); c = socket.create_connection(s.getsockname())";
    let command = format!("python3 -c \"{code}; input(s.getsockname()[1])\" {}; :", "x".repeat(500));
    let started = start(&user, &command, false, json!({"until": "input"}));
    let port: u16 = started.string("prompt").parse().unwrap();

    let seen = user.act("inspect", &started.id()).has(json!({"ports": [port]}));
    let [shell, python] = seen["processes"].as_array().unwrap().as_slice() else { panic!("not two processes: {seen}") };
    assert_has(python, json!({"parent": shell["pid"], "state": "sleeping"}));
    let shown = python["command"].as_str().unwrap();
    assert!(shown.starts_with("python3 -c import socket") && shown.len() == 200, "{shown}");
    assert!(python["rssBytes"].as_u64().unwrap() > 1 << 20, "{python}");
}
