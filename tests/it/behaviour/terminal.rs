//! `pty: true`: a real terminal that answers its program.

use serde_json::json;

use crate::support::{Place, seq, wait_until};

fn a_terminal_has_a_size_and_a_type(place: Place) {
    let agent = place.agent();
    let command = "test -t 0 && test -t 1 && test -t 2 && stty size && echo $TERM >/dev/tty";
    agent.exec(json!({"command": command, "pty": true})).printed("30 120\nxterm-256color\n");
    agent.exec(json!({"command": "stty size", "pty": true, "cols": 50, "rows": 10})).printed("10 50\n");
}

fn without_one_there_is_no_terminal_to_open(place: Place) {
    place.agent().run("test -t 1 || (: </dev/tty) 2>/dev/null || echo none").printed("none\n");
}

fn output_is_complete_and_long_lines_are_not_wrapped(place: Place) {
    let reply = place.agent().exec(json!({"command": "printf '%0300d\\n' 0; seq 5000", "pty": true}));
    reply.printed(&format!("{}\n{}", "0".repeat(300), seq(1, 5000)));
}

fn the_cursor_position_is_reported_truthfully(place: Place) {
    let command = r#"stty -echo; printf '\033[5;9H\033[6n'; read -rd R p; echo "got ${p#*[}""#;
    place.agent().exec(json!({"command": command, "pty": true})).has(json!({"exitCode": 0})).says(&["got 5;9"]);
}

fn a_pause_on_an_unfinished_line_is_not_a_prompt(place: Place) {
    let reply = place.agent().exec(json!({"command": "printf 'loading ... '; sleep 1.5; echo ok", "pty": true}));
    assert_eq!(reply.printed("loading ... ok\n").text, "loading ... ok");
}

fn the_python_repl_recalls_its_history(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("python3 -q");
    agent.await_output(&id, ">>> ");
    agent.process("submit", &id, json!({"data": "6*7"})).ok();
    agent.await_output(&id, "42\n>>> ");
    agent.process("send-keys", &id, json!({"keys": ["Up", "Enter"]})).ok();
    wait_until("the second answer", || agent.act("log", &id).output().matches("42\n>>> ").count() == 2);
    agent.process("send-keys", &id, json!({"keys": ["C-d"]})).ok();
    agent.finish(&id).has(json!({"exitCode": 0}));
}

fn what_is_typed_without_echo_is_in_no_result(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("stty -echo; printf 'Password: '; read word; echo ${#word}");
    agent.await_output(&id, "Password: ");
    let typed = agent.process("submit", &id, json!({"data": "hunter2"})).ok();
    for reply in [typed, agent.finish(&id).printed("Password: 7\n"), agent.act("log", &id), agent.list()] {
        assert!(!reply.to_string().contains("hunter2"), "{reply}");
    }
}

fn a_suspended_command_says_how_to_continue_it(place: Place) {
    let agent = place.agent();
    let id = agent.exec(json!({"command": "read x; echo got $x", "pty": true, "until": "input"})).id();
    agent.process("send-keys", &id, json!({"keys": ["C-z"], "until": "input"})).says(&["suspended", "CONT"]);
    agent.act("poll", &id).says(&["suspended"]);
    agent.process("kill", &id, json!({"signal": "CONT"})).ok();
    agent.process("submit", &id, json!({"data": "it", "until": "exit"})).has(json!({"exitCode": 0})).says(&["got it"]);
}

fn an_answered_prompt_is_forgotten_while_output_never_pauses(place: Place) {
    let agent = place.agent();
    let id = agent.exec(json!({"command": "read x; yes", "pty": true, "until": "input"})).id();
    agent.process("submit", &id, json!({})).ok();
    wait_until("the input state to change", || agent.listed(&id)["input"] == "none");
    agent.act("kill", &id).ok();
}

everywhere! {
    a_suspended_command_says_how_to_continue_it,
    an_answered_prompt_is_forgotten_while_output_never_pauses,
    a_terminal_has_a_size_and_a_type,
    without_one_there_is_no_terminal_to_open,
    output_is_complete_and_long_lines_are_not_wrapped,
    the_cursor_position_is_reported_truthfully: "needs bash",
    a_pause_on_an_unfinished_line_is_not_a_prompt,
    the_python_repl_recalls_its_history: "needs python3",
    what_is_typed_without_echo_is_in_no_result,
}
