//! Where a call runs: every cell of the routing table, `elevated`, and the modes.

use serde_json::json;

use super::{config, serve};
use crate::support::{Gateway, Mcp, Place};

const ERROR: &str = "error";

/// The configured host, whether there is a sandbox, and the outcome of asking for nothing, sandbox, gateway and node.
const TABLE: [(&str, bool, [&str; 4]); 8] = [
    ("auto", false, ["gateway", ERROR, "gateway", "node"]),
    ("auto", true, ["sandbox", "sandbox", ERROR, ERROR]),
    ("sandbox", true, ["sandbox", "sandbox", ERROR, ERROR]),
    ("sandbox", false, [ERROR; 4]),
    ("gateway", false, ["gateway", ERROR, "gateway", ERROR]),
    ("gateway", true, ["gateway", ERROR, "gateway", ERROR]),
    ("node", false, ["node", ERROR, ERROR, "node"]),
    ("node", true, ["node", ERROR, ERROR, "node"]),
];

/// Where the command found itself, which must be what the result says.
#[track_caller]
fn outcome(gateway: &Gateway, agent: &Mcp, host: Option<&str>, elevated: bool) -> String {
    let mark = gateway.user.path().join("mark");
    let command = format!(
        "if [ -e /.meanwhile ]; then printf sandbox; else touch {}; printf ${{PLACE:-gateway}}; fi",
        mark.display()
    );
    let reply = agent.exec(json!({"command": command, "host": host, "elevated": elevated}));
    let ran_outside = std::fs::remove_file(mark).is_ok();
    if reply.is_error {
        assert!(!ran_outside, "{reply}");
        reply.refused(&[if elevated { "" } else { "host" }]);
        return ERROR.into();
    }
    assert_eq!(reply["host"], reply.output());
    reply.output().into()
}

#[test]
#[ignore = "needs bubblewrap"]
fn every_cell_of_the_table_holds_with_and_without_elevation() {
    let mut config = config(Place::Bubblewrap, json!({}));
    config["tools"]["elevated"] = json!({"enabled": true});
    for (row, (host, sandboxed, _)) in TABLE.iter().enumerate() {
        config["agents"]["entries"][format!("row{row}")] =
            json!({"tools": {"exec": {"host": host}}, "sandbox": {"mode": if *sandboxed { "all" } else { "off" }}});
    }
    let gateway = serve(Place::Bubblewrap, config);
    let node_home = gateway.user.path().join("node").display().to_string();
    let add = ["node", "add", "near", "--capacity", "8", "--home", &node_home, "--command", "env", "PLACE=node"];
    gateway.cli(&add).exits(0);

    for (row, (configured, sandboxed, outcomes)) in TABLE.into_iter().enumerate() {
        let agent = gateway.mcp(&format!("row{row}"));
        for (asked, column) in
            [(None, 0), (Some("auto"), 0), (Some("sandbox"), 1), (Some("gateway"), 2), (Some("node"), 3)]
        {
            let (cell, wanted) = (format!("{configured}, sandbox {sandboxed}, asking {asked:?}"), outcomes[column]);
            assert_eq!(outcome(&gateway, &agent, asked, false), wanted, "{cell}");
            let lifted = if wanted == "sandbox" { "gateway" } else { wanted };
            assert_eq!(outcome(&gateway, &agent, asked, true), lifted, "{cell}, elevated");
        }
    }
}

#[test]
fn elevation_needs_the_global_switch_and_an_agent_can_only_narrow_it() {
    for (global, own, allowed) in [
        (json!({}), json!({}), false),
        (json!({}), json!({"enabled": true}), false),
        (json!({"enabled": false}), json!({"enabled": true}), false),
        (json!({"enabled": true}), json!({"enabled": false}), false),
        (json!({"enabled": true, "allowFrom": {"discord": ["ada"]}}), json!({}), false),
        (json!({"enabled": true}), json!({}), true),
    ] {
        let mut config = config(Place::Bubblewrap, json!({}));
        config["tools"]["elevated"] = global;
        config["agents"]["entries"]["boxed"] = json!({"tools": {"elevated": own}});
        let gateway = serve(Place::Bubblewrap, config);
        let reply = gateway.mcp("boxed").exec(json!({"command": "touch mark", "elevated": true}));
        if allowed {
            reply.has(json!({"host": "gateway"}))
        } else {
            reply.refused(&["elevated"])
        };
        assert_eq!(gateway.work.has("mark"), allowed);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_mode_says_which_agents_are_confined() {
    for (mode, main, other) in
        [("off", "gateway", "gateway"), ("non-main", "gateway", "sandbox"), ("all", "sandbox", "sandbox")]
    {
        let gateway = serve(Place::Bubblewrap, config(Place::Bubblewrap, json!({"mode": mode})));
        let unnamed = Mcp::connect(&mut gateway.command(&["mcp"]));
        for (agent, wanted) in [(gateway.mcp("main"), main), (unnamed, main), (gateway.mcp("other"), other)] {
            assert_eq!(outcome(&gateway, &agent, None, false), wanted, "{mode}");
        }
    }
}
