//! Who shares a sandbox, and when it ends.

use rustix::process::Signal;
use serde_json::json;

use super::{config, containers, identity, serve, start};
use crate::support::{Mcp, Place, Sleeper, kernel, wait_until};

#[test]
#[ignore = "needs bubblewrap"]
fn the_scope_and_the_workspace_say_who_shares_one() {
    for (scope, folders_share, agents_share) in
        [("session", false, false), ("agent", true, false), ("shared", true, true)]
    {
        let mut config = config(Place::Bubblewrap, json!({"scope": scope}));
        config["agents"]["defaults"]["workspace"] = "~/one".into();
        config["agents"]["entries"]["apart"] = json!({"workspace": "~/two"});
        let gateway = serve(Place::Bubblewrap, config);
        let [one, two] = ["one", "two"].map(|name| gateway.user.subfolder(name));
        let main_in = |path| identity(&Mcp::connect(gateway.command(&["mcp"]).current_dir(path)));
        let first = main_in(one.path());
        assert_eq!(first, main_in(one.path()), "{scope}");
        assert_eq!(first == main_in(two.path()), folders_share, "{scope}");
        assert_eq!(first == identity(&gateway.mcp("other")), agents_share, "{scope}");
        assert_ne!(first, identity(&gateway.mcp("apart")), "{scope}");
    }
}

fn a_server_on_its_loopback_serves_later_commands(place: Place) {
    let (gateway, agent) = start(place, json!({}));
    gateway.work.write("page", "hello\n");
    let server = json!({"command": "busybox httpd -f -p 127.0.0.1:8080", "background": true, "until": "listening"});
    agent.exec(server).has(json!({"ports": [8080]}));
    agent.run(r"printf 'GET /page HTTP/1.0\r\n\r\n' | busybox nc 127.0.0.1 8080 | tail -n1").printed("hello\n");
}

fn an_edit_makes_a_new_one_and_leaves_running_sessions_be(place: Place) {
    let (gateway, agent) = start(place, json!({}));
    let (first, id) = (identity(&agent), agent.background("cat"));
    gateway.configure(config(place, json!({"workspaceAccess": "ro", "scope": "agent"})));
    assert_ne!(identity(&agent), first);
    agent.process("write", &id, json!({"data": "alive", "eof": true, "until": "exit"})).printed("alive");
}

fn it_is_removed_when_idle_and_its_sessions_stay_readable(place: Place) {
    let prefix = format!("idle-{}-", std::process::id());
    let (gateway, agent) = start(place, json!({"prune": {"idleHours": 1e-6}, "docker": {"containerPrefix": prefix}}));
    let id = agent.background("echo kept; cat");
    let first = identity(&agent);
    agent.run("sleep 0.1").printed("");
    assert_eq!(identity(&agent), first);

    let backends = || {
        let all = kernel::descendants(gateway.server.pid());
        all.iter().filter(|process| ["bwrap", "podman"].contains(&process.name.as_str())).count()
    };
    assert!(backends() > 0);
    agent.process("write", &id, json!({"eof": true, "until": "exit"})).printed("kept\n");
    wait_until("the sandbox to end", || backends() == 0);
    if matches!(place, Place::Podman) {
        assert_eq!(containers(&gateway, &prefix), [""; 0]);
    }
    agent.act("log", &id).printed("kept\n");
    assert_ne!(identity(&agent), first);
}

fn a_killed_gateway_leaves_no_process_and_no_container(place: Place) {
    let prefix = format!("killed-{}-", std::process::id());
    let ((gateway, agent), sleeper) = (start(place, json!({"docker": {"containerPrefix": prefix}})), Sleeper::new());
    agent.background(format!("trap '' TERM HUP; setsid {sleeper} & {sleeper}"));
    sleeper.await_count(2);
    // A container's processes do not descend from the gateway.
    let parents = std::iter::successors(kernel::process(sleeper.pids()[0]), |process| kernel::process(process.parent));
    let top =
        parents.take_while(|process| process.pid > 1).find(|process| ["bwrap", "conmon"].contains(&&*process.name));
    let top = top.unwrap().pid;
    let all = [gateway.server.pid(), top].into_iter().flat_map(kernel::descendants).map(|process| process.pid);
    let all: Vec<_> = all.chain([top]).collect();
    let in_podman = matches!(place, Place::Podman);
    assert!(!in_podman || containers(&gateway, &prefix).len() == 1);

    gateway.server.signal(Signal::KILL);
    wait_until("every process to end", || !all.iter().copied().any(kernel::is_alive));
    wait_until("the container to go", || !in_podman || containers(&gateway, &prefix).is_empty());
}

fn it_works_on_after_a_command_has_killed_all_that_it_can(place: Place) {
    let ((_gateway, agent), sleeper) = (start(place, json!({})), Sleeper::new());
    let id = agent.background(sleeper.to_string());
    sleeper.await_count(1);
    // The guard keeps this inside a sandbox, whatever else is broken.
    agent.run("[ -e /.meanwhile ] && grep -q sandboxed /proc/1/cmdline && kill -KILL 1 -1").ok();
    agent.finish(&id).has(json!({"status": "failed"}));
    wait_until("the cleanup", || agent.listed(&id)["cleanup"] == "confirmed");
    sleeper.assert_count(0);
    agent.run("echo ok").printed("ok\n");
}

in_each_backend! {
    a_server_on_its_loopback_serves_later_commands,
    an_edit_makes_a_new_one_and_leaves_running_sessions_be,
    it_is_removed_when_idle_and_its_sessions_stay_readable,
    a_killed_gateway_leaves_no_process_and_no_container,
    it_works_on_after_a_command_has_killed_all_that_it_can,
}
