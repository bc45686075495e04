//! The command line's grammar.

pub mod duration;
mod groups;
mod help;
pub mod node;
mod rules;
mod setup;
mod token;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::Value;

pub use self::rules::RulesAction;
pub use self::setup::SetupOptions;
pub use self::token::TokenAction;

/// `exec` leaves the small codes to its command.
const EXEC_FAILURE: u8 = 125;

const EXAMPLES: &str = "Examples:
  meanwhile setup                        give it to each agent on this machine
  meanwhile exec 'make test'             run a command; a slow one becomes a session
  meanwhile exec --background npm start  start a session at once
  meanwhile list                         see every agent's sessions
  meanwhile wait lucky-dune              wait for one, and show its new output
  meanwhile attach lucky-dune            type into one
  meanwhile ui                           watch them all in a browser
  meanwhile mcp                          serve an MCP client";

/// The shell for AI agents: commands that go on in the background, say when they need input, and leave nothing behind
#[derive(Parser)]
#[command(name = "meanwhile", version, after_help = EXAMPLES)]
pub struct Globals {
    /// Act as this agent, and see only its sessions
    #[arg(long, global = true, value_name = "ID", help_heading = "Global options")]
    pub agent: Option<String>,
    /// The configuration file [default: config.json5 in $MEANWHILE_HOME]
    #[arg(long, global = true, value_name = "FILE", value_parser = absolute, help_heading = "Global options")]
    pub config: Option<PathBuf>,
    /// Print the result's details as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

/// The subcommands that are not tools.
#[derive(Subcommand)]
pub enum Own {
    /// Join a session's terminal, until Ctrl-]
    #[command(after_help = "What you type goes to the command alone, so this is how to answer a password prompt.")]
    Attach {
        /// The session, as exec or list named it
        #[arg(value_name = "SESSION-ID")]
        session_id: String,
    },
    /// Watch and steer every session in a local web page
    #[command(
        after_help = "Example:\n  meanwhile ui --no-open --port 7070    print a link, to use through an SSH tunnel"
    )]
    Ui {
        /// Serve it on this port of 127.0.0.1 [default: a free one]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
        /// Only print the link
        #[arg(long)]
        no_open: bool,
    },
    /// Show background work: what runs, and what ended in the last 7 days
    Tasks {
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Show the events that wait for their agent, without consuming them
    Events {
        /// Go on to show new events and heartbeats
        #[arg(long, short)]
        follow: bool,
    },
    /// Show the commands that wait for approval
    Approvals,
    /// Let a command that waits for approval run
    Approve {
        /// The approval, as `approvals` or the call's result named it
        id: String,
        /// Also store a rule that allows it from now on, for that agent and directory
        #[arg(long)]
        always: bool,
    },
    /// Refuse a command that waits for approval
    Deny {
        /// The approval, as `approvals` or the call's result named it
        id: String,
    },
    /// Show the rules that `approve --always` stored, remove one, or check a command
    Rules {
        #[command(subcommand)]
        action: Option<RulesAction>,
    },
    /// Show what was allowed and refused in the last 30 days
    Audit {
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Register meanwhile with your agents' clients, with wakes, and prove that it works
    #[command(after_help = "Example:\n  meanwhile setup codex --dry-run")]
    Setup(SetupOptions),
    /// Check the configuration, ptys, sandboxes, nodes, wakes and clients; exits 1 if one needs mending
    Doctor,
    /// Serve the tools to an MCP client on stdin and stdout
    Mcp,
    /// Make a call written as JSON, or one for each line of stdin
    #[command(after_help = "Example:\n  meanwhile call '{\"tool\":\"exec\",\"command\":\"date\"}'")]
    Call {
        /// The tool's arguments, with its name as "tool"
        #[arg(value_name = "JSON")]
        call: Option<String>,
    },
    /// Wait for the agent's next wake, as Claude Code's Stop hook; exits 2 with it, or 0 if none can come
    Hook {
        #[command(subcommand)]
        kind: Option<HookKind>,
    },
    /// Run the gateway, which owns all sessions, in the foreground
    Serve {
        /// Also serve HTTP on this TCP address, such as 127.0.0.1:8080
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        #[arg(long, hide = true)]
        on_demand: bool,
        #[arg(long, hide = true, default_value_t = 600_000)]
        idle_exit_ms: u32,
        /// Only check that the configuration would let it start
        #[arg(long)]
        check: bool,
    },
    /// Show the gateway's state
    Status,
    /// Stop the gateway, with all its sessions
    Stop,
    /// Refuse new commands for 2 minutes, if none runs; exits 75 until it is ready
    Suspend {
        /// Refuse new commands even while others still run
        #[arg(long)]
        drain: bool,
        /// Pass over sessions whose cleanup is uncertain
        #[arg(long)]
        force: bool,
    },
    /// End a suspension
    Resume,
    /// Wait until no command runs, then start the gateway again from its binary
    Restart {
        /// How long to wait: seconds, or a number with ms, s, m or h
        #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration::parse)]
        deadline: std::time::Duration,
        /// Pass over sessions whose cleanup is uncertain
        #[arg(long)]
        force: bool,
    },
    /// Manage the tokens that let clients in over HTTP
    Token {
        #[command(subcommand)]
        action: TokenAction,
    },
    /// Pair and manage other machines to run commands on
    Node {
        #[command(subcommand)]
        action: node::NodeCommand,
    },
    /// Manage the agents' environments on those machines
    Env {
        #[command(subcommand)]
        action: node::EnvCommand,
    },
    #[command(hide = true)]
    Worker {
        /// On a node, where synced folders go
        folder: Option<std::path::PathBuf>,
        #[arg(long)]
        sandboxed: bool,
        /// Only shows in the list of processes, where the gateway looks for it
        #[arg(long)]
        mark: Option<u64>,
    },
    /// Run a program, pass TERM, INT, HUP and QUIT on to it, and exit as it does
    Bridge {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<std::ffi::OsString>,
    },
    /// Print a script that makes a shell complete these commands
    #[command(after_help = "Example:\n  source <(meanwhile completions bash)")]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the manual page, as roff
    #[command(after_help = "Example:\n  meanwhile man | man -l -")]
    Man,
}

pub enum Command {
    /// A call of `exec`, `process` or `cron`.
    Tool {
        name: &'static str,
        arguments: Value,
    },
    /// `log --follow`, for this session.
    Follow(String),
    Own(Own),
}

pub struct Invocation {
    pub globals: Globals,
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum HookKind {
    /// Apply your Bash rules to the call on stdin, as Claude Code's PreToolUse hook
    ClaudePermission,
}

impl Invocation {
    /// The exit code for an error of our own.
    pub fn failure_code(&self) -> ExitCode {
        if matches!(self.command, Command::Tool { name: "exec", .. }) { EXEC_FAILURE.into() } else { ExitCode::FAILURE }
    }
}

pub fn grammar() -> clap::Command {
    let root = Globals::command();
    // Adding `Own` would put its doc comment in the place of this.
    let about = root.get_about().cloned().unwrap_or_default();
    groups::lay_out(Own::augment_subcommands(tools::add_to(root)))
        .about(about)
        .long_about(None)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// Reads the arguments, or prints help or an error and gives the exit code.
pub fn parse() -> Result<Invocation, ExitCode> {
    let parsed = grammar().try_get_matches().and_then(|matches| {
        let command = if let Some(id) = tools::followed(&matches) {
            Command::Follow(id)
        } else if let Some((name, arguments)) = tools::call(&matches)? {
            Command::Tool { name, arguments }
        } else {
            Command::Own(Own::from_arg_matches(&matches)?)
        };
        Ok(Invocation { globals: Globals::from_arg_matches(&matches)?, command })
    });
    parsed.map_err(|error| {
        let _ = error.print();
        let is_exec = || grammar().ignore_errors(true).get_matches().subcommand_name() == Some("exec");
        match error.use_stderr() {
            false => ExitCode::SUCCESS,
            true if is_exec() => EXEC_FAILURE.into(),
            true => ExitCode::FAILURE,
        }
    })
}

/// Resolves the path up to its last `..`. Links after that stay, so that one can be pointed at a new file.
fn absolute(path: &str) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved = path
        .ancestors()
        .find(|start| start.ends_with(".."))
        .and_then(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    Ok(resolved.unwrap_or(path))
}
