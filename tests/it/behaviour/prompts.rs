//! `promptId`: input reaches the prompt that it answers, or nothing.

use serde_json::json;

use crate::support::{Agent, Place, Reply, wait_for};

/// Waits for a prompt with these words, and gives its id.
#[track_caller]
fn prompt(agent: &Agent, id: &str, words: &str) -> String {
    wait_for(words, || {
        let details = agent.act("log", id).details;
        details["prompt"].as_str().filter(|prompt| prompt.contains(words))?;
        Some(details["promptId"].as_str()?.to_owned())
    })
}

fn answer(agent: &Agent, id: &str, prompt_id: &str, data: &str) -> Reply {
    agent.process("submit", id, json!({"data": data, "promptId": prompt_id}))
}

fn a_prompt_is_answered_once(place: Place) {
    let agent = place.agent();
    let command = r#"printf 'Go on? '; read a; printf 'Go on? '; read b; echo "<$a$b>""#;
    for id in [agent.terminal(command), agent.background(command)] {
        let first = prompt(&agent, &id, "Go on?");
        answer(&agent, &id, "nonsense", "x").refused(&["Nothing was sent", "promptId"]);
        answer(&agent, &id, &first, "1").ok();
        answer(&agent, &id, &first, "x").refused(&["Nothing was sent", "answered"]);
        answer(&agent, &id, &prompt(&agent, &id, "Go on?"), "2").ok();
        assert!(agent.finish(&id).output().ends_with("<12>\n"));
    }
}

fn keys_at_one_prompt_keep_its_id(place: Place) {
    let agent = place.agent();
    let id = agent.terminal(r#"printf 'Name? '; read name; echo "<$name>""#);
    let asked = prompt(&agent, &id, "Name?");
    for (key, line) in [("A", "? A"), ("x", "? Ax"), ("\x7f", "? A"), ("l", "? Al")] {
        agent.process("write", &id, json!({"data": key, "promptId": asked})).ok();
        assert_eq!(prompt(&agent, &id, line), asked);
    }
    answer(&agent, &id, &asked, "").ok();
    assert!(agent.finish(&id).output().ends_with("<Al>\n"));
}

/// Its first prompt is given up when the file `go` appears.
fn giving_up(before: &str, after: &str) -> String {
    format!("{before}; cat </dev/tty & until [ -e go ]; do sleep .02; done; kill $!; wait; rm go; {after}")
}

fn a_password_does_not_outlast_its_prompt(place: Place) {
    let agent = place.agent();
    // Nothing is printed or sent, so only the terminal's mode tells.
    let after = r#"stty echo; : >gone; read line; echo "<$line>""#;
    let id = agent.terminal(giving_up("stty -echo; printf 'Password: '", after));
    let asked = prompt(&agent, &id, "Password:");
    agent.run(": >go; until [ -e gone ]; do sleep .02; done").ok();
    answer(&agent, &id, &asked, "hunter2").refused(&["Nothing was sent", "no longer asks for a password"]);
    agent.process("submit", &id, json!({"data": "plain"})).ok();
    assert!(agent.finish(&id).output().ends_with("<plain>\n"));
}

fn an_answer_does_not_reach_the_next_question(place: Place) {
    let agent = place.agent();
    let id = agent.terminal(giving_up("printf 'Upgrade? '", r"printf '\nDelete? '; read a"));
    let asked = prompt(&agent, &id, "Upgrade?");
    agent.run(": >go").ok();
    agent.await_output(&id, "Delete?");
    answer(&agent, &id, &asked, "y").refused(&["Nothing was sent", "another prompt"]);
}

fn an_interrupt_ends_a_prompt_at_once(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("trap '' INT; stty -echo; printf 'Password: '; read a");
    let asked = prompt(&agent, &id, "Password:");
    agent.process("send-keys", &id, json!({"keys": ["C-c"]})).ok();
    answer(&agent, &id, &asked, "hunter2").refused(&["Nothing was sent", "interrupted"]);
}

fn output_beside_a_prompt_does_not_end_it(place: Place) {
    let agent = place.agent();
    let ticks = "until [ -e go ]; do sleep .02; done; while echo tick; do sleep .02; done";
    let id = agent.terminal(format!(r#"({ticks}) & printf 'Command? '; read a; kill $!; echo "<$a>""#));
    let asked = prompt(&agent, &id, "Command?");
    agent.run(": >go").ok();
    agent.await_output(&id, "tick\ntick\n");
    answer(&agent, &id, &asked, "stop").ok();
    assert!(agent.finish(&id).output().contains("<stop>"));
}

fn a_silent_reader_has_no_prompt_id(place: Place) {
    let agent = place.agent();
    let waited = agent.process("wait", &agent.background("cat"), json!({"until": "input"}));
    assert_eq!(waited.has(json!({"input": "blocked"})).details.get("promptId"), None);
}

everywhere! {
    a_prompt_is_answered_once,
    keys_at_one_prompt_keep_its_id,
    a_password_does_not_outlast_its_prompt,
    an_answer_does_not_reach_the_next_question,
    an_interrupt_ends_a_prompt_at_once,
    output_beside_a_prompt_does_not_end_it,
    a_silent_reader_has_no_prompt_id,
}
