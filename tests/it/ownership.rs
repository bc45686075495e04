//! The gateway's hold on its processes: nothing leaks, and the weaker mode says what it is.

use serde_json::json;

use crate::support::{Place, Sleeper, assert_mentions, kernel, wait_until};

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
