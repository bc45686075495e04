//! `kill` and the gateway's end: the whole tree goes, by the kernel's account.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Place, Sleeper, assert_has, kernel, wait_until};

fn killed() -> Value {
    json!({"status": "killed", "exitReason": "manual-cancel", "cleanup": "confirmed"})
}

fn every_kind_of_descendant_is_gone_when_kill_answers(place: Place) {
    let (agent, bystander) = (place.agent(), Sleeper::new());
    agent.background(bystander.to_string());
    bystander.await_count(1);
    for pty in [false, true] {
        let sleeper = Sleeper::new();
        let command = format!(
            "nohup {sleeper} >/dev/null 2>&1 & setsid {sleeper} & (setsid {sleeper} >&- 2>&- &); \
             (trap '' TERM HUP; {sleeper}) & wait"
        );
        let id = agent.exec(json!({"command": command, "background": true, "pty": pty})).id();
        sleeper.await_count(4);
        agent.act("kill", &id).has(killed());
        sleeper.assert_count(0);
        agent.act("poll", &id).has(killed());
        assert_has(&agent.listed(&id), killed());
    }
    bystander.assert_count(1);
}

fn job_control_groups_are_part_of_the_tree(place: Place) {
    let agent = place.agent();
    for pty in [false, true] {
        let sleeper = Sleeper::new();
        let id =
            agent.exec(json!({"command": format!("set -m; {sleeper} & wait"), "background": true, "pty": pty})).id();
        sleeper.await_count(1);
        agent.act("kill", &id).has(killed());
        sleeper.assert_count(0);
    }
}

fn a_stopped_child_is_woken_to_take_its_signal(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"killGraceMs": 60_000})), Sleeper::new());
    let id = agent.background(format!("set -m; {sleeper} & cat"));
    sleeper.await_count(1);
    let pid = sleeper.pids()[0];
    kernel::signal(pid, Signal::STOP);
    wait_until("the child to stop", || kernel::process(pid).unwrap().state == 'T');
    agent.act("kill", &id).has(killed());
    sleeper.assert_count(0);
}

fn the_shell_runs_no_further_command(place: Place) {
    let agent = place.agent();
    for pty in [false, true].repeat(5) {
        let sleeper = Sleeper::new();
        let id = agent.exec(json!({"command": format!("{sleeper}; echo NEXT"), "background": true, "pty": pty})).id();
        sleeper.await_count(1);
        agent.act("kill", &id).has(killed());
        agent.act("log", &id).has(json!({"output": ""}));
    }
}

fn a_trap_has_time_to_tidy_up(place: Place) {
    let (agent, sleeper) = (place.agent_with(json!({"killGraceMs": 60_000})), Sleeper::new());
    let id = agent.background(format!("trap 'echo tidy; exit 0' TERM; {sleeper} & wait"));
    sleeper.await_count(1);
    agent.act("kill", &id).has(killed());
    agent.act("log", &id).has(json!({"exitCode": 0})).says(&["tidy"]);
}

fn what_ignores_term_gets_kill(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("trap '' TERM; while :; do {sleeper}; done"));
    sleeper.await_count(1);
    agent.act("kill", &id).has(killed()).has(json!({"exitSignal": "SIGKILL"}));
    sleeper.assert_count(0);
}

fn an_interactive_shell_is_hung_up(place: Place) {
    let agent = place.agent_with(json!({"killGraceMs": 60_000}));
    let id = agent.terminal("PS1='ready> ' sh -i");
    agent.await_output(&id, "ready> ");
    agent.act("kill", &id).has(killed());
}

fn a_named_signal_is_not_a_stop(place: Place) {
    let agent = place.agent();
    let id = agent.background("trap 'echo reloaded' USR1; echo ready; while :; do sleep .05; done");
    agent.await_output(&id, "ready\n");
    agent.process("kill", &id, json!({"signal": "SIGUSR1"})).ok();
    agent.await_output(&id, "reloaded\n").has(json!({"status": "running"}));
    agent.process("kill", &id, json!({"signal": "SIGNOPE"})).refused(&["signal"]);
    agent.process("kill", &id, json!({"signal": "TERM"})).ok();
    agent.finish(&id).has(json!({"status": "failed", "exitReason": "signal", "exitSignal": "SIGTERM"}));
}

fn a_command_that_kills_its_parent_is_stopped(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let gate = agent.folder().gate();
    let bystander = agent.background("cat");
    let id = agent.background(format!("setsid {sleeper} & read x <gate; kill -KILL $PPID; wait"));
    sleeper.await_count(1);
    gate.open();
    agent.finish(&id).has(json!({"status": "failed", "exitReason": "lost"}));
    wait_until("the cleanup", || agent.listed(&id)["cleanup"] == "confirmed");
    sleeper.assert_count(0);
    agent.act("poll", &bystander).has(json!({"status": "running"}));
    agent.run("echo alive").printed("alive\n");
}

fn every_tree_ends_with_the_gateway(place: Place) {
    for signal in [Signal::TERM, Signal::KILL] {
        let (agent, sleeper) = (place.agent(), Sleeper::new());
        agent.background(format!("setsid {sleeper} & wait"));
        agent.terminal(format!("trap '' TERM HUP; {sleeper}"));
        agent.run(format!("{sleeper} &"));
        sleeper.await_count(3);
        agent.gateway.server.signal(signal);
        if matches!(place, Place::Node | Place::Pool) && signal == Signal::KILL {
            // To a node that is a dropped link, until the next gateway connects.
            wait_until("the gateway to end", || !kernel::is_alive(agent.gateway.server.pid()));
            agent.gateway.cli(&["node", "list"]).exits(0);
        }
        sleeper.await_count(0);
    }
}

everywhere! {
    every_kind_of_descendant_is_gone_when_kill_answers,
    job_control_groups_are_part_of_the_tree,
    a_stopped_child_is_woken_to_take_its_signal,
    the_shell_runs_no_further_command,
    a_trap_has_time_to_tidy_up,
    what_ignores_term_gets_kill,
    an_interactive_shell_is_hung_up,
    a_named_signal_is_not_a_stop,
    a_command_that_kills_its_parent_is_stopped,
    every_tree_ends_with_the_gateway,
}
