//! The command line: its streams, its exit codes, and a subcommand for each action.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::sshd::path_with_binary;
use crate::support::{Gateway, Program, Sleeper, assert_has, assert_mentions, seq, wait_until};

#[track_caller]
fn background(gateway: &Gateway, arguments: &[&str]) -> String {
    gateway.json(&[&["exec", "--background"], arguments].concat())["sessionId"].as_str().unwrap().to_owned()
}

#[test]
fn exec_prints_only_the_commands_output() {
    let gateway = Gateway::start();
    let ended = gateway.cli(&["exec", "printf ' a\\nb'"]).exits(0);
    assert_eq!((ended.stdout.as_str(), ended.stderr.as_str()), (" a\nb", ""));
    assert_eq!(gateway.cli(&["exec", "true"]).exits(0).stdout, "");

    let warned = gateway.cli(&["exec", "--yield-ms", "999999", "echo out; exit 3"]).exits(3);
    assert_eq!(warned.stdout, "out\n");
    assert_mentions(&warned.stderr, &["120000"]);
}

/// Prints so many million characters, and then makes the file.
fn flood(millions: u64, file: &str) -> String {
    format!("yes {} | head -c {millions}000000; touch {file}", "x".repeat(99))
}

#[test]
fn exec_loses_none_of_a_flood_to_a_reader_who_is_late() {
    let gateway = Gateway::start();
    gateway.cli(&["node", "add", "there", "--command", "env", &format!("PATH={}", path_with_binary())]).exits(0);
    for host in ["gateway", "node"] {
        let folder = gateway.work.subfolder(host);
        let command = format!("cd {}; {}; {}", folder.path().display(), flood(15, "ahead"), flood(45, "done"));
        let mut exec = gateway.command(&["exec", "--host", host, "--yield-ms", "120000", &command]);
        let mut exec = exec.stdout(Stdio::piped()).spawn().unwrap();
        folder.await_file("ahead");
        let bytes = std::io::copy(exec.stdout.as_mut().unwrap(), &mut std::io::sink()).unwrap();
        assert_eq!((bytes, exec.wait().unwrap().code()), (60_000_000, Some(0)), "{host}");
    }
}

#[test]
fn an_exec_that_yields_gives_a_late_reader_no_gap_and_then_lets_the_flood_go() {
    let gateway = Gateway::start();
    let command = format!("{}; echo y; touch matched; {}", flood(15, "ahead"), flood(85, "done"));
    let mut exec = gateway.command(&["exec", "--pattern", "y\\n", &command]);
    let mut exec = exec.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    gateway.work.await_file("matched");
    let output = std::io::read_to_string(exec.stdout.take().unwrap()).unwrap();
    assert!(output.len() > 15_000_000 && !output.contains("dropped"), "{}", output.len());
    assert_eq!(exec.wait().unwrap().code(), Some(75));
    gateway.work.await_file("done");
}

#[test]
fn a_flood_that_waits_for_its_reader_is_not_quiet() {
    let gateway = Gateway::start();
    let command = format!("{}; {}", flood(15, "ahead"), flood(25, "done"));
    let mut exec = gateway.command(&["exec", "--until", "quiet", "--quiet-ms", "2000", &command]);
    let mut exec = exec.stdout(Stdio::piped()).spawn().unwrap();
    gateway.work.await_file("ahead");
    // Another command's silence is the clock.
    gateway.cli(&["exec", "--until", "quiet", "--quiet-ms", "3000", "--keep-stdin", "sleep 600"]).exits(75);
    std::io::copy(exec.stdout.as_mut().unwrap(), &mut std::io::sink()).unwrap();
    assert_eq!(exec.wait().unwrap().code(), Some(0));
}

#[test]
fn exec_says_when_its_output_is_not_whole() {
    let gateway = Gateway::start();
    gateway.configure(json!({"tools": {"exec": {"maxOutputChars": 1000}}}));
    let ended = gateway.cli(&["exec", "seq 100000; sleep 0.1; seq 100000"]).exits(0);
    let gaps = ended.stdout.lines().filter_map(|line| line.split_once('[')?.1.split(' ').next()?.parse::<u64>().ok());
    assert_mentions(&ended.stderr, &[&format!("not whole: {} characters", gaps.sum::<u64>())]);
}

#[test]
fn exec_exits_as_the_command_did() {
    let (gateway, sleeper) = (Gateway::start(), Sleeper::new());
    gateway.cli(&["exec", "no-such-program"]).exits(127);
    gateway.cli(&["exec", "kill -TERM $$"]).exits(143);
    gateway.cli(&["exec", "--timeout", "0.1", &sleeper.to_string()]).exits(124);
    gateway.cli(&["exec", "--json", "exit 3"]).exits(3);
}

#[test]
fn exec_exits_125_for_an_error_of_its_own() {
    let gateway = Gateway::start();
    for (flag, value, word) in
        [("--workdir", "missing", "missing"), ("--yield-ms", "soon", "soon"), ("--env", "A", "NAME=VALUE")]
    {
        let ended = gateway.cli(&["exec", flag, value, "true"]).exits(125);
        assert_eq!(ended.stdout, "");
        assert_mentions(&ended.stderr, &[word]);
    }
}

#[test]
fn exec_exits_75_when_it_yields_and_0_when_asked_to_background() {
    let gateway = Gateway::start();
    let yielded = gateway.cli(&["exec", "--yield-ms", "10", "--keep-stdin", "cat"]).exits(75);
    assert_eq!(yielded.stdout, "");
    assert_mentions(&yielded.stderr, &[gateway.json(&["list"])["sessions"][0]["sessionId"].as_str().unwrap()]);
    gateway.cli(&["exec", "--background", "cat"]).exits(0);
}

#[test]
fn one_word_is_shell_text_and_several_are_each_quoted() {
    let gateway = Gateway::start();
    assert_eq!(gateway.cli(&["exec", "echo a | tr a b"]).stdout, "b\n");
    let words = gateway.cli(&["exec", "printf", "[%s]", "a b", "$HOME", "it's", "", ";", "--json", "--pty"]);
    assert_eq!(words.exits(0).stdout, "[a b][$HOME][it's][][;][--json][--pty]");
}

#[test]
fn execs_flags_reach_the_command() {
    let gateway = Gateway::start();
    gateway.work.subfolder("inner");
    let command = "test -t 1 && echo $A $B ${PWD##*/}";
    let ended = gateway.cli(&["exec", "--pty", "--workdir", "inner", "--env", "A=x=y", "--env", "B=z", command]);
    assert_eq!(ended.exits(0).stdout, "x=y z inner\n");
    assert_has(&gateway.json(&["exec", "--max-chars", "1000", "seq 2000"]), json!({"truncated": true}));
}

#[test]
fn global_flags_go_before_or_after_the_subcommand() {
    let gateway = Gateway::start();
    let id = gateway.cli(&["--agent", "a", "--json", "exec", "--background", "cat"]).json()["sessionId"].take();
    assert_eq!(gateway.cli(&["list", "--agent", "a", "--json"]).json()["sessions"][0]["sessionId"], id);
    assert_has(&gateway.json(&["list", "--agent", "b"]), json!({"sessions": []}));
}

#[test]
fn ctrl_c_cancels_the_call() {
    let (gateway, sleeper) = (Gateway::start(), Sleeper::new());
    let mut exec = Program::spawn(&mut gateway.interruptible(&["exec", "--yield-ms", "120000", &sleeper.to_string()]));
    sleeper.await_count(1);
    exec.signal(Signal::INT);
    assert!(!exec.finish().status.success());
    sleeper.await_count(0);
}

#[test]
fn events_go_to_stderr() {
    let gateway = Gateway::start();
    let gate = gateway.work.gate();
    let id = background(&gateway, &["read x <gate; echo earlier"]);
    gate.open();
    gateway.await_finished(1);
    let next = gateway.cli(&["exec", "echo next"]).exits(0);
    assert_eq!(next.stdout, "next\n");
    assert_mentions(&next.stderr, &[&id, "earlier"]);
}

#[test]
fn advice_is_a_command_for_the_session_that_it_is_about() {
    let gateway = Gateway::start();
    let gate = gateway.work.gate();
    let id = background(&gateway, &["read x <gate; read y"]);
    gate.open();
    wait_until("the prompt's event", || gateway.cli(&["events"]).stdout.contains(&id));
    assert_mentions(&gateway.cli(&["exec", "true"]).stderr, &[&format!("`meanwhile submit {id} TEXT`")]);
    gateway.cli(&["kill", &id]).exits(0);
    assert_mentions(&gateway.cli(&["submit", &id]).exits(1).stderr, &[&format!("`meanwhile log {id}`")]);
}

#[test]
fn the_input_subcommands_feed_a_session() {
    let gateway = Gateway::start();
    let id = background(&gateway, &[r"tr '\033' E"]);
    gateway.cli(&["write", &id, "one "]).exits(0);
    gateway.cli(&["submit", &id, "two"]).exits(0);
    gateway.cli(&["send-keys", &id, "Space", "c", "--literal", "a", "--hex", "62"]).exits(0);
    gateway.cli(&["submit", &id]).exits(0);
    gateway.cli(&["paste", &id, "three"]).exits(0);
    gateway.cli(&["write", &id, ".", "--eof"]).exits(0);
    gateway.await_finished(1);
    assert_has(&gateway.json(&["poll", &id]), json!({"output": "one two\nab c\nE[200~threeE[201~.", "exitCode": 0}));
}

#[test]
fn the_other_subcommands_read_stop_and_forget() {
    let gateway = Gateway::start();
    let id = background(&gateway, &["seq 10; cat"]);
    assert_mentions(&gateway.cli(&["poll", &id, "--timeout", "30000"]).exits(0).stdout, &[&seq(1, 10)]);
    assert_has(&gateway.json(&["log", &id, "--offset", "2", "--limit", "3"]), json!({"output": seq(3, 5)}));
    gateway.cli(&["clear", &id]).exits(1);
    assert_has(&gateway.json(&["kill", &id]), json!({"status": "killed", "cleanup": "confirmed"}));
    gateway.cli(&["clear", &id]).exits(0);

    let id = background(&gateway, &["cat"]);
    gateway.cli(&["kill", &id, "--signal", "HUP"]).exits(0);
    gateway.await_finished(1);
    assert_has(&gateway.json(&["poll", &id]), json!({"exitSignal": "SIGHUP"}));
    gateway.cli(&["remove", &id]).exits(0);
    assert_mentions(&gateway.cli(&["poll", &id]).exits(1).stderr, &[&id]);
}

#[test]
fn call_takes_one_call_as_its_argument() {
    let gateway = Gateway::start();
    let result = gateway.cli(&["call", r#"{"tool":"exec","command":"echo hi"}"#]).exits(0).json();
    assert_eq!(result["text"], "hi");
    assert_has(&result["details"], json!({"output": "hi\n", "exitCode": 0}));
    gateway.cli(&["call", r#"{"tool":"process","action":"poll","sessionId":"no-such"}"#]).exits(1);
}

#[test]
fn call_answers_each_line_as_it_comes_and_survives_a_bad_one() {
    let gateway = Gateway::start();
    let mut call = Program::spawn(&mut gateway.command(&["call"]));
    call.feed("{\"tool\":\"exec\",\"command\":\"cat; echo one\"}\r\n");
    wait_until("the first answer", || call.json_lines().len() == 1);
    call.feed("not json\n\n{\"tool\":\"exec\",\"command\":\"echo two\"}");
    let results = call.finish().json_lines();
    assert_eq!(results.len(), 3, "{results:?}");
    assert_eq!(results[0]["text"], "one");
    assert_has(&results[1]["details"], json!({"status": "failed"}));
    assert_eq!(results[2]["text"], "two");
}
