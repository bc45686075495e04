//! Reads Codex's protections from the `_meta` of a call.

use std::path::PathBuf;

use meanwhile_policy::Codex;
use serde_json::{Map, Value};

use super::roots::file_path;

/// Codex sends its sandbox's state only to a server that declares this.
pub(super) const CAPABILITY: &str = "codex/sandbox-state-meta";

const CLIENT_NAME: &str = "codex-mcp-client";

/// The modes and the kinds of profile under which Codex itself confines nothing. Any other counts as a restriction.
const UNRESTRICTED: [&str; 4] = ["danger-full-access", "external-sandbox", "disabled", "external"];

/// `None` for any other client.
pub(super) fn read(meta: &Map<String, Value>, client_name: Option<&str>) -> Option<Codex> {
    let field = |key: &str| meta.get(key).unwrap_or(&Value::Null);
    let turn = field("x-codex-turn-metadata");
    let state = field("codex/sandbox-state");
    let described = field(CAPABILITY);
    if [turn, state, described].iter().all(|field| field.is_null()) && client_name != Some(CLIENT_NAME) {
        return None;
    }
    let is_free = |word: &Value| word.as_str().is_some_and(|word| UNRESTRICTED.contains(&word));
    let restricts = |state: &Value| {
        !state.is_null() && !is_free(&state["permissionProfile"]["type"]) && !is_free(&state["sandboxPolicy"]["type"])
    };
    let mode = &turn["sandbox_mode"];
    let program = field("codex/sandbox-launcher")["codexExecutable"].as_str().filter(|path| path.starts_with('/'));
    Some(Codex {
        program: program.map(PathBuf::from),
        directory: state["sandboxCwd"].as_str().and_then(file_path),
        is_restricted: restricts(state) || restricts(described) || !(mode.is_null() || is_free(mode)),
        is_unattended: turn["turn_trigger"] == "exec",
        state: restricts(state).then(|| lasting(state.clone(), program)),
        ..Codex::default()
    })
}

/// The state names its helper by a link to Codex that goes when that Codex exits. Sessions and jobs outlast it.
fn lasting(mut state: Value, program: Option<&str>) -> String {
    if let (Some(helper @ Value::String(_)), Some(program)) = (state.get_mut("codexLinuxSandboxExe"), program) {
        *helper = program.into();
    }
    state.to_string()
}
