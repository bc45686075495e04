//! The tools that an agent is offered, and what it is told about them as a whole.

use std::path::Path;

use meanwhile_policy::{Backend, Policy, may_use};
use meanwhile_session::SYSTEM_PATH;
use meanwhile_tools::words::label;
use meanwhile_tools::{EXEC, HostKind, PROCESS, Refusal, RefusalKind, Tool};
use serde_json::{Map, Value, json};

use crate::cron::CRON;

/// Every tool that the gateway serves.
pub static TOOLS: [&Tool; 3] = [&EXEC, &PROCESS, &CRON];

const INSTRUCTIONS: &str = "meanwhile is your shell. exec runs a command; one that takes long or needs input keeps \
    running as a session, which process reads, feeds, waits on and stops. Start work once, and never sleep or poll in \
    a loop: process wait blocks until there is something to see. Events about sessions arrive with your next result.";

const EXEC_ALONE: &str = "Run a shell command to its end, and get its output and exit code. It cannot be sent input, \
    and whatever it leaves running is stopped. Each call is a new shell: state keeps cd and exports.";

/// What `exec` ignores for an agent without `process`.
const SESSION_FIELDS: [&str; 7] = ["yieldMs", "background", "keepStdin", "until", "pattern", "port", "quietMs"];

/// What `exec` has only for an agent that can use a node.
const NODE_FIELDS: [&str; 1] = ["sync"];

/// Each hidden tool, with the key that hides it.
pub fn hidden_tools(policy: &Policy) -> Map<String, Value> {
    TOOLS.iter().filter_map(|tool| Some((tool.name.into(), policy.hidden_by(tool.name)?.into()))).collect()
}

/// What a model is told about a tool. It names no hidden one.
pub fn description(tool: &Tool, hidden: &Map<String, Value>) -> String {
    if tool.name != EXEC.name {
        return tool.description.into();
    }
    let exec = if hidden.contains_key(PROCESS.name) { EXEC_ALONE } else { tool.description };
    format!("{exec}{}", if hidden.contains_key(CRON.name) { "" } else { " Use cron for later." })
}

/// The definitions of the tools that an agent has, or with no policy of all, as `tools`, and their `instructions`.
///
/// What is of use only with a node or a sandbox is left out for an agent with none. It still works, since a client may
/// have listed the tools before a node was paired.
pub fn catalogue(policy: Option<&Policy>, has_nodes: bool) -> Map<String, Value> {
    let hidden = &policy.map(hidden_tools).unwrap_or_default();
    let shell = policy.and_then(other_shell);
    let has_node = has_nodes && policy.is_none_or(|policy| may_use(policy, HostKind::Node));
    let has_sandbox = policy.is_some_and(|policy| policy.sandbox().is_some());
    let define = |tool: &&Tool| {
        let mut schema = tool.schema();
        let mut description = description(tool, hidden);
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            if tool.name == EXEC.name {
                fields
                    .retain(|name, _| !(hidden.contains_key(PROCESS.name) && SESSION_FIELDS.contains(&name.as_str())));
                fields.retain(|name, _| has_node || !NODE_FIELDS.contains(&name.as_str()));
            } else if tool.name == PROCESS.name && !has_node && !has_sandbox {
                leave_out_action("forward", fields, &mut description);
            }
        }
        description.extend(shell.iter().filter(|_| tool.name == EXEC.name).map(|it| format!(" The shell is {it}.")));
        json!({"name": tool.name, "description": description, "inputSchema": schema})
    };
    let tools: Vec<_> = TOOLS.iter().filter(|tool| !hidden.contains_key(tool.name)).map(define).collect();
    let mut instructions = INSTRUCTIONS.to_owned();
    for (tool, key) in hidden {
        let key = key.as_str().unwrap_or_default();
        instructions += &format!(" The tool {tool} is hidden by {key} in meanwhile's configuration.");
    }
    Map::from_iter([("tools".into(), tools.into()), ("instructions".into(), instructions.into())])
}

/// Takes an action out of a definition, in whose description it has a line of its own.
fn leave_out_action(action: &str, fields: &mut Map<String, Value>, description: &mut String) {
    if let Some(Value::Array(actions)) = fields.get_mut("action").and_then(|field| field.get_mut("enum")) {
        actions.retain(|name| name != action);
    }
    *description = description.split_inclusive('\n').filter(|line| !line.starts_with(action)).collect();
}

/// The agent's shell, unless that is sure to be bash. What an image holds is not known before it runs.
fn other_shell(policy: &Policy) -> Option<String> {
    let has_bash = || {
        let mut folders = SYSTEM_PATH.split(':').chain(["/run/current-system/sw/bin"]);
        folders.any(|folder| Path::new(folder).join("bash").exists())
    };
    match policy.agent.settings(|_| None).0.shell {
        Some(shell) => Some(shell.file_name()?.to_string_lossy().into_owned()).filter(|name| name != "bash"),
        None if policy.sandbox().is_some_and(|sandbox| sandbox.backend != Backend::Bubblewrap) => {
            Some("sh, unless the image has bash".into())
        }
        None => (!has_bash()).then(|| "sh".into()),
    }
}

/// The refusal of a name that is not among [`TOOLS`].
pub fn unknown_tool(name: &str) -> Refusal {
    let names = TOOLS.map(|tool| tool.name).join(", ");
    Refusal::of(RefusalKind::NotFound, format!("Unknown tool {:?}. The tools are {names}.", label(name, 60)))
}
