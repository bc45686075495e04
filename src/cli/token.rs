//! The grammar of `token`.

use clap::Subcommand;

#[derive(Subcommand)]
pub enum TokenAction {
    /// Print a new token, for --agent ID or for --admin. It is not shown again
    Create {
        /// A token that acts as any agent, and manages the gateway
        #[arg(long)]
        admin: bool,
    },
    /// List the tokens' ids and holders
    List,
    /// End a token, with its calls, streams and MCP sessions
    Revoke {
        /// Its id, or the token itself
        id: String,
    },
}
