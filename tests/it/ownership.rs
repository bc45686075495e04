//! The gateway's hold on its processes: nothing leaks, and the weaker mode says what it is.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{BINARY, Home, Mcp, Place, Sleeper, assert_mentions, kernel, wait_until};

#[test]
fn descriptors_and_processes_return_to_their_count() {
    let agent = Place::Host.agent();
    let gateway = agent.gateway.server.pid();
    // One variable may not be this long, so the shell cannot be executed.
    let too_long = "x".repeat(200_000);
    let churn = |round: usize| {
        agent.act("kill", &agent.terminal("cat")).has(json!({"cleanup": "confirmed"}));
        if round.is_multiple_of(10) {
            agent.exec(json!({"command": "true", "pty": true, "workdir": "missing"})).refused(&[]);
            agent.exec(json!({"command": "true", "pty": true, "env": {"LONG": too_long}})).refused(&[]);
        }
    };
    churn(0);
    let before = kernel::descriptor_count(gateway);
    (0..200).for_each(churn);

    // Two keepers may wait for the next command, each with a socket, under the one helper.
    wait_until("the descriptors to close", || kernel::descriptor_count(gateway) <= before + 2);
    wait_until("every child to be reaped", || {
        let family = kernel::descendants(gateway);
        family.len() <= 3 && family.iter().all(|process| process.name.starts_with("mw-") && process.state != 'Z')
    });
}

#[test]
fn a_command_that_signals_its_own_group_harms_no_other() {
    let agent = Place::Host.agent();
    let bystander = agent.background("cat");
    agent.run("kill 0; cat").has(json!({"status": "failed", "exitSignal": "SIGTERM", "cleanup": "confirmed"}));
    agent.act("poll", &bystander).has(json!({"status": "running"}));
}

#[test]
fn group_ownership_stops_the_group_and_says_that_it_is_weaker() {
    let agent = Place::Host.agent_with(json!({"ownership": "group"}));
    assert_eq!(agent.gateway.status()["ownership"], "group");
    assert_mentions(&agent.gateway.cli(&["status"]).stdout, &["group", "weaker"]);

    let sleeper = Sleeper::new();
    let id = agent.background(format!("(trap '' TERM; {sleeper}) & {sleeper}"));
    sleeper.await_count(2);
    agent.act("kill", &id).has(json!({"status": "killed", "cleanup": "confirmed"}));
    sleeper.assert_count(0);

    let id = agent.run(format!("{sleeper} &")).has(json!({"cleanup": "pending"})).id();
    agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
    sleeper.assert_count(0);
}

/// The control for the tests in which `setsid` does not escape.
#[test]
fn group_ownership_loses_a_process_that_leaves_the_group() {
    let (agent, sleeper) = (Place::Host.agent_with(json!({"ownership": "group"})), Sleeper::new());
    let id = agent.background(format!("setsid {sleeper} >/dev/null 2>&1 & wait"));
    sleeper.await_count(1);
    agent.act("kill", &id).has(json!({"status": "killed"}));
    sleeper.assert_count(1);
}

#[test]
fn a_tree_that_nobody_watches_any_more_is_uncertain() {
    let agent = Place::Host.agent();
    // It ends with the gateway, which holds its input.
    let id = agent.background("cat");
    let family = kernel::descendants(agent.gateway.server.pid());
    for name in ["mw-helper", "mw-keeper"] {
        for process in family.iter().filter(|process| process.name == name && kernel::is_alive(process.pid)) {
            let _ = rustix::process::Pid::from_raw(process.pid.cast_signed())
                .map(|pid| rustix::process::kill_process(pid, Signal::KILL));
            wait_until("a supervisor to end", || !kernel::is_alive(process.pid));
        }
    }
    let lost = json!({"status": "failed", "exitReason": "lost", "cleanup": "uncertain"});
    // Until the loss is noticed, a wait would end at its prompt.
    agent.await_exit(&id);
    agent.act("wait", &id).has(lost.clone()).says(&["uncertain"]);
    agent.act("kill", &id).has(lost);
    agent.act("clear", &id).refused(&["live"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_terminal_to_be_had_a_command_runs_on_pipes() {
    let (home, no_terminals) = (Home::new(), r#"mount -t tmpfs none /dev/pts && exec "$0" mcp"#);
    let arguments = ["--map-root-user", "--mount", "sh", "-c", no_terminals, BINARY];
    let client = Mcp::connect(home.program("unshare").args(arguments));
    let command = "test -t 0 || read x; echo got $x";
    let id = client.exec(json!({"command": command, "pty": true, "until": "input"})).warns(&["no pty", "pipes"]).id();
    client.process("submit", &id, json!({"data": "it", "until": "exit"})).printed("got it\n");
}
