//! Which shell runs a command, and that the way in which it gets the text changes nothing.

use serde_json::json;

use crate::support::{Mcp, Place, Sleeper};

fn a_search_of_the_processes_does_not_find_its_own_shell(place: Place) {
    let (agent, absent) = (place.agent(), Sleeper::new());
    // Debian's BusyBox has no pgrep. The pattern goes through stdin, to stay out of grep's own arguments.
    let search = format!("echo '{absent}' | grep -qsf - /proc/[0-9]*/cmdline");
    for state in [None, Some("s")] {
        for command in [format!("{search} || echo down"), format!("{search} || /bin/echo down")] {
            agent.exec(json!({"command": command, "state": state})).printed("down\n");
        }
    }
}

fn pgrep_and_pkill_spare_their_own_shell(place: Place) {
    let (agent, absent) = (place.agent(), Sleeper::new());
    agent.run(format!("pgrep -f '{absent}' || echo down")).printed("down\n");
    agent.run(format!("pgrep -f '{absent}' >&2")).has(json!({"exitCode": 1, "output": ""}));
    agent.run(format!("pkill -f '{absent}'; echo alive")).printed("alive\n");
}

fn a_command_sees_nothing_of_how_it_was_passed(place: Place) {
    let agent = place.agent();
    for state in [None, Some("s")] {
        let command = "echo $# $?; env | grep -i _mw; ls /proc/self/fd | cat";
        agent.exec(json!({"command": command, "state": state})).printed("0 0\n0\n1\n2\n3\n");
        let env = agent.exec(json!({"command": "set -a; A=1; env", "state": state}));
        assert!(env.output().contains("A=1") && !env.output().contains("_mw_"), "{env}");
        agent.exec(json!({"command": "grep -c dev /proc/$$/cmdline | cat", "state": state})).printed("0\n");
    }
}

fn the_signal_of_a_last_program_is_the_commands(place: Place) {
    let agent = place.agent();
    for state in [None, Some("s")] {
        for head in ["", "cd . && ", "cd . && CI=1 B='x y' ", "cat <<'E' >f\nit's\nE\nsleep 0; "] {
            let command = format!("{head}sh -c 'kill -USR1 $$'");
            agent.exec(json!({"command": command, "state": state})).has(json!({"exitSignal": "SIGUSR1", "output": ""}));
        }
    }
    agent.exec(json!({"command": "echo ${B-unset}", "state": "s"})).printed("unset\n");
}

fn codes_and_messages_are_those_of_bash_itself(place: Place) {
    let agent = place.agent();
    for command in [
        "true; absent",
        "true\n\nabsent 1; true\nabsent 2",
        "true && ./absent",
        "echo (",
        "true && && ls",
        "true; fi",
        "true; in",
        "echo ran\nif then; ls",
        "echo $(if); ls",
        "echo 'open",
        "cat <<E\nopen",
        "true; echo \\",
        "false && ls",
        "false; sh -c \"exit $?\"",
        "set -e; false; ls",
        "set -u; true; ls $absent",
        "set -- a 'b c'; expr \"$2\" : '.*'",
        "f() { echo \"$1 $LINENO\"; return 4; }\nf x",
        "trap 'echo error' ERR; false",
        "trap 'echo bye $?' EXIT; exit 5",
        "shopt -s extglob\necho @(x|y)",
        "cd absent; return",
        "true; kill -TERM $$",
        "A=1 sh -c 'kill -USR1 $$'",
        "cd . && A=1 B='x  y' C=\"it's\" printenv A B C",
        "A=1; A=2 expr \"$A\"",
        "f() { echo $A; }; A=1 f",
        "true; PATH=/absent ls",
        "true; 1A=1 ls",
        "true; RANDOM=5 printenv RANDOM",
        "declare -a A; A=2 printenv A",
        "ulimit -f 0; echo ran",
        "ulimit -f 0; sh -c 'echo ran; echo more >f'",
    ] {
        let own = format!("exec \"$BASH\" --norc -c '{}' \"$0\" 2>&1", command.replace('\'', r"'\''"));
        let own = agent.exec(json!({"command": own, "pty": true}));
        for state in [None, Some("s")] {
            let ours = agent.exec(json!({"command": command, "pty": true, "state": state}));
            for field in ["output", "exitCode", "exitSignal"] {
                assert_eq!(ours[field], own[field], "{field} of {command:?} in {state:?}");
            }
        }
    }
}

fn bash_runs_it_whatever_the_callers_shell(place: Place) {
    let agent = place.agent();
    let client = Mcp::connect(agent.gateway.command(&["mcp", "--agent", "other"]).env("SHELL", "/bin/zsh"));
    client.run("echo x >a.py; grep -r x . --include=*.py").printed("./a.py:x\n");
    client.run("false; status=$?; echo $status").printed("1\n");
    assert!(!description(&client).contains("The shell is"));
}

fn the_configuration_chooses_another_and_the_description_names_it(place: Place) {
    let agent = place.agent_with(json!({"shell": "sh"}));
    agent.run("basename $0").printed("sh\n");
    assert!(description(&agent).ends_with("The shell is sh."));
}

fn a_chosen_shell_that_is_missing_is_not_replaced(place: Place) {
    place.agent_with(json!({"shell": "/absent/zsh"})).run("true").refused(&["tools.exec.shell"]);
}

fn description(client: &Mcp) -> String {
    client.tools().iter().find(|tool| tool["name"] == "exec").unwrap()["description"].as_str().unwrap().into()
}

everywhere! {
    a_search_of_the_processes_does_not_find_its_own_shell,
    pgrep_and_pkill_spare_their_own_shell: "needs procps",
    a_command_sees_nothing_of_how_it_was_passed,
    the_signal_of_a_last_program_is_the_commands,
    codes_and_messages_are_those_of_bash_itself: "needs bash",
    bash_runs_it_whatever_the_callers_shell: "needs bash",
    the_configuration_chooses_another_and_the_description_names_it,
    a_chosen_shell_that_is_missing_is_not_replaced,
}
