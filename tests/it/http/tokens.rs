//! Tokens: making and revoking them, and how far each reaches.

use std::process::Command;

use serde_json::json;

use super::Service;
use super::client::Http;
use crate::support::{BINARY, Home, Mcp, Program, Sleeper, assert_has, assert_mentions};

#[test]
fn a_token_is_shown_once_and_outlives_its_gateway() {
    let home = Home::new();
    home.configure(json!({"agents": {"entries": {"boxed": {"sandbox": {"mode": "all"}}}}}));
    let made = home.cli(&["token", "create", "--agent", "a"]).exits(0);
    assert_mentions(&made.stderr, &["no sandbox"]);
    let token = made.stdout.strip_suffix('\n').unwrap();
    let boxed = home.cli(&["token", "create", "--agent", "boxed"]).exits(0);
    assert_eq!(boxed.stderr, "");
    home.cli(&["token", "revoke", boxed.stdout.trim()]).exits(0);
    home.cli(&["stop"]).exits(0);

    let listed = home.json(&["token", "list"]);
    assert_eq!(listed["tokens"].as_array().unwrap().len(), 1);
    assert_has(&listed["tokens"][0], json!({"agent": "a", "admin": false}));
    Http::socket(&home.socket()).bearing(token).list();
    Http::socket(&home.socket()).bearing(boxed.stdout.trim()).get("/v1/tools").refused(401, &["revoked"]);
    let secret = &token[token.len() - 32..];
    assert!(!listed.to_string().contains(secret));
    assert_eq!(home.files_with(secret).first(), None);
}

#[test]
fn a_token_needs_one_holder() {
    let home = Home::new();
    for flags in [&[][..], &["--admin", "--agent", "a"]] {
        assert_mentions(&home.cli(&[&["token", "create"], flags].concat()).exits(1).stderr, &["--agent", "--admin"]);
    }
    assert_mentions(&home.cli(&["token", "create", "--agent", " "]).exits(1).stderr, &["id"]);
    assert_mentions(&home.cli(&["token", "revoke", "none"]).exits(1).stderr, &["token list"]);
    assert_eq!(home.json(&["token", "list"]), json!({"tokens": []}));
}

#[test]
fn an_agents_token_reaches_that_agent_alone() {
    let service = Service::start();
    let (a, b, admin) = (service.agent("a"), service.agent("b"), service.admin());
    let id = a.background("cat");
    for other in [&b, &service.agent("main"), &admin.with("Meanwhile-Agent", "b")] {
        other.list().has(json!({"sessions": []}));
        other.process(json!({"action": "kill", "sessionId": id})).refused(400, &["Unknown session"]);
    }
    b.with("Meanwhile-Agent", "a").run("touch mark").refused(403, &["\"a\"", "\"b\""]);
    assert!(!service.user.has("mark"));
    for http in [&a, &admin, &service.local()] {
        assert_eq!(http.list()["sessions"][0]["sessionId"], id);
        assert_has(&http.with("Meanwhile-Agent", "a").list()["sessions"][0], json!({"sessionId": id, "agent": null}));
    }
}

#[test]
fn revoking_a_token_ends_its_calls_and_streams() {
    let service = Service::start();
    let made = service.json(&["token", "create", "--agent", "a"]);
    let (http, sleeper) = (service.stranger().bearing(made["token"].as_str().unwrap()), Sleeper::new());
    let mut events = http.get("/v1/events").is(200);
    let call = json!({"command": sleeper.to_string(), "yieldMs": 120_000});
    let calls = [&http, &http.with("Idempotency-Key", "k")].map(|http| http.begin("/v1/tools/exec", &call));
    sleeper.await_count(2);

    service.cli(&["token", "revoke", made["id"].as_str().unwrap()]).exits(0);
    for call in calls {
        call.response().refused(401, &["revoked"]);
    }
    assert_eq!(events.message(), None);
    sleeper.await_count(0);
    http.run("true").refused(401, &["revoked"]);
}

pub(super) fn confined(service: &Service, token: &str, program: &str, arguments: &[&str]) -> Command {
    let mut command = service.program("unshare");
    command.args(["--map-current-user", "--net", program]).args(arguments).env("MEANWHILE_TOKEN", token);
    command
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_token_lets_a_client_in_from_another_namespace_as_its_agent() {
    let service = Service::start();
    let (token, id) = (service.token("a"), service.agent("b").background("cat"));
    let cli = |token: &str, arguments: &[&str]| Program::run(&mut confined(&service, token, BINARY, arguments));
    assert_eq!(cli(&token, &["exec", "echo hi $MEANWHILE_TOKEN"]).exits(0).stdout, "hi\n");
    assert_mentions(&cli(&token, &["kill", &id]).exits(1).stderr, &["Unknown session"]);
    assert_mentions(&cli(&token, &["--agent", "b", "list"]).exits(1).stderr, &["token is for"]);
    assert_mentions(&cli(&token, &["token", "create", "--admin"]).exits(1).stderr, &["may not manage tokens"]);
    assert_mentions(&cli("wrong", &["list"]).exits(1).stderr, &["MEANWHILE_TOKEN", "wrong"]);

    let client = Mcp::connect(&mut confined(&service, &token, BINARY, &["mcp"]));
    let sleeper = Sleeper::new();
    let own = client.background(sleeper.to_string());
    assert_eq!(service.stranger().bearing(&token).list()["sessions"][0]["sessionId"], own);
    let waiting = client.begin("process", json!({"action": "wait", "sessionId": own}));
    service.cli(&["token", "revoke", &token]).exits(0);
    waiting.reply().refused(&["revoked"]);
    client.run("true").refused(&["revoked"]);
}

#[test]
#[ignore = "needs curl, unshare and user namespaces"]
fn http_on_the_socket_needs_a_token_from_another_namespace() {
    let service = Service::start();
    let socket = service.socket();
    let curl = |header: &str| {
        let arguments = ["-s", "--unix-socket", socket.to_str().unwrap(), "-H", header, "http://localhost/v1/tools"];
        Program::run(&mut confined(&service, "", "curl", &arguments)).exits(0).json()
    };
    assert_mentions(curl("Accept: */*")["text"].as_str().unwrap(), &["namespace", "token"]);
    assert_eq!(curl(&format!("Authorization: Bearer {}", service.token("a")))["tools"][0]["name"], "exec");
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn status_names_a_removed_session_only_to_its_agent_or_an_admin() {
    let service = Service::with(json!({"tools": {"exec": {"killGraceMs": 25_000}}}));
    let (owner, gate) = (service.mcp("b"), service.work.gate());
    let id = owner.background("trap '' TERM; echo ready; read x <gate");
    owner.await_output(&id, "ready");
    owner.act("remove", &id).ok();
    let status = |token: &str| Program::run(&mut confined(&service, token, BINARY, &["status", "--json"])).exits(0);
    let tokens = [service.token("b"), service.token("a"), String::new()];
    assert_eq!(tokens.map(|token| status(&token).stdout.contains(&id)), [true, false, false]);
    assert_eq!(service.status()["removed"][0]["sessionId"], id);
    gate.open();
}
