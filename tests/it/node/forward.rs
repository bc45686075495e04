//! Forwarded ports of a node.

use rustix::process::Signal;
use serde_json::json;

use super::{Node, paired};
use crate::behaviour::forward::{SERVER, assert_echoes};
use crate::support::{Gateway, connect, seq};

#[test]
#[ignore = "needs python3"]
fn a_transfer_survives_cuts_of_the_link() {
    let (gateway, node) = paired(&[]);
    let agent = gateway.mcp("a");
    let id = agent.background(format!("python3 -c \"{SERVER}\" 127.0.0.1"));
    agent.await_output(&id, "ready");
    let local = agent.act("forward", &id).ok().number("localPort");
    for _ in 0..3 {
        assert_echoes(connect(local), &seq(1, 2_000_000), || {
            // A frozen relay holds bytes that the cut then loses.
            node.signal_relay(Signal::STOP);
            node.cut(&gateway);
            agent.act("forward", &id).refused(&["Nothing was forwarded", "unreachable"]);
            node.mend(&agent);
        });
    }
}

#[test]
#[ignore = "needs python3"]
fn a_free_number_is_kept_for_an_unconfined_agent_even_if_it_listed_the_tools_before() {
    let gateway = Gateway::with(json!({}));
    let agent = gateway.mcp("a");
    let is_offered = || json!(agent.tools()).to_string().contains("forward");
    assert!(!is_offered());
    let _node = Node::add(&gateway, "a", &[]);
    for (address, is_free) in [("127.0.0.7", true), ("127.0.0.1", false), ("::1", false)] {
        let command = format!("python3 -c \"{SERVER}\" {address}");
        let id = agent.exec(json!({"command": command, "node": "a", "background": true, "pattern": "ready"})).id();
        let reply = agent.act("forward", &id).ok();
        assert_eq!(reply["port"] == reply["localPort"], is_free, "{address}: {reply}");
        assert_echoes(connect(reply.number("localPort")), "hello", || {});
    }
    assert!(is_offered());
}
