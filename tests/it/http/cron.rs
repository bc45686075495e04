//! `cron` over HTTP.

use serde_json::{Value, json};

use super::Service;
use super::client::{Http, Response};
use crate::support::assert_has;

fn cron(http: &Http, action: &str, mut arguments: Value) -> Response {
    arguments["action"] = action.into();
    http.post("/v1/tools/cron", arguments)
}

#[test]
fn a_job_runs_in_the_users_home_and_its_end_reaches_the_stream() {
    let service = Service::start();
    let http = service.agent("a");
    let mut events = http.get("/v1/events").is(200);
    cron(&http, "add", json!({"at": "1s", "command": "touch mark; exit 3"})).reply();
    assert_has(&events.event(), json!({"kind": "exit", "exitCode": 3, "agent": "a"}));
    assert!(service.user.has("mark"));
    cron(&http, "add", json!({"expr": "0 0 * * *", "tz": "Mars/Olympus", "text": "x"})).refused(400, &["Mars"]);
    cron(&http, "add", json!({"at": "1d", "command": "true", "context": {"cwd": "/"}})).refused(400, &["TCP"]);
}

#[test]
fn a_retried_add_makes_one_job_which_only_its_agent_and_an_admin_reach() {
    let service = Service::with(json!({"agents": {"entries": {"c": {"tools": {"deny": ["cron"]}}}}}));
    let (a, reminder) = (service.agent("a"), json!({"at": "1d", "text": "private"}));
    let ids = [(); 2].map(|()| cron(&a.with("Idempotency-Key", "k"), "add", reminder.clone()).reply()["jobId"].clone());
    assert_eq!(ids[0], ids[1]);
    let job = json!({"jobId": ids[0]});
    cron(&a, "run", job.clone()).reply().has(json!({"state": "succeeded"}));
    for other in [service.agent("b"), service.agent("main")] {
        cron(&other, "list", json!({})).reply().has(json!({"jobs": [], "total": 0, "events": null}));
        cron(&other, "runs", json!({})).reply().has(json!({"runs": []}));
        for action in ["list", "update", "remove", "run", "runs"] {
            cron(&other, action, job.clone()).refused(400, &["no job"]);
        }
    }
    cron(&service.agent("c"), "add", reminder).refused(403, &["deny"]);
    cron(&service.admin(), "list", json!({})).reply().has(json!({"total": 1}));
}
