//! The `cron` tool, and its subcommands.

use serde_json::{Value, json};

use crate::support::{Gateway, Home, Mcp, Program, Reply, assert_has, assert_mentions, wait_for, wait_until};

#[track_caller]
fn cron(agent: &Mcp, action: &str, mut arguments: Value) -> Reply {
    arguments["action"] = action.into();
    agent.begin("cron", arguments).reply()
}

#[track_caller]
fn add(agent: &Mcp, job: Value) -> Value {
    json!({"jobId": cron(agent, "add", job).ok().string("jobId")})
}

#[track_caller]
fn await_run(home: &Home, job: &Value, state: &str) -> Value {
    wait_for(&format!("a run that is {state}"), || {
        let runs = home.json(&["cron", "runs", job["jobId"].as_str().unwrap()]);
        runs["runs"].as_array().unwrap().iter().find(|run| run["state"] == state).cloned()
    })
}

#[test]
fn a_reminder_ends_a_wait_and_is_then_gone() {
    let gateway = Gateway::start();
    let (agent, follower) = (gateway.mcp("a"), gateway.follow("a"));
    add(&agent, json!({"at": "1d", "text": "not yet"}));
    agent.begin("process", json!({"action": "wait"})).reply().has(json!({"wokeOn": "exit"}));

    let job = add(&agent, json!({"at": "1s", "text": "look at the oven"}));
    wait_until("the heartbeat", || follower.stdout().contains("heartbeat"));
    assert_has(&agent.list()["events"][0], json!({"kind": "cron", "jobId": job["jobId"]}));
    await_run(&gateway, &job, "succeeded");
    cron(&agent, "list", json!({})).has(json!({"total": 1})).says(&["not yet"]);

    add(&agent, json!({"at": "1s", "text": "and again"}));
    agent.begin("process", json!({"action": "wait"})).reply().has(json!({"wokeOn": "event"})).says(&["and again"]);
}

#[test]
fn a_command_has_its_folder_its_variables_and_the_callers_path_alone() {
    let gateway = Gateway::start();
    let inner = gateway.work.subfolder("inner");
    let command = "cat; echo $PWD $OWN $PATH ${CALLERS-unset} $MEANWHILE_SESSION_HOME; exit 3";
    let mut add = gateway.command(&["cron", "add", "--json", "--at", "0s", "--workdir", "inner", "--env", "OWN=x"]);
    add.args(["--command", command]).env("PATH", "/mine:/usr/bin:/bin").env("CALLERS", "set");
    let job = Program::run(&mut add).exits(0).json();
    let run = await_run(&gateway, &job, "failed");
    assert_eq!(run["exitCode"], 3);
    let printed = format!("{} x /mine:/usr/bin:/bin unset {}\n", inner.path().display(), gateway.path.display());
    assert_eq!(gateway.json(&["log", run["sessionId"].as_str().unwrap()])["output"], printed);
}

#[test]
fn a_job_never_overlaps_itself() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("a");
    let job = add(&agent, json!({"everyMs": 1000, "command": "sleep 300"}));
    await_run(&gateway, &job, "skipped");
    cron(&agent, "run", job.clone()).refused(&["still runs"]);
    let sessions = agent.listed_ids();
    assert_eq!(sessions.len(), 1);
    agent.act("remove", &sessions[0]).ok();
    await_run(&gateway, &job, "cancelled");
    await_run(&gateway, &job, "running");
}

#[test]
fn policy_is_checked_at_each_run() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("a");
    let job = add(&agent, json!({"at": "1d", "command": "echo ran; touch mark"}));
    gateway.configure(json!({"tools": {"deny": ["exec"]}}));
    let refused = cron(&agent, "run", job.clone()).refused(&["tools.deny"]);
    assert_has(&refused["events"][0], json!({"kind": "cron", "jobId": job["jobId"]}));
    assert_mentions(await_run(&gateway, &job, "refused")["error"].as_str().unwrap(), &["tools.deny"]);
    cron(&agent, "add", json!({"at": "1d", "command": "true"})).refused(&["tools.deny"]);
    assert!(!gateway.work.has("mark"));

    gateway.configure(json!({"tools": {"deny": ["process"]}}));
    cron(&agent, "run", job).has(json!({"state": "succeeded"})).says(&["exited with code 0.\nran"]);
}

#[test]
fn jobs_are_changed_and_removed_by_their_agent_or_a_person() {
    let gateway = Gateway::start();
    let (agent, other) = (gateway.mcp("a"), gateway.mcp("b"));
    let job = add(&agent, json!({"expr": "0 9 1 1 *", "tz": "Asia/Tokyo", "command": "true", "name": "yearly"}));
    let id = job["jobId"].as_str().unwrap();
    cron(&other, "list", json!({})).has(json!({"jobs": []}));
    for action in ["list", "update", "remove", "run", "runs"] {
        cron(&other, action, job.clone()).refused(&["no job", "none"]);
    }
    cron(&agent, "remove", json!({"jobId": "job-x"})).refused(&[id]);
    cron(&agent, "update", json!({"jobId": id, "expr": "0 8 2 1 *", "timeoutSeconds": 5})).ok();
    cron(&agent, "update", json!({"jobId": id, "expr": "nonsense"})).refused(&["`expr`"]);
    let fields = json!({"expr": "0 8 2 1 *", "tz": "Asia/Tokyo", "command": "true", "name": "yearly", "agent": "a"});
    assert_has(&gateway.json(&["cron", "list"])["jobs"][0], fields);
    gateway.cli(&["cron", "remove", id]).exits(0);
    cron(&agent, "list", json!({})).says(&["No jobs"]);
}

#[test]
fn a_bad_job_is_refused_by_its_cause_and_nothing_is_stored() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("a");
    let cases = [
        (json!({"text": "x"}), "one of `at`"),
        (json!({"at": "1h"}), "`text` or `command`"),
        (json!({"at": "1h", "everyMs": 5000, "text": "x"}), "only one"),
        (json!({"at": "1h", "text": "x", "command": "x"}), "only one"),
        (json!({"at": "tomorrow", "text": "x"}), "not a time"),
        (json!({"at": "2031-02-30T00:00Z", "text": "x"}), "not a time"),
        (json!({"at": "99999999999d", "text": "x"}), "not a time"),
        (json!({"at": "2001-01-01", "text": "x"}), "has passed"),
        (json!({"everyMs": 0, "text": "x"}), "`everyMs`"),
        (json!({"expr": "61 * * * *", "text": "x"}), "cannot be read"),
        (json!({"expr": "*/0 * * * *", "text": "x"}), "cannot be read"),
        (json!({"expr": "é é é é é", "text": "x"}), "cannot be read"),
        (json!({"expr": "0 0 30 2 *", "text": "x"}), "never comes"),
        (json!({"expr": "0 0 * * *", "tz": "Mars/Olympus", "text": "x"}), "Mars/Olympus"),
        (json!({"at": "1h", "command": "true", "workdir": "absent"}), "does not exist"),
        (json!({"at": "1h", "command": "true", "env": {"A=B": "x"}}), "`env`"),
        (json!({"at": "1h", "command": "x".repeat(70_000)}), "64 KiB"),
        (json!({"job": {"schedule": {"kind": "at"}, "payload": {"text": "x"}}}), r#"{"action":"add","at":"#),
    ];
    for (job, cause) in cases {
        cron(&agent, "add", job).refused(&[cause]);
    }
    cron(&agent, "list", json!({"text": "x"})).refused(&["add"]);
    assert!(!gateway.path.join("state.db").exists());
    cron(&agent, "add", json!({"everyMs": 5, "text": "x"})).warns(&["everyMs", "1000"]);
}

#[test]
fn nothing_fires_while_the_gateway_is_suspended() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("a");
    gateway.cli(&["suspend"]).exits(0);
    let job = add(&agent, json!({"at": "0s", "command": "true"}));
    agent.begin("process", json!({"action": "wait", "timeoutMs": 200})).reply().has(json!({"wokeOn": "timeout"}));
    cron(&agent, "runs", job.clone()).has(json!({"runs": []}));
    gateway.cli(&["resume"]).exits(0);
    await_run(&gateway, &job, "succeeded");
}

#[test]
fn a_gateway_that_a_client_started_stays_for_a_job() {
    let home = Home::new();
    home.cli(&["cron", "add", "--at", "1s", "--command", "touch mark"]).exits(0);
    home.cli(&["stop"]).exits(0);
    let _gateway = Program::spawn(&mut home.command(&["serve", "--on-demand", "--idle-exit-ms", "20"]));
    home.work.await_file("mark");
}
