//! Tool calls: results, surroundings, hanging up and retries.

use serde_json::json;

use super::Service;
use crate::support::{Sleeper, assert_mentions, wait_until};

#[test]
fn a_call_gives_text_and_details_on_both_transports() {
    let service = Service::start();
    for http in [service.agent("a"), service.local()] {
        assert_eq!(http.run("echo hi").reply().printed("hi\n").text, "hi");
        http.run("exit 3").reply().has(json!({"exitCode": 3}));
        http.post("/v1/tools/exec", "\u{feff}{\"command\": \"echo hi\"}\r\n").reply().printed("hi\n");
        http.exec(json!({"script": "true"})).refused(400, &["script", "command"]);
        http.process(json!({"action": "poll", "sessionId": "no-such"})).refused(400, &["no-such"]);
        http.post("/v1/tools/exec", "{\"command\": ").refused(400, &["JSON", "column"]);
        http.post("/v1/tools/exec", "").refused(400, &["command"]);
        http.post("/v1/tools/shell", "{}").refused(404, &["shell", "exec"]);
        http.get("/v2").refused(404, &["/openapi.json"]);
        http.get("/v1/tools/exec").refused(405, &["method"]);
    }
}

#[test]
fn a_hidden_tool_is_neither_listed_nor_called() {
    let service = Service::with(json!({"agents": {"entries": {"reader": {"tools": {"deny": ["exec"]}}}}}));
    assert_eq!(service.agent("a").get("/v1/tools").json()["tools"][0]["name"], "exec");
    let reader = service.agent("reader");
    assert_eq!(reader.get("/v1/tools").json()["tools"][0]["name"], "process");
    reader.run("touch mark").refused(403, &["deny"]);
    assert!(!service.user.has("mark"));
}

#[test]
fn a_command_gets_the_workspace_or_the_home_and_the_gateways_environment() {
    let service = Service::with(json!({"agents": {"entries": {"placed": {"workspace": "~/space"}}}}));
    let (user, space) = (service.user.path().display(), service.user.subfolder("space"));
    let show = "echo $PWD $LANG $MEANWHILE_SESSION_HOME";
    let rest = format!("C.UTF-8 {}\n", service.path.display());
    service.agent("a").run(show).reply().printed(&format!("{user} {rest}"));
    service.local().run(show).reply().printed(&format!("{user} {rest}"));
    service.agent("placed").run(show).reply().printed(&format!("{} {rest}", space.path().display()));
}

#[test]
fn context_is_taken_on_the_socket_alone() {
    let sandboxed = json!({"sandbox": {"mode": "all"}});
    let service = Service::with(json!({"agents": {"entries": {"boxed": sandboxed}}}));
    let call = |context| json!({"command": "echo $PWD $WORD $HOME $LANG $(umask)", "context": context});
    for umask in [json!("027"), json!(0o27)] {
        let context = json!({"cwd": service.work.path(), "env": {"WORD": "word"}, "umask": umask});
        service
            .local()
            .exec(call(context))
            .reply()
            .printed(&format!("{} word C.UTF-8 0027\n", service.work.path().display()));
    }
    service.admin().exec(call(json!({"cwd": "/"}))).refused(400, &["context", "TCP", "workdir"]);
    service.local().bearing(&service.token("boxed")).exec(call(json!({"cwd": "/"}))).refused(400, &["context"]);
    for (context, cause) in [
        (json!({"cwd": "work"}), "absolute"),
        (json!({"umask": "9"}), "octal"),
        (json!({"umask": 4096}), "umask"),
        (json!({"env": {"A=B": "c"}}), "env"),
        (json!({"cwdd": "/"}), "`cwd`"),
        (json!("/"), "object"),
    ] {
        service.local().exec(call(context)).refused(400, &[cause]);
    }
}

#[test]
fn the_context_of_a_search_is_still_a_number_of_lines() {
    let service = Service::start();
    let http = service.agent("a");
    let id = http.background("seq 11 19");
    service.await_finished(1);
    let search = json!({"action": "log", "sessionId": id, "pattern": "15", "context": 2});
    http.process(search).reply().says(&["13", "17"]);
}

#[test]
fn a_warning_about_the_configuration_is_given_once() {
    let service = Service::with(json!({"tools": {"exec": {"backgroundMss": 5}}}));
    let http = service.agent("a");
    http.run("true").reply().warns(&["backgroundMss"]);
    http.run("true").reply().has(json!({"warnings": null}));
}

#[test]
fn hanging_up_stops_a_foreground_command() {
    let service = Service::start();
    for http in [service.agent("a"), service.local()] {
        let sleeper = Sleeper::new();
        let call = http.begin("/v1/tools/exec", json!({"command": sleeper.to_string(), "yieldMs": 120_000}));
        sleeper.await_count(1);
        drop(call);
        sleeper.await_count(0);
    }
}

#[test]
fn a_keyed_call_runs_once_and_outlives_its_connection() {
    let service = Service::start();
    let (http, gate) = (service.agent("a").with("Idempotency-Key", "k"), service.user.gate());
    let command = "echo ran >>runs; read x <gate; cat runs";
    let call = json!({"command": command, "yieldMs": 120_000});
    let first = http.begin("/v1/tools/exec", &call);
    service.user.await_file("runs");
    drop(first);
    wait_until("the hang-up", || http.get("/metrics").text().contains("meanwhile_connections_open 1\n"));

    let joined = http.begin("/v1/tools/exec", &call);
    gate.open();
    joined.response().reply().printed("ran\n");
    let later = http.exec(json!({"yieldMs": 120_000, "command": command}));
    assert_eq!(later.header("idempotent-replayed"), Some("true"));
    later.reply().printed("ran\n");

    http.run("touch mark").refused(422, &["Idempotency-Key"]);
    http.with("Idempotency-Key", &"k".repeat(256)).run("touch mark").refused(400, &["255"]);
    assert!(!service.user.has("mark"));
}

#[test]
fn a_key_outlasts_restarts() {
    let service = Service::start();
    let http = service.local().with("Idempotency-Key", "k");
    let command = "echo ran >>runs; cat runs";
    http.run(command).reply().printed("ran\n");
    for _ in 0..2 {
        service.cli(&["restart"]).exits(0);
        let again = http.run(command);
        assert_eq!(again.header("idempotent-replayed"), Some("true"));
        again.reply().printed("ran\n");
    }
    http.run("true").refused(422, &["Idempotency-Key"]);
}

#[test]
fn a_key_is_one_identitys_alone() {
    let service = Service::start();
    let id = service.agent("a").background("cat");
    assert_mentions(&service.admin().with("Idempotency-Key", "k").list().text, &[&id]);
    for agent in ["main", "b"] {
        service.agent(agent).with("Idempotency-Key", "k").list().has(json!({"sessions": []}));
    }
}
