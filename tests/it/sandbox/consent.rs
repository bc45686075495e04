//! What an agent is told of a blocked host, and how a person allows one.

use serde_json::{Value, json};

use super::{FREE, config};
use crate::support::{BINARY, Gateway, Internet, Mcp, Place, Program, Reply, assert_has, assert_mentions, wait_for};

const KEY: &str = "agents.defaults.sandbox";

fn start(place: Place, changes: Value) -> (Internet, Gateway, Mcp) {
    let (internet, home) = (Internet::start(), place.home());
    for name in ["a", "b", "c"] {
        internet.site(&format!("{name}.example.com")).write("file", format!("from {name}\n"));
    }
    home.configure(config(place, changes));
    let gateway = internet.serve(home);
    let agent = gateway.mcp("boxed");
    (internet, gateway, agent)
}

fn asking() -> (Internet, Gateway, Mcp) {
    start(Place::Bubblewrap, json!({"askForDomains": true}))
}

fn fetch(name: &str) -> String {
    format!("busybox wget -qO- http://{name}.example.com/file")
}

#[track_caller]
fn approvals(gateway: &Gateway, count: usize) -> Vec<Value> {
    let list = || gateway.json(&["approvals"])["approvals"].as_array().cloned();
    wait_for("the approvals", || list().filter(|open| open.len() == count))
}

/// Answers the one question, with `approve`, `deny` and so on.
#[track_caller]
fn answer(gateway: &Gateway, words: &[&str]) {
    let open = approvals(gateway, 1);
    gateway.cli(&[words, &[open[0]["approvalId"].as_str().unwrap()]].concat()).exits(0);
}

/// Each row as `DECISION WHAT`, oldest first.
fn audit(gateway: &Gateway) -> Vec<String> {
    let rows = gateway.json(&["audit", "--limit", "1000"]);
    let line = |row: &Value| format!("{} {}", row["decision"].as_str().unwrap(), row["programs"][0].as_str().unwrap());
    rows["audit"].as_array().unwrap().iter().rev().map(line).collect()
}

/// Runs a client that gives up once its question is there.
#[track_caller]
fn give_up(gateway: &Gateway, agent: &Mcp, name: &str) -> Reply {
    let script = format!("{} & until [ -e asked-{name} ]; do sleep 0.02; done; kill $!; wait", fetch(name));
    let call = agent.begin("exec", json!({"command": script}));
    approvals(gateway, 1);
    gateway.work.write(&format!("asked-{name}"), "");
    call.reply()
}

fn only_the_session_that_was_blocked_is_told(place: Place) {
    let lists = json!({"allowedDomains": ["a.example.com", "own.example.com"], "deniedDomains": ["c.example.com"]});
    let (internet, gateway, agent) = start(place, lists);
    internet.resolve("own.example.com", Internet::OWN);
    let bystanders = [agent.background("cat"), agent.background("cat")];
    let command = ["a", "a", "b", "b", "c", "own"].map(fetch).join(" 2>&-; ");
    let reply = agent.exec(json!({"command": command, "until": "exit"}));
    let blocked = |name: &str, reason: &str, key: &str| json!({"host": format!("{name}.example.com"), "port": 80, "reason": reason, "key": format!("{KEY}.{key}")});
    let hosts = [
        blocked("b", "unlisted", "allowedDomains"),
        blocked("c", "denied", "deniedDomains"),
        blocked("own", "special-address", "allowedDomains"),
    ];
    let reply = reply.has(json!({"blockedHosts": hosts})).says(&[KEY, "deniedDomains", Internet::OWN]);
    assert_eq!(reply.text.matches("b.example.com").count(), 1, "{reply}");
    for id in bystanders {
        agent.act("poll", &id).has(json!({"blockedHosts": null}));
    }
    let rows = [("allow", "a"), ("deny", "b"), ("deny", "c")];
    assert_eq!(
        audit(&gateway)[..3],
        rows.map(|(decision, name)| format!("{decision} connect to {name}.example.com:80"))
    );

    // The fetch waits for the start's result, which would otherwise be the one to tell of it.
    let gate = gateway.work.gate();
    let id = agent.background(format!("read x <gate; {}; touch tried; cat", fetch("b")));
    gate.open();
    gateway.work.await_file("tried");
    agent.act("poll", &id).says(&["blocked b.example.com:80"]);
    agent.act("poll", &id).has(json!({"blockedHosts": null}));
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn only_the_session_that_was_blocked_is_told_as_root() {
    only_the_session_that_was_blocked_is_told(Place::Bubblewrap);
}

#[test]
#[ignore = "needs podman"]
fn only_the_session_that_was_blocked_is_told_in_a_container_as_root() {
    only_the_session_that_was_blocked_is_told(Place::Podman);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn a_loop_floods_neither_the_result_nor_the_audit_trail_as_root() {
    let (_internet, gateway, agent) = start(Place::Bubblewrap, json!({"allowedDomains": ["a.example.com"]}));
    let reply = agent.run(format!("curl -so /dev/null 'http://n[1-300].example.com/' >/dev/null; {}", fetch("a")));
    assert_eq!(reply.says(&["more hosts"])["blockedHosts"].as_array().unwrap().len(), 8);
    assert_eq!(audit(&gateway)[100..], ["deny connect to more hosts", "allow connect to a.example.com:80"]);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn connections_share_a_question_and_its_answer_lasts_for_their_session_as_root() {
    let (internet, gateway, agent) = asking();
    let command = format!("{0} & {0}; wait; {0}", fetch("a"));
    let id = agent.background(&command);
    let open = approvals(&gateway, 1).remove(0);
    assert_has(&open, json!({"command": "connect to a.example.com:80", "sessionId": id, "agent": "boxed"}));
    assert_mentions(open["connectsFor"].as_str().unwrap(), &["wget"]);
    let approve = format!("meanwhile approve {}", open["approvalId"].as_str().unwrap());
    agent.process("wait", &id, json!({"timeoutMs": 50})).says(&["a.example.com:80", &approve, "goes on"]);
    assert!(internet.lookups().is_empty());
    answer(&gateway, &["approve"]);
    agent.finish(&id).printed(&"from a\n".repeat(3)).has(json!({"blockedHosts": null}));

    let call = agent.begin("exec", json!({"command": format!("{0}; {0}", fetch("a"))}));
    answer(&gateway, &["deny"]);
    call.reply().has(json!({"exitCode": 1})).says(&["did not approve"]);
    assert_eq!(internet.requests().len(), 3);
    assert_eq!(audit(&gateway), ["ask", "allow", "ask", "deny"].map(|it| format!("{it} connect to a.example.com:80")));
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn a_question_ends_one_wait_as_root() {
    let (_internet, gateway, agent) = asking();
    let gate = gateway.work.gate();
    let id = agent.background(format!("read x <gate; {}; {}", fetch("a"), fetch("b")));
    let wait = agent.begin("process", json!({"action": "wait", "sessionId": id, "timeoutMs": 600_000}));
    gate.open();
    wait.reply().has(json!({"wokeOn": "approval", "status": "running"})).says(&["a.example.com:80", "approve"]);
    agent.process("wait", &id, json!({"timeoutMs": 50})).has(json!({"wokeOn": "timeout"}));

    let wait = agent.begin("process", json!({"action": "wait", "timeoutMs": 600_000}));
    answer(&gateway, &["approve"]);
    wait.reply().has(json!({"wokeOn": "approval"})).says(&["b.example.com:80"]);
    answer(&gateway, &["approve"]);
    agent.finish(&id).has(json!({"exitCode": 0})).says(&["from b"]);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn a_question_outlasts_its_client_and_the_answer_holds_for_one_retry_as_root() {
    let (_internet, gateway, agent) = asking();
    give_up(&gateway, &agent, "a").says(&["meanwhile approve", "run the command again"]);
    answer(&gateway, &["approve"]);
    agent.run(fetch("a")).printed("from a\n");

    give_up(&gateway, &agent, "b");
    answer(&gateway, &["deny"]);
    agent.run(fetch("b")).has(json!({"exitCode": 1})).says(&["did not approve"]);

    agent.background(fetch("a"));
    approvals(&gateway, 1);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn always_holds_for_its_agent_over_a_restart_until_it_is_removed_as_root() {
    let (_internet, gateway, agent) = asking();
    give_up(&gateway, &agent, "a");
    answer(&gateway, &["approve", "--always"]);
    gateway.cli(&["restart"]).exits(0);
    let agent = gateway.mcp("boxed");
    agent.run(fetch("a")).printed("from a\n");

    let other = gateway.mcp("other");
    other.background(fetch("a"));
    answer(&gateway, &["deny"]);

    let rule = gateway.json(&["rules"])["rules"][0].clone();
    assert_has(&rule, json!({"agent": "boxed", "rule": "connect to a.example.com"}));
    gateway.cli(&["rules", "remove", &rule["id"].to_string()]).exits(0);
    agent.background(fetch("a"));
    approvals(&gateway, 1);
}

#[test]
#[ignore = "needs bubblewrap, busybox and python3"]
fn removing_a_rule_ends_its_connections_as_root() {
    let (_internet, gateway, agent) = asking();
    gateway.work.write("raw.py", include_str!("proxy_client.py"));
    let asker = agent.background(format!("python3 -u raw.py hold; {}", fetch("a")));
    answer(&gateway, &["approve", "--always"]);
    agent.await_output(&asker, "open");
    let later = agent.background("python3 -u raw.py hold");
    agent.await_output(&later, "open");

    let rule = gateway.json(&["rules"])["rules"][0]["id"].to_string();
    gateway.cli(&["rules", "remove", &rule]).exits(0);
    agent.await_output(&asker, "closed");
    agent.await_output(&later, "closed");
    assert_has(&approvals(&gateway, 1)[0], json!({"sessionId": asker}));
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn a_command_cannot_bury_a_person_in_questions_as_root() {
    let (_internet, gateway, agent) = asking();
    let gate = gateway.work.gate();
    let id = agent.background(format!("for i in $(seq 8); do {} & done; read x <gate; {}", fetch("n$i"), fetch("a")));
    let open = approvals(&gateway, 8);
    agent.run(fetch("c")).has(json!({"exitCode": 1})).says(&["too many hosts"]);
    for approval in open {
        gateway.cli(&["deny", approval["approvalId"].as_str().unwrap()]).exits(0);
    }
    gate.open();
    agent.finish(&id).has(json!({"exitCode": 1}));
    approvals(&gateway, 0);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn a_session_gets_no_link_with_which_to_answer_as_root() {
    let (_internet, gateway, _agent) = asking();
    gateway.mcp(FREE).run(format!("{BINARY} ui --no-open")).says(&["inside a session"]);
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn an_open_call_takes_the_question_to_its_user_as_root() {
    let (_internet, gateway, _agent) = asking();
    let mut client = Program::spawn(&mut gateway.command(&["mcp", "--agent", "boxed"]));
    let mut exchange = |mut message: Value, field: &str, wanted: Value| {
        message["jsonrpc"] = "2.0".into();
        client.feed(&format!("{message}\n"));
        wait_for("the next message", || client.json_lines().into_iter().rfind(|line| line[field] == wanted))
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}});
    exchange(json!({"id": "hello", "method": "initialize", "params": hello}), "id", "hello".into());
    exchange(json!({"method": "notifications/initialized"}), "id", "hello".into());
    let exec = json!({"name": "exec", "arguments": {"command": fetch("a")}});
    let form =
        exchange(json!({"id": "exec", "method": "tools/call", "params": exec}), "method", "elicitation/create".into());
    assert_mentions(form["params"]["message"].as_str().unwrap(), &["connect to a.example.com:80", "wget"]);
    let done = exchange(json!({"id": form["id"], "result": {"action": "accept", "content": {}}}), "id", "exec".into());
    Reply::from_response(&done).printed("from a\n");
}

#[test]
#[ignore = "needs bubblewrap and busybox"]
fn the_person_is_notified_without_the_name_as_root() {
    let (_internet, gateway, agent) = asking();
    let mut config = config(Place::Bubblewrap, json!({"askForDomains": true}));
    let script = r#"cd "$0"; echo "$MEANWHILE_TEXT" >new; mv new told"#;
    config["notify"] = json!({"command": ["sh", "-c", script, gateway.user.path()]});
    gateway.configure(config);
    agent.background(fetch("a"));
    gateway.user.await_file("told");
    let id = approvals(&gateway, 1)[0]["approvalId"].as_str().unwrap().to_owned();
    let told = std::fs::read_to_string(gateway.user.path().join("told")).unwrap();
    assert_eq!(told, format!("Approval {id} waits for your answer. Open `meanwhile ui`.\n"));
}
