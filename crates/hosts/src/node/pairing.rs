//! What is stored about a node. It is kept in `state.db` as JSON, so a field may be added, but not changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use meanwhile_session::Caller;
use meanwhile_tools::Refusal;
use meanwhile_tools::words::label;
use serde::{Deserialize, Serialize};

use crate::daemon::is_program;

const MAX_NAME_BYTES: usize = 63;
const MAX_CAPACITY: usize = 4096;

/// Under a second, ordinary delays would end a node's processes. Past ten years, a clock could overflow.
const ORPHAN_GRACE_MS: std::ops::RangeInclusive<u64> = 1000..=315_360_000_000;

/// The caller's variables that decide where a transport leads and which helpers it finds. None holds a secret.
const TRANSPORT_VARIABLES: [&str; 8] = [
    "PATH",
    "XDG_RUNTIME_DIR",
    "KRB5CCNAME",
    "KUBECONFIG",
    "AWS_PROFILE",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINER_HOST",
];

/// How a node is reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Route {
    /// Through the system's OpenSSH.
    Ssh {
        /// As `ssh` takes it.
        destination: String,
        /// Each is given to `ssh -o`.
        options: Vec<String>,
    },
    /// Through these words, followed by `sh`.
    Command(Vec<String>),
    /// Through `kubectl`, to a pod for each environment.
    Kubernetes(Cluster),
}

/// Where a pool's pods go, and what they are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    /// In place of the template's.
    pub image: Option<String>,
    /// A gateway that runs in the cluster has none.
    pub context: Option<String>,
    /// If not the context's.
    pub namespace: Option<String>,
    /// The user's file. Pairing replaces it with the pods' manifest, as JSON.
    pub template: Option<String>,
    /// How long a pod stays with nothing to do.
    pub keep_warm_ms: u64,
    /// Whether the kubeconfig gave the cluster a `proxy-url` at pairing.
    #[serde(default)]
    pub has_proxy_url: bool,
}

/// A node to pair.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    /// What calls know it by.
    pub name: String,
    /// How it is reached.
    pub route: Route,
    /// How many workers it may run, if not one for each CPU.
    pub capacity: Option<usize>,
    /// meanwhile's folder there, if not `~/.meanwhile`.
    pub home: Option<String>,
    /// How long it keeps its processes with no word from the gateway; 0 is for ever.
    pub orphan_grace_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pairing {
    pub id: String,
    #[serde(flatten)]
    pub node: NewNode,
    /// The transport's program, directory and variables as the caller had them, which a gateway started later would not.
    pub program: PathBuf,
    pub directory: PathBuf,
    pub ssh_auth_sock: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl Pairing {
    /// Checks a new node, and looks for its transport on the caller's `PATH`, which can hang.
    pub fn new(node: NewNode, caller: &Caller) -> Result<Self, Refusal> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&node.name.len())
            || !node.name.chars().all(is_plain)
            || node.name.starts_with('-')
        {
            let name = label(&node.name, 80);
            return Err(Refusal::new(format!(
                "{name:?} cannot name a node. Use up to 63 letters, digits, `.`, `_` and `-`."
            )));
        }
        if node.capacity.is_some_and(|capacity| !(1..=MAX_CAPACITY).contains(&capacity)) {
            return Err(Refusal::new(format!("--capacity must be from 1 to {MAX_CAPACITY}.")));
        }
        if node.orphan_grace_ms != 0 && !ORPHAN_GRACE_MS.contains(&node.orphan_grace_ms) {
            return Err(Refusal::new("--orphan-grace must be from 1s to ten years, or 0 for never."));
        }
        let name = match &node.route {
            Route::Ssh { destination, .. } => {
                check_destination(destination)?;
                "ssh"
            }
            Route::Command(words) => words.first().map_or("", String::as_str),
            Route::Kubernetes(cluster) if cluster.keep_warm_ms > *ORPHAN_GRACE_MS.end() => {
                return Err(Refusal::new("--keep-warm must be at most ten years."));
            }
            Route::Kubernetes(_) => "kubectl",
        };
        let directory = caller.cwd.clone().map_or_else(|| "/".into(), PathBuf::from);
        let program = find(name, caller, &directory)
            .ok_or_else(|| Refusal::new(format!("{name:?} was not found. Install it, or put it in PATH.")))?;
        let variable = |name: &str| Some(caller.var(name)?.to_string_lossy().into_owned());
        let ssh_auth_sock = variable("SSH_AUTH_SOCK");
        let env = TRANSPORT_VARIABLES.into_iter().filter_map(|name| Some((name.into(), variable(name)?))).collect();
        Ok(Self { id: format!("{:012x}", fastrand::u64(..1 << 48)), node, program, directory, ssh_auth_sock, env })
    }
}

/// An older ssh hands the destination to a shell, as part of a proxy's command.
fn check_destination(destination: &str) -> Result<(), Refusal> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-@:/[]%+=".contains(c);
    if !destination.is_empty() && !destination.starts_with('-') && destination.chars().all(is_plain) {
        return Ok(());
    }
    Err(Refusal::new(format!(
        "{:?} is no destination. Give --ssh [USER@]HOST, and each option by itself: --ssh-option Port=2222.",
        label(destination, 80)
    )))
}

fn find(name: &str, caller: &Caller, directory: &Path) -> Option<PathBuf> {
    let folders: Vec<_> = if name.contains('/') {
        vec![PathBuf::new()]
    } else {
        caller.var("PATH").iter().flat_map(std::env::split_paths).collect()
    };
    folders.into_iter().map(|folder| directory.join(folder).join(name)).find(|path| is_program(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pairings_of_format_1_are_read() {
        let ssh = r#"{"id":"0a1b2c3d4e5f","name":"box",
            "route":{"ssh":{"destination":"me@box.invalid","options":["Port=2222"]}},"capacity":4,"home":"/srv/meanwhile",
            "orphanGraceMs":600000,"program":"/usr/bin/ssh","directory":"/src","sshAuthSock":"/run/agent.sock"}"#;
        let pod = r#"{"id":"5f4e3d2c1b0a","name":"pod",
            "route":{"command":["kubectl","exec","-i","builder","--"]},"capacity":null,"home":null,
            "orphanGraceMs":0,"program":"/usr/bin/kubectl","directory":"/src","sshAuthSock":null}"#;
        let [ssh, pod] = [ssh, pod].map(|stored| serde_json::from_str::<Pairing>(stored).unwrap());
        assert!(matches!(ssh.node.route, Route::Ssh { options, .. } if options == ["Port=2222"]));
        assert_eq!((ssh.node.capacity, ssh.node.home.as_deref()), (Some(4), Some("/srv/meanwhile")));
        assert_eq!(ssh.ssh_auth_sock.as_deref(), Some("/run/agent.sock"));
        assert!(matches!(pod.node.route, Route::Command(words) if words[0] == "kubectl"));
    }
}
