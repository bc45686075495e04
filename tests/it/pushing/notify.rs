//! `notify.command`.

use serde_json::{Value, json};

use super::{await_lines, await_log};
use crate::support::{Gateway, assert_mentions, wait_for};

const RECORD: &str = r#"echo "$MEANWHILE_EVENT $MEANWHILE_SESSION_ID $MEANWHILE_APPROVAL_ID $MEANWHILE_TEXT" >>heard"#;

fn notifying(script: &str) -> Value {
    json!({"notify": {"command": ["sh", "-c", script]}, "agents": {"entries": {"wary": {"tools": {"exec": {"mode": "ask"}}}}}})
}

#[test]
fn each_need_is_told_once_and_with_no_output_or_command() {
    let gateway = Gateway::with(notifying(&format!("env >>environments; {RECORD}")));
    let agent = gateway.mcp("a");
    let prompted = |command| agent.exec(json!({"command": command, "pty": true, "yieldMs": 60_000})).ok().id();
    // Neither an idle shell nor a question that the agent answers is any of the person's business.
    prompted("exec sh");
    let answered = prompted("read -p 'marker? '; sleep 600");
    agent.act("submit", &answered).ok();
    let question = prompted("read -p 'marker? '");
    let password = prompted("read -sp 'marker: '");
    let asked = gateway.mcp("wary").exec(json!({"command": "touch marker", "yieldMs": 10}));

    let lines = wait_for("the question", || {
        Some(await_lines(&gateway, "heard", 1)).filter(|lines| lines.iter().any(|line| line.starts_with("question")))
    });
    let all = lines.join("\n");
    for told in [
        format!("Approval {} waits", asked.string("approvalId")),
        format!("Session {password} asks for a password"),
        format!("Session {question} asks a question"),
    ] {
        assert_eq!(all.matches(&told).count(), 1, "{told} in {all}");
    }
    assert_eq!(all.matches("Session").count(), 2, "{all}");
    assert_mentions(&all, &[&format!("approval {} {} ", asked.id(), asked.string("approvalId"))]);
    assert!(!await_lines(&gateway, "environments", 1).concat().contains("marker"));
}

#[test]
fn one_that_fails_is_run_again_and_doctor_tries_it() {
    let gateway = Gateway::with(notifying(&format!("[ -e tried ] || {{ touch tried; exit 7; }}; {RECORD}")));
    let agent = gateway.mcp("wary");
    // The call is still open, so its session is not listed yet.
    let _call = agent.begin("exec", json!({"command": "touch mark", "yieldMs": 60_000}));
    await_log(&gateway, "notify.command exited with code 7");
    assert!(await_lines(&gateway, "heard", 1)[0].starts_with("approval "));
    assert_mentions(&gateway.cli(&["doctor"]).stdout, &["notify.command took a trial"]);
    assert!(await_lines(&gateway, "heard", 2)[1].starts_with("trial "));
}
