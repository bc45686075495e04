//! What a sandbox needs of the system that it runs on.

use std::fs;

use serde_json::json;

use super::{client_with_script, config, start};
use crate::support::{BINARY, Gateway, Home, Mcp, Place};

#[test]
#[ignore = "needs bubblewrap, maven and man-db"]
fn programs_that_link_into_etc_run() {
    let (_gateway, agent) = start(Place::Bubblewrap, json!({}));
    agent.exec(json!({"command": "mvn -v", "yieldMs": 120_000})).has(json!({"exitCode": 0})).says(&["Apache Maven"]);
    agent.run(r"printf '.TH A 1\n.SH NAME\nhello\n' >a.1; man -l a.1").has(json!({"exitCode": 0})).says(&["hello"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_own_name_resolves() {
    let (_gateway, agent) = start(Place::Bubblewrap, json!({}));
    agent.run("getent hosts $(uname -n)").says(&["127.0.0.1", "sandbox"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_call_from_the_home_runs_if_nothing_is_shared() {
    let (gateway, _) = start(Place::Bubblewrap, json!({"workspaceAccess": "none"}));
    let file = gateway.user.write("file", "");
    for folder in [gateway.user.path(), "/".as_ref()] {
        let agent = Mcp::connect(gateway.command(&["mcp"]).current_dir(folder));
        agent.run(format!("ls -A; test -e {} || pwd", file.display())).printed("/workspace\n");
    }
}

#[test]
fn a_missing_binary_is_named() {
    let home = Home::new();
    home.configure(config(Place::Bubblewrap, json!({})));
    let copy = home.user.path().join("meanwhile");
    crate::support::Program::run(home.program("cp").arg(BINARY).arg(&copy)).exits(0);
    let mut serve = home.program(copy.to_str().unwrap());
    serve.arg("serve");
    let gateway = Gateway::from_command(serve, home);
    fs::remove_file(copy).unwrap();
    let reply = gateway.mcp("boxed").run("true").refused(&["binary", "meanwhile restart"]);
    assert!(!reply.to_string().contains("namespaces"));
}

/// What a stand-in for the engine is told to run, if it describes itself so.
fn arguments_of(engine: &str, info: &str) -> Vec<String> {
    let (gateway, _) = start(Place::Bubblewrap, json!({"backend": engine}));
    let script = format!(r#"case $1 in info) echo '{info}';; run) printf '%s\n' "$@" >~/arguments;; esac"#);
    client_with_script(&gateway, &gateway.user, engine, &script).run("true").refused(&["could not start"]);
    fs::read_to_string(gateway.user.path().join("arguments")).unwrap().lines().map(Into::into).collect()
}

#[test]
fn plain_paths_are_mounted_without_quotes_or_new_labels() {
    let arguments = arguments_of("podman", "");
    let mounts: Vec<_> = arguments.iter().filter(|word| word.starts_with("--mount=")).collect();
    assert!(!mounts.is_empty() && mounts.iter().all(|mount| !mount.contains('"') && !mount.contains("relabel")));
    assert!(arguments.contains(&"--security-opt=label=disable".into()));
}

#[test]
fn under_rootless_docker_the_user_is_its_root() {
    assert!(arguments_of("docker", "[name=seccomp,profile=builtin name=rootless]").contains(&"--user=0:0".into()));
    let own = format!("--user={}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    assert!(arguments_of("docker", "[name=seccomp,profile=builtin]").contains(&own));
}
