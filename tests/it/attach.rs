//! `attach`, from a real terminal.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Agent, Gateway, Place, Tmux, assert_mentions, wait_until};

const SECRET: &str = "correct-horse";

/// Attaches, and afterwards says whether the terminal's modes are as they were.
fn attach(tmux: &Tmux, id: &str) {
    let attach = format!("sh -c 'echo $$ >pid; exec $M attach {id}'");
    tmux.enter(&format!("a=$(stty -g); {attach}; echo code=$?; [ $a = $(stty -g) ] && echo modes=$((1+1))"));
}

#[track_caller]
fn assert_restored(tmux: &Tmux) {
    tmux.await_text("modes=2");
    assert_eq!(tmux.run(&["display", "-p", "#{alternate_on}#{keypad_cursor_flag}#{cursor_flag}"]), "001\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_password_typed_through_attach_is_in_no_result_event_or_file() {
    types_a_password(&Place::Host.agent());
}

#[test]
#[ignore = "needs tmux and bubblewrap"]
fn attach_reaches_into_a_sandbox() {
    types_a_password(&Place::Bubblewrap.agent());
}

#[test]
#[ignore = "needs tmux and sshd"]
fn attach_reaches_a_node() {
    types_a_password(&Place::Node.agent());
}

fn types_a_password(agent: &Agent) {
    let (gateway, tmux) = (&agent.gateway, Tmux::start(&agent.gateway, 100, 20));
    let asked = agent.exec(json!({"command": "read -rsp 'Password: ' p; echo; echo got ${#p}", "pty": true}));
    let id = asked.has(json!({"secret": true})).id();
    attach(&tmux, &id);
    tmux.await_text("Password:");
    tmux.enter(SECRET);
    assert_restored(&tmux);
    assert_mentions(&tmux.await_text("code=0"), &["got 13"]);

    let event = agent.await_event(&id).to_string();
    let polled = agent.act("poll", &id).printed("Password: \ngot 13\n");
    let files = gateway.files().into_iter().filter_map(|file| fs::read(file).ok());
    let files: String = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    for seen in [event, polled.details.to_string(), agent.act("screen", &id).details.to_string(), files] {
        assert!(!seen.contains(SECRET), "{seen}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn attach_redraws_resizes_and_detaches() {
    let gateway = Gateway::start();
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    let id = agent.terminal(r"printf '\033[?1h\033[31mearlier\033[0m\n'; while read -r _; do stty size; done");
    agent.await_output(&id, "earlier");
    let size = || agent.act("screen", &id).number("cols");
    attach(&tmux, &id);
    tmux.await_text("\x1b[31mearlier");
    assert_eq!(tmux.run(&["display", "-p", "#{keypad_cursor_flag}"]), "1\n");
    wait_until("the first resize", || size() == 100);
    tmux.run(&["resize-window", "-x", "90", "-y", "25"]);
    wait_until("the second resize", || size() == 90);
    tmux.await_text("Ctrl-] detaches");
    tmux.press("Enter");
    assert!(!tmux.await_text("25 90").contains("detaches"));

    tmux.press("C-]");
    assert_restored(&tmux);
    agent.act("screen", &id).has(json!({"status": "running", "cols": 120, "rows": 30}));
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_restored_when_attach_or_its_gateway_is_killed() {
    for gateway_dies in [false, true] {
        let gateway = Gateway::start();
        let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
        attach(&tmux, &agent.terminal(r"printf '\033[?1h\033[?25lshown'; cat"));
        tmux.await_text("shown");
        if gateway_dies {
            gateway.server.signal(Signal::KILL);
        } else {
            let pid = fs::read_to_string(gateway.work.path().join("pid")).unwrap().trim().parse().unwrap();
            kill_process(Pid::from_raw(pid).unwrap(), Signal::TERM).unwrap();
        }
        assert_restored(&tmux);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_person_can_leave_a_gateway_that_does_not_answer() {
    let gateway = Gateway::start();
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    attach(&tmux, &agent.terminal("echo shown; cat"));
    tmux.await_text("shown");
    gateway.server.signal(Signal::STOP);
    tmux.run(&["send-keys", "x", "C-]"]);
    assert_restored(&tmux);
    gateway.server.signal(Signal::CONT);
    tmux.await_text("may not have arrived");
}

#[test]
#[ignore = "needs tmux"]
fn what_meanwhile_says_starts_a_line_of_its_own() {
    let gateway = Gateway::start();
    let tmux = Tmux::start(&gateway, 200, 20);
    tmux.enter("$M exec --keep-stdin 'printf name:; read _'");
    tmux.await_text("\nname:\n[Running as session");
}

#[test]
#[ignore = "needs tmux"]
fn a_session_on_pipes_takes_lines_and_their_end() {
    let gateway = Gateway::start();
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    attach(&tmux, &agent.background("echo started; tr a-z A-Z"));
    tmux.await_text("started");
    tmux.enter("quiet");
    tmux.press("C-d");
    assert_restored(&tmux);
    assert_mentions(&tmux.await_text("code=0"), &["QUIET"]);
}

#[test]
#[ignore = "needs tmux"]
fn an_unknown_session_is_named_and_list_is_coloured_only_when_wanted() {
    let gateway = Gateway::start();
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 200, 20));
    let id = agent.exec(json!({"command": "exit 1", "background": true, "title": "a\u{1b}[2Jb"})).id();
    agent.await_exit(&id);
    tmux.enter("$M attach no-such; echo code=$?");
    assert_mentions(&tmux.await_text("code=1"), &["Unknown session", &id]);
    tmux.enter("clear; NO_COLOR=1 $M list; echo plain=$?");
    let plain = tmux.await_text("plain=0");
    assert!(plain.contains(r"a\x1b[2Jb") && !plain.contains('\x1b'), "{plain}");
    tmux.enter("$M list");
    tmux.await_text(&format!("\x1b[31m{id}"));
}

#[test]
fn attach_without_a_terminal_names_the_other_way() {
    assert_mentions(&Gateway::start().cli(&["attach", "any"]).exits(1).stderr, &["terminal", "log --follow"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_password_whose_prompt_has_gone_never_reaches_what_follows() {
    let gateway = Gateway::start();
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    let command = r#"read -rsp 'Password: '; read -rp 'Name? ' name; echo "<$name>""#;
    let id = agent.exec(json!({"command": command, "pty": true})).has(json!({"secret": true})).id();
    attach(&tmux, &id);
    tmux.await_text("Password:");
    tmux.press("half");
    agent.act("submit", &id).ok();
    tmux.await_text("Name?");
    tmux.enter("way");
    tmux.await_text("Your password was not sent");
    tmux.enter("Ada");
    agent.finish(&id).printed("Password: Name? Ada\n<Ada>\n");
}
