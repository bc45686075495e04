//! What a person who looks on sees of a broken link.

use serde_json::json;

use super::paired;
use crate::page::browser::Browser;
use crate::support::{Program, Tmux, wait_until};

#[test]
#[ignore = "needs tmux"]
fn attach_and_log_say_that_the_node_is_unreachable_and_go_on() {
    let (gateway, node) = paired(&[]);
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    let id = agent.terminal("echo before; read _; echo after");
    let mut follow = Program::spawn(&mut gateway.command(&["log", "--follow", &id]));
    tmux.enter(&format!("$M attach {id}"));
    tmux.await_text("before");
    wait_until("the first line", || follow.stdout() == "before\n");

    node.cut(&gateway);
    tmux.await_text("unreachable");
    wait_until("the follower's note", || follow.stderr().contains("unreachable"));
    node.mend(&agent);
    wait_until("the label to go", || !tmux.await_text("before").contains("unreachable"));
    tmux.press("Enter");
    assert_eq!(follow.finish().exits(0).stdout, "before\n\nafter\n");
}

#[test]
#[ignore = "needs tmux"]
fn attach_shows_the_whole_label_over_a_session_that_is_wider_than_the_terminal() {
    let (gateway, node) = paired(&[]);
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    let id = agent.terminal("while read -r _; do stty size; done");
    tmux.enter(&format!("$M attach {id}"));
    wait_until("the first resize", || agent.act("screen", &id).number("cols") == 100);
    agent.process("resize", &id, json!({"cols": 200, "rows": 20})).ok();
    tmux.press("Enter");
    tmux.await_text("20 200");

    node.cut(&gateway);
    tmux.await_text("Its node is unreachable. Ctrl-] detaches");
    node.mend(&agent);
}

#[test]
#[ignore = "needs tmux"]
fn attach_passes_on_a_size_that_changed_while_the_node_was_unreachable() {
    let (gateway, node) = paired(&[]);
    let (agent, tmux) = (gateway.mcp("builder"), Tmux::start(&gateway, 100, 20));
    let id = agent.terminal("while read -r _; do stty size; done");
    tmux.enter(&format!("$M attach {id}"));
    wait_until("the first resize", || agent.act("screen", &id).number("cols") == 100);

    node.cut(&gateway);
    tmux.await_text("unreachable");
    tmux.run(&["resize-window", "-x", "60", "-y", "15"]);
    wait_until("the label to move", || {
        let screen = tmux.run(&["capture-pane", "-p"]);
        screen.lines().next().is_some_and(|top| top.contains("Its node is unreachable. Ctrl-] detaches"))
    });
    node.mend(&agent);
    wait_until("the second resize", || agent.act("screen", &id).number("cols") == 60);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_shows_a_terminal_once_its_node_is_back() {
    let ((gateway, node), browser) = (paired(&[]), Browser::start());
    let agent = gateway.mcp("builder");
    agent.terminal("echo before; read _");
    node.cut(&gateway);
    browser.visit(gateway.cli(&["ui"]).exits(0).stdout.trim());
    browser.sees("#away", "unreachable");
    node.mend(&agent);
    browser.sees("#rows", "before");
}
