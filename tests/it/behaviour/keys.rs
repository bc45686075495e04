//! `send-keys`: the bytes that reach the program, and Ctrl-C.

use serde_json::{Value, json};

use crate::support::{Agent, Place, Sleeper};

/// A program on a raw terminal that has printed `modes` reads these bytes, given in hexadecimal.
#[track_caller]
fn assert_reads(agent: &Agent, modes: &str, keys: Value, bytes: &str) {
    let count = bytes.split(' ').count();
    let id = agent.terminal(format!("stty raw -echo; printf '{modes}'; echo ready; head -c{count} | od -An -tx1"));
    agent.await_output(&id, "ready\n");
    agent.process("send-keys", &id, keys).ok();
    agent.finish(&id).printed(&format!("ready\n {bytes}\n"));
}

fn literal_goes_first_then_hex_then_keys(place: Place) {
    let keys = json!({"keys": ["Enter"], "hex": ["0x42", "ff"], "literal": "A"});
    assert_reads(&place.agent(), "", keys, "41 42 ff 0d");
}

fn keys_have_many_spellings(place: Place) {
    let agent = place.agent();
    assert_reads(&agent, "", json!({"keys": ["C-c", "^c", "Ctrl-C", "ctrl+c", "CTRL+C"]}), "03 03 03 03 03");
    assert_reads(&agent, "", json!({"keys": ["ArrowUp", "S-Tab", "M-C-x", "esc"]}), "1b 5b 41 1b 5b 5a 1b 18 1b");
    assert_reads(&agent, "", json!({"keys": ["hi", "Space", "F1", "BSpace"]}), "68 69 20 1b 4f 50 7f");
}

fn arrows_follow_the_cursor_mode(place: Place) {
    let agent = place.agent();
    assert_reads(&agent, "", json!({"keys": ["Up"]}), "1b 5b 41");
    assert_reads(&agent, r"\033[?1;25h", json!({"keys": ["Up"]}), "1b 4f 41");
    assert_reads(&agent, r"\033[?1h\033[?1l", json!({"keys": ["Up"]}), "1b 5b 41");
}

fn nothing_to_send_is_an_error(place: Place) {
    let agent = place.agent();
    agent.act("send-keys", &agent.terminal("cat")).refused(&["keys"]);
}

fn ctrl_c_interrupts_with_or_without_a_terminal(place: Place) {
    let agent = place.agent();
    let command = "trap 'echo tidy; exit 7' INT; echo ready; while :; do sleep .1; done";
    for start in [json!({"background": true}), json!({"yieldMs": 10}), json!({"background": true, "pty": true})] {
        let mut arguments = start;
        arguments["command"] = command.into();
        let id = agent.exec(arguments).id();
        agent.await_output(&id, "ready\n");
        agent.process("send-keys", &id, json!({"keys": ["C-c"]})).ok();
        let end = agent.finish(&id).has(json!({"status": "completed", "exitCode": 7}));
        assert!(end.output().ends_with("tidy\n"), "{end}");
    }
}

fn ctrl_c_without_a_terminal_reaches_the_whole_tree(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("setsid {sleeper} | {sleeper}"));
    sleeper.await_count(2);
    agent.process("send-keys", &id, json!({"keys": ["C-c"]})).ok();
    sleeper.await_count(0);
}

everywhere! {
    literal_goes_first_then_hex_then_keys,
    keys_have_many_spellings,
    arrows_follow_the_cursor_mode,
    nothing_to_send_is_an_error,
    ctrl_c_interrupts_with_or_without_a_terminal,
    ctrl_c_without_a_terminal_reaches_the_whole_tree,
}
