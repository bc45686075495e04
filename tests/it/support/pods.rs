//! A pool whose pods are like a node: they have this machine's programs, the binary, and the test's working folder.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{BINARY, Home, Program};

pub const IMAGE: &str = "localhost/box:1";

/// The variables with which `kubectl` finds the tests' cluster, and no other.
pub fn environment() -> Vec<(&'static str, PathBuf)> {
    let cluster = PathBuf::from(env::var_os("MEANWHILE_TEST_CLUSTER").expect("this test runs inside scripts/cluster"));
    vec![("KUBECONFIG", cluster.join("kubeconfig")), ("KUBECACHEDIR", cluster.join("cache"))]
}

/// The volumes, and their mounts, that show each of this machine's paths at a place in a pod.
pub fn host_paths(places: &[(&Path, &Path)]) -> (Vec<Value>, Vec<Value>) {
    let pair = |(number, (path, place)): (usize, &(&Path, &Path))| {
        let name = format!("host-{number}");
        (json!({"name": name, "hostPath": {"path": path}}), json!({"name": name, "mountPath": place}))
    };
    places.iter().filter(|(path, _)| path.exists()).enumerate().map(pair).unzip()
}

/// Pairs it, and waits for the agent's pod, so that its first command does not yield for that.
#[track_caller]
pub fn pair(home: &Home, agent: &str) {
    let folders = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"].map(Path::new);
    let mut places = folders.map(|folder| (folder, folder)).to_vec();
    places.extend([(home.work.path(), home.work.path()), (Path::new(BINARY), Path::new("/own/meanwhile"))]);
    let (volumes, mut mounts) = host_paths(&places);
    for mount in mounts.iter_mut().filter(|mount| mount["mountPath"] != json!(home.work.path())) {
        mount["readOnly"] = true.into();
    }
    let variables =
        [("HOME", json!(home.work.path())), ("PATH", json!("/own:/usr/bin:/bin")), ("SHELL", json!("/bin/bash"))];
    let container = json!({
        "image": IMAGE,
        "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
        "volumeMounts": mounts,
    });
    let template = home.user.write("pod.json", json!({"containers": [container], "volumes": volumes}).to_string());
    Program::run(home.command(&["node", "add", "there", "--kubernetes", "--pod-template"]).arg(template)).exits(0);
    let client = home.mcp(agent);
    let first = client.exec(json!({"command": "true", "node": "there", "yieldMs": 20_000}));
    // Settings may refuse the command or hold it for approval, and then so they will the test's.
    drop(first);
}
