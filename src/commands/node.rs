//! `node` and `env`, and the programs that run on a node.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use meanwhile_engine::Refusal;
use meanwhile_gateway::link::{Connector, Op};
use meanwhile_gateway::node::{DaemonOptions, NewNode, NodeOp, Route, serve_daemon, serve_relay};

use super::Outcome;
use super::gateway::show;

const ADD_EXAMPLES: &str = "Examples:
  meanwhile node add big --ssh me@big.example.com
  meanwhile node add lab --ssh lab --ssh-option ProxyJump=gate --capacity 4
  meanwhile node add pod --command kubectl exec -i builder --";

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Pair a machine, and copy meanwhile there if it has none
    #[command(after_help = ADD_EXAMPLES)]
    Add(Add),
    /// List the nodes
    List,
    /// End a node's processes; the next command connects it again
    Stop { name: String },
    /// End a node's processes, and forget it
    Remove { name: String },
    #[command(hide = true)]
    Relay(OnNode),
    #[command(hide = true)]
    Daemon(OnNode),
}

#[derive(Args)]
pub struct Add {
    /// What calls will know it by
    name: String,
    /// Reach it with ssh, as HOST, USER@HOST or a name from ~/.ssh/config
    #[arg(long, value_name = "DESTINATION", required_unless_present = "command", conflicts_with = "command")]
    ssh: Option<String>,
    /// Give this to `ssh -o`, such as Port=2222
    #[arg(long, value_name = "OPTION", conflicts_with = "command", allow_hyphen_values = true)]
    ssh_option: Vec<String>,
    /// How many agents can have processes there at once [default: its CPUs]
    #[arg(long, value_name = "N")]
    capacity: Option<usize>,
    /// meanwhile's folder there [default: ~/.meanwhile]
    #[arg(long, value_name = "DIR")]
    home: Option<String>,
    /// Stop its processes after this long with no word from the gateway; 0 is never
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = crate::cli::duration::parse)]
    orphan_grace: std::time::Duration,
    /// Reach it with all the words that follow, to which `sh` is added
    #[arg(long, value_name = "ARGV", num_args = 1.., allow_hyphen_values = true)]
    command: Vec<String>,
}

#[derive(Args)]
pub struct OnNode {
    folder: PathBuf,
    run: u64,
    orphan_grace_ms: u64,
}

#[derive(Subcommand)]
pub enum EnvCommand {
    /// List the environments: each agent's place on a node
    List,
    /// Stop an environment's processes, and send its agent's next commands to another node
    Move {
        /// Its id, or its agent
        environment: String,
        /// The node
        #[arg(required_unless_present = "to", conflicts_with = "to")]
        node: Option<String>,
        /// The same as NODE
        #[arg(long, visible_alias = "node", value_name = "NODE")]
        to: Option<String>,
    },
    /// Stop an environment's processes, and forget it
    Retire {
        /// Its id, or its agent
        environment: String,
    },
    /// Stop an environment's processes, and give it and its logs to another agent
    Reassign {
        /// Its id, or its agent
        environment: String,
        /// The new owner
        #[arg(required_unless_present = "to", conflicts_with = "to")]
        owner: Option<String>,
        /// The same as OWNER
        #[arg(long, visible_alias = "owner", value_name = "OWNER")]
        to: Option<String>,
    },
}

pub async fn node(connector: impl FnOnce() -> Result<Connector, Refusal>, command: NodeCommand, json: bool) -> Outcome {
    let op = match command {
        NodeCommand::Add(Add { name, ssh, ssh_option: options, capacity, home, orphan_grace, command }) => {
            let route = ssh.map_or(Route::Command(command), |destination| Route::Ssh { destination, options });
            let orphan_grace_ms = meanwhile_engine::hosting::millis(orphan_grace);
            NodeOp::Add(NewNode { name, route, capacity, home, orphan_grace_ms })
        }
        NodeCommand::List => NodeOp::List,
        NodeCommand::Stop { name } => NodeOp::Stop(name),
        NodeCommand::Remove { name } => NodeOp::Remove(name),
        NodeCommand::Relay(options) => return finish(serve_relay(options.into()).await),
        NodeCommand::Daemon(options) => {
            // It outlives its login, and must not hold that open.
            meanwhile_proc::close_inherited_descriptors();
            return finish(serve_daemon(options.into()).await);
        }
    };
    show(&connector()?.started().await?.ask(Op::Nodes(op)).await, json)
}

pub async fn env(connector: &Connector, command: EnvCommand, json: bool) -> Outcome {
    let op = match command {
        EnvCommand::List => NodeOp::ListEnvironments,
        EnvCommand::Move { environment, node, to } => NodeOp::Move(environment, node.or(to).unwrap_or_default()),
        EnvCommand::Retire { environment } => NodeOp::Retire(environment),
        EnvCommand::Reassign { environment, owner, to } => {
            NodeOp::Reassign(environment, owner.or(to).unwrap_or_default())
        }
    };
    show(&connector.started().await?.ask(Op::Nodes(op)).await, json)
}

pub fn finish(outcome: std::io::Result<()>) -> Outcome {
    outcome.map(|()| ExitCode::SUCCESS).map_err(|error| Refusal::new(error.to_string()))
}

impl From<OnNode> for DaemonOptions {
    fn from(OnNode { folder, run, orphan_grace_ms }: OnNode) -> Self {
        Self { folder, run, orphan_grace_ms }
    }
}
