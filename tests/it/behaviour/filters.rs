//! Output that a filter at the end of a pipeline holds back.

use serde_json::json;

use crate::support::{Mcp, Place, Sleeper, wait_until};

fn a_timeout_shows_what_a_filter_held(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    for pty in [false, true] {
        let command = format!("(echo FAILED; {sleeper}) | tail -20; touch late");
        let reply = agent.exec(json!({"command": command, "timeoutSeconds": 3, "pty": pty}));
        reply.has(json!({"timedOut": true, "output": "FAILED\n", "cleanup": "confirmed"}));
        assert!(!agent.folder().has("late"));
    }
    sleeper.assert_count(0);
}

fn a_yield_names_the_filter_and_a_kill_shows_what_it_held(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let command = format!("(echo ok; echo FAILED; {sleeper}) | grep FAIL | tail -20");
    let id = agent.exec(json!({"command": command, "yieldMs": 3000})).says(&["`tail` is holding the output"]).id();
    agent.process("wait", &id, json!({"timeoutMs": 10})).says(&["`tail` is holding the output"]);
    agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
    agent.act("log", &id).has(json!({"output": "FAILED\n"}));
}

fn a_filter_outlasts_a_writer_that_is_slow_to_stop(place: Place) {
    for (trap, grace_ms, last_words) in [("sleep 0.5; echo tidied; exit", 60_000, "tidied\n"), ("", 200, "")] {
        let (agent, sleeper) = (place.agent_with(json!({"killGraceMs": grace_ms})), Sleeper::new());
        let command = format!("(trap '{trap}' TERM; echo FAILED; {sleeper} & wait) | tail -20");
        let id = agent.background(command);
        sleeper.await_count(1);
        await_filter(&agent, &id);
        agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
        agent.act("log", &id).has(json!({"output": format!("FAILED\n{last_words}")}));
    }
}

fn await_filter(agent: &Mcp, id: &str) {
    wait_until("the filter", || agent.process("wait", id, json!({"timeoutMs": 10})).text.contains("is holding"));
}

fn nothing_acts_on_half_an_input(place: Place) {
    let agent = place.agent();
    for reader in
        ["xargs touch", "sort | xargs touch", "sort >sorted", "(cat; touch late)", "awk 'END { print >\"sorted\" }'"]
    {
        let sleeper = Sleeper::new();
        let id = agent.background(format!("(echo late; {sleeper}) | {reader}"));
        sleeper.await_count(1);
        assert!(!agent.process("wait", &id, json!({"timeoutMs": 10})).text.contains("holding"));
        agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
        agent.run("test ! -e late && test ! -s sorted").printed("");
    }
}

fn a_filter_that_does_not_end_is_stopped(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"killGraceMs": 600_000})), Sleeper::new());
    let id = agent.background(format!("touch file; {sleeper} | tail -f file"));
    await_filter(&agent, &id);
    agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
}

everywhere! {
    a_timeout_shows_what_a_filter_held,
    a_yield_names_the_filter_and_a_kill_shows_what_it_held,
    a_filter_outlasts_a_writer_that_is_slow_to_stop,
    nothing_acts_on_half_an_input,
    a_filter_that_does_not_end_is_stopped,
}
