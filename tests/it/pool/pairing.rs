//! `node add --kubernetes`, and the pods that come of a template.

use serde_json::json;

use super::{IMAGE, Site, eventually, run};
use crate::support::{assert_has, assert_mentions};

#[test]
#[ignore = "needs scripts/cluster"]
fn a_pod_saved_from_the_cluster_is_a_template_and_the_context_is_pinned() {
    let site = Site::new();
    let text = "$HOME `id` 'a' \"b\": #c";
    let container = json!({
        "name": "work", "image": IMAGE, "args": ["sleep", "999"], "workingDir": "/tmp",
        "env": [{"name": "TEXT", "value": text}],
        "livenessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1},
        "securityContext": {"runAsUser": 1234, "readOnlyRootFilesystem": true},
    });
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    let metadata = json!({"name": "model", "labels": {"team": "x", "pod-template-hash": "1"}});
    site.work
        .write("model", json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string());
    let saved = site.kubectl(&["apply", "-f", "model", "-o", "yaml"]);
    assert_mentions(&saved, &["kube-api-access"]);
    site.kubectl(&["delete", "pod", "model"]);
    site.work.write("saved", saved);
    let home = "/odd $(TEXT) $$'";
    site.cli(&["node", "add", "ci", "--kubernetes", "--pod-template", "saved", "--home", home]).exits(0);
    site.configure_kubectl(&["set-context", "test", "--namespace", "elsewhere"]);
    site.configure_kubectl(&["unset", "current-context"]);

    let script = r#"echo "$TEXT"; id -u; pwd; grep NoNewPrivs /proc/self/status; ls /var/run/secrets 2>/dev/null; cat /odd*/first*"#;
    run(&site.mcp("a"), script).printed(&format!("{text}\n1234\n/tmp\nNoNewPrivs:\t1\n1\n"));
    let id = site.json(&["node", "list"])["nodes"][0]["id"].take();
    let labels = json!({"team": "x", "app.kubernetes.io/managed-by": "meanwhile", "meanwhile/pool": id});
    assert_eq!(site.pods()[0]["metadata"]["labels"], labels);
}

#[test]
#[ignore = "needs scripts/cluster"]
fn every_form_of_a_template_reaches_the_pod() {
    let site = Site::new();
    let spec = "{nodeSelector: {nowhere: 'yes'}, automountServiceAccountToken: true, containers: [{name: c}]}";
    let in_json = json!({"nodeSelector": {"nowhere": "yes"}, "containers": [{"name": "c"}]});
    let forms = [
        format!("\u{feff}# Ours\r\n---\r\nspec: {spec}\r\n---\r\n"),
        format!("apiVersion: v1\nkind: PodTemplate\nmetadata:\n  name: t\ntemplate:\n  spec: {spec}\n"),
        format!("kind: Deployment\nspec:\n  template:\n    spec: {spec}"),
        format!("{:#}", json!({"kind": "List", "items": [{"kind": "Pod", "spec": in_json}]})).replace("  ", "\t"),
    ];
    let agent = site.mcp("a");
    for (number, form) in forms.iter().enumerate() {
        site.add_with(&number.to_string(), form, &[]).exits(0);
        agent.exec(json!({"command": "true", "node": number.to_string(), "background": true})).ok();
    }
    eventually("the pods", || site.pods().len() == forms.len());
    for pod in site.pods() {
        assert_has(&pod["spec"], json!({"nodeSelector": {"nowhere": "yes"}, "automountServiceAccountToken": false}));
    }
}

#[test]
#[ignore = "needs scripts/cluster"]
fn bad_input_names_its_cause_and_adds_nothing() {
    let site = Site::new();
    let token = "volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t}}]}}]";
    for (template, cause) in [
        ("containers: [{securityContext: {privileged: true}}]", "Take out privileged"),
        (
            "containers: [{}]\ninitContainers: [{securityContext: {capabilities: {add: [NET_ADMIN]}}}]",
            "capabilities.add",
        ),
        ("containers: [{}]\nhostPID: true", "hostPID"),
        (&format!("containers: [{{}}]\n{token}"), "serviceAccountToken"),
        ("containers: [{resourcez: {}}]", "resourcez"),
        ("containers: [", "yaml"),
        ("containers: []", "no container"),
        ("[1]", "no `containers`"),
        ("a: 1\n---\nb: 2", "2 documents"),
    ] {
        assert_mentions(&site.add_with("ci", template, &[]).exits(1).stderr, &[cause, "--pod-template"]);
    }
    for (flags, cause) in [
        (["--context", "absent"], "get-contexts"),
        (["--namespace", "absent"], "Create the namespace"),
        (["--pod-template", "absent"], "cannot be read"),
        (["--home", "relative"], "absolute"),
        (["--ssh", "box.invalid"], "cannot be used with"),
    ] {
        assert_mentions(&site.add("ci", &flags).exits(1).stderr, &[cause]);
    }
    assert_mentions(&site.cli(&["node", "add", "ci", "--kubernetes"]).exits(1).stderr, &["--image"]);
    assert_eq!(site.json(&["node", "list"])["nodes"], json!([]));
}
