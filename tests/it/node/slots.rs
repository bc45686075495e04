//! Slots, turns, and the choice of a node.

use serde_json::json;

use super::{Node, listed, paired};
use crate::http::client::Http;
use crate::http::turns::open;
use crate::support::{Sleeper, assert_has, wait_until};

#[test]
fn an_agent_has_one_worker_in_one_slot() {
    let (gateway, node) = paired(&[]);
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert_has(&listed(&gateway, "a"), json!({"connected": true, "capacity": cpus, "slotsUsed": 0}));
    let agent = gateway.mcp("a");
    let ids = [(); 3].map(|()| agent.background("cat"));
    assert_eq!(node.running("worker").len(), 1);
    assert_eq!(listed(&gateway, "a")["slotsUsed"], 1);
    for id in &ids {
        agent.act("kill", id).ok();
    }
    node.await_workers(0);
    assert_eq!(listed(&gateway, "a")["slotsUsed"], 0);
}

#[test]
fn a_full_node_waits_then_refuses_and_still_serves_its_sessions() {
    let (gateway, node) = paired(&["--capacity", "1"]);
    let (first, second, sleeper) = (gateway.mcp("a"), gateway.mcp("b"), Sleeper::new());
    let id = first.background(format!("echo up; {sleeper}"));
    second.run("touch mark").refused(&["Nothing ran", "a is full"]);
    let waiting = second.begin("exec", json!({"command": "echo in"}));
    first.await_output(&id, "up");
    assert_eq!(node.running("worker").len(), 1);
    first.act("kill", &id).has(json!({"cleanup": "confirmed"}));
    sleeper.assert_count(0);
    waiting.reply().printed("in\n");
    assert!(!node.has("mark") && !gateway.work.has("mark"));
}

#[test]
fn the_least_loaded_node_is_chosen_unless_the_agent_has_work() {
    let (gateway, a) = paired(&["--capacity", "2"]);
    let b = Node::add(&gateway, "b", &["--capacity", "4"]);
    let start = |agent: &str| gateway.mcp(agent).exec(json!({"command": "cat", "background": true}))["node"].clone();
    assert_eq!(["1", "2", "3", "2", "4"].map(start), ["b", "a", "b", "a", "b"]);
    assert_eq!([a.running("worker").len(), b.running("worker").len()], [1, 3]);

    let agent = gateway.mcp("1");
    agent.exec(json!({"command": "touch by-id", "node": listed(&gateway, "a")["id"]})).has(json!({"node": "a"}));
    agent.exec(json!({"command": "touch mark", "node": "c"})).refused(&["Unknown node", "a, b"]);
    assert!(a.has("by-id") && !a.has("mark") && !b.has("mark") && !gateway.work.has("mark"));
}

#[test]
fn later_turns_reuse_the_worker_which_exits_when_one_ends_with_nothing_live() {
    let (gateway, node) = paired(&["--capacity", "1"]);
    let (http, gate, foreground) = (Http::socket(&gateway.socket()), node.gate(), Sleeper::new());
    let (turn, within) = open(&http);
    let (fed, ending) = (within.background("cat"), within.background("read x <gate; echo between"));
    let call = within.begin("/v1/tools/exec", json!({"command": foreground.to_string(), "yieldMs": 120_000}));
    foreground.await_count(1);
    let worker = node.running("worker");
    http.post(&format!("{turn}/cancel"), "").is(200);
    call.response().refused(409, &["cancelled"]);
    foreground.await_count(0);
    gate.open();
    gateway.await_finished(1);

    let (turn, within) = open(&http);
    within.process(json!({"action": "poll", "sessionId": ending})).reply().printed("between\n");
    within.run("true").reply().ok();
    let feed = json!({"action": "write", "sessionId": fed, "data": "fed\n", "eof": true, "until": "exit"});
    within.process(feed).reply().printed("fed\n");
    assert_eq!(node.running("worker"), worker);
    assert_eq!(listed(&gateway, "a")["slotsUsed"], 1);
    http.post(&format!("{turn}/finish"), "").is(200);
    node.await_workers(0);
    wait_until("the slot", || listed(&gateway, "a")["slotsUsed"] == 0);
    http.process(json!({"action": "log", "sessionId": ending})).reply().printed("between\n");
}

#[test]
fn a_command_runs_whenever_it_comes_in_a_workers_last_moments() {
    let (gateway, node) = paired(&["--capacity", "1"]);
    let agent = gateway.mcp("a");
    for pause in (490..510).step_by(4) {
        agent.run("echo >>ran").printed("");
        std::thread::sleep(std::time::Duration::from_millis(pause));
    }
    assert_eq!(node.read("ran").len(), 5);
}
