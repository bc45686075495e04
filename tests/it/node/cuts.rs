//! Links that break at any moment, loudly or silently.

use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{Node, add, config, listed, paired};
use crate::support::sshd::{Sshd, path_with_binary};
use crate::support::{Gateway, Program, Sleeper, seq, wait_until};

#[test]
fn a_hundred_cuts_lose_and_repeat_nothing() {
    let (gateway, node) = paired(&[]);
    let (agent, doomed, mut random) = (gateway.mcp("a"), Sleeper::new(), fastrand::Rng::with_seed(6));
    let echo = agent.background("tee inputs");
    let (mut written, mut polled, mut backgrounded) = (String::new(), String::new(), Vec::new());
    for round in 1..=100 {
        let victim = agent.background(doomed.to_string());
        let start =
            json!({"command": format!("echo {round} | tee -a starts"), "yieldMs": 10, "background": random.bool()});
        let mut calls = vec![
            ("exec", start),
            ("process", json!({"action": "write", "sessionId": echo, "data": format!("{round}\n")})),
            ("process", json!({"action": "poll", "sessionId": echo, "timeout": random.u64(0..30)})),
            ("process", json!({"action": "kill", "sessionId": victim})),
        ];
        random.shuffle(&mut calls);
        // The pauses only pick the moment. A frozen relay holds bytes that the cut then loses.
        let (frozen_at, mut pending) = (random.usize(0..6), Vec::new());
        for (index, (tool, arguments)) in calls.into_iter().enumerate() {
            if index == frozen_at {
                node.signal_relay(Signal::STOP);
            }
            pending.push((arguments["action"].clone(), agent.begin(tool, arguments)));
            thread::sleep(Duration::from_micros(random.u64(0..4000)));
        }
        // However busy the machine, most cuts come after the gateway has taken the calls: it answers a later one.
        if round % 3 != 0 {
            agent.begin("cron", json!({"action": "list"})).reply().ok();
        }
        node.write("unplugged", "");
        node.signal_relay(Signal::KILL);
        let mut refused_start = false;
        for (action, call) in pending {
            let reply = call.reply();
            match action.as_str() {
                Some("write") if reply.is_error => drop(reply.refused(&["Nothing was sent"])),
                Some("write") => written += &format!("{round}\n"),
                Some("poll") => polled += reply.ok()["output"].as_str().unwrap_or_default(),
                Some(_) => drop(reply.ok()),
                None if reply.is_error => refused_start = reply.refused(&["Nothing ran"]).is_error,
                None if reply["status"] == "running" => backgrounded.push((round, reply.id())),
                None => assert!(reply["unreachable"] == true || reply.output() == format!("{round}\n"), "{reply}"),
            }
        }
        wait_until("the cut to be noticed", || agent.act("inspect", &echo)["unreachable"] == true);
        node.mend(&agent);
        if refused_start {
            agent.run(format!("echo {round} >>starts")).printed("");
        }
        if let Some((_, id)) = backgrounded.last().filter(|(last, _)| *last == round) {
            agent.await_event(id);
            agent.finish(id).printed(&format!("{round}\n"));
        }
        assert_eq!(agent.await_exit(&victim)["status"], "killed", "round {round}");
        doomed.await_count(0);
    }
    agent.process("write", &echo, json!({"eof": true})).ok();
    polled += agent.finish(&echo).output();

    assert_eq!(node.read("starts"), seq(1, 100));
    let (writes, starts) = (written.lines().count(), backgrounded.len());
    assert!(writes > 50 && starts > 20, "the cuts came too early to prove much: {writes} writes, {starts} starts");
    assert_eq!(node.read("inputs"), written);
    assert_eq!(polled, written);
    assert_eq!(agent.act("log", &echo).output(), written);
    let mut woken = agent.woken_by();
    woken.retain(|id| *id != echo);
    assert_eq!(woken, backgrounded.into_iter().map(|(_, id)| id).collect::<Vec<_>>(), "{:?}", agent.delivered_events());
}

/// A network namespace, which lasts as long as this value.
struct Network(Program);

impl Network {
    fn new() -> Self {
        let holder = Program::spawn(Command::new("unshare").args(["--net", "sh", "-c", "echo; exec cat"]));
        wait_until("the namespace", || !holder.stdout().is_empty());
        Self(holder)
    }

    fn entrance(&self) -> String {
        format!("--net=/proc/{}/ns/net", self.0.pid())
    }

    fn run(&self, script: &str) {
        let mut command = Command::new("nsenter");
        Program::run(
            command.args([&self.entrance(), "sh", "-ec", script]).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"),
        )
        .exits(0);
    }
}

#[test]
#[ignore = "needs sshd, ip and nft"]
fn a_silent_cut_is_noticed_and_touches_no_other_node_as_root() {
    let (gateway, hub) = (Gateway::with(config()), Network::new());
    let [(a, a_network, _a_server), (b, _b_network, _b_server)] = [("a", 1), ("b", 2)].map(|(name, subnet)| {
        let (node, network) = (Node::unpaired(&gateway, name), Network::new());
        hub.run(&format!(
            "ip link add to-{name} type veth peer name up0 netns {}; ip address add 10.0.{subnet}.1/24 dev to-{name}
             ip link set to-{name} up",
            network.0.pid()
        ));
        network.run(&format!("ip address add 10.0.{subnet}.2/24 dev up0; ip link set up0 up"));
        let address = format!("10.0.{subnet}.2");
        let server = Sshd::start_with(&["nsenter", &network.entrance()], &address, node.path(), &path_with_binary());
        let config = format!("-F{}", server.config().display());
        add(&gateway, name, &[], &["--command", "nsenter", &hub.entrance(), "ssh", &config, "node"]).exits(0);
        (node, network, server)
    });
    let (agent, doomed) = (gateway.mcp("a"), Sleeper::new());
    let start =
        |node: &str, command: &str| agent.exec(json!({"command": command, "node": node, "background": true})).id();
    let (on_a, on_b, victim) = (start("a", "tee inputs"), start("b", "tee inputs"), start("a", &doomed.to_string()));
    doomed.await_count(1);

    a_network.run(
        "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; policy drop; };
              add chain inet cut out { type filter hook output priority 0; policy drop; }'",
    );
    let write = agent.begin("process", json!({"action": "write", "sessionId": on_a, "data": "once\n"}));
    let kill = agent.begin("process", json!({"action": "kill", "sessionId": victim}));
    agent.process("write", &on_b, json!({"data": "b\n", "eof": true})).ok();
    agent.finish(&on_b).printed("b\n");
    write.reply().has(json!({"unreachable": true})).says(&["arrives once"]);
    kill.reply().has(json!({"unreachable": true, "cleanup": "uncertain"}));
    assert_eq!([listed(&gateway, "a")["connected"].take(), listed(&gateway, "b")["connected"].take()], [false, true]);
    assert_eq!([a.read("inputs"), b.read("inputs")], ["", "b\n"]);
    doomed.assert_count(1);

    a_network.run("nft delete table inet cut");
    agent.process("wait", &on_a, json!({"pattern": "once\n"})).has(json!({"status": "running", "output": "once\n"}));
    doomed.await_count(0);
    assert_eq!(a.read("inputs"), "once\n");
}
