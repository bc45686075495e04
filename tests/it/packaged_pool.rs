//! What `packaging/kubernetes` ships, applied as it is.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::pods::{IMAGE, host_paths};
use crate::support::wait_until;
use crate::support::{BINARY, Ended, Gateway, Home, LONG_PATIENCE, Place, Program, assert_has, assert_mentions};

const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/kubernetes");

/// Runs a program that may wait for a pod.
fn run_patiently(command: &mut Command) -> Ended {
    let mut program = Program::spawn(command);
    program.finish_long()
}

/// The administrator's `kubectl`, in a namespace of its own.
struct Admin {
    home: Home,
    namespace: &'static str,
}

impl Admin {
    fn of(namespace: &'static str) -> Self {
        let admin = Self { home: Place::Pool.home(), namespace };
        admin.says(&["create", "namespace", namespace]);
        wait_until("its account", || admin.run(&["get", "serviceaccount", "default"]).status.success());
        admin
    }

    fn run(&self, words: &[&str]) -> Ended {
        run_patiently(self.home.program("kubectl").args(["--namespace", self.namespace]).args(words))
    }

    #[track_caller]
    fn says(&self, words: &[&str]) -> String {
        self.run(words).exits(0).stdout.trim().to_owned()
    }

    fn pool_pods(&self) -> String {
        self.says(&["get", "pods", "--selector=app.kubernetes.io/managed-by=meanwhile", "--output=name"])
    }
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn a_pool_needs_no_more_than_the_role() {
    let admin = Admin::of("role-alone");
    admin.says(&["apply", "--filename", &format!("{SHIPPED}/role.yaml")]);
    admin.says(&["create", "serviceaccount", "user"]);
    let mut config: Value =
        serde_json::from_str(&admin.says(&["config", "view", "--flatten", "--output=json"])).unwrap();
    config["users"][0]["user"] = json!({"token": admin.says(&["create", "token", "user"])});
    let mut home = Home::new();
    home.env.push(("KUBECONFIG", home.user.write("kubeconfig", config.to_string())));
    let gateway = Gateway::from_command(home.command(&["serve"]), home);
    let add = ["node", "add", "ci", "--kubernetes", "--image", IMAGE, "--namespace", admin.namespace];
    assert_mentions(&gateway.cli(&add).exits(1).stderr, &["forbids"]);

    admin.says(&["create", "rolebinding", "user", "--role=meanwhile-pool", "--serviceaccount=role-alone:user"]);
    wait_until("the binding to count", || gateway.cli(&add).status.success());
    let call = json!({"command": "hostname", "node": "ci", "yieldMs": 120_000});
    let agent = gateway.mcp("a");
    let reply = agent.begin("exec", call).reply_within(LONG_PATIENCE);
    reply.printed(&format!("{}\n", admin.pool_pods().trim_start_matches("pod/")));
    assert_has(&gateway.json(&["node", "stop", "ci"]), json!({"cleanup": "confirmed"}));
    wait_until("the pod to go", || admin.pool_pods().is_empty());
}

/// Adds what this cluster lacks: a disk, and an image with meanwhile and kubectl.
fn write_overlay(admin: &Admin) {
    let work = &admin.home.work;
    let base = work.subfolder("base");
    for file in fs::read_dir(SHIPPED).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), base.path().join(file.file_name())).unwrap();
    }
    let state = admin.home.user.subfolder("state");
    std::os::unix::fs::chown(state.path(), Some(10_000), Some(10_000)).unwrap();
    let storage = json!({"storage": "1Gi"});
    let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": storage, "hostPath": {"path": state.path()}});
    let disk = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "state"}, "spec": spec});
    work.write("disk.json", disk.to_string());

    let kubectl = Program::run(admin.home.program("which").arg("kubectl")).exits(0).stdout;
    let places = [("/lib", "/lib"), ("/lib64", "/lib64"), (BINARY, "/bin/meanwhile"), (kubectl.trim(), "/bin/kubectl")];
    let (volumes, mounts) = host_paths(&places.map(|(path, place)| (Path::new(path), Path::new(place))));
    let pod = json!({"volumes": volumes, "containers": [{"name": "gateway", "image": IMAGE, "volumeMounts": mounts}]});
    let patch = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "meanwhile-gateway"},
        "spec": {"template": {"spec": pod}},
    });
    let overlay = json!({"resources": ["base", "disk.json"], "patches": [{"patch": patch.to_string()}]});
    work.write("kustomization.yaml", overlay.to_string());
}

#[test]
#[ignore = "needs the cluster of scripts/cluster"]
fn the_gateway_runs_in_the_cluster_and_answers_over_http() {
    let admin = Admin::of("gateway-inside");
    write_overlay(&admin);
    admin.says(&["apply", "--kustomize", "."]);
    let await_gateway = || admin.says(&["rollout", "status", "deployment/meanwhile-gateway", "--timeout=120s"]);
    await_gateway();
    let inside =
        |words: &[&str]| admin.says(&[&["exec", "service/meanwhile-gateway", "--", "meanwhile"], words].concat());
    inside(&["node", "add", "ci", "--kubernetes", "--image", IMAGE]);
    let bearer = format!("Authorization: Bearer {}", inside(&["token", "create", "--agent", "builder"]));
    let exec = |arguments: Value| {
        // Nothing routes services here, so the call goes to the pod that the service selects.
        let url = format!("http://{}:8080/v1/tools/exec", gateway_address(&admin));
        let mut curl = admin.home.program("curl");
        run_patiently(curl.args(["-sS", "-H", &bearer, "-d", &arguments.to_string(), &url])).exits(0).json()
    };
    let runs_in_a_pod = || {
        let details = &exec(json!({"command": "hostname", "yieldMs": 120_000}))["details"];
        assert_has(details, json!({"exitCode": 0, "host": "node"}));
        assert_eq!(format!("pod/{}", details["output"].as_str().unwrap().trim()), admin.pool_pods());
    };
    runs_in_a_pod();
    // Beside the gateway, a command could read its account's token.
    assert_has(&exec(json!({"command": "true", "host": "gateway"}))["details"], json!({"errorKind": "invalid"}));

    // The next gateway has the same pool and tokens.
    admin.says(&["rollout", "restart", "deployment/meanwhile-gateway"]);
    await_gateway();
    runs_in_a_pod();
    admin.says(&["delete", "deployment/meanwhile-gateway", "--cascade=foreground"]);
    wait_until("the pool's pod to go", || admin.pool_pods().is_empty());
}

fn gateway_address(admin: &Admin) -> String {
    admin.says(&["exec", "service/meanwhile-gateway", "--", "hostname", "-i"])
}
