//! Reading the configuration: real files, precedence, mistakes, and edits while the gateway runs.

use serde_json::json;

use crate::support::{Gateway, Home, Mcp, Program, assert_mentions};

#[track_caller]
fn timeout_of(client: &Mcp) -> usize {
    client.exec(json!({"command": "cat", "background": true})).ok().timeout_seconds()
}

#[test]
fn an_openclaw_file_works_as_it_was_saved() {
    let home = Home::new();
    let text = "\u{feff}// Mine.
        {
          channels: { telegram: { enabled: true, allowFrom: ['someone'] } },
          gateway: { port: 18789, mode: 'local' },
          tools: { web: { search: { enabled: true } }, exec: { timeoutSec: '70', /* as before */ }, },
          agents: {
            defaults: { model: { primary: 'some/model' } },
            list: [{ id: 'ops', name: 'Ops', tools: { exec: { timeoutSeconds: 80 } } }],
          },
        }\n";
    let file = home.user.write("openclaw.json", text.replace('\n', "\r\n"));
    home.cli(&["exec", "--config", "../user/openclaw.json", "true"]).exits(0);
    assert_eq!(std::fs::canonicalize(home.status()["config"].as_str().unwrap()).unwrap(), file);
    assert_eq!(timeout_of(&home.mcp("other")), 70);
    assert_eq!(timeout_of(&home.mcp("ops")), 80);
}

#[test]
fn the_call_beats_the_agent_which_beats_the_global_setting_key_by_key() {
    let gateway = Gateway::with(json!({
        "tools": {"exec": {"timeoutSeconds": 100, "pathPrepend": ["/global/bin"]}},
        "agents": {"entries": {"a": {"tools": {"exec": {"timeoutSeconds": 200}}}}},
    }));
    let client = gateway.mcp("a");
    assert_eq!(timeout_of(&gateway.mcp("b")), 100);
    assert_eq!(timeout_of(&client), 200);
    assert_eq!(
        client.exec(json!({"command": "cat", "background": true, "timeoutSeconds": 300})).timeout_seconds(),
        300
    );
    client.run("echo ${PATH%%:*}").printed("/global/bin\n");
}

#[test]
fn the_file_beats_the_clients_variable_which_beats_the_gateways() {
    const VARIABLE: &str = "OPENCLAW_BASH_MAX_OUTPUT_CHARS";
    let home = Home::new();
    home.configure(json!({"agents": {"entries": {"set": {"tools": {"exec": {"maxOutputChars": 3000}}}}}}));
    let mut serve = home.command(&["serve"]);
    serve.env(VARIABLE, "1000");
    let gateway = Gateway::from_command(serve, home);
    let retained = |client: Mcp| 10_000 - client.run("printf %010000d 0").number("droppedChars");
    let with_variable = |agent| Mcp::connect(gateway.command(&["mcp", "--agent", agent]).env(VARIABLE, "2000"));
    assert_eq!(retained(gateway.mcp("unset")), 1000);
    assert_eq!(retained(with_variable("unset")), 2000);
    assert_eq!(retained(with_variable("set")), 3000);
}

#[test]
fn the_yield_comes_from_the_file_or_the_variable() {
    let gateway = Gateway::with(json!({"agents": {"entries": {"set": {"tools": {"exec": {"backgroundMs": 10}}}}}}));
    let with_variable = Mcp::connect(gateway.command(&["mcp"]).env("OPENCLAW_BASH_YIELD_MS", "10"));
    for client in [gateway.mcp("set"), with_variable] {
        client.run("sleep 8").has(json!({"status": "running"}));
    }
}

#[test]
fn an_unknown_key_and_a_clamped_number_are_warnings() {
    let gateway = Gateway::with(json!({"tools": {"exec": {"backgroundMillis": 5, "maxOutputChars": 5}}}));
    assert_mentions(&gateway.status()["warnings"].to_string(), &["backgroundMillis", "maxOutputChars", "1000"]);
    gateway.mcp("a").run("printf %03000d 0").has(json!({"droppedChars": 2000}));
}

#[test]
fn a_wrong_value_is_an_error_with_its_key_and_line() {
    let home = Home::new();
    home.configure("{\n  tools: {\n    exec: { notifyOnExit: 'sometimes' },\n  },\n}\n");
    let words = ["config.json5", "tools.exec.notifyOnExit", "line 3"];
    assert_mentions(&home.cli(&["serve"]).exits(1).stderr, &words);
    assert_mentions(&home.cli(&["exec", "touch mark"]).exits(125).stderr, &words);
    assert!(!home.work.has("mark"));
}

#[test]
fn a_named_file_that_is_missing_is_an_error() {
    let home = Home::new();
    let ended = Program::run(&mut home.command(&["serve", "--config", "missing.json5"]));
    assert_mentions(&ended.exits(1).stderr, &["missing.json5"]);
}

#[test]
fn an_edit_applies_to_the_next_exec_and_a_broken_one_keeps_the_last_good() {
    let timeout = |seconds: u32| json!({"tools": {"exec": {"timeoutSeconds": seconds}}});
    let gateway = Gateway::with(timeout(100));
    let client = gateway.mcp("a");
    assert_eq!(timeout_of(&client), 100);
    gateway.configure(timeout(200));
    assert_eq!(timeout_of(&client), 200);

    gateway.configure("{ tools: { exec: ");
    let reply = client.exec(json!({"command": "cat", "background": true})).warns(&["config.json5"]);
    assert_eq!(reply.timeout_seconds(), 200);
    assert_mentions(&gateway.status()["warnings"].to_string(), &["config.json5"]);

    gateway.configure(timeout(300));
    assert_eq!(timeout_of(&client), 300);
    assert_eq!(gateway.status()["warnings"], json!([]));
}

#[test]
fn an_edit_can_take_a_tool_from_a_connected_client() {
    let gateway = Gateway::start();
    let client = gateway.mcp("a");
    client.run("true").ok();
    gateway.configure(json!({"tools": {"deny": ["exec"]}}));
    client.run("true").refused(&["tools.deny"]);
}
