//! What each subcommand does.

mod attach;
mod bridge;
mod call;
mod claude_permission;
mod completions;
mod doctor;
mod follow;
mod gateway;
mod hook;
mod man;
pub mod node;
mod rules;
mod service;
mod setup;
mod token;
mod tool;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use meanwhile_front::ServeOptions;
use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::Consent;
use meanwhile_hosts::Home;
use meanwhile_policy::AgentId;
use meanwhile_tools::{Refusal, Voice};

use self::gateway::ask;
use crate::cli::{Command, Globals, HookKind, Invocation, Own};

/// An exit code, or the error that `main` prints.
pub type Outcome = Result<ExitCode, Refusal>;

pub async fn run(Invocation { globals, command }: Invocation) -> Outcome {
    let Globals { agent, config, json } = globals;
    let connector = |agent| Ok(Connector::new(Home::locate()?, agent, config.clone()));
    // Programs read JSON, and pass its advice on to a model.
    let voice = if json { Voice::Model } else { Voice::Person };
    let in_voice = |agent| connector(agent).map(|connector: Connector| connector.on_command_line(voice));
    let answer = |id, consent| Op::Answer { id, consent, was_elicited: false };
    let own = match command {
        Command::Tool { name, arguments } => return tool::run(&in_voice(agent)?, name, arguments, json).await,
        Command::Follow(id) => return follow::run(&in_voice(agent)?, &id).await,
        Command::Own(own) => own,
    };
    match own {
        Own::Mcp => {
            let connector = connector(Some(agent.unwrap_or_else(|| agent_of(None))))?;
            meanwhile_front::serve_stdio(connector).await.map(|()| ExitCode::SUCCESS)
        }
        Own::Serve { listen, on_demand, idle_exit_ms, check } => {
            let idle_exit = on_demand.then(|| Duration::from_millis(idle_exit_ms.into()));
            meanwhile_front::serve(Home::locate()?, ServeOptions { config, listen, idle_exit, check })
                .await
                .map(|()| ExitCode::SUCCESS)
        }
        Own::Call { call } => call::run(connector(agent)?, call).await,
        Own::Events { follow } => gateway::events(&connector(agent)?, follow, json).await,
        Own::Tasks { limit } => ask(&connector(agent)?, Op::Tasks { limit }, json).await,
        Own::Approvals => ask(&in_voice(agent)?, Op::Approvals, json).await,
        Own::Approve { id, always } => {
            let consent = if always { Consent::Always } else { Consent::Once };
            ask(&in_voice(agent)?, answer(id, consent), json).await
        }
        Own::Deny { id } => ask(&in_voice(agent)?, answer(id, Consent::Deny), json).await,
        Own::Rules { action } => rules::run(&in_voice(agent)?, action, json).await,
        Own::Audit { limit } => ask(&in_voice(agent)?, Op::Audit { limit }, json).await,
        Own::Attach { session_id } => attach::run(&in_voice(agent)?, &session_id).await,
        Own::Setup(options) => {
            let connector = connector(None)?;
            setup::run(&connector, &setup::place(&connector, config.clone())?, options, json).await
        }
        Own::Doctor => doctor::run(&connector(agent)?, config.clone(), json).await,
        Own::Ui { port, no_open } => {
            let command = ui::command(&Home::locate()?, agent.as_deref(), config.as_deref(), no_open);
            ui::run(&connector(agent)?, port, command, no_open, json).await
        }
        Own::Status => gateway::status(&connector(agent)?, json).await,
        Own::Stop => gateway::stop(&connector(agent)?, json).await,
        Own::Suspend { drain, force } => service::suspend(&connector(agent)?, drain, force, json).await,
        Own::Resume => service::resume(&connector(agent)?, json).await,
        Own::Restart { deadline, force } => service::restart(&connector(agent)?, deadline, force, json).await,
        Own::Hook { kind } => {
            let agent = agent.unwrap_or_else(|| agent_of(hook::project()));
            match kind {
                None => hook::run(&connector(Some(agent))?).await,
                Some(HookKind::ClaudePermission) => claude_permission::run(&hook::input(), &agent, config),
            }
        }
        Own::Token { action } => token::run(&connector(None)?, action, agent, json).await,
        Own::Node { action } => node::node(|| connector(None), action, json).await,
        Own::Env { action } => node::env(&connector(None)?, action, json).await,
        Own::Worker { sandboxed, folder, .. } => node::finish(meanwhile_hosts::serve_worker(sandboxed, folder).await),
        Own::Bridge { command } => Ok(bridge::run(&command)),
        Own::Completions { shell } => Ok(completions::run(shell)),
        Own::Man => man::run(),
    }
}

/// The agent of an MCP server in this directory, or else in the current one.
fn agent_of(directory: Option<PathBuf>) -> String {
    let directory = directory.or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    AgentId::main_in(&directory).to_string()
}
