//! `wait` with no session, and the events for prompts.

use serde_json::{Value, json};

use crate::support::{Agent, Place, Reply, assert_has, wait_until};

#[track_caller]
fn wait(agent: &Agent, mut arguments: Value) -> Reply {
    arguments["action"] = "wait".into();
    agent.begin("process", arguments).reply()
}

fn it_ends_at_once_when_nothing_is_live(place: Place) {
    wait(&place.agent(), json!({})).ok().says(&["nothing is running"]);
}

fn it_ends_on_the_first_of_ten_jobs(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let first = agent.background("read x <gate; echo broke; exit 2");
    for _ in 0..9 {
        agent.background("sleep 300");
    }
    let waiting = agent.begin("process", json!({"action": "wait"}));
    gate.open();
    let reply = waiting.reply().ok().says(&[&first, "broke", "9 sessions"]);
    assert_has(&reply["events"][0], json!({"kind": "exit", "sessionId": first, "exitCode": 2}));
    wait(&agent, json!({"timeoutMs": 50})).has(json!({"wokeOn": "timeout", "events": null})).says(&["ran out"]);
}

fn a_silent_success_ends_it_once_even_between_two_waits(place: Place) {
    let agent = place.agent();
    agent.background("sleep 300");
    let id = agent.background("true");
    agent.gateway.await_finished(1);
    let reply = wait(&agent, json!({})).has(json!({"wokeOn": "exit"})).says(&[&id]);
    assert_has(&reply["sessions"][0], json!({"sessionId": id, "exitCode": 0}));
    wait(&agent, json!({"timeoutMs": 50})).has(json!({"wokeOn": "timeout"}));
}

fn a_condition_needs_a_session(place: Place) {
    wait(&place.agent(), json!({"pattern": "ready"})).refused(&["sessionId"]);
}

fn an_unseen_prompt_is_one_event_and_a_heartbeat(place: Place) {
    let agent = place.agent();
    let (gate, follower) = (agent.folder().gate(), agent.gateway.follow(Agent::ID));
    let id = agent.terminal("read x <gate; printf 'Overwrite? '; read x; read x <gate; printf 'Really? '; read x");
    gate.open();
    wait_until("the heartbeat", || follower.stdout().contains("heartbeat"));
    let reply = wait(&agent, json!({})).has(json!({"wokeOn": "event"})).says(&[&id, "Overwrite?", "submit"]);
    assert_has(&reply["events"][0], json!({"kind": "input", "sessionId": id, "prompt": "Overwrite? "}));
    wait(&agent, json!({"timeoutMs": 100})).has(json!({"wokeOn": "timeout"})).says(&[&id, "waiting for input"]);

    // The second question waits for this result, which would otherwise be the one to tell of it.
    agent.process("submit", &id, json!({"data": "y"})).ok();
    gate.open();
    wait(&agent, json!({})).has(json!({"wokeOn": "event"})).says(&["Really?"]);
}

fn a_prompt_that_a_result_showed_is_no_event(place: Place) {
    let agent = place.agent();
    let reply = agent.exec(json!({"command": "printf 'Name: '; read x", "background": true, "until": "input"}));
    reply.has(json!({"input": "blocked", "prompt": "Name: "}));
    assert_eq!(agent.woken_by(), [""; 0]);
}

everywhere! {
    it_ends_at_once_when_nothing_is_live,
    it_ends_on_the_first_of_ten_jobs,
    a_silent_success_ends_it_once_even_between_two_waits,
    a_condition_needs_a_session,
    an_unseen_prompt_is_one_event_and_a_heartbeat,
    a_prompt_that_a_result_showed_is_no_event,
}
