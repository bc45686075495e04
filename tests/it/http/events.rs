//! Server-sent events and their acknowledgement.

use serde_json::{Value, json};

use super::Service;
use super::client::Http;
use crate::support::{Home, assert_has};

/// Starts commands that each end with an event, once all have started. A result would deliver an earlier one's.
fn end_together(service: &Service, http: &Http, count: usize, then: &str) {
    let gate = service.user.gate();
    for _ in 0..count {
        http.background(&format!("read x <gate; {then}"));
    }
    gate.open_for(count);
    service.await_finished(count.min(50));
}

fn acknowledge(http: &Http, ids: Value) -> Value {
    http.post("/v1/events/ack", json!({"ids": ids})).json()["acknowledged"].clone()
}

#[test]
fn events_and_heartbeats_reach_their_agent_and_consume_nothing() {
    let service = Service::start();
    let (a, b, gate) = (service.agent("a"), service.agent("b"), service.user.gate());
    let [mut ours, mut theirs, mut all] = [&a, &b, &service.admin()].map(|http| http.get("/v1/events").is(200));
    assert_eq!(ours.header("content-type"), Some("text/event-stream"));
    let id = a.background("read x <gate; printf 'one\\n\\ndata: two'");
    gate.open();
    for stream in [&mut ours, &mut all] {
        let event = stream.message().unwrap();
        assert_has(
            &event,
            json!({"sseEvent": "exit", "sseId": event["id"].to_string(), "sessionId": id, "agent": "a"}),
        );
        assert_has(&stream.message().unwrap(), json!({"sseEvent": "heartbeat", "sseId": null, "agent": "a"}));
    }
    let later = b.background("read x <gate; echo later");
    gate.open();
    assert_eq!(theirs.message().unwrap()["sessionId"], later);
    assert_eq!(a.list()["events"][0]["sessionId"], id);
}

#[test]
fn a_stream_resumes_and_only_its_agent_acknowledges() {
    let service = Service::start();
    let http = service.agent("a");
    end_together(&service, &http, 3, "echo done");
    let mut stream = http.get("/v1/events");
    let ids = [(); 3].map(|()| stream.event()["id"].clone());
    assert_eq!(http.with("Last-Event-ID", &ids[0].to_string()).get("/v1/events").event()["id"], ids[1]);
    assert_eq!(http.with("Last-Event-ID", &u64::MAX.to_string()).get("/v1/events").event()["id"], ids[0]);
    http.with("Last-Event-ID", "first").get("/v1/events").refused(400, &["Last-Event-ID"]);
    http.post("/v1/events/ack", json!({"ids": ["first"]})).refused(400, &["ids"]);

    assert_eq!(acknowledge(&service.agent("b"), json!(ids)), 0);
    assert_eq!(acknowledge(&service.admin(), json!(ids)), 0);
    assert_eq!(acknowledge(&http, json!([ids[0], ids[2].to_string()])), 2);
    assert_eq!(acknowledge(&http, json!(ids[0])), 0);
    assert_eq!(http.get("/v1/events").event()["id"], ids[1]);
    assert_eq!(http.list()["events"].as_array().unwrap().len(), 1);
}

#[test]
fn an_id_from_before_a_restart_hides_and_consumes_nothing() {
    let home = Home::new();
    let (http, gate) = (Http::socket(&home.socket()), home.user.gate());
    let cause_event = || {
        home.cli(&["list"]).exits(0);
        let id = http.background("read x <gate; echo done");
        gate.open();
        home.await_finished(1);
        id
    };
    cause_event();
    let old = http.get("/v1/events").event()["id"].clone();
    home.cli(&["stop"]).exits(0);
    let id = cause_event();
    assert_eq!(acknowledge(&http, json!([old])), 0);
    assert_eq!(http.with("Last-Event-ID", &old.to_string()).get("/v1/events").event()["sessionId"], id);
}

#[test]
fn a_subscriber_that_does_not_read_delays_nobody() {
    let service = Service::start();
    let http = service.local();
    let (_stalled, mut reader) = (http.get("/v1/events"), http.get("/v1/events"));
    // Together their events are more than the socket holds, and more than the queue.
    end_together(&service, &http, 130, "printf '\\u20ac%.0s' {1..2000}");
    (0..130).for_each(|_| assert_eq!(reader.event()["kind"], "exit"));

    let dropped = http.get("/v1/events").event();
    assert_has(&dropped, json!({"kind": "dropped", "dropped": 30, "sseId": null}));
    assert_eq!(acknowledge(&http, json!([dropped["id"]])), 1);
    assert_eq!(http.get("/v1/events").event()["kind"], "exit");
}
