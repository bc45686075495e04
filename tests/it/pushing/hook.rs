//! `meanwhile hook`, run as Claude Code runs it.

use serde_json::json;

use crate::support::{Gateway, Home, Mcp, Program, assert_mentions, wait_for};

fn server(home: &Home, conversation: &str) -> Mcp {
    Mcp::connect(home.command(&["mcp"]).env("CLAUDE_CODE_SESSION_ID", conversation))
}

fn hook(home: &Home, conversation: &str) -> Program {
    let mut hook = Program::spawn(home.command(&["hook"]).env("CLAUDE_PROJECT_DIR", home.work.path()).current_dir("/"));
    hook.feed(&json!({"session_id": conversation, "hook_event_name": "Stop"}).to_string());
    hook
}

/// A hook that is known to wait: of two, the gateway sends one away.
fn waiting_hook(home: &Home, conversation: &str) -> Program {
    let mut hooks = vec![hook(home, conversation), hook(home, conversation)];
    let replaced = wait_for("a hook to be replaced", || hooks.iter_mut().position(|hook| !hook.is_running()));
    assert_eq!(hooks.remove(replaced).finish().exits(0).stderr, "");
    hooks.remove(0)
}

#[test]
fn it_wakes_each_conversation_once_and_consumes_nothing() {
    let gateway = Gateway::start();
    let (gate, client) = (gateway.work.gate(), server(&gateway, "one"));
    let id = client.background("read x <gate; echo marker; exit 3");
    let mut waiting = waiting_hook(&gateway, "one");
    gate.open();
    let text = waiting.finish().exits(2).stderr;
    assert!(text.contains(&format!("session {id} exited with code 3")) && !text.contains("marker"), "{text}");
    hook(&gateway, "one").finish().exits(0);
    hook(&gateway, "two").finish().exits(2);
    assert_eq!(client.woken_by(), [id]);
}

#[test]
fn it_ends_quietly_when_no_wake_can_come() {
    let home = Home::new();
    hook(&home, "one").finish().exits(0);
    assert!(!home.socket().exists());
    let (gate, client) = (home.work.gate(), server(&home, "one"));
    client.background("read x <gate");
    let mut waiting = waiting_hook(&home, "one");
    gate.open();
    waiting.finish().exits(0);
}

#[test]
fn it_does_not_hold_up_claude_code_in_a_script() {
    let gateway = Gateway::start();
    let client = server(&gateway, "one");
    client.background("read x");
    let mut command = gateway.command(&["hook"]);
    command.env("CLAUDE_PROJECT_DIR", gateway.work.path()).env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    let mut hook = Program::spawn(&mut command);
    hook.feed(&json!({"session_id": "one", "hook_event_name": "Stop"}).to_string());
    hook.finish().exits(0);
    assert!(!client.exec(json!({"command": "read x", "background": true})).text.contains("woken"));
}

#[test]
fn a_wake_is_promised_to_a_conversation_once_its_hook_has_run() {
    let gateway = Gateway::start();
    let start =
        |conversation| server(&gateway, conversation).exec(json!({"command": "read x", "background": true})).text;
    hook(&gateway, "one").finish().exits(0);
    assert_mentions(&start("one"), &["woken"]);
    assert!(!start("two").contains("woken"));
}

#[test]
fn it_waits_for_a_scheduled_job_and_keeps_its_text_out() {
    let gateway = Gateway::start();
    let client = server(&gateway, "one");
    let job = client.begin("cron", json!({"action": "add", "at": "1h", "text": "marker"})).reply().ok();
    let mut waiting = waiting_hook(&gateway, "one");
    client.begin("cron", json!({"action": "update", "jobId": job["jobId"], "at": "1s"})).reply().ok();
    let text = waiting.finish().exits(2).stderr;
    assert!(text.contains(&format!("job {} is due", job.string("jobId"))) && !text.contains("marker"), "{text}");
}

#[test]
fn it_waits_through_a_restart() {
    let gateway = Gateway::start();
    let gate = gateway.work.gate();
    let id = server(&gateway, "one").background("read x <gate; exit 3");
    let (mut waiting, mut restart) = (waiting_hook(&gateway, "one"), gateway.blocked_restart(&id));
    gate.open();
    restart.finish().exits(0);
    assert_mentions(&waiting.finish().exits(2).stderr, &[&id]);
}
