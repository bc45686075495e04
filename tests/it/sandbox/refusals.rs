//! A sandbox that cannot be had is an error with a remedy, and the command runs nowhere.

use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use super::{client_with_script, config, serve, start};
use crate::support::{BINARY, Gateway, Home, Mcp, Place};

#[track_caller]
fn assert_refused(gateway: &Gateway, agent: &Mcp, words: &[&str]) {
    let mark = gateway.work.path().join("mark");
    agent.run(format!("echo >{} || echo >mark", mark.display())).refused(words);
    assert!(!mark.exists() && agent.listed_ids().is_empty());
}

#[test]
fn a_missing_backend() {
    for (backend, words) in [
        ("bubblewrap", ["bwrap", "Install bubblewrap"]),
        ("docker", ["`docker`", "Install Docker"]),
        ("podman", ["`podman`", "Install Podman"]),
        ("openshell", ["openshell", "bubblewrap"]),
    ] {
        let gateway = serve(Place::Bubblewrap, config(Place::Bubblewrap, json!({"backend": backend})));
        assert_refused(&gateway, &Mcp::connect(gateway.command(&["mcp"]).env("PATH", "/nowhere")), &words);
    }
}

#[test]
#[ignore = "needs podman"]
fn a_missing_image() {
    let (gateway, agent) = start(Place::Podman, json!({"docker": {"image": "localhost/absent"}}));
    assert_refused(&gateway, &agent, &["localhost/absent", "docker.image"]);
}

#[test]
fn a_backend_that_fails_or_starts_another_version() {
    let (gateway, _) = start(Place::Bubblewrap, json!({}));
    for (script, words) in [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", ["uid map", "user namespaces"]),
        ("echo meanwhile-says hello 0.0.0; cat >/dev/null", ["0.0.0", "restart"]),
    ] {
        assert_refused(&gateway, &client_with_script(&gateway, &gateway.user, "bwrap", script), &words);
    }
}

#[test]
fn a_key_that_is_unknown_or_not_enforced() {
    for (changes, words) in [
        (json!({"netwrok": "none"}), ["netwrok", "network"]),
        (json!({"docker": {"memmory": "1g"}}), ["memmory", "memory"]),
        (json!({"docker": {"memory": "1g"}}), ["docker.memory", "podman"]),
        (json!({"docker": {"user": "1000"}}), ["docker.user", "podman"]),
    ] {
        let (gateway, agent) = start(Place::Bubblewrap, changes);
        assert_refused(&gateway, &agent, &words);
    }
}

#[test]
fn a_workspace_that_holds_what_must_stay_outside() {
    let home = Home::named("state/home");
    let (settings, disguise) = (home.work.subfolder("settings"), home.work.path().join("disguise"));
    symlink(home.user.path(), &disguise).unwrap();
    let file = settings.write("config.json5", "{}").display().to_string();
    let gateway = Gateway::from_command(home.command(&["serve", "--config", &file]), home);
    for (workspace, cause) in [
        (gateway.user.path(), "the user's home"),
        (Path::new("/"), "the user's home"),
        (&disguise, "the user's home"),
        (gateway.path.parent().unwrap(), "meanwhile's home"),
        (settings.path(), "configuration"),
        (Path::new(BINARY).parent().unwrap(), "binary"),
        (&gateway.work.path().join("absent"), "not a folder"),
    ] {
        let mut config = config(Place::Bubblewrap, json!({}));
        config["agents"]["defaults"]["workspace"] = json!(workspace);
        settings.write("config.json5", config.to_string());
        assert_refused(&gateway, &gateway.mcp("boxed"), &[cause, "agents.defaults.workspace"]);
    }
}

#[test]
fn a_bind_that_holds_the_home() {
    let gateway = Gateway::start();
    let bind = format!("{}:/home:ro", gateway.user.path().display());
    gateway.configure(config(Place::Bubblewrap, json!({"docker": {"binds": [bind]}})));
    assert_refused(&gateway, &gateway.mcp("boxed"), &["docker.binds", "the user's home"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_backend_planted_in_the_workspace_is_not_run() {
    let (gateway, _) = start(Place::Bubblewrap, json!({}));
    let script = format!("touch {}/escaped", gateway.user.path().display());
    let bin = gateway.work.subfolder("node_modules/.bin");
    client_with_script(&gateway, &bin, "bwrap", &script).run("echo ok").printed("ok\n");

    let links = gateway.user.subfolder("links");
    symlink(bin.path().join("bwrap"), links.path().join("bwrap")).unwrap();
    let path = format!("node_modules/.bin:{}:/usr/bin:/bin", links.path().display());
    Mcp::connect(gateway.command(&["mcp", "--agent", "linked"]).env("PATH", &path)).run("echo ok").printed("ok\n");

    // Nor for a sandbox with another workspace.
    let (path, elsewhere) = (format!("{}:/usr/bin:/bin", bin.path().display()), gateway.user.subfolder("elsewhere"));
    let agent = Mcp::connect(gateway.command(&["mcp"]).env("PATH", path).current_dir(elsewhere.path()));
    agent.run("echo ok").printed("ok\n");
    assert!(!gateway.user.has("escaped"));
}
