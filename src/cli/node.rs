//! The grammar of `node` and `env`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

const ADD_EXAMPLES: &str = "Examples:
  meanwhile node add big --ssh me@big.example.com
  meanwhile node add lab --ssh lab --ssh-option ProxyJump=gate --capacity 4
  meanwhile node add box --command podman exec -i builder
  meanwhile node add ci --kubernetes --image rust:1 --namespace agents";

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Pair a machine or a pool of Kubernetes pods, and copy meanwhile there if it has none
    #[command(after_help = ADD_EXAMPLES)]
    Add(Box<Add>),
    /// List the nodes
    List,
    /// End a node's processes; the next command connects it again
    Stop { name: String },
    /// End a node's processes, and forget it
    Remove { name: String },
    #[command(hide = true)]
    Wire,
    #[command(hide = true)]
    Relay(OnNode),
    #[command(hide = true)]
    Daemon(OnNode),
}

#[derive(Args)]
pub struct Add {
    /// What calls will know it by
    pub name: String,
    /// Reach it with ssh, as HOST, USER@HOST or a name from ~/.ssh/config
    #[arg(long, value_name = "DESTINATION", required_unless_present_any = ["command", "kubernetes"], conflicts_with = "command")]
    pub ssh: Option<String>,
    /// Give this to `ssh -o`, such as Port=2222
    #[arg(long, value_name = "OPTION", conflicts_with = "command", allow_hyphen_values = true)]
    pub ssh_option: Vec<String>,
    /// How many agents can have processes there at once [default: its CPUs, or 10 pods]
    #[arg(long, value_name = "N")]
    pub capacity: Option<usize>,
    /// meanwhile's folder there [default: ~/.meanwhile, or /.meanwhile in a pod]
    #[arg(long, value_name = "DIR")]
    pub home: Option<String>,
    /// Stop its processes after this long with no word from the gateway; 0 is never
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = super::duration::parse)]
    pub orphan_grace: std::time::Duration,
    /// Reach it with all the words that follow, to which `sh` is added
    #[arg(long, value_name = "ARGV", num_args = 1.., allow_hyphen_values = true)]
    pub command: Vec<String>,
    #[command(flatten)]
    pub pool: Pool,
}

#[derive(Args)]
#[group(conflicts_with_all = ["ssh", "ssh_option", "command"])]
#[command(next_help_heading = "A pool of pods")]
pub struct Pool {
    /// Give each environment a pod, through kubectl
    #[arg(long)]
    pub kubernetes: bool,
    /// The pods' image, which needs a `sh` [default: the template's]
    #[arg(long)]
    pub image: Option<String>,
    /// kubectl's context [default: the current one, from now on]
    #[arg(long)]
    pub context: Option<String>,
    /// Where the pods go [default: the context's]
    #[arg(long)]
    pub namespace: Option<String>,
    /// A Pod or a template, as YAML or JSON, with requests, limits, volumes and selectors
    #[arg(long, value_name = "FILE")]
    pub pod_template: Option<PathBuf>,
    /// How long a pod stays with nothing to do [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = super::duration::parse)]
    pub keep_warm: Option<std::time::Duration>,
}

#[derive(Args)]
pub struct OnNode {
    pub folder: PathBuf,
    pub run: u64,
    pub orphan_grace_ms: u64,
}

#[derive(Subcommand)]
pub enum EnvCommand {
    /// List the environments: each agent's place on a node
    List,
    /// Copy a file or folder from an environment to this machine
    Copy {
        /// Its id, or its agent
        environment: String,
        /// The file or folder; a relative path is in the folder that was synced last
        remote: PathBuf,
        /// Where the file goes, or what the folder holds
        local: PathBuf,
    },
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
