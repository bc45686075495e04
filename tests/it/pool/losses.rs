//! Pods that the cluster ends, and links that break.

use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use super::{Site, cluster_file, eventually, run};
use crate::support::{Mcp, Sleeper, assert_has, assert_mentions, kernel, seq, wait_for};

/// Waits for the session's event, which must give this reason.
#[track_caller]
fn assert_lost(agent: &Mcp, id: &str, cleanup: &str, reason: &str) {
    eventually("the loss", || agent.listed(id)["status"] != "running");
    let event = agent.await_event(id);
    assert_has(&event, json!({"exitReason": "lost", "cleanup": cleanup}));
    assert_mentions(event["text"].as_str().unwrap(), &[reason]);
    agent.act("poll", id).has(json!({"exitReason": "lost"})).says(&[reason]);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn an_eviction_a_deletion_and_a_lack_of_memory_are_lost_with_their_reason_and_one_event() {
    let site = Site::new();
    site.add_with("ci", json!({"containers": [{"resources": {"limits": {"memory": "300Mi"}}}]}), &[]).exits(0);
    let (agent, sleeper) = (site.mcp("a"), Sleeper::new());
    let begin = || {
        run(&agent, "true").ok();
        let id = agent.background(sleeper.to_string());
        sleeper.await_count(1);
        (id, site.pod_of("a"))
    };

    let (evicted, pod) = begin();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    site.work.write("eviction", eviction.to_string());
    let address = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", site.namespace);
    site.kubectl(&["create", "--raw", &address, "-f", "eviction"]);
    assert_lost(&agent, &evicted, "confirmed", "EvictionByEvictionAPI");
    sleeper.assert_count(0);

    // With cgroup v1 the kernel ends one process, not the container, so the first is put in front.
    run(&agent, "echo 1000 >/proc/1/oom_score_adj").printed("");
    let starved =
        agent.background("echo 0 >/proc/self/oom_score_adj; dd if=/dev/zero of=/dev/null bs=400M count=1; sleep 999");
    assert_lost(&agent, &starved, "confirmed", "ran out of memory. Raise the memory limit");

    let (_, pod) = begin();
    agent.background("cat");
    site.kubectl(&["delete", "pod", &pod]);
    let event = wait_for("the event of both", || {
        agent.list();
        agent.delivered_events().into_iter().find(|event| event["sessionId"].is_null())
    });
    assert_mentions(event["text"].as_str().unwrap(), &["were lost", "its pod was deleted"]);

    // Nobody says when the container of a pod that was deleted by force has ended.
    let (forced, pod) = begin();
    site.kubectl(&["delete", "pod", &pod, "--force"]);
    assert_lost(&agent, &forced, "uncertain", "its pod was deleted");
    agent.list();
    assert_eq!(agent.delivered_events().len(), 4);
    site.await_owners(&[]);
}

/// It restarts the API server, so `scripts/test` gives it the cluster to itself.
#[test]
#[ignore = "needs scripts/cluster"]
fn cuts_a_restart_a_deletion_and_a_killed_gateway_lose_and_repeat_nothing_alone() {
    let site = Site::with_pool(&[]);
    let (agent, victim, sleeper) = (site.mcp("a"), site.mcp("victim"), Sleeper::new());
    run(&agent, "true").ok();
    run(&victim, "true").ok();
    let doomed = victim.background(sleeper.to_string());
    let counter =
        agent.background("i=0; until [ -e /tmp/enough ]; do echo $((i += 1)); usleep 5000; done; echo $i >/tmp/last");
    let echo = agent.background("tee /tmp/inputs");
    let mut counted = String::new();
    for round in 1..=21 {
        // A frozen stream holds bytes that the cut then loses.
        let [frozen] = site.proxies()[..] else { panic!("the pool has one proxy") };
        kernel::signal(frozen, Signal::STOP);
        let write = agent.begin("process", json!({"action": "write", "sessionId": echo, "data": format!("{round}\n")}));
        let start = agent.exec(json!({"command": format!("echo {round} >>/tmp/starts"), "yieldMs": 10}));
        if round == 21 {
            assert!(Command::new(cluster_file("restart-api")).status().unwrap().success());
        }
        if kernel::is_alive(frozen) {
            kernel::signal(frozen, Signal::KILL);
        }
        write.reply().ok();
        eventually("the link", || run(&agent, "true")["exitCode"] == 0);
        agent.finish(&start.ok().id()).printed("");
        counted += agent.act("poll", &counter).ok().output();
    }
    run(&agent, "touch /tmp/enough").ok();
    counted += agent.finish(&counter).output();
    assert_eq!(counted, seq(1, run(&agent, "cat /tmp/last").output().trim().parse().unwrap()));
    agent.process("write", &echo, json!({"eof": true})).ok();
    agent.finish(&echo).printed(&seq(1, 21));
    run(&agent, "cat /tmp/starts /tmp/inputs").printed(&seq(1, 21).repeat(2));

    sleeper.assert_count(1);
    site.kubectl(&["delete", "pod", &site.pod_of("victim"), "--wait=false"]);
    assert_lost(&victim, &doomed, "confirmed", "its pod was deleted");
    sleeper.assert_count(0);

    agent.background(sleeper.to_string());
    sleeper.await_count(1);
    agent.close();
    victim.close();
    site.gateway.server.signal(Signal::KILL);
    eventually("the gateway's end", || !kernel::is_alive(site.gateway.server.pid()));
    assert_has(&site.json(&["node", "stop", "ci"]), json!({"cleanup": "confirmed"}));
    sleeper.assert_count(0);
    assert_eq!(site.owners(), [""; 0]);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn a_gateway_from_a_copy_of_the_state_spares_the_pods_of_the_first() {
    let site = Site::with_pool(&[]);
    let agent = site.mcp("a");
    run(&agent, "echo kept >/tmp/file").ok();
    let copy = crate::support::Home::new();
    copy.configure("{}");
    let state = rusqlite::Connection::open(site.path.join("state.db")).unwrap();
    state.execute("VACUUM INTO ?", [copy.path.join("state.db").to_str()]).unwrap();
    assert_has(&copy.json(&["node", "stop", "ci"]), json!({"cleanup": "confirmed"}));
    run(&agent, "cat /tmp/file").printed("kept\n");
}
