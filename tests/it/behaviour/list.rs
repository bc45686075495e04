//! `list`, and the input fields that it shares with `poll` and `log`.

use serde_json::json;

use crate::support::{Place, Sleeper, assert_has, wait_for};

fn running_and_finished_sessions_come_newest_first(place: Place) {
    let agent = place.agent();
    let finished = agent.background("echo done; exit 2");
    agent.finish(&finished);
    let running = agent.background("echo up; cat");
    agent.await_output(&running, "up\n");

    assert_eq!(agent.listed_ids(), [running.as_str(), finished.as_str()]);
    agent.list().says(&[&running, &finished, "running"]);
    let entry = agent.listed(&running);
    assert_has(&entry, json!({"status": "running", "command": "echo up; cat", "tail": "up\n", "host": place.host()}));
    assert_has(&entry, json!({"stdinWritable": true, "waitingForInput": false}));
    assert!(["startedAt", "runtimeMs", "idleMs"].iter().all(|field| entry[field].is_number()), "{entry}");
    assert!(entry["cwd"].is_string(), "{entry}");
    assert_has(&agent.listed(&finished), json!({"status": "completed", "exitCode": 2, "exitReason": "exit"}));
}

fn a_name_is_the_verb_and_its_target(place: Place) {
    let agent = place.agent();
    for (command, name) in [
        ("npm run build", "npm run build"),
        ("tail -n 5 app.log", "tail app.log"),
        ("CI=1 make test", "make test"),
        ("cd app && make test", "make test"),
    ] {
        // With this PATH, none of them does anything.
        let id = agent.exec(json!({"command": command, "background": true, "env": {"PATH": "/nowhere"}})).id();
        assert_has(&agent.listed(&id), json!({"name": name}));
    }
}

fn only_a_quiet_session_with_a_writable_stdin_waits_for_input(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"inputWaitIdleMs": 1000})), Sleeper::new());
    let deaf = agent.exec(json!({"command": sleeper.to_string(), "yieldMs": 10})).id();
    let asking = agent.background("printf 'Name? '; read name; echo \"hello $name\"");

    let entry = wait_for("waitingForInput", || Some(agent.listed(&asking)).filter(|it| it["waitingForInput"] == true));
    assert!(entry["idleMs"].as_u64().unwrap() >= 1000, "{entry}");
    for action in ["poll", "log"] {
        agent.act(action, &asking).has(json!({"stdinWritable": true, "waitingForInput": true})).says(&["input"]);
        agent.act(action, &deaf).has(json!({"stdinWritable": false, "waitingForInput": false}));
    }
    agent.process("submit", &asking, json!({"data": "Ada"})).ok();
    agent.finish(&asking).printed("hello Ada\n");
    assert_ne!(agent.listed(&asking)["waitingForInput"], true);
}

everywhere! {
    running_and_finished_sessions_come_newest_first,
    a_name_is_the_verb_and_its_target,
    only_a_quiet_session_with_a_writable_stdin_waits_for_input,
}
