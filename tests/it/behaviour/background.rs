//! `exec` handing back a session, at once or after its delay.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{Place, Sleeper, seq};

fn a_slow_command_yields_and_goes_on(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let reply = agent.exec(json!({"command": "echo early; read x <gate; echo late", "yieldMs": 10}));
    let id = reply.id();
    let reply = reply.has(json!({"status": "running", "host": place.host(), "exitCode": null})).says(&[&id, "time"]);
    assert!(reply["pid"].is_u64() && reply["cwd"].is_string(), "{reply}");
    assert_eq!(reply.timeout_seconds(), 1800);
    gate.open();
    agent.finish(&id).printed("early\nlate\n");
}

fn the_result_has_the_tail_and_the_first_poll_has_everything(place: Place) {
    let (agent, all) = (place.agent(), seq(1, 2000));
    // Nothing can hold back a yield, so try again if one came before the output.
    let reply = [100, 1000, 10_000]
        .into_iter()
        .map(|delay| agent.exec(json!({"command": "seq 2000; cat", "keepStdin": true, "yieldMs": delay})))
        .find(|reply| reply.string("tail").ends_with("\n2000\n"))
        .unwrap();
    let reply = reply.has(json!({"tail": all[all.len() - 2000..]})).says(&["1999\n2000"]);
    agent.act("poll", &reply.id()).has(json!({"output": all}));
}

fn background_answers_before_even_a_quick_command_ends(place: Place) {
    let agent = place.agent();
    let reply = agent.exec(json!({"command": "echo quick", "background": true, "yieldMs": 120_000}));
    agent.finish(&reply.has(json!({"status": "running"})).id()).printed("quick\n");
}

fn ids_are_two_words_and_never_reused(place: Place) {
    let agent = place.agent();
    let mut seen = HashSet::new();
    for _ in 0..100 {
        let id = agent.background("true");
        let words: Vec<&str> = id.split('-').collect();
        assert!(words.len() == 2 && words.concat().chars().all(|letter| letter.is_ascii_lowercase()), "{id}");
        agent.act("remove", &id).ok();
        assert!(seen.insert(id));
    }
}

fn past_max_running_exec_is_refused_and_nothing_is_evicted(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"maxRunning": 2})), Sleeper::new());
    let first = agent.background(sleeper.to_string());
    agent.background(sleeper.to_string());
    sleeper.await_count(2);
    agent.run("touch mark").refused(&["maxRunning"]);
    assert!(!agent.folder().has("mark"));
    sleeper.assert_count(2);
    agent.act("kill", &first).ok();
    agent.run("echo room").printed("room\n");
}

everywhere! {
    a_slow_command_yields_and_goes_on,
    the_result_has_the_tail_and_the_first_poll_has_everything,
    background_answers_before_even_a_quick_command_ends,
    ids_are_two_words_and_never_reused,
    past_max_running_exec_is_refused_and_nothing_is_evicted,
}
