//! Races that are forced, by holding a call at a named point in the gateway.

#![cfg(debug_assertions)]

use serde_json::{Value, json};

use crate::support::{Gateway, Mcp, Point, Sleeper, assert_has, wait_for, wait_until};

fn start(exec: Value) -> (Gateway, Mcp) {
    let gateway = Gateway::holdable(json!({"tools": {"exec": exec}}));
    let agent = gateway.mcp("a");
    (gateway, agent)
}

fn await_none_live(gateway: &Gateway) {
    wait_until("no session to be live", || gateway.status()["sessions"]["live"] == 0);
}

#[track_caller]
fn await_task(gateway: &Gateway, state: &str) {
    wait_until(&format!("a task that is {state}"), || gateway.json(&["tasks"])["tasks"][0]["state"] == state);
}

fn approve(gateway: &Gateway) {
    let id = wait_for("an approval", || {
        gateway.json(&["approvals"])["approvals"][0]["approvalId"].as_str().map(String::from)
    });
    gateway.cli(&["approve", &id]).exits(0);
}

/// Each decision in the audit trail with who made it, oldest first.
fn decisions(gateway: &Gateway) -> Vec<Value> {
    let audit = gateway.json(&["audit"]);
    audit["audit"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|entry| json!([entry["decision"], entry["answeredBy"]]))
        .collect()
}

#[test]
fn an_exit_between_the_yield_and_the_result_is_told_once() {
    for point in ["exec-answered", "task-queued"] {
        let (gateway, agent) = start(json!({}));
        let (gate, point) = (gateway.work.gate(), Point::set(&gateway, point));
        let call = agent.begin("exec", json!({"command": "read x <gate; echo late; exit 3", "yieldMs": 10}));
        let held = point.reached();
        gate.open();
        await_none_live(&gateway);
        drop(held);

        let id = call.reply().has(json!({"status": "running"})).id();
        assert_has(&agent.await_event(&id), json!({"exitCode": 3}));
        await_task(&gateway, "failed");
        agent.act("poll", &id).has(json!({"output": "late\n", "exitCode": 3}));
        assert_eq!(agent.woken_by(), [id]);
    }
}

#[test]
fn a_cancel_between_the_yield_and_the_result_leaves_nothing_running() {
    for (point, has_row) in [("exec-answered", false), ("task-queued", true)] {
        let (gateway, agent) = start(json!({}));
        let (sleeper, point) = (Sleeper::new(), Point::set(&gateway, point));
        let call = agent.begin("exec", json!({"command": sleeper.to_string(), "yieldMs": 10}));
        let held = point.reached();
        sleeper.await_count(1);
        agent.cancel(call);
        held.await_abandoned();

        await_none_live(&gateway);
        sleeper.assert_count(0);
        if has_row {
            await_task(&gateway, "cancelled");
        }
        assert!(agent.listed_ids().is_empty() && agent.woken_by().is_empty());
    }
}

#[test]
fn a_kill_that_loses_to_the_exit_reports_the_exit() {
    let (gateway, agent) = start(json!({}));
    let gate = gateway.work.gate();
    let id = agent.background("read x <gate; echo last; exit 3");
    let point = Point::set(&gateway, "process-asking");
    let kill = agent.begin("process", json!({"action": "kill", "sessionId": id}));
    let held = point.reached();
    gate.open();
    await_none_live(&gateway);
    drop(held);

    kill.reply().refused(&["already ended", "code 3"]);
    await_task(&gateway, "failed");
    agent.act("poll", &id).has(json!({"output": "last\n", "exitCode": 3}));
    assert_eq!(agent.woken_by(), [id]);
}

#[test]
fn output_goes_to_one_poll_though_another_has_read_it_and_is_slow_or_cancelled() {
    for is_cancelled in [false, true] {
        let (gateway, agent) = start(json!({}));
        let gate = gateway.work.gate();
        let id = agent.background("read x <gate; echo once; cat");
        let point = Point::set(&gateway, "process-answered");
        gate.open();
        let slow = agent.begin("process", json!({"action": "wait", "sessionId": id, "pattern": "once"}));
        let held = point.reached();
        if is_cancelled {
            agent.cancel(slow);
            held.await_abandoned();
            agent.act("poll", &id).has(json!({"output": "once\n"}));
        } else {
            agent.act("poll", &id).has(json!({"output": "once\n"}));
            agent.act("kill", &id).ok();
            drop(held);
            slow.reply().has(json!({"output": ""}));
        }
    }
}

#[test]
fn an_approval_that_comes_as_its_call_yields_runs_the_command_once() {
    let (gateway, agent) = start(json!({"mode": "ask"}));
    let point = Point::set(&gateway, "approval-yielded");
    let call = agent.begin("exec", json!({"command": "echo x >>mark", "yieldMs": 10}));
    let held = point.reached();
    approve(&gateway);
    drop(held);

    assert_has(&agent.await_event(&call.reply().ok().id()), json!({"exitCode": 0}));
    agent.run("cat mark").printed("x\n");
}

#[test]
fn a_cancel_or_a_kill_just_after_an_approval_runs_nothing_and_is_recorded() {
    for has_yielded in [false, true] {
        let (gateway, agent) = start(json!({"mode": "ask"}));
        let point = Point::set(&gateway, "approval-given");
        let call =
            agent.begin("exec", json!({"command": "touch mark", "yieldMs": if has_yielded { 10 } else { 60_000 }}));
        if has_yielded {
            let id = call.reply().has(json!({"status": "approval-pending"})).id();
            approve(&gateway);
            let held = point.reached();
            agent.act("kill", &id).has(json!({"status": "killed"}));
            held.await_abandoned();
        } else {
            approve(&gateway);
            let held = point.reached();
            agent.cancel(call);
            held.await_abandoned();
        }

        await_none_live(&gateway);
        assert!(!gateway.work.has("mark"));
        assert_eq!(decisions(&gateway), [json!(["ask", null]), json!(["deny", "withdrawn"])]);
    }
}
