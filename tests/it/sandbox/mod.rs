//! What only sandboxes do. That the tools work the same inside is for `behaviour` to show.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Folder, Gateway, Mcp, Place};

/// Makes each function a test for each backend.
macro_rules! in_each_backend {
    ($($test:ident,)*) => {
        mod bubblewrap {$(
            #[test]
            #[ignore = "needs bubblewrap and busybox"]
            fn $test() {
                super::$test(crate::support::Place::Bubblewrap);
            }
        )*}
        mod podman {$(
            #[test]
            #[ignore = "needs podman"]
            fn $test() {
                super::$test(crate::support::Place::Podman);
            }
        )*}
    };
}

mod clients;
mod consent;
mod containers;
mod isolation;
mod lifetime;
mod protected;
mod proxy;
mod refusals;
mod routing;
mod system;
mod toolchains;
mod workers;
mod workspace;
mod worktrees;

/// The agent that has no sandbox, for controls.
const FREE: &str = "free";

/// Every agent but `FREE` is in this place, with these changes to its `sandbox`.
fn config(place: Place, changes: Value) -> Value {
    let mut sandbox = place.sandbox();
    merge(&mut sandbox, changes);
    json!({
        "tools": {"exec": {"killGraceMs": 200}},
        "agents": {"defaults": {"sandbox": sandbox}, "entries": {FREE: {"sandbox": {"mode": "off"}}}},
    })
}

fn merge(value: &mut Value, changes: Value) {
    match changes {
        Value::Object(changes) => changes.into_iter().for_each(|(key, change)| merge(&mut value[key], change)),
        other => *value = other,
    }
}

#[track_caller]
fn serve(place: Place, config: Value) -> Gateway {
    let home = place.home();
    home.configure(config);
    Gateway::from_command(home.command(&["serve"]), home)
}

#[track_caller]
fn start(place: Place, changes: Value) -> (Gateway, Mcp) {
    let gateway = serve(place, config(place, changes));
    let agent = gateway.mcp("boxed");
    (gateway, agent)
}

/// A client that has this script first in its `PATH`.
#[track_caller]
fn client_with_script(gateway: &Gateway, folder: &Folder, name: &str, script: &str) -> Mcp {
    let path = folder.write(name, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
    Mcp::connect(gateway.command(&["mcp", "--agent", "scripted"]).env("PATH", path))
}

/// Tells sandboxes apart: each has a `/tmp` of its own, where the first call leaves a number.
#[track_caller]
fn identity(agent: &Mcp) -> String {
    let reply = agent.run("[ -e /tmp/id ] || cat /proc/sys/kernel/random/uuid >/tmp/id; cat /tmp/id");
    reply.has(json!({"exitCode": 0, "host": "sandbox"})).output().to_owned()
}

/// The names of the containers with this prefix, running or not.
#[track_caller]
fn containers(gateway: &Gateway, prefix: &str) -> Vec<String> {
    let mut list = gateway.program("podman");
    list.args(["ps", "--all", "--format", "{{.Names}}", "--filter", &format!("name={prefix}")]);
    crate::support::Program::run(&mut list).exits(0).stdout.lines().map(Into::into).collect()
}
