//! What a person who looks on sees of a broken link.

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
