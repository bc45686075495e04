//! `suspend` and `resume`, and the signals that a supervisor sends.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{BINARY, Gateway, Home, Program, Sleeper, assert_has, assert_mentions, kernel, wait_until};

#[track_caller]
fn not_ready(home: &Home, flags: &[&str]) -> Value {
    home.cli(&[&["suspend", "--json"], flags].concat()).exits(75).json()
}

/// Makes a session whose end nobody can confirm, by killing its keeper and the helper that would stand in.
fn lose_track_of_a_session(gateway: &Gateway) -> String {
    let client = gateway.mcp("a");
    let started = client.exec(json!({"command": "read x", "background": true}));
    let keeper = kernel::process(started.number("pid") as u32).unwrap().parent;
    let helper = kernel::process(keeper).unwrap().parent;
    kernel::signal(helper, Signal::KILL);
    wait_until("the helper's end", || !kernel::is_alive(helper));
    kernel::signal(keeper, Signal::KILL);
    assert_eq!(client.await_exit(&started.id())["cleanup"], "uncertain");
    started.id()
}

#[test]
fn a_lease_refuses_exec_until_resume() {
    let home = Home::new();
    let first = home.json(&["suspend"]);
    assert_has(&first, json!({"status": "ready", "blockers": []}));
    assert_eq!(first["lease"]["durationMs"], 120_000);
    wait_until("a renewal", || {
        home.json(&["suspend"])["lease"]["expiresAt"].as_u64() > first["lease"]["expiresAt"].as_u64()
    });
    let client = home.mcp("a");
    client.run("touch ran").refused(&["suspended", "resume"]);
    assert!(!home.work.has("ran"));
    assert_eq!(home.json(&["resume"])["resumed"], true);
    assert_eq!(home.json(&["resume"])["resumed"], false);
    client.run("echo hi").printed("hi\n");
}

#[test]
fn every_live_tree_blocks_it_and_force_overrides_none_of_them() {
    let gateway = Gateway::with(json!({"tools": {"exec": {"killGraceMs": 20_000}}}));
    let (gate, client, sleeper) = (gateway.work.gate(), gateway.mcp("a"), Sleeper::new());
    client.background("read x <gate");
    client.run(format!("{sleeper} &")).has(json!({"cleanup": "pending"}));
    let removed = client.background("trap '' TERM; echo ready; read x <gate");
    client.await_output(&removed, "ready");
    client.act("remove", &removed).ok();
    let _call = client.begin("exec", json!({"command": "touch started; read x <gate", "yieldMs": 120_000}));
    gateway.work.await_file("started");

    let busy = not_ready(&gateway, &["--force"]);
    assert_has(&busy, json!({"status": "busy", "lease": null}));
    let mut kinds: Vec<_> =
        busy["blockers"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["background", "foreground", "leftovers", "removed"]);
    client.run("echo hi").printed("hi\n");
    gate.open_for(3);
}

#[test]
fn draining_refuses_new_commands_and_serves_the_old() {
    let gateway = Gateway::start();
    let client = gateway.mcp("a");
    let id = client.background("read x; echo $x");
    let draining = not_ready(&gateway, &["--drain"]);
    assert_eq!(draining["status"], "draining");
    assert_has(&draining["blockers"][0], json!({"sessionId": id, "agent": "a"}));
    client.run("true").refused(&["suspended"]);
    client.process("submit", &id, json!({"data": "fed"})).ok();
    client.finish(&id).printed("fed\n");
    assert_eq!(gateway.json(&["suspend", "--drain"])["status"], "ready");
}

#[test]
fn an_uncertain_cleanup_blocks_until_force() {
    let gateway = Gateway::start();
    let id = lose_track_of_a_session(&gateway);
    assert_has(&not_ready(&gateway, &[])["blockers"][0], json!({"kind": "uncertain", "sessionId": id}));
    assert_mentions(&gateway.cli(&["restart", "--deadline", "0"]).exits(1).stderr, &[&id, "--force"]);
    assert_eq!(gateway.json(&["suspend", "--force"])["status"], "ready");
    assert_eq!(gateway.json(&["restart", "--force"])["status"], "restarted");
    gateway.mcp("b").run("echo hi").printed("hi\n");
}

#[test]
fn sigterm_stops_every_tree_and_sighup_stops_nothing() {
    let (mut gateway, sleeper) = (Gateway::start(), Sleeper::new());
    gateway.mcp("a").background(format!("setsid {sleeper} & {sleeper}"));
    sleeper.await_count(2);
    gateway.server.signal(Signal::HUP);
    wait_until("a word about SIGHUP", || gateway.server.stderr().contains("SIGHUP"));
    assert_eq!(gateway.status()["sessions"]["live"], 1);
    gateway.server.signal(Signal::TERM);
    gateway.server.finish().exits(0);
    sleeper.assert_count(0);
}

#[test]
fn sigterm_ends_in_failure_if_a_cleanup_was_uncertain() {
    let mut gateway = Gateway::start();
    let id = lose_track_of_a_session(&gateway);
    gateway.server.signal(Signal::TERM);
    assert_mentions(&gateway.server.finish().exits(1).stderr, &["uncertain", &id]);
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn an_agents_token_may_not_suspend_resume_or_restart() {
    let gateway = Gateway::start();
    let token = gateway.cli(&["token", "create", "--agent", "a"]).exits(0).stdout;
    for subcommand in ["suspend", "resume", "restart"] {
        let mut confined = gateway.program("unshare");
        confined.args(["--map-current-user", "--net", BINARY, subcommand]);
        let refused = Program::run(confined.env("MEANWHILE_TOKEN", token.trim())).exits(1);
        assert_mentions(&refused.stderr, &["admin"]);
    }
}
