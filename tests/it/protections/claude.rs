//! Claude Code's rules and sandbox.

use std::os::unix::net::UnixStream;

use rustix::net::sockopt::socket_peercred;
use serde_json::{Value, json};

use super::{add_job, fire, pending, runs, stopped};
use crate::detection::user::{AS_NOBODY, User};
use crate::support::{BINARY, Home, Mcp, assert_mentions};

fn claude(home: &Home) -> Mcp {
    Mcp::connect_as("claude-code", home.command(&["mcp", "--agent", "a"]).env("CLAUDE_PROJECT_DIR", home.work.path()))
}

fn permit(home: &Home, permissions: Value) {
    home.work.subfolder(".claude").write("settings.json", json!({"permissions": permissions}).to_string());
}

#[test]
fn deny_rules_of_each_file_hold_for_claude_code_alone_and_follow_edits() {
    let home = Home::new();
    let client = claude(&home);
    for (folder, name) in
        [(&home.user, "settings.json"), (&home.work, "settings.json"), (&home.work, "settings.local.json")]
    {
        let folder = folder.subfolder(".claude");
        folder.write(name, "\u{feff}{\r\n// Mine.\r\n\"permissions\": {\"deny\": [\"WebFetch\", \"Bash(touch:*)\",]}}");
        stopped(&client, &home.work, "true && A=1 touch mark", &["Bash(touch:*)", "Claude Code"]);
        runs(&client, &home.work, "echo >mark");
        runs(&home.mcp("a"), &home.work, "touch mark");
        folder.write(name, "");
        runs(&client, &home.work, "touch mark");
    }
    permit(&home, json!({"deny": ["Bash"]}));
    stopped(&client, &home.work, "echo >mark", &["Claude Code"]);
    home.configure(json!({"tools": {"exec": {"followClient": false}}}));
    runs(&client, &home.work, "touch mark");
}

#[test]
fn rules_for_pipelines_and_files_hold() {
    let home = Home::new();
    let client = claude(&home);
    home.work.write(".env", "x");
    permit(&home, json!({"deny": ["Bash(echo * | sh)", "Read(./.env)", "Edit(ma?k)"]}));
    stopped(&client, &home.work, "echo touch mark|sh", &["echo * | sh"]);
    stopped(&client, &home.work, "cat .env && touch mark", &["Read(./.env)"]);
    stopped(&client, &home.work, "echo >mark", &["Edit(ma?k)"]);
    runs(&client, &home.work, "echo x | sha256sum >sum && cat sum && touch mark");
}

#[test]
fn its_allow_rules_do_not_loosen_ours() {
    let home = Home::new();
    home.configure(json!({"tools": {"exec": {"mode": "allowlist", "rules": {"allow": ["mkfifo *"]}}}}));
    permit(&home, json!({"allow": ["Bash(touch *)"]}));
    let client = claude(&home);
    stopped(&client, &home.work, "touch mark", &["allowlist"]);
    runs(&client, &home.work, "mkfifo mark");
}

#[test]
fn a_broken_file_refuses_commands_with_its_line_and_leaves_sessions_in_reach() {
    let home = Home::new();
    let client = claude(&home);
    let id = client.background("cat");
    home.work.subfolder(".claude").write("settings.json", "{\n\"permissions\":\n{\"deny\" []}}");
    stopped(&client, &home.work, "touch mark", &["settings.json, line 3"]);
    client.act("kill", &id).ok();
}

#[test]
fn an_ask_rule_waits_for_a_person_and_a_deny_rule_that_came_since_holds() {
    let home = Home::new();
    let client = claude(&home);
    permit(&home, json!({"ask": ["Bash(touch *)"]}));
    let (first, second) = (pending(&client, "touch first"), pending(&client, "touch second"));
    assert!(!home.work.has("first"));
    client.run(format!("{BINARY} token create --admin")).has(json!({"exitCode": 1})).says(&["inside a session"]);
    home.cli(&["approve", first.string("approvalId")]).exits(0);
    home.work.await_file("first");
    permit(&home, json!({"deny": ["Bash(touch *)"]}));
    home.cli(&["approve", second.string("approvalId")]).exits(0);
    client.await_event(&second.id());
    assert!(!home.work.has("second"));
}

#[test]
fn input_for_a_shell_meets_its_rules() {
    let home = Home::new();
    let client = claude(&home);
    permit(&home, json!({"deny": ["Bash(touch *)"]}));
    let shell = client.background("bash");
    client.process("submit", &shell, json!({"data": "touch mark"})).refused(&["Claude Code"]);
    client.process("submit", &shell, json!({"data": "echo >control"})).ok();
    home.work.await_file("control");
    assert!(!home.work.has("mark"));
}

#[test]
fn its_job_meets_the_rules_of_the_day_even_after_a_restart() {
    let home = Home::new();
    let client = claude(&home);
    let job = add_job(&client, "touch mark");
    let others = add_job(&home.mcp("a"), "touch mark");
    permit(&home, json!({"deny": ["Bash(touch *)"]}));
    client.begin("cron", json!({"action": "add", "at": "1d", "command": "touch x"})).reply().refused(&["Claude Code"]);
    client.begin("cron", json!({"action": "run", "jobId": others})).reply().refused(&["Claude Code"]);
    home.cli(&["stop"]).exits(0);
    assert_mentions(&fire(&home, &job).to_string(), &["Claude Code"]);
    assert!(!home.work.has("mark"));
    permit(&home, json!({}));
    fire(&home, &job);
    assert!(home.work.has("mark"));
}

#[test]
fn its_sandbox_without_ours_refuses_commands_and_input() {
    let home = Home::new();
    let client = claude(&home);
    let shell = client.background("bash");
    home.user.subfolder(".claude").write("settings.json", r#"{"sandbox": {"enabled": true}}"#);
    home.work.subfolder(".claude").write("settings.local.json", r#"{"sandbox": {"enabled": false}}"#);
    stopped(&client, &home.work, "touch mark", &["sandbox is on", "agents.defaults.sandbox"]);
    client.process("submit", &shell, json!({"data": "touch mark"})).refused(&["sandbox is on"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_sandbox_keeps_commands_in_ours_and_off_its_settings() {
    let home = Home::new();
    let sandbox = json!({"mode": "all", "workspaceAccess": "rw", "protectSettings": false});
    home.configure(json!({"tools": {"elevated": {"enabled": true}}, "agents": {"defaults": {"sandbox": sandbox}}}));
    let client = claude(&home);
    let elevated = || client.exec(json!({"command": "true", "elevated": true}));
    let settings = home.work.subfolder(".claude");
    elevated().has(json!({"host": "gateway"}));
    runs(&client, &settings, "touch .claude/mark");
    settings.write("settings.json", r#"{"sandbox": {"enabled": true}}"#);
    elevated().refused(&["sandbox is on"]);
    client.run("touch mark .claude/mark").has(json!({"host": "sandbox", "exitCode": 1}));
    assert!(home.work.has("mark") && !settings.has("mark"));
}

#[test]
#[ignore = "needs root"]
fn it_can_kill_a_session_while_the_gateway_can_start_no_thread_to_read_its_settings() {
    let client = User::start_as("claude-code", &[], AS_NOBODY);
    let id = client.background("sleep 600");
    let gateway = socket_peercred(UnixStream::connect(client.home.socket()).unwrap()).unwrap().pid.as_raw_nonzero();
    client.run(format!("prlimit --pid {gateway} --nproc=1:")).has(json!({"exitCode": 0}));
    client.act("kill", &id).has(json!({"status": "killed", "cleanup": "confirmed"}));
}
