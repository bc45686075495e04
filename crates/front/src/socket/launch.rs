//! Starting a gateway for a client that finds none.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use meanwhile_hosts::Home;
use meanwhile_hosts::daemon::{own_binary, start_detached};
use meanwhile_tools::Refusal;
use tokio::time::timeout;

use super::Hello;

/// What a gateway inherits from the client that happens to start it. Commands get their own caller's.
const GATEWAY_VARIABLES: [&str; 6] = ["HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ"];

/// All that it inherits besides: what a wake needs to reach its client, and a sandbox's proxy its hosts.
const WAKE_VARIABLES: [&str; 13] = [
    "CODEX_HOME",
    "CODEX_CA_CERTIFICATE",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

/// With `Delegate`, a command that runs out of memory does not make systemd stop the whole scope.
const IN_A_SCOPE: [&str; 8] = [
    "systemd-run",
    "--user",
    "--scope",
    "--quiet",
    "--collect",
    "--description=meanwhile",
    "--property=Delegate=yes",
    "--",
];

/// After this, the user's systemd counts as stuck.
const SCOPE_TIME: Duration = Duration::from_secs(5);

/// Starts a gateway, and waits until it serves, or has found that another holds the home.
pub(super) async fn launch(home: &Home, hello: &Hello) -> Result<(), Refusal> {
    let failed = |error| Refusal::new(format!("Cannot start a gateway: {error}. Try `meanwhile serve`."));
    let mut serve: Vec<OsString> = vec![own_binary().map_err(failed)?.into(), "serve".into(), "--on-demand".into()];
    serve.extend(hello.config.iter().flat_map(|config| ["--config".into(), config.into()]));
    let command = |words: &[OsString]| {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir("/").env_clear().env("MEANWHILE_HOME", home.path());
        let inherited = GATEWAY_VARIABLES.iter().chain(&WAKE_VARIABLES);
        command.envs(inherited.filter_map(|name| Some((name, hello.caller.var(name)?))));
        command
    };
    if let Some(folder) = systemd_folder(hello) {
        let mut scoped = command(&[&IN_A_SCOPE.map(OsString::from), serve.as_slice()].concat());
        scoped.env("XDG_RUNTIME_DIR", folder);
        if matches!(timeout(SCOPE_TIME, start_detached(scoped)).await, Ok(Ok(()))) {
            return Ok(());
        }
    }
    start_detached(command(&serve)).await.map_err(|error| Refusal::new(format!("The gateway could not start. {error}")))
}

/// The runtime folder of the user's systemd, if there is one and the gateway should leave this client's cgroup.
fn systemd_folder(hello: &Hello) -> Option<PathBuf> {
    // A login's scope outlasts the logout, whereas the user's systemd then stops, with every scope that it made.
    if hello.confinement.as_ref()?.is_deliberate() || meanwhile_proc::is_in_a_login_scope() {
        return None;
    }
    // MCP clients pass on few variables.
    let usual = || format!("/run/user/{}", rustix::process::geteuid().as_raw()).into();
    let folder = hello.caller.var("XDG_RUNTIME_DIR").map_or_else(usual, PathBuf::from);
    folder.join("systemd/private").exists().then_some(folder)
}
