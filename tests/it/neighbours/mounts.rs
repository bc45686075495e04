//! A mount that never answers fails only the calls that touch it.

use std::env;
use std::process::Command;

use serde_json::json;

use super::assert_served;
use crate::support::{BINARY, Gateway, Home, LONG_PATIENCE, Mcp, Program, assert_mentions, wait_until, wait_within};

/// Nothing reads the device, so all that touches `dead` waits until this shell ends.
const HOLDER: &str = "echo apart; read x; exec 9<>/dev/fuse &&
    mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 x dead && echo mounted && exec cat";

/// A gateway in a mount namespace of its own, where the folder `dead` can be made to hang.
struct Namespace {
    /// It is dropped first, which frees whatever hangs.
    holder: Program,
    gateway: Gateway,
}

fn entering(home: &Home, holder: &Program, variables: &[&str], arguments: &[&str]) -> Command {
    let mut command = home.program("nsenter");
    command.args(["--mount", "--target", &holder.pid().to_string(), "env", "--chdir"]).arg(home.work.path());
    command.args(variables).arg(BINARY).args(arguments);
    command
}

impl Namespace {
    fn start() -> Self {
        let home = Home::new();
        home.work.subfolder("dead/inner");
        let holder = Program::spawn(home.program("unshare").args(["--mount", "sh", "-c", HOLDER]));
        wait_until("the namespace", || holder.stdout().contains("apart"));
        Self { gateway: Gateway::from_command(entering(&home, &holder, &[], &["serve"]), home), holder }
    }

    fn hang(&mut self) {
        self.holder.feed("\n");
        wait_until("the mount", || self.holder.stdout().contains("mounted"));
    }

    fn command(&self, variables: &[&str], arguments: &[&str]) -> Command {
        entering(&self.gateway, &self.holder, variables, arguments)
    }

    fn mcp(&self, agent: &str) -> Mcp {
        Mcp::connect(&mut self.command(&[], &["mcp", "--agent", agent]))
    }
}

#[test]
#[ignore = "needs unshare, /dev/fuse and root"]
fn as_a_jobs_directory_as_root() {
    let mut namespace = Namespace::start();
    let (agent, other) = (namespace.mcp("a"), namespace.mcp("b"));
    let job = json!({"action": "add", "at": "1d", "command": "true", "workdir": "dead/inner"});
    let earlier = agent.begin("cron", job.clone()).reply().ok();
    namespace.hang();

    let adding = agent.begin("cron", job);
    agent.begin("cron", json!({"action": "update", "jobId": earlier["jobId"], "at": "1s"})).reply().ok();
    assert_served(&other);
    other.begin("cron", json!({"action": "add", "at": "2s", "command": "touch fired"})).reply().ok();
    namespace.gateway.work.await_file("fired");
    assert!(adding.try_reply().is_none());

    adding.reply_within(LONG_PATIENCE).refused(&["mount", "dead/inner"]);
    wait_within(LONG_PATIENCE, "the earlier job's run to fail", || {
        let runs = agent.begin("cron", json!({"action": "runs", "jobId": earlier["jobId"]})).reply().ok();
        runs["runs"][0]["error"].as_str().map(|error| assert_mentions(error, &["mount", "dead/inner"]))
    });
}

#[test]
#[ignore = "needs unshare, /dev/fuse and root"]
fn on_the_path_as_root() {
    let mut namespace = Namespace::start();
    // A sandbox never looks for its program in its own workspace, so that must not hold the mount.
    let boxed = json!({"workspace": namespace.gateway.work.subfolder("boxed").path(), "sandbox": {"mode": "all"}});
    namespace.gateway.configure(json!({"agents": {"entries": {"boxed": boxed}}}));
    let other = namespace.mcp("b");
    namespace.hang();
    let path = format!("PATH={}/dead/inner:{}", namespace.gateway.work.path().display(), env::var("PATH").unwrap());
    // These look for a shell, a sandbox's program and a transport.
    let calls: [&[&str]; 3] =
        [&["exec", "true"], &["exec", "--agent", "boxed", "true"], &["node", "add", "a", "--command", "env"]];
    let mut hung = calls.map(|call| Program::spawn(&mut namespace.command(&[&path, "SHELL="], call)));
    assert_served(&other);
    assert!(hung.iter_mut().all(Program::is_running));

    for client in &mut hung {
        let ended = client.finish_long();
        assert!(!ended.status.success(), "{ended:#?}");
        assert_mentions(&ended.stderr, &["mount"]);
    }
    assert_served(&other);
}
