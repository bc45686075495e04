//! `exec` in the foreground: what runs, and how its end is reported.

use serde_json::json;

use crate::support::{Place, Sleeper};

fn a_success_is_just_its_output(place: Place) {
    let agent = place.agent();
    let reply = agent.run("echo hi").printed("hi\n").has(json!({
        "exitReason": "exit", "exitSignal": null, "timedOut": false, "truncated": false,
        "cleanup": "confirmed", "host": place.host(), "sessionId": null,
    }));
    assert_eq!(reply.text, "hi");
    assert!(reply["durationMs"].is_number(), "{reply}");
    assert!(agent.listed_ids().is_empty());
}

fn a_silent_success_still_has_text(place: Place) {
    assert_ne!(place.agent().run("true").printed("").text.trim(), "");
}

fn a_non_zero_exit_is_completed(place: Place) {
    let agent = place.agent();
    let fields = json!({"status": "completed", "exitCode": 43, "exitReason": "exit", "output": "oops\n"});
    agent.run("echo oops >&2; exit 43").has(fields).says(&["oops", "43"]);
    agent.run("exit 143").has(json!({"status": "completed", "exitCode": 143, "exitSignal": null}));
}

fn a_program_that_cannot_run_is_failed(place: Place) {
    let agent = place.agent();
    agent.run("no-such-program").has(json!({"status": "failed", "exitCode": 127, "exitReason": "exit"})).says(&["127"]);
    agent.run("touch plain; ./plain").has(json!({"status": "failed", "exitCode": 126, "exitReason": "exit"}));
}

fn a_signal_is_failed_with_no_exit_code(place: Place) {
    let agent = place.agent();
    for pty in [false, true] {
        let fields = json!({
            "status": "failed", "exitReason": "signal", "exitSignal": "SIGKILL", "exitCode": null, "output": "partial\n",
        });
        let reply = agent.exec(json!({"command": "echo partial; kill -KILL $$", "pty": pty}));
        reply.has(fields).says(&["partial", "SIGKILL"]);
    }
}

fn stdin_is_empty(place: Place) {
    place.agent().run("cat; echo end").printed("end\n");
}

fn both_streams_can_be_opened_by_name(place: Place) {
    let reply = place.agent().run("echo x >/dev/stderr; echo y >/dev/stdout").ok();
    assert!(["x\ny\n", "y\nx\n"].contains(&reply.output()), "{reply}");
}

fn closing_its_output_does_not_end_a_command(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("exec >&- 2>&-; touch closed; read x <gate; exit 5");
    agent.folder().await_file("closed");
    agent.act("poll", &id).has(json!({"status": "running"}));
    gate.open();
    agent.finish(&id).has(json!({"exitCode": 5}));
}

fn workdir_may_be_relative(place: Place) {
    let agent = place.agent();
    agent.folder().subfolder("a b");
    let start = agent.run("pwd");
    let inner = format!("{}/a b", start.string("cwd"));
    agent.exec(json!({"command": "pwd", "workdir": "a b"})).printed(&format!("{inner}\n")).has(json!({"cwd": inner}));
}

fn a_missing_workdir_runs_nothing(place: Place) {
    let agent = place.agent();
    agent.folder().write("a-file", "");
    for (workdir, name) in [("~/no-such-dir", "no-such-dir"), ("no-such-dir", "no-such-dir"), ("a-file", "a-file")] {
        agent.exec(json!({"command": "touch mark", "workdir": workdir})).refused(&[name]);
    }
    assert!(!agent.gateway.files().iter().any(|file| file.ends_with("mark")));
    assert!(agent.listed_ids().is_empty());
}

fn scripts_run_as_the_shell_would_run_them(place: Place) {
    let agent = place.agent();
    agent.run("cat <<'END'\n$one 'two'\nEND").printed("$one 'two'\n");
    agent.run("# nothing").printed("");
    agent.run("echo $#").printed("0\n");
}

fn a_command_may_be_longer_than_an_argument(place: Place) {
    let body = format!("{}\n", "x".repeat(99)).repeat(10_000);
    place
        .agent()
        .run(format!("wc -c <<'END'\n{body}END\ncat; exit 9"))
        .has(json!({"output": "1000000\n", "exitCode": 9}));
}

fn cancelling_stops_a_foreground_command(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let call = agent.begin("exec", json!({"command": format!("setsid {sleeper} & {sleeper}"), "yieldMs": 120_000}));
    sleeper.await_count(2);
    agent.cancel(call);
    sleeper.await_count(0);
    assert!(agent.woken_by().is_empty());
}

everywhere! {
    a_success_is_just_its_output,
    a_silent_success_still_has_text,
    a_non_zero_exit_is_completed,
    a_program_that_cannot_run_is_failed,
    a_signal_is_failed_with_no_exit_code,
    stdin_is_empty,
    both_streams_can_be_opened_by_name,
    closing_its_output_does_not_end_a_command,
    workdir_may_be_relative,
    a_missing_workdir_runs_nothing,
    scripts_run_as_the_shell_would_run_them,
    a_command_may_be_longer_than_an_argument,
    cancelling_stops_a_foreground_command,
}
