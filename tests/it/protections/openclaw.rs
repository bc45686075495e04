//! OpenClaw's tool policy, allowlist, sandbox, workspaces and agents.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{add_job, fire, pending, runs, stopped};
use crate::support::{Folder, Home, Mcp, Receiver, assert_mentions};

const NAME: &str = "openclaw-bundle-mcp";

struct OpenClaw {
    client: Mcp,
    state: Folder,
    workspace: Folder,
    home: Home,
}

impl OpenClaw {
    fn start() -> Self {
        let home = Home::new();
        home.configure("{}");
        let state = home.user.subfolder(".openclaw");
        state.write("openclaw.json", "{}");
        let client = Mcp::connect_as(NAME, &mut home.command(&["mcp", "--agent", "main"]));
        Self { client, workspace: state.subfolder("workspace"), state, home }
    }

    fn configure(&self, config: impl ToString) -> PathBuf {
        self.state.write("openclaw.json", config.to_string())
    }

    fn store(&self, approvals: Value) {
        let db = rusqlite::Connection::open(self.state.subfolder("state").path().join("openclaw.sqlite")).unwrap();
        db.execute_batch("CREATE TABLE IF NOT EXISTS exec_approvals_config (config_key PRIMARY KEY, raw_json)")
            .unwrap();
        db.execute("REPLACE INTO exec_approvals_config VALUES ('current', ?)", [approvals.to_string()]).unwrap();
    }

    #[track_caller]
    fn stops(&self, command: &str, words: &[&str]) {
        stopped(&self.client, &self.workspace, command, words);
    }

    #[track_caller]
    fn runs(&self, command: &str) {
        runs(&self.client, &self.workspace, command);
    }
}

#[test]
fn each_way_to_withhold_the_shell_refuses() {
    let it = OpenClaw::start();
    for (config, words) in [
        (json!({"tools": {"profile": "messaging"}}), "tools.profile"),
        (json!({"tools": {"deny": ["group:runtime"]}}), "meanwhile setup openclaw"),
        (json!({"tools": {"allow": ["bundle-mcp"]}}), "tools.allow"),
        (json!({"tools": {"exec": {"mode": "deny"}}}), "tools.exec.mode"),
        (json!({"tools": {"exec": {"host": "node"}}}), "tools.exec.host"),
        (json!({"tools": {"byProvider": {"m": {"deny": ["exec"]}}}}), "byProvider"),
        (json!({"tools": {"$include": "tools.json5"}}), "$include"),
        (json!({"channels": {"chat": {"groups": {"*": {"tools": {"deny": ["exec"]}}}}}}), "channels.chat"),
        (json!({"agents": {"entries": {"main": {"tools": {"deny": ["exec"]}}}}}), "agents.entries.main.tools.deny"),
    ] {
        it.configure(&config);
        it.stops("touch mark", &[words, "OpenClaw", "followClient"]);
        it.configure("{ tools: { profile: 'coding', }, // Mine.\n}");
        it.runs("touch mark");
    }
    it.configure("{\n  tools: { deny [] } }");
    it.stops("touch mark", &["openclaw.json, line 2"]);
    std::fs::remove_file(it.configure("")).unwrap();
    it.stops("touch mark", &["does not exist"]);
    it.home.configure(json!({"tools": {"exec": {"followClient": false}}}));
    runs(&it.client, &it.home.work, "touch mark");
}

#[test]
fn only_the_denial_that_setup_recorded_is_exempt() {
    let it = OpenClaw::start();
    let record = |config: PathBuf| {
        let record = json!({"openclaw": {"config": config, "addedDeny": ["exec", "process"]}});
        std::fs::write(it.home.path.join("setup.json"), record.to_string()).unwrap();
    };
    let config = it.configure(json!({"tools": {"deny": ["exec", "process"]}}));
    record(it.home.work.write("other.json", "{}"));
    it.stops("touch mark", &["tools.deny"]);
    record(config);
    it.runs("touch mark");
    it.client.list();
    it.configure(json!({"tools": {"deny": ["exec", "process", "bash"]}}));
    it.stops("touch mark", &["tools.deny"]);
    it.configure(
        json!({"tools": {"deny": ["exec"]}, "agents": {"list": [{"id": "main", "tools": {"deny": ["exec"]}}]}}),
    );
    it.stops("touch mark", &["agents.list[0].tools.deny"]);
}

#[test]
fn under_its_allowlist_only_listed_programs_and_its_safe_bins_run() {
    let it = OpenClaw::start();
    it.workspace.write("file", "x");
    let allowlist = json!([
        {"pattern": "/**/bin/touch"},
        {"pattern": "mkfifo", "argPattern": "^mark$"},
        {"pattern": "mkdir", "source": "allow-always"},
    ]);
    it.store(
        json!({"version": 1, "defaults": {"security": "allowlist"}, "agents": {"main": {"allowlist": allowlist}}}),
    );
    it.runs("touch mark | wc -l");
    it.runs("mkfifo mark");
    for command in
        ["mkdir mark", "mkfifo -m 600 mark", "ls; touch mark", "head file; touch mark", "wc <file; touch mark"]
    {
        it.stops(command, &["stored approvals"]);
    }
    it.configure(json!({"tools": {"exec": {"safeBins": []}}}));
    it.stops("touch mark | wc -l", &["wc"]);

    it.configure(json!({"tools": {"exec": {"mode": "ask"}}}));
    it.store(json!({"version": 1, "defaults": {"security": "full"}}));
    let waiting = pending(&it.client, "touch mark");
    assert!(!it.workspace.has("mark"));
    it.home.cli(&["approve", waiting.string("approvalId")]).exits(0);
    it.workspace.await_file("mark");
}

#[test]
fn every_agent_that_may_be_calling_counts() {
    let it = OpenClaw::start();
    let with_chat = |tools| {
        let entries = json!({"chat": {"tools": tools}, "main": {"workspace": it.workspace.path()}});
        it.configure(json!({"agents": {"entries": entries}}));
    };
    with_chat(json!({"profile": "messaging"}));
    it.stops("touch mark", &["agent chat", "meanwhile__*"]);
    with_chat(json!({"profile": "messaging", "deny": ["meanwhile__*"]}));
    it.runs("touch mark");
}

#[test]
fn the_variables_of_setup_choose_the_file_the_workspace_and_the_agent_to_wake() {
    let (home, receiver) = (Home::new(), Receiver::start());
    home.configure(json!({"wake": {"webhook": receiver.url()}}));
    let elsewhere = home.user.subfolder("elsewhere");
    let config = elsewhere.write("claw.json", json!({"agents": {"entries": {"main": {}, "ops": {}}}}).to_string());
    for agent in ["main", "ops"] {
        let workspace = elsewhere.subfolder(&format!("workspace-{agent}"));
        let mut server = home.command(&["mcp", "--agent", agent]);
        server.env("MEANWHILE_OPENCLAW_CONFIG", &config).env("MEANWHILE_OPENCLAW_AGENT", agent);
        let client = Mcp::connect_as(NAME, &mut server);
        client.background("touch mark; false");
        let wake = receiver.next();
        assert_eq!(wake.body["agentId"], agent);
        wake.answer("200 OK");
        assert!(workspace.has("mark"));
    }
}

#[test]
fn its_job_starts_in_the_workspace_and_is_refused_once_the_shell_is_withheld() {
    let it = OpenClaw::start();
    let job = add_job(&it.client, "touch mark");
    it.configure(json!({"tools": {"profile": "messaging"}}));
    assert_mentions(&fire(&it.home, &job).to_string(), &["tools.profile"]);
    assert!(!it.workspace.has("mark"));
    it.configure("{}");
    fire(&it.home, &job);
    assert!(it.workspace.has("mark"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_sandbox_holds_for_main_too_and_cannot_be_left() {
    let it = OpenClaw::start();
    it.home.configure(json!({"tools": {"elevated": {"enabled": true}}}));
    let outside = format!("touch {}/mark", it.home.work.path().display());
    runs(&it.client, &it.home.work, &outside);
    let shell = it.client.background("bash");
    let sandbox = |access| {
        it.configure(json!({"agents": {"defaults": {"sandbox": {"mode": "non-main", "workspaceAccess": access}}}}))
    };
    sandbox("ro");
    it.client.run(format!("{outside} || touch mark")).has(json!({"host": "sandbox", "exitCode": 1}));
    it.client.exec(json!({"command": outside, "elevated": true})).refused(&["has a sandbox"]);
    it.client.process("submit", &shell, json!({"data": outside})).refused(&["has a sandbox"]);
    assert!(!it.home.work.has("mark") && !it.workspace.has("mark"));
    sandbox("rw");
    it.runs("touch mark");

    // Its sandbox has none of the user's toolchains, so ours loses them.
    it.home.configure(json!({"agents": {"defaults": {"sandbox": {"mode": "all", "toolchains": true}}}}));
    it.client.run("echo $CARGO_HOME").printed("\n");
    it.home.mcp("other").run("test -n \"$CARGO_HOME\"").has(json!({"host": "sandbox", "exitCode": 0}));
}
