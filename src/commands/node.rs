//! `node` and `env`, and the programs that run on a node.

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::NodeOp;
use meanwhile_hosts::node::{Cluster, DaemonOptions, NewNode, Route, serve_daemon, serve_relay};
use meanwhile_tools::Refusal;

use super::Outcome;
use super::gateway::ask;
use crate::cli::node::{Add, EnvCommand, NodeCommand, OnNode, Pool};

const DEFAULT_KEEP_WARM: Duration = Duration::from_secs(300);
const MAX_TEMPLATE_BYTES: usize = 256 << 10;

pub async fn node(connector: impl FnOnce() -> Result<Connector, Refusal>, command: NodeCommand, json: bool) -> Outcome {
    let op = match command {
        NodeCommand::Add(add) => {
            let Add { name, ssh, ssh_option: options, capacity, home, orphan_grace, command, pool } = *add;
            let route = match ssh {
                Some(destination) => Route::Ssh { destination, options },
                None if pool.kubernetes => Route::Kubernetes(cluster(pool)?),
                None => Route::Command(command),
            };
            let orphan_grace_ms = meanwhile_session::clock::millis(orphan_grace);
            NodeOp::Add(NewNode { name, route, capacity, home, orphan_grace_ms })
        }
        NodeCommand::List => NodeOp::List,
        NodeCommand::Stop { name } => NodeOp::Stop(name),
        NodeCommand::Remove { name } => NodeOp::Remove(name),
        NodeCommand::Wire => {
            crate::print::lines(&meanwhile_hosts::WIRE_VERSION.to_string());
            return Ok(ExitCode::SUCCESS);
        }
        NodeCommand::Relay(options) => return finish(serve_relay(options.into()).await),
        NodeCommand::Daemon(options) => {
            // It outlives its login, and must not hold that open.
            meanwhile_proc::close_inherited_descriptors();
            return finish(serve_daemon(options.into()).await);
        }
    };
    ask(&connector()?, Op::Nodes(op), json).await
}

fn cluster(Pool { image, context, namespace, pod_template, keep_warm, .. }: Pool) -> Result<Cluster, Refusal> {
    if image.is_none() && pod_template.is_none() {
        return Err(Refusal::new("A pool needs --image IMAGE, or a --pod-template that names one."));
    }
    let template = pod_template.as_deref().map(read_template).transpose()?;
    let keep_warm_ms = meanwhile_session::clock::millis(keep_warm.unwrap_or(DEFAULT_KEEP_WARM));
    Ok(Cluster { image, context, namespace, template, keep_warm_ms, has_proxy_url: false })
}

fn read_template(path: &Path) -> Result<String, Refusal> {
    let mut text = String::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_TEMPLATE_BYTES as u64 + 1).read_to_string(&mut text))
    {
        Ok(..=MAX_TEMPLATE_BYTES) => Ok(text),
        Ok(_) => {
            Err(Refusal::new(format!("--pod-template {path:?} is larger than 256 KiB. Give a file with one pod.")))
        }
        Err(error) => {
            Err(Refusal::new(format!("--pod-template {path:?} cannot be read: {error}. Give YAML or JSON in UTF-8.")))
        }
    }
}

pub async fn env(connector: &Connector, command: EnvCommand, json: bool) -> Outcome {
    let op = match command {
        EnvCommand::List => NodeOp::ListEnvironments,
        EnvCommand::Move { environment, node, to } => NodeOp::Move(environment, node.or(to).unwrap_or_default()),
        EnvCommand::Copy { environment, remote, local } => {
            NodeOp::Copy { environment, remote: remote.into(), local: local.into() }
        }
        EnvCommand::Retire { environment } => NodeOp::Retire(environment),
        EnvCommand::Reassign { environment, owner, to } => {
            NodeOp::Reassign(environment, owner.or(to).unwrap_or_default())
        }
    };
    ask(connector, Op::Nodes(op), json).await
}

pub fn finish(outcome: std::io::Result<()>) -> Outcome {
    outcome.map(|()| ExitCode::SUCCESS).map_err(|error| Refusal::new(error.to_string()))
}

impl From<OnNode> for DaemonOptions {
    fn from(OnNode { folder, run, orphan_grace_ms }: OnNode) -> Self {
        Self { folder, run, orphan_grace_ms }
    }
}
