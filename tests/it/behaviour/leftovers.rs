//! Processes that outlive their shell are named, kept in view, and can be stopped.

use serde_json::json;

use crate::support::{Place, Sleeper, assert_has, wait_until};

fn exec_answers_at_the_shells_exit_and_names_what_is_left(place: Place) {
    let agent = place.agent();
    for (start, pty) in [("", false), ("nohup", true), ("setsid", false), ("", true)] {
        let sleeper = Sleeper::new();
        // A fork that has not yet become its program would be named as the shell.
        let started = r#"until [ "$(head -c5 /proc/$!/cmdline)" = sleep ]; do :; done 2>/dev/null"#;
        let command = format!("{start} {sleeper} & {started}; echo ready");
        let reply = agent.exec(json!({"command": command, "pty": pty, "until": "exit"}));
        let id = reply.id();
        let reply = reply.has(json!({"status": "completed", "exitCode": 0, "cleanup": "pending"}));
        let reply = reply.says(&["ready", &sleeper.to_string(), &id]);
        let leftover = &reply["leftovers"][0];
        assert!(leftover["pid"].is_u64() && leftover["command"].to_string().contains(&sleeper.to_string()), "{reply}");
        sleeper.await_count(1);

        assert_has(&agent.listed(&id), json!({"status": "completed", "cleanup": "pending"}));
        agent.act("clear", &id).refused(&[]);
        agent.act("kill", &id).has(json!({"status": "completed", "exitCode": 0, "cleanup": "confirmed"}));
        sleeper.assert_count(0);
    }
}

fn their_output_is_still_collected_and_their_end_is_seen(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.run("(read x <gate; echo later) & exit 3").id();
    gate.open();
    wait_until("the cleanup", || agent.listed(&id)["cleanup"] == "confirmed");
    agent.await_output(&id, "later\n").has(json!({"status": "completed", "exitCode": 3}));
}

fn only_a_timeout_that_the_call_gave_applies(place: Place) {
    let agent = place.agent_with(json!({"timeoutSeconds": 1}));
    let (kept, limited) = (Sleeper::new(), Sleeper::new());
    agent.run(format!("{kept} &")).has(json!({"cleanup": "pending"}));
    let id = agent.exec(json!({"command": format!("{limited} &"), "timeoutSeconds": 1.5})).id();
    wait_until("the cleanup", || agent.listed(&id)["cleanup"] == "confirmed");
    assert_has(&agent.listed(&id), json!({"status": "completed", "exitCode": 0}));
    limited.assert_count(0);
    kept.assert_count(1);
}

fn they_can_be_configured_away(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"leftovers": "stop"})), Sleeper::new());
    let reply = agent.run(format!("setsid {sleeper} & echo ready"));
    reply.printed("ready\n").has(json!({"cleanup": "confirmed"})).says(&["stopped"]);
    sleeper.assert_count(0);
}

everywhere! {
    exec_answers_at_the_shells_exit_and_names_what_is_left,
    their_output_is_still_collected_and_their_end_is_seen,
    only_a_timeout_that_the_call_gave_applies,
    they_can_be_configured_away,
}
