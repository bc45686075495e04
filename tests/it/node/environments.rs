//! `env`, `node stop` and `node remove`: each ends processes, and says so only when they have gone.

use rustix::process::Signal;
use serde_json::json;

use super::{Node, listed, paired};
use crate::support::{Mcp, Program, Sleeper, assert_has, assert_mentions};

fn stubborn(agent: &Mcp) -> (String, Sleeper) {
    let sleeper = Sleeper::new();
    let id = agent.background(format!("trap '' TERM; echo up; setsid {sleeper} & wait"));
    sleeper.await_count(1);
    (id, sleeper)
}

#[test]
fn moving_stops_the_processes_and_sends_later_commands_to_the_new_node() {
    let (gateway, a) = paired(&[]);
    let agent = gateway.mcp("x");
    let (id, sleeper) = stubborn(&agent);
    let b = Node::add(&gateway, "b", &[]);
    let environment = gateway.json(&["env", "list"])["environments"][0].take();
    assert_has(&environment, json!({"agent": "x", "node": "a", "holdsSlot": true, "sessions": [id]}));
    assert_mentions(&gateway.cli(&["env", "move", "x", "c"]).exits(1).stderr, &["Unknown node"]);
    sleeper.assert_count(1);

    assert_eq!(gateway.json(&["env", "move", environment["id"].as_str().unwrap(), "b"])["cleanup"], "confirmed");
    sleeper.assert_count(0);
    agent.act("log", &id).has(json!({"status": "killed", "output": "up\n"}));
    agent.run("touch moved").ok();
    assert!(b.has("moved") && a.running("worker").is_empty());
    for (flag, node) in [("--to", &a), ("--node", &b)] {
        gateway.cli(&["env", "move", "x", flag, node.name]).exits(0);
        agent.run("true").has(json!({"node": node.name}));
    }
}

#[test]
fn a_move_outranks_the_configured_node() {
    let (gateway, _a) = paired(&[]);
    let _b = Node::add(&gateway, "b", &[]);
    gateway.configure(json!({"tools": {"exec": {"host": "node", "node": "b"}}}));
    let agent = gateway.mcp("x");
    agent.run("true").has(json!({"node": "b"}));
    gateway.cli(&["env", "move", "x", "a"]).exits(0);
    agent.run("true").has(json!({"node": "a"}));
}

#[test]
fn retiring_stops_one_agents_processes() {
    let (gateway, _node) = paired(&["--capacity", "2"]);
    let ((_, retired), (_, kept)) = (stubborn(&gateway.mcp("x")), stubborn(&gateway.mcp("y")));
    gateway.cli(&["env", "retire", "x"]).exits(0);
    retired.assert_count(0);
    kept.assert_count(1);
    assert_eq!(listed(&gateway, "a")["slotsUsed"], 1);
    assert_mentions(&gateway.cli(&["env", "retire", "x"]).exits(1).stderr, &["Unknown environment", "env list"]);
}

#[test]
fn a_former_owner_can_no_longer_reach_its_sessions() {
    let (gateway, _node) = paired(&[]);
    let (former, owner) = (gateway.mcp("x"), gateway.mcp("y"));
    let (id, sleeper) = stubborn(&former);
    gateway.cli(&["env", "reassign", "x", "z"]).exits(0);
    sleeper.assert_count(0);
    gateway.cli(&["env", "reassign", "z", "--owner", "y"]).exits(0);
    former.act("log", &id).refused(&["Unknown session"]);
    assert!(former.listed_ids().is_empty() && former.delivered_events().is_empty());
    owner.act("log", &id).has(json!({"status": "killed", "output": "up\n"}));
}

#[test]
fn a_stopped_node_has_no_process_until_its_next_command() {
    let (gateway, node) = paired(&[]);
    let agent = gateway.mcp("x");
    let (id, sleeper) = stubborn(&agent);
    let capacity = listed(&gateway, "a")["capacity"].take();
    assert_eq!(gateway.json(&["node", "stop", "a"])["cleanup"], "confirmed");
    sleeper.assert_count(0);
    node.await_empty();
    assert_has(&listed(&gateway, "a"), json!({"connected": false, "slotsUsed": 0, "capacity": capacity}));
    assert_eq!(agent.listed(&id)["status"], "killed");

    let (_, sleeper) = stubborn(&agent);
    gateway.cli(&["node", "remove", "a"]).exits(0);
    sleeper.assert_count(0);
    node.await_empty();
    agent.run("true").refused(&["No node is paired"]);
    gateway.cli(&["restart"]).exits(0);
    assert_eq!(gateway.json(&["node", "list"])["nodes"], json!([]));
}

#[test]
fn a_command_that_comes_during_a_stop_runs_after_it() {
    let (gateway, node) = paired(&["--capacity", "2"]);
    gateway.configure(json!({"tools": {"exec": {"host": "node", "killGraceMs": 20_000}}}));
    let (agent, gate, sleeper) = (gateway.mcp("x"), node.gate(), Sleeper::new());
    let id = agent.background("trap 'touch stopping; read x <gate; exit' TERM; echo up; cat");
    agent.await_output(&id, "up");
    let mut stop = Program::spawn(&mut gateway.command(&["node", "stop", "a"]));
    node.await_file("stopping");
    let late = agent.begin("exec", json!({"command": sleeper.to_string(), "background": true}));
    agent.list();
    gate.open();
    stop.finish().exits(0);
    let late = late.reply().id();
    sleeper.await_count(1);
    agent.act("poll", &late).has(json!({"status": "running", "unreachable": null}));
}

#[test]
fn a_removal_is_finished_without_its_caller() {
    let (gateway, node) = paired(&[]);
    gateway.configure(json!({"tools": {"exec": {"host": "node", "killGraceMs": 20_000}}}));
    let (agent, gate) = (gateway.mcp("x"), node.gate());
    let id = agent.background("trap 'touch stopping; read x <gate; exit' TERM; echo up; cat");
    agent.await_output(&id, "up");
    let mut remove = Program::spawn(&mut gateway.interruptible(&["node", "remove", "a"]));
    node.await_file("stopping");
    remove.signal(Signal::INT);
    assert!(!remove.finish().status.success());
    assert_eq!(gateway.json(&["node", "list"])["nodes"], json!([]));
    gate.open();
    node.await_empty();
}
