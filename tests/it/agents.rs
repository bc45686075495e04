//! An agent sees only its own sessions. The command line sees everyone's, and takes nothing from them.

use serde_json::json;

use crate::support::{Gateway, Mcp, assert_has};

#[test]
fn another_agents_session_is_unknown() {
    let gateway = Gateway::start();
    let (owner, other) = (gateway.mcp("owner"), gateway.mcp("other"));
    let id = owner.background("cat");
    assert!(other.listed_ids().is_empty());
    for action in ["poll", "log", "submit", "kill", "clear", "remove"] {
        let unknown = other.act(action, "no-such").refused(&[]).text;
        assert_eq!(other.act(action, &id).refused(&[]).text, unknown.replace("no-such", &id));
    }
    gateway.cli(&["kill", &id, "--agent", "other"]).exits(1);
    gateway.mcp("owner").act("poll", &id).has(json!({"status": "running", "output": ""}));
}

#[test]
fn clients_with_no_agent_are_told_apart_by_their_folder() {
    let gateway = Gateway::start();
    let client_in = |name| Mcp::connect(gateway.command(&["mcp"]).current_dir(gateway.work.subfolder(name).path()));
    let (one, two) = (client_in("one"), client_in("two"));
    let (first, second) = (one.background("echo one"), two.background("echo two"));
    gateway.await_finished(2);

    let everyone = gateway.cli(&["list"]).exits(0).stdout;
    assert!(everyone.contains(&first) && everyone.contains(&second), "{everyone}");
    assert_eq!(one.listed_ids(), [first.as_str()]);
    assert_eq!(client_in("two").listed_ids(), [second.as_str()]);
    assert_eq!(one.woken_by(), [first]);
    assert_eq!(two.woken_by(), [second]);
}

#[test]
fn a_client_with_no_agent_is_configured_as_main() {
    let gateway = Gateway::with(json!({"agents": {"entries": {"main": {"tools": {"exec": {"timeoutSeconds": 77}}}}}}));
    let client = Mcp::connect(&mut gateway.command(&["mcp"]));
    assert_eq!(client.exec(json!({"command": "cat", "background": true})).timeout_seconds(), 77);
}

#[test]
fn the_command_line_reads_and_feeds_a_session_without_consuming_anything() {
    let gateway = Gateway::start();
    let owner = gateway.mcp("owner");
    let id = owner.background("head -n1");
    gateway.cli(&["submit", &id, "hello"]).exits(0);
    gateway.await_finished(1);
    for action in ["poll", "log"] {
        assert_has(&gateway.json(&[action, &id]), json!({"output": "hello\n", "exitCode": 0}));
    }
    owner.await_event(&id);
    owner.act("poll", &id).printed("hello\n");
}

#[test]
fn the_command_line_stops_any_agents_session() {
    let gateway = Gateway::start();
    let owner = gateway.mcp("owner");
    let id = owner.background("cat");
    gateway.cli(&["kill", &id]).exits(0);
    owner.act("poll", &id).has(json!({"status": "killed"}));
}
