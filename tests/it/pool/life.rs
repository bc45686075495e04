//! When a pod comes and goes.

use rustix::process::Signal;
use serde_json::json;

use super::{IMAGE, Site, eventually, run, run_on};
use crate::support::{Mcp, Sleeper, assert_has, assert_mentions, kernel};

const LONG_LOG: &str = "seq 50000; echo FAILED; seq 50000";

#[test]
#[ignore = "needs scripts/cluster"]
fn each_environment_has_a_pod_and_the_longest_warm_gives_way() {
    let site = Site::with_pool(&["--capacity", "2"]);
    let [a, b, c] = ["a", "b", "c"].map(|agent| site.mcp(agent));
    run(&a, "echo kept >/tmp/file; (sleep 0.1 &)").printed("");
    run(&b, "ls /tmp").printed("");
    let long = run(&b, LONG_LOG).id();
    let search = || b.process("log", &long, json!({"pattern": "FAILED"}));
    search().has(json!({"totalMatches": 1}));
    let first = site.pod_of("a");
    let exec = |script| site.kubectl(&["exec", &first, "--", "sh", "-c", script]);
    // This orphan is the first process's to reap.
    exec("(true &)");
    eventually("the worker's exit, with no zombie", || {
        exec("ps -o stat,args | grep '^Z\\|[ ]worker$' || true").is_empty()
    });
    run(&a, "cat /tmp/file; hostname").printed(&format!("kept\n{first}\n"));

    let children = kernel::descendants(site.gateway.server.pid());
    let line = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let count = |word| children.iter().filter(|child| line(child.pid).contains(word)).count();
    assert_eq!([count("\0--watch\0"), count("\0exec\0"), site.proxies().len()], [1, 0, 1]);
    assert_has(&site.json(&["node", "list"])["nodes"][0], json!({"slotsUsed": 0, "capacity": 2, "connected": true}));
    assert_mentions(&site.cli(&["node", "list"]).stdout, &["kubernetes test/", IMAGE, "2 pods"]);
    assert_mentions(&site.cli(&["env", "list"]).stdout, &[&first, "warm"]);

    // The worker that keeps a reserve does not keep its pod.
    run(&c, "ls /tmp").printed("");
    assert_eq!(site.owners(), ["a", "c"]);
    search().has(json!({"totalMatches": 0})).says(&["dropped"]);

    let sleeper = Sleeper::new();
    for agent in [&a, &c] {
        agent.background(sleeper.to_string());
    }
    run(&b, "true").refused(&["ci is full (2 of 2 slots)"]);
    sleeper.assert_count(2);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn a_session_keeps_its_pod_and_a_reserve_does_not() {
    let site = Site::with_pool(&["--keep-warm", "0"]);
    let agent = site.mcp("a");
    let kept = agent.background("cat");
    let long = run(&agent, LONG_LOG).id();
    let search = || agent.process("log", &long, json!({"pattern": "FAILED"}));
    assert_eq!(site.owners(), ["a"]);
    search().has(json!({"totalMatches": 1}));
    agent.process("write", &kept, json!({"data": "alive\n", "eof": true})).ok();
    agent.finish(&kept).printed("alive\n");
    site.await_owners(&[]);
    search().has(json!({"totalMatches": 0})).says(&["dropped"]);
    assert_mentions(&site.cli(&["env", "copy", "a", "/tmp", "out"]).exits(1).stderr, &["has gone", "--keep-warm"]);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn each_way_to_end_an_environment_deletes_its_pod() {
    let site = Site::with_pool(&[]);
    site.add("other", &[]).exits(0);
    let ways: [&[&str]; 5] = [
        &["env", "retire", "0"],
        &["env", "move", "1", "other"],
        &["env", "reassign", "2", "heir"],
        &["node", "stop", "ci"],
        &["node", "remove", "ci"],
    ];
    let (onlooker, sleeper) = (site.mcp("onlooker"), Sleeper::new());
    run_on(&onlooker, "other", "true").ok();
    for (number, way) in ways.into_iter().enumerate() {
        let agent = site.mcp(&number.to_string());
        run(&agent, "true").ok();
        let id = agent.background(format!("echo begun; {sleeper}"));
        sleeper.await_count(1);
        assert_has(&site.json(way), json!({"cleanup": "confirmed"}));
        sleeper.assert_count(0);
        assert_eq!(site.owners(), ["onlooker"], "after {way:?}");
        let reader = if way[1] == "reassign" { site.mcp("heir") } else { agent };
        reader.act("log", &id).has(json!({"output": "begun\n", "status": "killed"}));
    }
    site.cli(&["stop"]).exits(0);
    site.await_owners(&[]);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn orphans_end_by_themselves_and_the_next_gateway_removes_only_its_own() {
    let site = Site::new();
    let sidecar = json!({"name": "side", "image": IMAGE, "command": ["sh", "-c", "trap exit TERM; sleep 999 & wait"]});
    site.add_with("ci", json!({"containers": [{"name": "work"}, sidecar]}), &["--orphan-grace", "8s"]).exits(0);
    let gated = json!({"containers": [{}], "schedulingGates": [{"name": "test.invalid/gate"}]});
    site.add_with("gated", gated, &["--orphan-grace", "1s"]).exits(0);
    let labels = "app.kubernetes.io/managed-by=meanwhile,meanwhile/pool=0123456789ab";
    site.kubectl(&["run", "stranger", "--image", IMAGE, "--labels", labels]);
    let (agent, late, sleeper) = (site.mcp("a"), site.mcp("late"), Sleeper::new());
    run(&agent, "true").ok();
    agent.background(sleeper.to_string());
    late.exec(json!({"command": "true", "node": "gated", "background": true})).ok();
    site.await_owners(&["a", "a stranger", "late"]);
    let unreached = site.pod_of("late");
    // It outlives its grace for as long as the gateway speaks.
    run(&agent, "sleep 12; echo alive").printed("alive\n");

    agent.close();
    late.close();
    site.gateway.server.signal(Signal::KILL);
    site.kubectl(&[
        "patch",
        "pod",
        &unreached,
        "--type=json",
        "-p",
        r#"[{"op":"remove","path":"/spec/schedulingGates"}]"#,
    ]);
    eventually("both pods to end", || site.pods().iter().filter(|pod| pod["status"]["phase"] == "Failed").count() == 2);
    sleeper.assert_count(0);

    site.cli(&["node", "list"]).exits(0);
    site.await_owners(&["a stranger"]);
    site.kubectl(&["delete", "pod", "stranger", "--now", "--wait=false"]);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn a_command_that_starts_later_in_a_new_pod_says_so_once_and_a_killed_one_never_runs() {
    let site = Site::new();
    let gated = json!({"containers": [{}], "schedulingGates": [{"name": "test.invalid/gate"}]});
    site.add_with("ci", gated, &["--capacity", "1"]).exits(0);
    let [a, b] = ["a", "b"].map(|agent| site.mcp(agent));
    let pending = |agent: &Mcp, name: &str, command: &str| {
        let id = agent.exec(json!({"command": command, "yieldMs": 10})).says(&["has not started"]).id();
        site.await_owners(&[name]);
        id
    };
    // Gives all that the agent was told on the way.
    let start = |id: &str| {
        let ungate = r#"[{"op":"remove","path":"/spec/schedulingGates"}]"#;
        site.kubectl(&["patch", "pod", &site.pod_of("a"), "--type=json", "-p", ungate]);
        let mut told = String::new();
        eventually("the command's end", || {
            let reply = a.act("poll", id);
            told += &reply.text;
            reply["status"] == "completed"
        });
        told
    };
    let told = start(&pending(&a, "a", "touch /tmp/old"));
    assert!(!told.contains("new pod"), "{told}");

    // The first pod gives way, and neither of the next two starts.
    for (agent, name) in [(&b, "b"), (&a, "a")] {
        let id = pending(agent, name, "touch /tmp/killed");
        agent.act("kill", &id).has(json!({"status": "killed"}));
        site.await_owners(&[]);
    }

    let id = pending(&a, "a", "true");
    assert_mentions(&start(&id), &[&format!("Before session {id} started: This command has a new pod")]);
    let next = run(&a, "ls /tmp").printed("");
    assert!(!next.text.contains("new pod"), "{next}");
}
