//! Nodes: pairing, slots, environments, and what a broken link or a killed process does.
//!
//! A node here is a scratch `$HOME` on this machine, which is how `/proc` tells its processes from all others.

mod copies;
mod cuts;
mod environments;
mod failures;
mod forward;
mod onlookers;
mod outage;
mod pairing;
mod reserve;
mod slots;
mod sync;

use std::fs;
use std::ops::Deref;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::sshd::path_with_binary;
use crate::support::{Folder, Gateway, Home, Mcp, kernel, wait_until};

/// A transport that a test can break. It runs in the node's `$HOME`, and becomes the relay.
const TRANSPORT: &str =
    r#"cd "$1" && [ ! -e unplugged ] && echo $$ >relay && exec env -i HOME="$1" PATH="$2" SHELL=/bin/bash "$3""#;

pub struct Node {
    name: &'static str,
    folder: Folder,
}

fn config() -> Value {
    json!({"tools": {"exec": {"host": "node", "killGraceMs": 200}}})
}

/// A gateway whose commands run on nodes, and its node `a`.
pub fn paired(flags: &[&str]) -> (Gateway, Node) {
    let gateway = Gateway::with(config());
    let node = Node::add(&gateway, "a", flags);
    (gateway, node)
}

/// Adds a node, with flags in two parts.
fn add(home: &Home, name: &str, flags: &[&str], route: &[impl AsRef<str>]) -> crate::support::Ended {
    home.cli(&[&["node", "add", name], flags, &route.iter().map(AsRef::as_ref).collect::<Vec<_>>()].concat())
}

/// A node's entry in `node list`.
fn listed(home: &Home, name: &str) -> Value {
    home.json(&["node", "list"])["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap().clone()
}

/// Asking suspends an idle gateway for a moment, so no `exec` may be on its way.
fn blockers(home: &Home) -> Vec<String> {
    let status = home.cli(&["suspend", "--json"]).json();
    home.cli(&["resume"]).exits(0);
    status["blockers"].as_array().unwrap().iter().map(|blocker| blocker["kind"].as_str().unwrap().into()).collect()
}

impl Node {
    fn unpaired(home: &Home, name: &'static str) -> Self {
        Self { name, folder: home.user.subfolder(name) }
    }

    fn add(home: &Home, name: &'static str, flags: &[&str]) -> Self {
        let node = Self::unpaired(home, name);
        let route = ["--command", "sh", "-c", TRANSPORT, "sh", node.path().to_str().unwrap(), &path_with_binary()];
        add(home, name, flags, &route).exits(0);
        node
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    /// Every process there.
    fn processes(&self) -> Vec<u32> {
        let mark = format!("HOME={}", self.path().display());
        let is_here = |pid: &u32| words(*pid, "environ").contains(&mark);
        kernel::pids().filter(is_here).collect()
    }

    /// Its workers or its daemon, without their forks.
    fn running(&self, role: &str) -> Vec<u32> {
        let has_role = |pid: u32| words(pid, "cmdline").iter().any(|word| word == role);
        let is_first = |pid: u32| kernel::process(pid).is_some_and(|process| !has_role(process.parent));
        self.processes().into_iter().filter(|pid| has_role(*pid) && is_first(*pid)).collect()
    }

    #[track_caller]
    fn await_workers(&self, count: usize) {
        wait_until(&format!("{count} workers"), || self.running("worker").len() == count);
    }

    #[track_caller]
    fn await_empty(&self) {
        wait_until("the node's processes to end", || self.processes().is_empty());
    }

    pub fn signal_relay(&self, signal: Signal) {
        kernel::signal(self.read("relay").trim().parse().unwrap(), signal);
    }

    /// Breaks the link, which loses the bytes on their way, and keeps it broken.
    pub fn cut(&self, home: &Home) {
        self.write("unplugged", "");
        self.signal_relay(Signal::KILL);
        wait_until("the cut to be noticed", || listed(home, self.name)["connected"] == false);
    }

    fn plug_in(&self) {
        fs::remove_file(self.path().join("unplugged")).unwrap();
    }

    /// Brings the link back at once: a command does not wait out the back-off.
    pub fn mend(&self, agent: &Mcp) {
        self.plug_in();
        wait_until("the link", || !agent.exec(json!({"command": "true", "node": self.name})).is_error);
    }
}

impl Deref for Node {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Drop for Node {
    /// A daemon that was cut off would stay for its orphan grace.
    fn drop(&mut self) {
        self.running("daemon").into_iter().for_each(|pid| kernel::signal(pid, Signal::TERM));
    }
}

fn words(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split('\0').map(Into::into).collect()
}
