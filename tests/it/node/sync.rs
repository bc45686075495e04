//! `sync` and `env copy`. The file work itself is tested in its crate.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Node, add, paired};
use crate::http::client::Http;
use crate::support::sshd::Sshd;
use crate::support::{Gateway, Mcp, Reply, assert_has, assert_mentions, wait_until};

const MAKEFILE: &str = "out/all: out/a out/b\n\t@cat $^ >$@\nout/%: src/%\n\t@mkdir -p out; cp $< $@; echo made $*\n";

fn synced(agent: &Mcp, command: &str) -> Reply {
    agent.exec(json!({"command": command, "sync": true}))
}

fn copy_of(agent: &Mcp) -> PathBuf {
    synced(agent, "true").ok().string("cwd").into()
}

fn on_nodes_with(gateway: &Gateway, mut config: Value) {
    config["tools"]["exec"]["host"] = "node".into();
    gateway.configure(config);
}

#[test]
#[ignore = "needs sshd and make"]
fn a_project_is_synced_built_edited_rebuilt_and_its_result_copied_back() {
    let gateway = Gateway::start();
    let node = Node::unpaired(&gateway, "ci");
    let sshd = Sshd::start(node.path());
    add(&gateway, "ci", &[], &sshd.flags()).exits(0);
    let (agent, sources) = (gateway.mcp("x"), gateway.work.subfolder("src"));
    gateway.work.write("Makefile", MAKEFILE);
    gateway.work.write(".gitignore", "/out\n");
    gateway.work.subfolder("out").write("a", "stale");
    sources.write("a", "1");
    sources.write("b", "2");
    let run = |command| agent.exec(json!({"command": command, "node": "ci", "sync": true}));

    let built = run("make -s").printed("made a\nmade b\n");
    assert!(Path::new(built.string("cwd")).starts_with(node.path().join(".meanwhile")));
    sources.write("b", "3");
    run("make -s").printed("made b\n");
    // The copy and its record outlast the worker and the daemon.
    gateway.cli(&["node", "stop", "ci"]).exits(0);
    run("make -s; printf 9 >src/a").printed("");
    run("make -s").printed("made a\n").says(&["overwrote edits on the node: src/a."]);

    assert_has(&gateway.json(&["env", "copy", "x", "out/all", "result"]), json!({"files": 1, "bytes": 2}));
    gateway.cli(&["env", "copy", "x", "out", "results/new"]).exits(0);
    gateway.cli(&["env", "copy", "x", &format!("{}/out/all", built.string("cwd")), "src"]).exits(0);
    for name in ["result", "results/new/all", "src/all"] {
        assert_eq!(fs::read_to_string(gateway.work.path().join(name)).unwrap(), "13");
    }
    assert_mentions(&gateway.cli(&["env", "copy", "x", "absent", "made"]).exits(1).stderr, &["absent", "No such file"]);
    assert!(!gateway.work.has("made"));
}

#[test]
fn large_files_cross_both_ways_and_a_sync_outlasts_an_outage() {
    let (gateway, node) = paired(&[]);
    let agent = gateway.mcp("x");
    let mut random = fastrand::Rng::with_seed(1);
    let content: Vec<u8> = (0..3_000_000).map(|_| random.u8(..)).collect();
    let lock = fs::File::open(copy_of(&agent).join("../../lock")).unwrap();
    lock.lock().unwrap();
    gateway.work.write("large", &content);
    let waiting = agent.exec(json!({"command": "wc -c <large", "sync": true, "yieldMs": 10})).says(&["being synced"]);
    let killed = agent.exec(json!({"command": "touch mark", "sync": true, "yieldMs": 10})).id();
    agent.act("kill", &killed).ok();
    node.cut(&gateway);
    drop(lock);
    node.mend(&agent);
    agent.finish(&waiting.id());
    agent.act("log", &waiting.id()).has(json!({"output": "3000000\n"}));
    synced(&agent, "ls").printed("large\n");
    gateway.cli(&["env", "copy", "x", "large", "back"]).exits(0);
    assert!(fs::read(gateway.work.path().join("back")).unwrap() == content);
}

#[test]
fn workdir_is_local_and_a_state_stays_where_it_moved_in_the_copy() {
    let (gateway, _node) = paired(&[]);
    let agent = gateway.mcp("x");
    gateway.work.subfolder("sub").write("file", "");
    gateway.cli(&["exec", "--sync", "--workdir", "sub", "test -e file -a ! -e ../../work"]).exits(0);
    agent.exec(json!({"command": "cd ~; export A=1", "state": "s"})).ok();
    agent.exec(json!({"command": "echo $A *; cd sub", "state": "s", "sync": true})).printed("1 sub\n");
    agent.exec(json!({"command": "ls", "state": "s", "sync": true})).printed("file\n");
    agent.exec(json!({"command": "ls", "state": "s"})).printed("file\n");
    agent.exec(json!({"command": "ls", "state": "s", "sync": true, "workdir": "."})).printed("sub\n");
}

#[test]
fn a_copy_is_one_agents_and_goes_with_its_environment() {
    let (gateway, _node) = paired(&[]);
    let [x, y, z] = ["x", "y", "z"].map(|agent| gateway.mcp(agent));
    synced(&x, "touch of-x").ok();
    let [of_x, of_y, of_z] = [&x, &y, &z].map(copy_of);
    gateway.cli(&["env", "reassign", "x", "heir"]).exits(0);
    assert_mentions(&gateway.cli(&["env", "copy", "heir", "of-x", "."]).exits(1).stderr, &["no synced folder"]);
    synced(&gateway.mcp("heir"), "ls").printed("");
    gateway.cli(&["env", "retire", "y"]).exits(0);
    wait_until("the copies to go", || !of_x.exists() && !of_y.exists());
    assert!(of_z.exists());
    gateway.cli(&["node", "remove", "a"]).exits(0);
    wait_until("the last copy to go", || !of_z.exists());
}

#[test]
fn what_is_no_project_is_refused() {
    let (gateway, _node) = paired(&[]);
    let agent = gateway.mcp("x");
    symlink(gateway.user.path(), gateway.work.path().join("link")).unwrap();
    gateway.work.write("file", "");
    let homes = ["~", "/", "..", "link"].map(|workdir| (workdir, "home directory"));
    let others = [("../home", "meanwhile's own"), ("absent", "No such file"), ("file", "not a directory")];
    for (workdir, why) in homes.into_iter().chain(others) {
        agent.exec(json!({"command": "true", "sync": true, "workdir": workdir})).refused(&[why, "`workdir`"]);
    }
    agent
        .begin("cron", json!({"action": "add", "at": "1d", "command": "true", "sync": true}))
        .reply()
        .refused(&["sync"]);
    gateway.configure(json!({}));
    synced(&agent, "touch mark").refused(&["`sync`", "`node`"]);
    assert!(!gateway.work.has("mark"));
}

#[test]
fn a_confined_agent_syncs_only_what_it_could_read() {
    let (gateway, _node) = paired(&[]);
    let (elsewhere, work) = (gateway.user.subfolder("elsewhere"), gateway.work.path());
    let outside = json!({"command": "ls", "sync": true, "workdir": elsewhere.path()});
    gateway.work.write("open", "");
    gateway.work.write("secret", "");
    let agent = gateway.mcp("x");

    let sandbox = |sandbox: Value| on_nodes_with(&gateway, json!({"agents": {"defaults": {"sandbox": sandbox}}}));
    sandbox(json!({"mode": "all", "workspaceAccess": "none"}));
    synced(&agent, "ls").refused(&["workspaceAccess"]);
    sandbox(json!({"mode": "all", "workspaceAccess": "ro"}));
    synced(&agent, "ls").printed("open\nsecret\n");
    agent.exec(outside.clone()).refused(&["may read only"]);

    on_nodes_with(&gateway, json!({"tools": {"exec": {"security": "allowlist"}}}));
    synced(&agent, "ls").printed("open\nsecret\n");
    agent.exec(outside.clone()).refused(&["Read("]);
    let rules = json!({"allow": [format!("Read(/{}/**)", elsewhere.path().display())]});
    on_nodes_with(&gateway, json!({"tools": {"exec": {"security": "allowlist", "rules": rules}}}));
    agent.exec(outside.clone()).printed("");

    on_nodes_with(&gateway, json!({"agents": {"list": [{"id": "t", "workspace": work}]}}));
    let bearer = |agent| {
        Http::socket(&gateway.socket()).bearing(gateway.cli(&["token", "create", "--agent", agent]).stdout.trim())
    };
    bearer("t").exec(json!({"command": "ls", "sync": true})).reply().printed("open\nsecret\n");
    bearer("t").exec(outside.clone()).refused(403, &["may read only"]);
    bearer("u").exec(outside).refused(403, &["no workspace"]);

    let settings = json!({"permissions": {"deny": ["Read(./secret)"]}});
    gateway.work.subfolder(".claude").write("settings.json", settings.to_string());
    let claude =
        Mcp::connect_as("claude-code", gateway.command(&["mcp", "--agent", "c"]).env("CLAUDE_PROJECT_DIR", work));
    synced(&claude, "ls").printed("open\n").says(&["may not read: secret."]);
}

#[test]
fn a_person_is_shown_the_local_folder_and_nothing_is_sent_before_they_approve() {
    let (gateway, node) = paired(&[]);
    on_nodes_with(&gateway, json!({"tools": {"exec": {"ask": "always"}}}));
    let (agent, project) = (gateway.mcp("x"), gateway.work.subfolder("project"));
    project.write("file", "before");
    let waiting = agent.exec(json!({"command": "cat file", "sync": true, "workdir": "project", "yieldMs": 10}));
    assert_has(&gateway.json(&["approvals"])["approvals"][0], json!({"cwd": project.path(), "sync": project.path()}));
    assert_mentions(&gateway.cli(&["approvals"]).stdout, &["project is copied to the node"]);
    assert!(node.running("worker").is_empty());
    project.write("file", "after");
    gateway.cli(&["approve", waiting.string("approvalId")]).exits(0);
    agent.finish(&waiting.id());
    agent.act("log", &waiting.id()).has(json!({"output": "after"}));
}
