//! Real interactive programs, each driven one call a step from what the results say.

use serde_json::{Value, json};

use crate::support::{Agent, Place, Reply};

/// The yield is longer than the tests' patience, so the program has to be seen to want input.
#[track_caller]
fn open(agent: &Agent, command: &str) -> Reply {
    agent.exec(json!({"command": command, "pty": true, "yieldMs": 120_000})).has(json!({"wokeOn": "input"}))
}

#[track_caller]
fn press(agent: &Agent, id: &str, keys: Value) -> Reply {
    agent.process("send-keys", id, json!({"keys": keys, "until": "input"})).ok()
}

#[track_caller]
fn enter(agent: &Agent, id: &str, line: &str) -> Reply {
    agent.process("submit", id, json!({"data": line, "until": "input"})).ok()
}

fn a_silent_read_is_a_prompt(place: Place) {
    let agent = place.agent();
    let id = open(&agent, "read -r x; echo got $x").has(json!({"input": "blocked", "prompt": "", "secret": null})).id();
    enter(&agent, &id, "it").printed("it\ngot it\n");
}

fn a_password_prompt_is_secret(place: Place) {
    let agent = place.agent();
    let asked = open(&agent, "python3 -c 'import getpass; print(len(getpass.getpass()))'");
    let id = asked.has(json!({"input": "blocked", "secret": true, "prompt": "Password: "})).says(&["attach"]).id();
    let typed = enter(&agent, &id, "hunter2").printed("Password: \n7\n");
    for reply in [typed, agent.act("log", &id), agent.act("screen", &id), agent.list()] {
        assert!(!format!("{}{}", reply.text, reply.details).contains("hunter2"), "{reply}");
    }
}

fn the_python_repl_takes_one_call_an_exchange(place: Place) {
    let agent = place.agent();
    let id = open(&agent, "python3 -q").has(json!({"prompt": ">>> ", "secret": null})).id();
    enter(&agent, &id, "import time; time.sleep(0.5); print(6 * 7)").says(&["42\n>>> "]);
    enter(&agent, &id, "if True:").has(json!({"prompt": "... "}));
}

fn the_node_repl_takes_one_call_an_exchange(place: Place) {
    let agent = place.agent();
    let id = open(&agent, "node").has(json!({"prompt": "> "})).id();
    enter(&agent, &id, "6 * 7").has(json!({"wokeOn": "input", "prompt": "> "})).says(&["42"]);
}

fn watching_stdin_is_not_a_prompt(place: Place) {
    let command = "node -e 'process.stdin.resume(); setTimeout(process.exit, 3000)'";
    let reply = place.agent().exec(json!({"command": command, "pty": true, "yieldMs": 120_000}));
    reply.printed("").has(json!({"sessionId": null}));
}

fn vim_edits_and_saves(place: Place) {
    let agent = place.agent();
    agent.folder().write("list", "apple\npear\nplum\n");
    let id = open(&agent, "vim list").has(json!({"alternateScreen": true})).says(&["apple\npear\nplum\n~"]).id();
    let typing = press(&agent, &id, json!(["Down", "cw", "quince"]));
    typing.has(json!({"cursor": {"row": 1, "col": 6}})).says(&["apple\nquince\nplum", "INSERT"]);
    let saved = agent.process("send-keys", &id, json!({"keys": ["Escape", ":w", "Enter"], "pattern": "written"}));
    saved.has(json!({"wokeOn": "pattern"}));
    enter(&agent, &id, ":q").has(json!({"exitCode": 0}));
    agent.run("cat list").printed("apple\nquince\nplum\n");
}

fn nano_edits_and_saves(place: Place) {
    let agent = place.agent();
    agent.folder().write("list", "apple\nplum\n");
    let id = open(&agent, "nano list").says(&["apple\nplum", "^X Exit", "input on its screen", "\"^X ^R"]).id();
    press(&agent, &id, json!(["Down", "quince", "Enter"])).says(&["apple\nquince\nplum"]);
    press(&agent, &id, json!(["C-x"])).says(&["Save modified buffer?"]);
    press(&agent, &id, json!(["y"])).says(&["Write", ": list"]);
    press(&agent, &id, json!(["Enter"])).has(json!({"exitCode": 0}));
    agent.run("cat list").printed("apple\nquince\nplum\n");
}

fn an_interactive_rebase_is_reordered_in_vim(place: Place) {
    let agent = place.agent();
    let setup = "git init -q 2>/dev/null && git config user.name T && git config user.email t@example.com &&
        for name in base first second; do touch $name && git add $name && git commit -qm $name; done";
    agent.run(setup).printed("");
    let opened = open(&agent, "GIT_EDITOR=vim git rebase -i HEAD~2");
    let top_row = |reply: &Reply| reply["lines"][0].as_str().unwrap().to_owned();
    assert!(top_row(&opened).starts_with("pick") && top_row(&opened).ends_with("first"), "{opened}");
    let moved = press(&agent, &opened.id(), json!(["ddp"]));
    assert!(top_row(&moved).ends_with("second"), "{moved}");
    enter(&agent, &opened.id(), ":wq").has(json!({"exitCode": 0})).says(&["Successfully rebased"]);
    agent.run("git log --format=%s").printed("first\nsecond\nbase\n");
}

fn gdb_steps_through_a_program(place: Place) {
    let agent = place.agent();
    agent.folder().write("sum.c", "int main(void) {\n  int n = 6;\n  n *= 7;\n  return n;\n}\n");
    agent.exec(json!({"command": "cc -g sum.c -o sum", "yieldMs": 120_000})).printed("");
    let id = open(&agent, "gdb -q -nx ./sum").has(json!({"prompt": "(gdb) "})).id();
    let step = |line| agent.process("submit", &id, json!({"data": line, "pattern": r"^\(gdb\) $"})).ok();
    step("break main").says(&["Breakpoint 1", "line 2"]);
    step("run").says(&["int n = 6;"]);
    step("next").says(&["n *= 7;"]);
    step("next").says(&["return n;"]);
    enter(&agent, &id, "print n").has(json!({"prompt": "(gdb) "})).says(&["= 42"]);
    enter(&agent, &id, "quit").says(&["Quit anyway?"]);
    agent.process("submit", &id, json!({"data": "y", "until": "exit"})).has(json!({"exitCode": 0}));
}

everywhere! {
    a_silent_read_is_a_prompt,
    a_password_prompt_is_secret: "needs python3",
    the_python_repl_takes_one_call_an_exchange: "needs python3",
    the_node_repl_takes_one_call_an_exchange: "needs node",
    watching_stdin_is_not_a_prompt: "needs node",
    vim_edits_and_saves: "needs vim",
    nano_edits_and_saves: "needs nano",
    an_interactive_rebase_is_reordered_in_vim: "needs git and vim",
    gdb_steps_through_a_program: "needs cc and gdb",
}
