//! Turns, and what their two ends do to calls.

use serde_json::json;

use super::Service;
use super::client::Http;
use crate::support::Sleeper;

/// Opens a turn, and gives its path and a client whose calls belong to it.
pub fn open(http: &Http) -> (String, Http) {
    let id = http.post("/v1/turns", "").json()["turnId"].as_str().unwrap().to_owned();
    (format!("/v1/turns/{id}"), http.with("Meanwhile-Turn", &id))
}

#[test]
fn cancelling_stops_its_foreground_commands_and_no_others() {
    let service = Service::start();
    let http = service.agent("a");
    let ((turn, within), (foreground, others)) = (open(&http), (Sleeper::new(), Sleeper::new()));
    let begin = |http: &Http, sleeper: &Sleeper| {
        http.begin("/v1/tools/exec", json!({"command": sleeper.to_string(), "yieldMs": 120_000}))
    };
    within.background(&others.to_string());
    let _outside = begin(&http, &others);
    let calls = [begin(&within, &foreground), begin(&within.with("Idempotency-Key", "k"), &foreground)];
    foreground.await_count(2);
    others.await_count(2);

    assert_eq!(http.post(&format!("{turn}/cancel"), "").json()["status"], "cancelled");
    for call in calls {
        call.response().refused(409, &["turn was cancelled"]);
    }
    foreground.await_count(0);
    others.assert_count(2);
    within.run("touch mark").refused(404, &["turn", "ended"]);
    assert!(!service.user.has("mark"));
}

#[test]
fn finishing_lets_its_calls_run_on() {
    let service = Service::start();
    let ((turn, within), gate) = (open(&service.agent("a")), service.user.gate());
    let call = json!({"command": "touch started; read x <gate; echo done", "yieldMs": 120_000});
    let call = within.begin("/v1/tools/exec", call);
    service.user.await_file("started");
    assert_eq!(within.post(&format!("{turn}/finish"), "").json()["status"], "finished");
    gate.open();
    call.response().reply().printed("done\n");
    within.post(&format!("{turn}/finish"), "").refused(404, &["Unknown turn"]);
}

#[test]
fn a_turn_is_its_agents_alone() {
    let service = Service::start();
    let (turn, within) = open(&service.agent("a"));
    let other = within.bearing(&service.token("b"));
    other.run("true").refused(404, &["Unknown turn"]);
    other.post(&format!("{turn}/cancel"), "").refused(404, &["Unknown turn"]);
    other.post(&format!("{turn}/finish"), "").refused(404, &["Unknown turn"]);
    within.run("true").reply();
}

#[test]
fn an_agent_has_a_limit_of_open_turns() {
    let service = Service::start();
    let http = service.agent("a");
    let turns: Vec<_> = (0..256).map(|_| open(&http).0).collect();
    http.post("/v1/turns", "").refused(429, &["256", "Finish"]);
    open(&service.agent("b"));
    http.post(&format!("{}/finish", turns[0]), "").is(200);
    open(&http);
}
