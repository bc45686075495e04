//! Commands that wait for a person.

use serde_json::{Value, json};

use crate::support::{Agent, Place, Reply, assert_has, assert_mentions, wait_for};

fn asking(place: Place) -> Agent {
    place.agent_with(json!({"mode": "ask"}))
}

fn approvals(agent: &Agent) -> Vec<Value> {
    serde_json::from_value(agent.gateway.json(&["approvals"])["approvals"].take()).unwrap()
}

fn pending(agent: &Agent, command: &str) -> Reply {
    agent.exec(json!({"command": command, "yieldMs": 10})).has(json!({"status": "approval-pending"}))
}

fn answer(agent: &Agent, words: &[&str]) {
    let id = wait_for("an approval", || approvals(agent).pop())["approvalId"].take();
    agent.gateway.cli(&[words, &[id.as_str().unwrap()]].concat()).exits(0);
}

fn has_mark(agent: &Agent) -> bool {
    agent.run("test -e mark").ok()["exitCode"] == 0
}

fn an_answer_in_time_ends_the_same_call(place: Place) {
    let agent = asking(place);
    let touch = || agent.begin("exec", json!({"command": "touch mark; echo done", "yieldMs": 60_000}));
    let call = touch();
    answer(&agent, &["deny"]);
    call.reply().refused(&["denied"]);
    assert!(!has_mark(&agent));
    let call = touch();
    answer(&agent, &["approve"]);
    call.reply().printed("done\n");
    assert!(has_mark(&agent) && agent.listed_ids().is_empty());
}

fn each_part_that_needs_consent_is_named(place: Place) {
    let agent = asking(place);
    pending(&agent, "touch one && echo fine && touch two");
    assert_has(&approvals(&agent)[0], json!({"parts": ["touch one", "touch two"]}));
    assert_mentions(&agent.gateway.cli(&["approvals"]).stdout, &["because    `touch one`", "and for    touch two"]);
}

fn one_that_is_approved_later_runs_once_and_its_end_is_an_event(place: Place) {
    let agent = asking(place);
    let waiting = pending(&agent, "echo x >>mark");
    let (id, approval) = (waiting.id(), waiting.string("approvalId"));
    assert_mentions(&waiting.text, &[&format!("meanwhile approve {approval}")]);
    assert_has(&agent.listed(&id), json!({"status": "approval-pending", "approvalId": approval}));
    agent.process("wait", &id, json!({"timeoutMs": 1})).has(json!({"status": "approval-pending", "wokeOn": "timeout"}));
    agent.process("write", &id, json!({"data": "x"})).refused(&["approval"]);
    assert!(!has_mark(&agent));

    answer(&agent, &["approve"]);
    assert_mentions(&agent.gateway.cli(&["approve", approval]).exits(1).stderr, &["answered"]);
    assert_has(&agent.await_event(&id), json!({"exitCode": 0}));
    agent.run("cat mark").printed("x\n");
}

fn a_wait_lasts_through_the_approval_to_the_end(place: Place) {
    let agent = asking(place);
    let id = pending(&agent, "touch mark; echo done").id();
    let wait = agent.begin("process", json!({"action": "wait", "sessionId": id}));
    answer(&agent, &["approve"]);
    wait.reply().printed("done\n").has(json!({"host": place.host()}));
}

fn a_denial_is_an_event_and_a_kill_or_a_cancel_withdraws_the_question(place: Place) {
    let agent = asking(place);
    let id = pending(&agent, "touch mark").id();
    answer(&agent, &["deny"]);
    assert_mentions(agent.await_event(&id)["text"].as_str().unwrap(), &["did not start", "denied"]);
    agent.act("log", &id).has(json!({"status": "failed"}));

    let none_waits = || wait_for("the question to go", || approvals(&agent).is_empty().then_some(()));
    agent.act("kill", &pending(&agent, "touch mark").id()).has(json!({"status": "killed", "cleanup": "confirmed"}));
    none_waits();
    agent.act("remove", &pending(&agent, "touch mark").id()).ok();
    none_waits();
    let call = agent.begin("exec", json!({"command": "touch mark", "yieldMs": 60_000}));
    wait_for("an approval", || approvals(&agent).pop());
    agent.cancel(call);
    none_waits();
    assert!(!has_mark(&agent));
    assert_eq!(agent.gateway.status()["sessions"]["live"], 0);
}

fn always_covers_that_command_in_that_directory_until_it_is_removed(place: Place) {
    let agent = asking(place);
    agent.folder().subfolder("other");
    let id = pending(&agent, "touch mark").id();
    answer(&agent, &["approve", "--always"]);
    agent.finish(&id);
    agent.run("touch mark").printed("");
    pending(&agent, "touch another");
    pending(&agent, "cd other && touch mark");
    agent
        .exec(json!({"command": "touch mark", "workdir": "other", "yieldMs": 10}))
        .has(json!({"status": "approval-pending"}));
    let rule = agent.gateway.json(&["rules"])["rules"][0]["id"].to_string();
    agent.gateway.cli(&["rules", "remove", &rule]).exits(0);
    pending(&agent, "touch mark");
}

fn a_person_sees_all_of_it_but_no_secret(place: Place) {
    let agent = asking(place);
    let command = format!("ls{}; touch mark #\r\x1b[Kls", "\t".repeat(200));
    let env = json!({"MODE": "fast", "API_TOKEN": "0123456789abcdef"});
    agent.exec(json!({"command": command, "env": env, "yieldMs": 10})).has(json!({"status": "approval-pending"}));
    let shown = agent.gateway.cli(&["approvals"]).exits(0).stdout;
    assert_mentions(
        &shown,
        &["ls‹200 blank characters›; touch mark #\\r", "MODE=fast", "[secret:API_TOKEN]", place.host()],
    );
    let hiding = json!({"command": "touch mark; echo >hidden", "env": {"A_TOKEN": "; echo >hidden"}});
    agent.exec(hiding).refused(&["$NAME"]);
    assert!(!shown.contains("0123456789abcdef") && !shown.contains(['\t', '\r', '\x1b']), "{shown}");
}

fn lines_for_a_shell_meet_the_rules_however_they_are_split(place: Place) {
    let agent = place.agent_with(json!({"rules": {"deny": ["touch *"]}}));
    for shell in [agent.background("sh"), agent.terminal("true; sh")] {
        let send = |action, data: &str| agent.process(action, &shell, json!({"data": data}));
        send("submit", "touch mark").refused(&["touch *"]);
        send("write", "tou").ok();
        send("write", "ch mark\n").refused(&["touch *"]);
        send("submit", "\\").ok();
        send("submit", "ch mark").refused(&["touch *"]);
        send("submit", "pee").ok();
        send("submit", "^echo^touch").refused(&["single quotes"]);
        send("submit", "echo \"!$\"").refused(&["single quotes"]);
        send("submit", "echo\x7f\x7f\x7f\x7ftouch mark").refused(&["editing keys"]);
        send("submit", "echo 'hi!x' \"hi!\"").ok();
        agent.process("send-keys", &shell, json!({"keys": ["Up", "Enter"]})).refused(&["submit"]);
        agent
            .process("submit", &shell, json!({"data": "echo $((6 * 7))", "pattern": "42"}))
            .has(json!({"wokeOn": "pattern"}));
    }
    let reader = agent.background("cat");
    agent
        .process("submit", &reader, json!({"data": "touch mark", "pattern": "mark"}))
        .has(json!({"wokeOn": "pattern"}));
    assert!(!has_mark(&agent));
}

everywhere! {
    each_part_that_needs_consent_is_named,
    an_answer_in_time_ends_the_same_call,
    one_that_is_approved_later_runs_once_and_its_end_is_an_event,
    a_wait_lasts_through_the_approval_to_the_end,
    a_denial_is_an_event_and_a_kill_or_a_cancel_withdraws_the_question,
    always_covers_that_command_in_that_directory_until_it_is_removed,
    a_person_sees_all_of_it_but_no_secret,
    lines_for_a_shell_meet_the_rules_however_they_are_split,
}
