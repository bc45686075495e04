//! Timeouts stop the tree, in the foreground or not.

use serde_json::{Value, json};

use crate::support::{Place, Sleeper};

fn timed_out() -> Value {
    json!({"status": "failed", "exitReason": "overall-timeout", "timedOut": true})
}

fn a_timeout_keeps_the_output_and_ends_the_tree(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let command = format!("(trap '' TERM; {sleeper}) & setsid {sleeper} & echo part; wait");
    let reply = agent.exec(json!({"command": command, "timeoutSeconds": 3}));
    reply.has(timed_out()).has(json!({"output": "part\n", "cleanup": "confirmed"})).says(&["part", "timeoutSeconds"]);
    sleeper.assert_count(0);
}

fn nothing_runs_after_the_timeout(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    for pty in [false, true] {
        let reply = agent.exec(json!({"command": format!("{sleeper}; touch late"), "timeout": 0.2, "pty": pty}));
        reply.has(timed_out()).has(json!({"cleanup": "confirmed"}));
        assert!(!agent.folder().has("late"));
    }
}

fn the_configured_timeout_outlives_the_yield_and_zero_turns_it_off(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"timeoutSeconds": 1})), Sleeper::new());
    let endless = agent.exec(json!({"command": "cat", "background": true, "timeoutSeconds": 0}));
    let endless = endless.has(json!({"timeoutAt": null})).id();
    let limited = agent.exec(json!({"command": sleeper.to_string(), "yieldMs": 10}));
    assert_eq!(limited.timeout_seconds(), 1);
    agent.finish(&limited.id()).has(timed_out());
    agent.act("poll", &endless).has(json!({"status": "running"}));
}

everywhere! {
    a_timeout_keeps_the_output_and_ends_the_tree,
    nothing_runs_after_the_timeout,
    the_configured_timeout_outlives_the_yield_and_zero_turns_it_off,
}
