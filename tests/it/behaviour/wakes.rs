//! Which ends of a command become an event, and that each is delivered once.

use serde_json::json;

use crate::support::{Agent, Place, Sleeper, assert_has, wait_until};

fn the_next_result_carries_the_event_with_the_real_last_lines(place: Place) {
    let agent = place.agent();
    let (gate, follower) = (agent.folder().gate(), agent.gateway.follow(Agent::ID));
    let id = agent.background("read x <gate; seq 0 299");
    gate.open();
    wait_until("the event", || follower.stdout().contains(&id));

    let next = agent.run("echo next").printed("next\n").says(&["next", &id, "299"]);
    let event = &next["events"][0];
    assert_has(event, json!({"kind": "exit", "sessionId": id, "status": "completed", "exitCode": 0}));
    assert!(event["name"].is_string() && event["tail"].as_str().unwrap().trim_end().ends_with("298\n299"), "{event}");
    assert_eq!(agent.woken_by(), [id.as_str()]);
    agent.act("log", &id).has(json!({"totalLines": 300}));
}

fn a_failure_is_an_event_even_with_no_output(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    assert_has(&agent.await_event(&agent.background("exit 1")), json!({"status": "completed", "exitCode": 1}));
    let signalled = agent.background("kill -KILL $$");
    assert_has(&agent.await_event(&signalled), json!({"status": "failed", "exitSignal": "SIGKILL"}));
    let slow = agent.exec(json!({"command": sleeper.to_string(), "background": true, "timeoutSeconds": 0.2})).id();
    assert_has(&agent.await_event(&slow), json!({"status": "failed", "exitReason": "overall-timeout"}));
}

fn the_event_comes_at_the_shells_exit_despite_leftovers(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("{sleeper} & echo started"));
    assert_has(&agent.await_event(&id), json!({"exitCode": 0, "cleanup": "pending"}));
    agent.act("kill", &id).ok();
    assert_eq!(agent.woken_by(), [id]);
}

fn foreground_runs_silent_successes_and_requested_stops_are_no_events(place: Place) {
    let agent = place.agent();
    agent.run("echo loud; exit 1");
    agent.await_exit(&agent.background("true"));
    for action in ["kill", "remove"] {
        let id = agent.background("echo loud; sleep 300");
        agent.await_output(&id, "loud");
        agent.act(action, &id).ok();
    }
    assert!(agent.woken_by().is_empty());
}

fn a_silent_success_can_be_made_an_event(place: Place) {
    let agent = place.agent_with(json!({"notifyOnExitEmptySuccess": true}));
    assert_has(&agent.await_event(&agent.background("true")), json!({"exitCode": 0}));
}

fn a_poll_that_races_the_exit_leaves_no_event(place: Place) {
    let agent = place.agent();
    for _ in 0..50 {
        agent.finish(&agent.background("echo ok")).printed("ok\n");
    }
    assert_eq!(agent.woken_by(), [""; 0]);
}

fn a_result_that_reports_the_exit_withdraws_the_queued_event(place: Place) {
    let agent = place.agent();
    let (gate, follower) = (agent.folder().gate(), agent.gateway.follow(Agent::ID));
    for action in ["poll", "log"] {
        let id = agent.background("read x <gate; echo ok");
        gate.open();
        wait_until("the event", || follower.stdout().contains(&id));
        agent.act(action, &id).printed("ok\n");
    }
    assert_eq!(agent.woken_by(), [""; 0]);
}

fn many_exits_give_one_event_each_in_few_heartbeats(place: Place) {
    let agent = place.agent();
    let (gate, follower) = (agent.folder().gate(), agent.gateway.follow(Agent::ID));
    let mut ids: Vec<String> = (0..20).map(|_| agent.background("read x <gate; echo ok")).collect();
    for id in ids.drain(..5) {
        agent.act("kill", &id).ok();
    }
    gate.open_for(15);
    let count = |kind: &str| follower.json_lines().iter().filter(|line| line["kind"] == kind).count();
    wait_until("the events and a heartbeat", || count("exit") == 15 && count("heartbeat") > 0);

    let mut woken_by = agent.woken_by();
    woken_by.sort();
    ids.sort();
    assert_eq!(woken_by, ids);
    assert!(count("heartbeat") < 10, "{}", follower.stdout());
}

everywhere! {
    the_next_result_carries_the_event_with_the_real_last_lines,
    a_failure_is_an_event_even_with_no_output,
    the_event_comes_at_the_shells_exit_despite_leftovers,
    foreground_runs_silent_successes_and_requested_stops_are_no_events,
    a_silent_success_can_be_made_an_event,
    a_poll_that_races_the_exit_leaves_no_event,
    a_result_that_reports_the_exit_withdraws_the_queued_event,
    many_exits_give_one_event_each_in_few_heartbeats,
}
