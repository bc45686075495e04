//! What a supervisor sees: health, readiness, metrics and a stop.

use rustix::process::Signal;
use serde_json::json;

use super::Service;
use super::client::Http;
use crate::support::{Gateway, Sleeper, assert_mentions, wait_until};

#[test]
fn the_socket_speaks_http_when_nothing_listens_on_tcp() {
    let gateway = Gateway::start();
    assert_eq!(gateway.status()["listen"], json!(null));
    Http::socket(&gateway.socket()).run("echo hi").reply().printed("hi\n");
}

#[test]
fn it_is_not_ready_while_suspended() {
    let service = Service::start();
    let http = service.stranger();
    service.cli(&["suspend"]).exits(0);
    http.get("/readyz").refused(503, &["suspended"]);
    http.get("/healthz").is(200);
    service.cli(&["resume"]).exits(0);
    http.get("/readyz").is(200);
}

#[test]
fn exec_is_unavailable_while_suspended_as_the_description_says() {
    let service = Service::start();
    let http = service.agent("a");
    service.cli(&["suspend"]).exits(0);
    assert_eq!(http.run("touch mark").refused(503, &["suspended"])["errorKind"], "unavailable");
    assert!(http.get("/openapi.json").json()["paths"]["/v1/tools/exec"]["post"]["responses"]["503"].is_object());
    assert!(!service.user.has("mark"));
}

#[test]
fn a_restart_keeps_listening_and_keeps_the_tokens() {
    let service = Service::start();
    let token = service.token("a");
    service.cli(&["restart"]).exits(0);
    Http::tcp(service.status()["listen"].as_str().unwrap()).bearing(&token).run("echo hi").reply().printed("hi\n");
}

#[test]
fn a_stop_is_seen_answers_the_calls_in_flight_and_ends_the_streams() {
    let mut service = Service::with(json!({"tools": {"exec": {"killGraceMs": 20_000}}}));
    let (http, gate, sleeper) = (service.agent("a"), service.user.gate(), Sleeper::new());
    let mut events = http.get("/v1/events");
    let command = format!("trap 'read x <gate; exit' TERM; {sleeper} & wait");
    let call = http.begin("/v1/tools/exec", json!({"command": command, "yieldMs": 120_000}));
    sleeper.await_count(1);
    service.server.signal(Signal::TERM);
    wait_until("readiness to end", || http.get("/readyz").status == 503);
    gate.open();
    call.response().reply().has(json!({"status": "killed"}));
    assert_eq!(events.message(), None);
    service.gateway.server.finish().exits(0);
}

#[test]
fn metrics_count_and_name_no_agent() {
    let service = Service::start();
    let http = service.agent("private");
    http.background("cat");
    http.post("/v1/turns", "").is(200);
    service.stranger().get("/metrics").is(401);
    let text = http.get("/metrics").is(200).text();
    let lines = ["_sessions_live 1\n", "_turns_open 1\n", "_ready 1\n", "{code=\"200\"} 2\n", "{code=\"401\"} 1\n"];
    assert_mentions(&text, &lines);
    assert!(!text.contains("private"));
}

#[test]
fn the_description_has_each_tools_own_schema() {
    let service = Service::start();
    // Only an agent with a node is shown every argument.
    service.cli(&["node", "add", "here", "--command", "env"]).exits(0);
    let description = service.stranger().get("/openapi.json").json();
    for tool in service.local().get("/v1/tools").json()["tools"].as_array().unwrap() {
        let operation = &description["paths"][format!("/v1/tools/{}", tool["name"].as_str().unwrap())]["post"];
        let mut schema = operation["requestBody"]["content"]["application/json"]["schema"].clone();
        schema["properties"]
            .as_object_mut()
            .unwrap()
            .retain(|name, field| name != "context" || field["type"] != "object");
        assert_eq!((&schema, &operation["description"]), (&tool["inputSchema"], &tool["description"]));
    }
}
