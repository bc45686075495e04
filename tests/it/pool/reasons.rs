//! A pod that does not start says why, in the cluster's words, and what to do.

use serde_json::json;

use super::{Site, eventually, run, run_on};
use crate::support::assert_mentions;

#[test]
#[ignore = "needs scripts/cluster"]
fn a_pending_pod_yields_with_its_reason_and_starts_when_there_is_room() {
    let site = Site::new();
    site.add_with("huge", json!({"containers": [{"resources": {"requests": {"cpu": "900"}}}]}), &[]).exits(0);
    site.add_with("ci", json!({"containers": [{}], "nodeSelector": {&site.namespace: "yes"}}), &[]).exits(0);
    let agent = site.mcp("a");
    let pending = |node: &str, reason: &str| {
        let id = agent.exec(json!({"command": "echo ran", "node": node, "yieldMs": 10})).ok().id();
        eventually(reason, || agent.act("poll", &id).text.contains(reason));
        agent.act("poll", &id).says(&["is pending", "Unschedulable", "request less"]);
        id
    };
    let hopeless = pending("huge", "Insufficient cpu");
    agent.act("kill", &hopeless).ok();
    site.await_owners(&[]);

    let waiting = pending("ci", "didn't match");
    site.kubectl(&["label", "node", "n1", &format!("{}=yes", site.namespace)]);
    eventually("the command's end", || agent.listed(&waiting)["status"] == "completed");
    agent.finish(&waiting).printed("ran\n");
}

#[test]
#[ignore = "needs scripts/cluster"]
fn an_image_a_secret_and_a_quota_that_stand_in_the_way_are_named() {
    let site = Site::with_pool(&[]);
    let agent = site.mcp("a");
    site.cli(&["node", "add", "absent", "--kubernetes", "--image", "localhost/absent:1"]).exits(0);
    run_on(&agent, "absent", "true").refused(&[
        "Nothing ran",
        "cannot be pulled",
        "localhost/absent:1",
        "Check --image",
    ]);
    site.add_with("secret", json!({"containers": [{"envFrom": [{"secretRef": {"name": "keys"}}]}]}), &[]).exits(0);
    run_on(&agent, "secret", "true").refused(&["secret \"keys\" not found", "must exist"]);
    site.await_owners(&[]);

    site.kubectl(&["create", "quota", "none", "--hard", "pods=0"]);
    site.kubectl(&["wait", "quota/none", "--for", "jsonpath={.status.used.pods}=0"]);
    run(&agent, "true").refused(&["exceeded quota: none", "have the quota raised"]);
    site.add("later", &[]).exits(0);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn a_missing_permission_is_named_at_pairing_by_the_doctor_and_by_a_command() {
    let site = Site::new();
    site.kubectl(&["create", "serviceaccount", "limited"]);
    site.configure_kubectl(&[
        "set-credentials",
        "test",
        "--token",
        site.kubectl(&["create", "token", "limited"]).trim(),
    ]);
    let account = format!("--serviceaccount={}:limited", site.namespace);
    let grant = |role: &str, verbs: &str, resource: &str| {
        site.kubectl(&["create", "role", role, "--verb", verbs, "--resource", resource]);
        site.kubectl(&["create", "rolebinding", role, "--role", role, &account]);
    };
    grant("keep", "get,list,watch,delete", "pods");
    assert_mentions(
        &site.add("ci", &[]).exits(1).stderr,
        &["forbids you to create pods, create pods/exec, get pods/exec.", "Role"],
    );
    grant("make", "create", "pods");
    grant("enter", "create,get", "pods/exec");
    site.add("ci", &[]).exits(0);

    let agent = site.mcp("a");
    site.kubectl(&["delete", "role", "enter"]);
    run(&agent, "true").refused(&["cannot get resource \"pods/exec\"", "Role"]);
    assert_mentions(&site.cli(&["doctor"]).stdout, &["forbids you to create pods/exec"]);
    site.kubectl(&["delete", "role", "make"]);
    run(&agent, "true").refused(&["cannot create resource \"pods\"", "Role"]);
    site.await_owners(&[]);
}
