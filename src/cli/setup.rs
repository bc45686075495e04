//! The arguments of `setup`.

use clap::Args;
use meanwhile_setup::Client;

#[derive(Args)]
pub struct SetupOptions {
    /// The clients [default: each that is found, or with --undo each that was set up]
    #[arg(value_name = "CLIENT", value_parser = Client::ALL.map(Client::name))]
    pub clients: Vec<String>,
    /// Turn on a sandbox with a writable workspace, your toolchains, and approvals for new hosts
    #[arg(long)]
    pub sandbox: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Take back what setup changed, and nothing else
    #[arg(long)]
    pub undo: bool,
}
