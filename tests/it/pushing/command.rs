//! `wake.command`.

use serde_json::{Value, json};

use super::{await_lines, await_log, log};
use crate::support::{Gateway, Home, Mcp, Sleeper, assert_mentions, kernel, wait_until};

fn running(script: &str) -> Value {
    json!({"wake": {"command": ["sh", "-c", script]}})
}

fn start_in_thread(client: &Mcp, thread: &str) -> String {
    let arguments = json!({"command": "read x <gate; exit 3", "background": true});
    let call = json!({"name": "exec", "arguments": arguments, "_meta": {"threadId": thread}});
    let reply = client.request("tools/call", call).reply().ok();
    assert_eq!(reply.text.contains("woken"), !thread.contains(' '), "only a call with a thread is promised a wake");
    reply.id()
}

#[test]
fn it_gets_its_arguments_as_written_and_the_event_in_its_environment() {
    const ODD: &str = "$MEANWHILE_TEXT; `id` 'a' \"b\" *";
    let home = Home::new();
    let script = "{ echo \"$1\"; env; } >draft; mv draft heard";
    home.configure(json!({"wake": {"command": ["sh", "-c", script, "sh", ODD]}}));
    let gate = home.work.gate();
    // The gateway is one that this client starts, and it has no PATH to pass on.
    let client = Mcp::connect(home.command(&["mcp"]).env_remove("PATH"));
    let id = client.background("read x <gate; echo marker; exit 3");
    gate.open();
    let lines = await_lines(&home, "heard", 1);
    assert_eq!(lines[0], ODD);
    let (session, user) = (format!("MEANWHILE_SESSION_ID={id}"), format!("HOME={}", home.user.path().display()));
    for wanted in [&session, &user, "MEANWHILE_EVENT=exit", "MEANWHILE_EXIT_CODE=3", "MEANWHILE_AGENT=main"] {
        assert!(lines.iter().any(|line| line == wanted), "no {wanted} in {lines:#?}");
    }
    let all = lines.join("\n");
    assert_mentions(&all, &["\nPATH=/", &format!("MEANWHILE_TEXT=meanwhile: session {id} exited with code 3")]);
    assert!(!all.contains("marker") && !all.contains(home.work.path().to_str().unwrap()), "{all}");
}

#[test]
fn each_thread_hears_of_its_own_sessions_and_a_dead_one_holds_up_no_other() {
    let script = "[ \"$MEANWHILE_THREAD_ID\" != dead ] && echo \"<$MEANWHILE_THREAD_ID> $MEANWHILE_TEXT\" >>heard";
    let gateway = Gateway::with(running(script));
    let (gate, client) = (gateway.work.gate(), gateway.mcp("a"));
    let ids = ["dead", "one", "two", "--not an id"].map(|thread| start_in_thread(&client, thread));
    gate.open_for(ids.len());
    let mut lines = await_lines(&gateway, "heard", 3);
    lines.sort();
    for (line, (thread, id)) in lines.iter().zip([("", &ids[3]), ("one", &ids[1]), ("two", &ids[2])]) {
        assert!(line.starts_with(&format!("<{thread}> meanwhile: session {id} exited with code 3. ")), "{lines:#?}");
    }
}

#[test]
fn one_that_fails_or_hangs_is_run_again_and_leaves_no_process() {
    let sleeper = Sleeper::new();
    let gateway = Gateway::with(running(&format!(
        "echo >>tries; echo marker >&2; setsid {sleeper} & case $(wc -l <tries) in 1) exit 7;; 2) wait;; esac"
    )));
    let gate = gateway.work.gate();
    let children =
        || kernel::descendants(gateway.server.pid()).iter().filter(|it| it.parent == gateway.server.pid()).count();
    let children_before = children();
    gateway.mcp("a").background("read x <gate; exit 3");
    gate.open();
    await_log(&gateway, "after all");
    assert_eq!(await_lines(&gateway, "tries", 3).len(), 3);
    assert_mentions(&log(&gateway), &["exited with code 7", "did not end"]);
    assert!(!log(&gateway).contains("marker"));
    sleeper.assert_count(0);
    wait_until("its helper to be reaped", || children() == children_before);
}

#[test]
fn a_missing_program_is_named_as_the_cause() {
    let gateway = Gateway::with(json!({"wake": {"command": ["no-such-program"]}}));
    let gate = gateway.work.gate();
    gateway.mcp("a").background("read x <gate; exit 3");
    gate.open();
    await_log(&gateway, "give its full path");
}
