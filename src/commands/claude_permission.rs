//! `hook claude-permission`: Claude Code's PreToolUse hook. It has a call treated as Claude Code's own shell would be.
//!
//! It only chooses whether Claude Code shows its dialog. The gateway enforces the deny and ask rules, hook or no hook.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use meanwhile_hosts::Home;
use meanwhile_policy::{AgentId, ClaudeCode, ConfigFile, Permission, Policy, Subject};
use meanwhile_session::Caller;
use meanwhile_tools::{Action, ExecRequest, HostKind, ProcessRequest, Refusal};
use serde_json::{Value, json};

use super::Outcome;
use crate::print;

/// In these, Claude Code decides by itself on what no rule covers.
const UNATTENDED_MODES: [&str; 2] = ["bypassPermissions", "auto"];

pub fn run(input: &Value, agent: &str, config: Option<PathBuf>) -> Outcome {
    let Some(tool) = input["tool_name"].as_str().and_then(our_tool) else { return Ok(ExitCode::SUCCESS) };
    let mode = input["permission_mode"].as_str().unwrap_or_default();
    let arguments = &input["tool_input"];
    let permission = match tool {
        "exec" => of_exec(arguments, mode == "plan"),
        "process" => Ok(of_process(arguments)),
        "cron" => Ok(of_cron(arguments)),
        _ => Ok(Permission::Unlisted),
    };
    let is_followed = is_followed(agent, config);
    let (decision, reason) = match permission {
        Ok(Permission::Allowed) => ("allow", "It only reads, or your Bash rules allow it.".into()),
        Ok(Permission::Denied(reason)) if is_followed => ("deny", reason),
        // The gateway cannot know what was said in a dialog, so it asks in any case. Its question is then the only one.
        Ok(Permission::Asked(reason)) if is_followed => ("allow", format!("meanwhile will ask: {reason}")),
        Ok(Permission::Asked(reason) | Permission::Denied(reason)) => ("ask", reason),
        Ok(Permission::Unlisted) if UNATTENDED_MODES.contains(&mode) => return Ok(ExitCode::SUCCESS),
        Ok(Permission::Unlisted) => ("ask", "No Bash rule of yours allows this.".into()),
        Err(refusal) => ("ask", refusal.to_string()),
    };
    let output =
        json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason});
    print::lines(&json!({"hookSpecificOutput": output}).to_string());
    Ok(ExitCode::SUCCESS)
}

/// A hook with a wide matcher must not allow the tools of another server.
fn our_tool(name: &str) -> Option<&str> {
    name.strip_prefix("mcp__meanwhile__").or(name.strip_prefix("mcp__plugin_meanwhile_meanwhile__"))
}

fn of_exec(arguments: &Value, is_planning: bool) -> Result<Permission, Refusal> {
    let request = ExecRequest::from_json(arguments.clone())?;
    let caller = Caller::current();
    let settings = ClaudeCode::of(&caller);
    let project = settings.project.as_deref().and_then(|project| project.canonicalize().ok()).unwrap_or_default();
    let workdir = project.join(caller.expand(Path::new(request.workdir.as_deref().unwrap_or("."))));
    let subject = Subject {
        command: &request.command,
        caller_dir: Some(&project),
        // A state may have moved anywhere, and a path that starts with `~` stands for a directory that is not known.
        workdir: Some(if request.state.is_some() { Path::new("~") } else { &workdir }),
        env: &request.env,
        is_local: true,
        stored: &[],
    };
    let is_in_project = workdir.canonicalize().is_ok_and(|real| real.starts_with(&project));
    let is_elsewhere =
        !is_in_project || request.elevated || request.sync || request.node.is_some() || request.host == HostKind::Node;
    Ok(match settings.permission(&subject, is_planning)? {
        Permission::Allowed if is_elsewhere => Permission::Unlisted,
        // What it covers depends on the directory, which the gateway may know better.
        Permission::Asked(_) if request.state.is_some() || is_elsewhere => Permission::Unlisted,
        permission => permission,
    })
}

/// Input can make an allowed program do anything, and a forward opens a port of this machine.
fn of_process(arguments: &Value) -> Permission {
    match ProcessRequest::from_json(arguments.clone()).map(|request| request.action) {
        Ok(Action::Send(..) | Action::Forward(_)) | Err(_) => Permission::Unlisted,
        Ok(_) => Permission::Allowed,
    }
}

/// No Bash rule speaks for a command that outlasts the conversation.
fn of_cron(arguments: &Value) -> Permission {
    match arguments["action"].as_str() {
        Some("list" | "runs") => Permission::Allowed,
        // A job has either a text or a command.
        Some("add")
            if arguments["text"].as_str().is_some_and(|text| !text.trim().is_empty()) && !has_command(arguments) =>
        {
            Permission::Allowed
        }
        _ => Permission::Unlisted,
    }
}

fn has_command(arguments: &Value) -> bool {
    ["command", "cmd"].iter().any(|name| arguments.get(name).is_some())
}

/// Whether the gateway applies Claude Code's rules to this agent.
fn is_followed(agent: &str, config: Option<PathBuf>) -> bool {
    let follows = || {
        let file = ConfigFile::open(config.or_else(|| Some(Home::locate().ok()?.config()))?, false).ok()?;
        Some(Policy::of(&file, &AgentId::checked(agent).ok()?).agent.follows_client())
    };
    follows().unwrap_or(false)
}
