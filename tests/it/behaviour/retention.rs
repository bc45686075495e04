//! Forgetting sessions: `clear`, `remove`, and eviction.

use serde_json::json;

use crate::support::{Agent, Place, Sleeper, wait_until};

fn finished(agent: &Agent, command: &str) -> String {
    let id = agent.background(command);
    agent.finish(&id);
    id
}

fn clear_and_remove_forget_a_finished_session(place: Place) {
    let agent = place.agent();
    for action in ["clear", "remove"] {
        let id = finished(&agent, "echo done");
        agent.act(action, &id).ok();
        assert!(agent.listed_ids().is_empty());
        agent.act("log", &id).refused(&[&id]);
    }
}

fn clear_refuses_a_live_session(place: Place) {
    let agent = place.agent();
    let id = agent.background("cat");
    agent.act("clear", &id).refused(&["remove"]);
    agent.act("poll", &id).has(json!({"status": "running"}));
}

fn remove_hides_a_live_session_at_once_but_status_shows_its_tree(place: Place) {
    let agent = place.agent_with(json!({"killGraceMs": 60_000}));
    let gate = agent.folder().gate();
    let id = agent.background("trap '' TERM; echo ready; read x <gate");
    agent.await_output(&id, "ready\n");
    agent.act("remove", &id).ok();
    assert!(agent.listed_ids().is_empty());
    agent.act("poll", &id).refused(&[&id]);
    assert!(agent.gateway.status()["removed"].to_string().contains(&id));
    gate.open();
    wait_until("the tree to end", || agent.gateway.status()["removed"] == json!([]));
    assert!(agent.woken_by().is_empty());
}

fn remove_kills_the_tree(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("trap '' TERM; setsid {sleeper} & {sleeper}"));
    sleeper.await_count(2);
    agent.act("remove", &id).ok();
    sleeper.await_count(0);
}

fn the_earliest_to_finish_is_evicted_first_and_nothing_live_ever(place: Place) {
    let agent = place.agent_with(json!({"maxFinished": 2}));
    let (live, slow) = (agent.background("cat"), agent.background("cat"));
    finished(&agent, "echo one");
    let two = finished(&agent, "echo two");
    agent.process("write", &slow, json!({"eof": true})).ok();
    agent.finish(&slow);
    wait_until("the eviction", || agent.listed_ids() == [two.as_str(), slow.as_str(), live.as_str()]);
}

fn the_newest_stays_whole_even_past_the_total(place: Place) {
    let agent = place.agent_with(json!({"maxFinishedChars": 10_000}));
    finished(&agent, "seq 100");
    let newest = finished(&agent, "seq 5000");
    wait_until("the eviction", || agent.listed_ids() == [newest.as_str()]);
    agent.process("log", &newest, json!({"offset": 0})).printed(&crate::support::seq(1, 5000));
}

fn the_last_five_long_foreground_runs_are_kept_unlisted_and_apart(place: Place) {
    let agent = place.agent_with(json!({"maxFinished": 1}));
    let listed = finished(&agent, "echo listed");
    let ids: Vec<String> = (0..6).map(|_| agent.exec(json!({"command": "seq 2000", "maxChars": 1000})).id()).collect();
    assert_eq!(agent.listed_ids(), [listed]);
    agent.act("log", &ids[0]).refused(&[&ids[0]]);
    for id in &ids[1..] {
        agent.process("log", id, json!({"offset": 999, "limit": 1})).printed("1000\n");
    }
}

everywhere! {
    clear_and_remove_forget_a_finished_session,
    clear_refuses_a_live_session,
    remove_hides_a_live_session_at_once_but_status_shows_its_tree,
    remove_kills_the_tree,
    the_earliest_to_finish_is_evicted_first_and_nothing_live_ever,
    the_newest_stays_whole_even_past_the_total,
    the_last_five_long_foreground_runs_are_kept_unlisted_and_apart,
}
