//! `write`, `submit` and `paste`: input is delivered or refused, never lost.

use serde_json::json;

use crate::support::{Place, Sleeper, wait_for};

fn eof_ends_the_input(place: Place) {
    let agent = place.agent();
    let id = agent.background("sort");
    let reply = agent.process("write", &id, json!({"data": "b\né\na\n", "eof": true})).ok();
    assert_eq!(reply.number("bytesWritten") + reply.number("bytesQueued"), 7);
    agent.finish(&id).printed("a\nb\né\n");
}

fn eof_ends_a_partial_line_on_a_terminal(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("cat >typed");
    agent.process("write", &id, json!({"data": "abc", "eof": true})).ok();
    agent.finish(&id).has(json!({"exitCode": 0}));
    agent.run("cat typed").printed("abc");
}

fn queued_input_arrives_whole_and_in_order(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("read x <gate; uniq -c | tr -d ' '");
    let queued = agent.process("write", &id, json!({"data": "a\n".repeat(600_000)})).ok();
    assert!(queued.number("bytesQueued") > 0, "{queued}");
    agent.process("write", &id, json!({"data": "b\n".repeat(1000), "eof": true})).ok();
    gate.open();
    agent.finish(&id).printed("600000a\n1000b\n");
}

fn a_process_that_never_reads_fills_the_queue_and_blocks_nothing(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(sleeper.to_string());
    let write = || agent.process("write", &id, json!({"data": "x".repeat(1_000_000)}));
    for _ in 0..16 {
        write().ok();
    }
    // A pipe may itself hold one more.
    write();
    for _ in 0..3 {
        write().refused(&["queue"]);
    }
    assert_eq!(agent.listed_ids(), [id.as_str()]);
    agent.act("kill", &id).has(json!({"status": "killed", "cleanup": "confirmed"}));
}

fn a_stdin_that_the_process_closed_is_an_error(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("exec <&-; {sleeper}"));
    sleeper.await_count(1);
    agent.process("write", &id, json!({"data": "lost\n"})).refused(&["stdin", "by the program"]);
    agent.act("poll", &id).has(json!({"status": "running", "stdinWritable": false}));
}

fn input_after_eof_or_the_exit_is_an_error(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("cat; read x <gate");
    agent.process("write", &id, json!({"eof": true})).ok();
    agent.process("write", &id, json!({"data": "late"})).refused(&["stdin"]);
    gate.open();
    agent.finish(&id).printed("");
    agent.process("write", &id, json!({"data": "later"})).refused(&[]);
}

fn keep_stdin_decides_whether_there_is_a_pipe(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let without = agent.exec(json!({"command": sleeper.to_string(), "yieldMs": 10})).id();
    agent.process("write", &without, json!({"data": "x"})).refused(&["keepStdin", "pty"]);

    let with = agent.exec(json!({"command": "head -n1", "yieldMs": 10, "keepStdin": true})).id();
    agent.process("write", &with, json!({"data": "fed\n"})).ok();
    agent.finish(&with).printed("fed\n");

    let closed = agent.exec(json!({"command": "cat; echo end", "background": true, "keepStdin": false})).id();
    agent.finish(&closed).printed("end\n");
}

fn a_line_that_the_terminal_would_cut_is_refused_whole(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("stty -echo; echo ready; head -n1 | wc -c");
    agent.await_output(&id, "ready\n");
    agent.process("write", &id, json!({"data": format!("{}\n", "x".repeat(6000))})).refused(&["line"]);
    agent.process("submit", &id, json!({"data": "abc"})).ok();
    agent.finish(&id).printed("ready\n4\n");
}

fn a_raw_terminal_takes_a_long_line(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("stty raw -echo; echo ready; head -c 60000 | wc -c");
    agent.await_output(&id, "ready\n");
    agent.process("write", &id, json!({"data": "x".repeat(60_000)})).ok();
    agent.finish(&id).printed("ready\n60000\n");
}

fn submit_ends_with_lf_on_a_pipe_and_cr_on_a_terminal(place: Place) {
    let agent = place.agent();
    let piped = agent.background("head -c3 | od -An -tx1");
    agent.process("submit", &piped, json!({"data": "a"})).ok();
    agent.act("submit", &piped).ok();
    agent.finish(&piped).printed(" 61 0a 0a\n");

    let raw = agent.terminal("stty raw -echo; echo ready; head -c2 | od -An -tx1");
    agent.await_output(&raw, "ready\n");
    agent.process("submit", &raw, json!({"data": "a"})).ok();
    agent.finish(&raw).printed("ready\n 61 0d\n");
}

fn paste_is_bracketed_and_the_text_cannot_close_the_bracket(place: Place) {
    let agent = place.agent();
    let id = agent.terminal(r"stty raw -echo; printf '\033[?2004h'; echo ready; cat >pasted");
    agent.await_output(&id, "ready\n");
    let reply = agent.process("paste", &id, json!({"text": "a\x1b[201~b\x1b[20\x1b[201~1~c"})).ok();
    assert!(!reply["warnings"].to_string().contains("mode"), "{reply}");
    agent.process("paste", &id, json!({"text": "plain", "bracketed": false})).ok();

    let read = || std::fs::read_to_string(agent.folder().path().join("pasted")).ok();
    let pasted = wait_for("both pastes", || read().filter(|it| it.ends_with("plain")));
    assert!(pasted.starts_with("\x1b[200~a") && pasted.ends_with("c\x1b[201~plain"), "{pasted:?}");
    assert_eq!(pasted.matches("\x1b[201~").count(), 1, "{pasted:?}");
}

fn paste_warns_when_the_program_has_not_asked_for_brackets(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("cat");
    agent.process("paste", &id, json!({"text": "hello"})).warns(&["bracketed"]);
}

everywhere! {
    eof_ends_the_input,
    eof_ends_a_partial_line_on_a_terminal,
    queued_input_arrives_whole_and_in_order,
    a_process_that_never_reads_fills_the_queue_and_blocks_nothing,
    a_stdin_that_the_process_closed_is_an_error,
    input_after_eof_or_the_exit_is_an_error,
    keep_stdin_decides_whether_there_is_a_pipe,
    a_line_that_the_terminal_would_cut_is_refused_whole,
    a_raw_terminal_takes_a_long_line,
    submit_ends_with_lf_on_a_pipe_and_cr_on_a_terminal,
    paste_is_bracketed_and_the_text_cannot_close_the_bracket,
    paste_warns_when_the_program_has_not_asked_for_brackets,
}
