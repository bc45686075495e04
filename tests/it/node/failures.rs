//! The end of a gateway, a worker or a daemon.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::{Node, blockers, config, listed, paired};
use crate::support::{Gateway, Sleeper, assert_has, assert_mentions, kernel, wait_until};

#[test]
fn a_node_that_hears_nothing_stops_its_processes() {
    let (gateway, node) = paired(&["--orphan-grace", "3s"]);
    let (agent, sleeper) = (gateway.mcp("a"), Sleeper::new());
    let id = agent.background(format!("setsid {sleeper} & wait"));
    // A gateway that only has nothing to say is not taken for gone.
    agent.exec(json!({"command": "sleep 4", "until": "exit"})).printed("");
    sleeper.assert_count(1);
    node.cut(&gateway);
    sleeper.await_count(0);
    node.await_workers(0);
    node.mend(&agent);
    let event = agent.await_event(&id);
    assert_has(&event, json!({"cleanup": "confirmed"}));
    assert_mentions(event["text"].as_str().unwrap(), &["orphan grace"]);
}

#[test]
fn results_outlast_an_outage_that_is_longer_than_the_orphan_grace() {
    let (gateway, node) = paired(&["--orphan-grace", "5s"]);
    let (agent, gate, sleeper) = (gateway.mcp("a"), node.gate(), Sleeper::new());
    let build = agent.background("read x <gate; echo built; exit 3");
    let server = agent.background(format!("echo serving; {sleeper}"));
    sleeper.await_count(1);
    node.cut(&gateway);
    gate.open();
    sleeper.await_count(0);
    node.await_workers(0);
    node.mend(&agent);
    agent.finish(&build).has(json!({"exitCode": 3, "exitReason": "exit", "output": "built\n"}));
    agent.finish(&server).has(json!({"output": "serving\n", "cleanup": "confirmed"})).says(&["orphan grace"]);
}

#[test]
fn each_thread_that_lost_a_session_with_its_worker_is_woken() {
    for threads in [&["one"][..], &["one", "one"], &["one", "two"]] {
        let mut config = config();
        config["wake"] = json!({"command": ["sh", "-c", "echo \"<$MEANWHILE_THREAD_ID> $MEANWHILE_TEXT\" >>heard"]});
        let (gateway, sleeper) = (Gateway::with(config), Sleeper::new());
        let (node, agent) = (Node::add(&gateway, "a", &[]), gateway.mcp("a"));
        let start = |thread: &&str| {
            let arguments = json!({"command": sleeper.to_string(), "background": true});
            let call = json!({"name": "exec", "arguments": arguments, "_meta": {"threadId": thread}});
            agent.request("tools/call", call).reply().ok();
        };
        threads.iter().for_each(start);
        sleeper.await_count(threads.len());
        kernel::signal(node.running("worker")[0], Signal::KILL);
        for thread in threads {
            wait_until(&format!("a wake of the thread {thread}, among {threads:?}"), || {
                let heard = fs::read_to_string(gateway.user.path().join("heard")).unwrap_or_default();
                heard.lines().any(|line| line.starts_with(&format!("<{thread}> ")))
            });
        }
    }
}

#[test]
fn a_killed_gateways_trees_end_when_the_next_one_connects() {
    let (mut gateway, node) = paired(&["--orphan-grace", "0", "--capacity", "3"]);
    let (sleeper, before) = (Sleeper::new(), listed(&gateway, "a"));
    gateway.cli(&["exec", "--background", &sleeper.to_string()]).exits(0);
    sleeper.await_count(1);
    gateway.server.signal(Signal::KILL);
    gateway.server.finish();
    wait_until("the relay to end", || node.running("relay").is_empty());
    sleeper.assert_count(1);

    fs::remove_file(gateway.socket()).unwrap();
    wait_until("the stored pairing to connect", || listed(&gateway, "a") == before);
    sleeper.assert_count(0);
    assert_has(&gateway.json(&["tasks"])["tasks"][0], json!({"state": "lost", "node": "a"}));
    gateway.cli(&["exec", "touch mark"]).exits(0);
    assert!(node.has("mark"));
}

#[test]
fn stopping_a_node_that_was_never_reached_keeps_trying() {
    let (mut gateway, node) = paired(&["--orphan-grace", "0"]);
    let sleeper = Sleeper::new();
    gateway.cli(&["exec", "--background", &sleeper.to_string()]).exits(0);
    sleeper.await_count(1);
    node.write("unplugged", "");
    gateway.server.signal(Signal::KILL);
    gateway.server.finish();
    assert_mentions(&gateway.cli(&["node", "stop", "a"]).exits(1).stderr, &["uncertain", "unreachable"]);
    node.plug_in();
    sleeper.await_count(0);
}

#[test]
fn a_removed_node_with_no_orphan_grace_is_said_to_keep_its_processes() {
    let (gateway, node) = paired(&["--orphan-grace", "0"]);
    let sleeper = Sleeper::new();
    let id = gateway.mcp("a").background(sleeper.to_string());
    node.cut(&gateway);
    assert_mentions(&gateway.cli(&["node", "remove", "a"]).exits(1).stderr, &[&id, "uncertain", "by hand"]);
    sleeper.await_count(1);
    kernel::signal(node.running("daemon")[0], Signal::TERM);
    node.await_empty();
}

#[test]
fn a_gateway_that_stops_leaves_nothing() {
    let (gateway, node) = paired(&[]);
    let sleeper = Sleeper::new();
    gateway.mcp("a").background(format!("trap '' TERM; setsid {sleeper} & wait"));
    sleeper.await_count(1);
    gateway.cli(&["stop"]).exits(0);
    sleeper.assert_count(0);
    node.await_empty();
}

#[test]
fn a_killed_worker_or_daemon_loses_its_sessions_with_one_event() {
    for (role, cleanup) in [("worker", "confirmed"), ("daemon", "uncertain")] {
        let (gateway, node) = paired(&[]);
        let (agent, sleeper) = (gateway.mcp("a"), Sleeper::new());
        let ids = [(); 2].map(|()| agent.background(sleeper.to_string()));
        sleeper.await_count(2);
        kernel::signal(node.running(role)[0], Signal::KILL);
        sleeper.await_count(0);
        for id in &ids {
            assert_has(&agent.await_exit(id), json!({"status": "failed", "exitReason": "lost", "cleanup": cleanup}));
        }
        agent.run("echo again").printed("again\n");
        let events = agent.delivered_events();
        assert_eq!(events.len(), 1, "{events:?}");
        assert_mentions(&events[0].to_string(), &[&ids[0], &ids[1], "lost"]);
    }
}

#[test]
fn a_daemon_whose_folder_was_deleted_leaves_no_process_out_of_reach() {
    let (gateway, node) = paired(&["--orphan-grace", "0"]);
    let (agent, sleeper) = (gateway.mcp("a"), Sleeper::new());
    let stranded = agent.background(sleeper.to_string());
    sleeper.await_count(1);
    fs::remove_dir_all(node.path().join(".meanwhile")).unwrap();
    node.cut(&gateway);
    node.mend(&agent);
    let ended = agent.process("wait", &stranded, json!({"until": "exit"}));
    ended.has(json!({"exitReason": "lost", "cleanup": "uncertain"}));
    let id = agent.background("cat");
    sleeper.await_count(0);
    wait_until("the first daemon to leave", || node.running("daemon").len() == 1);
    node.cut(&gateway);
    node.mend(&agent);
    agent.process("write", &id, json!({"data": "alive", "eof": true, "until": "exit"})).printed("alive");
}

#[test]
fn a_remote_tree_is_a_task_and_blocks_a_restart() {
    let (gateway, node) = paired(&[]);
    let (agent, gate) = (gateway.mcp("a"), node.gate());
    let id = agent.background("head -n1 gate; touch done");
    assert_has(&gateway.json(&["tasks"])["tasks"][0], json!({"state": "running", "host": "node", "node": "a"}));
    assert_eq!(blockers(&gateway), ["background"]);
    let mut restart = gateway.blocked_restart(&id);
    gate.open();
    restart.finish().exits(0);
    assert!(node.has("done"));
    assert_eq!(gateway.json(&["tasks"])["tasks"][0]["state"], "succeeded");
    agent.run("ls done").printed("done\n");
}
