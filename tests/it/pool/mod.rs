//! Pools of pods, on the cluster that `scripts/cluster` starts. Each test has a namespace of its own.

mod life;
mod losses;
mod pairing;
mod proxy;
mod reasons;
mod sync;

use std::env;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ended, Gateway, Home, LONG_PATIENCE, Mcp, Program, Reply, kernel, wait_within};

const IMAGE: &str = "localhost/box:1";

fn cluster_file(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("MEANWHILE_TEST_CLUSTER").expect("run this test through scripts/cluster")).join(name)
}

/// A gateway whose commands run on nodes, with a kubeconfig of its own that leads to a new namespace.
struct Site {
    gateway: Gateway,
    namespace: String,
}

impl Site {
    fn new() -> Self {
        let mut home = Home::new();
        let kubeconfig = home.user.write("kubeconfig", std::fs::read(cluster_file("kubeconfig")).unwrap());
        home.env.push(("KUBECONFIG", kubeconfig));
        home.configure(json!({"tools": {"exec": {"host": "node", "killGraceMs": 200}}}));
        let gateway = Gateway::from_command(home.command(&["serve"]), home);
        let site = Self { gateway, namespace: format!("test-{:x}", fastrand::u64(..)) };
        site.kubectl(&["create", "namespace", &site.namespace]);
        site.configure_kubectl(&["set-context", "test", "--namespace", &site.namespace]);
        site.kubectl(&["wait", "--for=create", "serviceaccount/default"]);
        site
    }

    /// With the pool `ci`.
    fn with_pool(flags: &[&str]) -> Self {
        let site = Self::new();
        site.add("ci", flags).exits(0);
        site
    }

    fn add(&self, name: &str, flags: &[&str]) -> Ended {
        self.cli(&[&["node", "add", name, "--kubernetes", "--image", IMAGE], flags].concat())
    }

    fn add_with(&self, name: &str, template: impl ToString, flags: &[&str]) -> Ended {
        self.work.write("template", template.to_string());
        self.add(name, &[&["--pod-template", "template"], flags].concat())
    }

    /// As the administrator, in the namespace.
    #[track_caller]
    fn kubectl(&self, words: &[&str]) -> String {
        let mut command = self.program("kubectl");
        command.env("KUBECONFIG", cluster_file("kubeconfig")).args(["--namespace", &self.namespace]);
        Program::run(command.args(words)).exits(0).stdout
    }

    /// Changes the gateway's kubeconfig.
    #[track_caller]
    fn configure_kubectl(&self, words: &[&str]) {
        Program::run(self.program("kubectl").arg("config").args(words)).exits(0);
    }

    fn pods(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.kubectl(&["get", "pods", "-o", "json"])).unwrap()["items"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// The gateway's `kubectl proxy` processes.
    fn proxies(&self) -> Vec<u32> {
        let is_proxy = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains("\0proxy\0"))
        };
        let children = kernel::descendants(self.gateway.server.pid());
        children.iter().filter(|child| child.name == "kubectl").map(|child| child.pid).filter(is_proxy).collect()
    }

    /// Whose pods the cluster has.
    fn owners(&self) -> Vec<String> {
        let owner =
            |pod: &Value| pod["metadata"]["annotations"]["meanwhile/agent"].as_str().unwrap_or("a stranger").into();
        let mut owners: Vec<String> = self.pods().iter().map(owner).collect();
        owners.sort();
        owners
    }

    #[track_caller]
    fn await_owners(&self, owners: &[&str]) {
        eventually(&format!("only the pods of {owners:?}"), || self.owners() == owners);
    }

    #[track_caller]
    fn pod_of(&self, agent: &str) -> String {
        let list = self.json(&["env", "list"]);
        let environment = list["environments"].as_array().unwrap().iter().find(|it| it["agent"] == agent).unwrap();
        environment["pod"]["name"].as_str().unwrap().into()
    }
}

impl Deref for Site {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.gateway
    }
}

/// Runs a command whose pod may have yet to start.
#[track_caller]
fn run_on(agent: &Mcp, node: &str, command: &str) -> Reply {
    agent.begin("exec", json!({"command": command, "node": node, "yieldMs": 120_000})).reply_within(LONG_PATIENCE)
}

#[track_caller]
fn run(agent: &Mcp, command: &str) -> Reply {
    run_on(agent, "ci", command)
}

/// Each look may start a `kubectl`, so they are spaced out.
#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_within(LONG_PATIENCE, what, || {
        let held = holds().then_some(());
        held.or_else(|| {
            std::thread::sleep(std::time::Duration::from_millis(500));
            None
        })
    });
}
