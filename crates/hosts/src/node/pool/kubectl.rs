//! Calls of the user's `kubectl`, with their contexts and credential plug-ins.

use std::process::Stdio;
use std::time::Duration;

use meanwhile_session::threads::look_up;
use meanwhile_tools::words::label;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::channel::collect_complaints;
use crate::node::pairing::{Cluster, Pairing};

/// `--request-timeout` would do, but it makes a `kubectl` in a pod forget its cluster.
const CALL_PATIENCE: Duration = Duration::from_secs(20);

/// A list of the most pods that a pool can have.
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

pub(super) const GRANT: &str = "Ask the cluster's administrator for a Role with create, get, list, watch and delete on pods, and create and get on pods/exec.";
pub(super) const OVER_QUOTA: &str = "exceeded quota";

/// What the cluster may say, and what to do about it. The first that fits counts.
const REMEDIES: [(&str, &str); 9] = [
    (OVER_QUOTA, "Try again when another pod has ended, request less in --pod-template, or have the quota raised."),
    ("failed quota", "Give the requests and limits that the quota asks for in --pod-template."),
    ("violates PodSecurity", "Give the securityContext that the namespace asks for in --pod-template."),
    (" resource \"pods", GRANT),
    ("namespaces \"", "Create the namespace, or choose another with --namespace."),
    ("Unauthorized", "Log in to the cluster again."),
    ("logged in", "Log in to the cluster again."),
    ("is invalid", "Correct --pod-template or --image."),
    ("BadRequest", "Correct --pod-template."),
];

pub(super) struct Kubectl {
    pairing: Pairing,
    /// The flags that every call begins with.
    pub scope: Vec<String>,
}

impl Kubectl {
    pub fn new(pairing: &Pairing, cluster: &Cluster) -> Self {
        let context = cluster.context.iter().map(|context| format!("--context={context}"));
        let namespace = cluster.namespace.iter().map(|namespace| format!("--namespace={namespace}"));
        Self { pairing: pairing.clone(), scope: context.chain(namespace).collect() }
    }

    /// Starts it with three pipes. Dropping the child ends it.
    pub async fn spawn(&self, words: &[&str]) -> Result<Child, String> {
        let spawned = self.command(&[], words).await?.kill_on_drop(true).spawn();
        spawned.map_err(|error| format!("{}: {error}", self.pairing.program.display()))
    }

    /// The command, in a process group of its own. Any words of `wrapper` come before the program.
    pub async fn command(&self, wrapper: &[&str], words: &[&str]) -> Result<Command, String> {
        let Pairing { program, directory, env, .. } = &self.pairing;
        // Starting a program waits for its file and its directory, either of which may be on a mount that hangs.
        let paths = (program.clone(), directory.clone());
        let has_directory = look_up(move || paths.0.exists() & paths.1.is_dir()).await;
        let mut leading = wrapper.iter().map(AsRef::as_ref).chain([program.as_os_str()]);
        let mut command = Command::new(leading.next().unwrap_or_default());
        if has_directory.ok_or("the disk or mount of kubectl does not answer")? {
            command.current_dir(directory);
        }
        command.args(leading).args(&self.scope).args(words).envs(env).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }

    /// What it prints, or its complaint.
    pub async fn run(&self, words: &[&str], input: &str) -> Result<Vec<u8>, String> {
        let mut child = self.spawn(words).await?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("kubectl has no pipes".into());
        };
        let complaint = collect_complaints(stderr);
        let mut stdout = stdout.take(MAX_OUTPUT_BYTES);
        let mut output = Vec::new();
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        let call = async { tokio::join!(feed, stdout.read_to_end(&mut output), child.wait()).2 };
        match timeout(CALL_PATIENCE, call).await {
            Ok(Ok(status)) if status.success() => Ok(output),
            Ok(_) => Err(without_log(&complaint.await)),
            Err(_) => Err(format!("kubectl did not answer within {CALL_PATIENCE:?}")),
        }
    }

    /// The objects that it prints.
    pub async fn objects(&self, words: &[&str], input: &str) -> Result<Vec<Value>, String> {
        let output = self.run(&[words, &["--output=json"]].concat(), input).await?;
        let mut objects = Vec::new();
        for object in serde_json::Deserializer::from_slice(&output).into_iter::<Value>() {
            let mut object = object.map_err(|error| format!("kubectl printed no JSON ({error})"))?;
            match object.get_mut("items").and_then(Value::as_array_mut) {
                Some(items) => objects.append(items),
                None => objects.push(object),
            }
        }
        Ok(objects)
    }
}

/// `kubectl` logs each of its tries before it says what went wrong.
fn without_log(complaint: &str) -> String {
    let starts = ["Error from server", "The connection to", "Unable to connect", "error: "];
    let start = starts.iter().find_map(|start| complaint.find(start)).unwrap_or_default();
    let said = complaint.get(start..).unwrap_or(complaint).replace("error when creating \"STDIN\": ", "");
    if said.is_empty() { "kubectl failed".into() } else { label(said.trim_start_matches("error: "), 700) }
}

/// The cluster's own words, and the remedy.
pub(super) fn explain(complaint: &str) -> String {
    let remedy = REMEDIES.iter().find(|(sign, _)| complaint.contains(sign));
    let remedy = remedy.map_or("Check that `kubectl get pods` works.", |(_, remedy)| remedy);
    format!("{}. {remedy}", complaint.trim_end_matches(['.', '?', ' ']))
}
