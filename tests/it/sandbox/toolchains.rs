//! `toolchains`: the user's installations show, and nothing else of the home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::{config, serve, start};
use crate::support::{Gateway, Mcp, Place, Program};

const SECRET: &str = "hunter2";

fn gateway() -> Gateway {
    serve(Place::Bubblewrap, config(Place::Bubblewrap, json!({"toolchains": true})))
}

/// A client with a bare environment, whose user has this `.bashrc`.
fn client(gateway: &Gateway, bashrc: &str) -> Mcp {
    gateway.user.write(".bashrc", format!("export API_TOKEN={SECRET}\n{bashrc}\n"));
    Mcp::connect(gateway.command(&["mcp"]).env("PATH", "/usr/bin:/bin"))
}

fn place(gateway: &Gateway, name: &str) -> PathBuf {
    let path = gateway.user.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

fn secrets(gateway: &Gateway, names: &[&str]) {
    names.iter().for_each(|name| fs::write(place(gateway, name), SECRET).unwrap());
}

/// It prints its own name.
fn program(gateway: &Gateway, name: &str) -> PathBuf {
    let path = place(gateway, name);
    fs::write(&path, "#!/bin/sh\necho ${0##*/}\n").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// With the control that the same search finds them outside.
#[track_caller]
fn assert_no_secret(gateway: &Gateway, agent: &Mcp) {
    let search = format!("env | grep {SECRET}; grep -Rls {SECRET} {}; true", gateway.user.path().display());
    agent.run(&search).printed("").has(json!({"host": "sandbox"}));
    assert!(gateway.mcp(super::FREE).run(&search).output().contains(".ssh/id"));
}

fn said_by(program: &str, arguments: &[&str]) -> String {
    Program::run(Command::new(program).args(arguments)).exits(0).stdout.trim().to_owned()
}

#[test]
#[ignore = "needs bubblewrap, rustup and python3"]
fn cargo_and_a_virtual_environment_build_while_credentials_stay_unreadable() {
    let gateway = gateway();
    secrets(&gateway, &[".cargo/credentials.toml", ".cargo/config.toml", ".ssh/id"]);
    fs::copy(said_by("sh", &["-c", "command -v rustup"]), place(&gateway, ".cargo/bin/rustup")).unwrap();
    for name in ["cargo", "rustc"] {
        symlink("rustup", place(&gateway, &format!(".cargo/bin/{name}"))).unwrap();
    }
    let work = gateway.work.path().display();
    said_by("python3", &["-m", "venv", "--without-pip", &format!("{work}/.venv")]);
    let python = said_by("python3", &["-c", "import sys; print(sys.base_prefix)"]);
    let toolchain = said_by("rustup", &["show", "active-toolchain"]);
    let bashrc = format!(
        "export RUSTUP_HOME={} RUSTUP_TOOLCHAIN={} PATH=~/.cargo/bin:{python}/bin:$PATH",
        said_by("rustup", &["show", "home"]),
        toolchain.split(' ').next().unwrap(),
    );
    let agent = client(&gateway, &bashrc);
    let build = "cargo new -q --vcs none hello && cd hello && cargo run -q --offline";
    agent.exec(json!({"command": build, "yieldMs": 120_000})).printed("Hello, world!\n");
    let build =
        "echo >m.py; . .venv/bin/activate; python -m compileall -q m.py && python -c 'import sys; print(sys.prefix)'";
    agent.run(build).printed(&format!("{work}/.venv\n"));
    assert_no_secret(&gateway, &agent);
    agent.run("test -w $RUSTUP_HOME/toolchains || test -w $(command -v cargo)").has(json!({"exitCode": 1}));
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_kind_of_installation_shows_without_its_settings() {
    let gateway = gateway();
    let user = gateway.user.path();
    for name in [".nvm/versions/node/v1/bin/a", ".pyenv/shims/b", "conda/condabin/c", "bin/g"] {
        program(&gateway, name);
    }
    program(&gateway, ".sdkman/candidates/maven/3/bin/d");
    symlink("3", place(&gateway, ".sdkman/candidates/maven/current")).unwrap();
    symlink(program(&gateway, ".local/share/uv/tools/e/bin/e"), place(&gateway, ".local/bin/e")).unwrap();
    symlink(program(&gateway, ".local/share/uv/python/3/bin/f"), gateway.work.path().join("f")).unwrap();
    for mark in [".nvm/versions/node/v1/include/node", ".local/share/uv/tools/e/pyvenv.cfg"] {
        fs::write(place(&gateway, mark), "").unwrap();
    }
    secrets(&gateway, &[".ssh/id", ".npmrc", ".nvm/versions/node/v1/etc/npmrc", ".pyenv/versions/3/pip.conf"]);
    secrets(&gateway, &["conda/.condarc", "conda/conda-meta/history", ".sdkman/candidates/maven/3/conf/settings.xml"]);
    secrets(&gateway, &[".local/share/keyrings/login", "bin/.env", ".pyenv/versions/3/conf/settings.xml"]);
    symlink(user.join(".ssh/id"), place(&gateway, ".local/bin/key")).unwrap();
    symlink(user.join(".ssh"), place(&gateway, "conda/share")).unwrap();

    let path = "~/.nvm/versions/node/v1/bin:~/.pyenv/shims:~/conda/condabin:~/.sdkman/candidates/maven/current/bin";
    let agent = client(&gateway, &format!("PATH={path}:~/.local/bin:~/bin:~:~/.ssh:/:$PATH"));
    agent.run("a; b; c; d; e; ./f; g").printed("a\nb\nc\nd\ne\nf\ng\n");
    agent.run("cat $PYENV_ROOT/versions/3/conf/settings.xml").printed("<settings/>\n");
    assert_no_secret(&gateway, &agent);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_installation_through_pyenvs_shims_does_not_fail_at_its_rehash() {
    let gateway = gateway();
    fs::create_dir(place(&gateway, ".pyenv/versions")).unwrap();
    let rehash = program(&gateway, ".pyenv/libexec/pyenv-rehash");
    fs::write(&rehash, "#!/bin/sh\necho rehashing; touch ${0%/*}/../shims/new\n").unwrap();
    fs::write(program(&gateway, ".pyenv/shims/pip"), format!("#!/bin/sh\necho installed; {}\n", rehash.display()))
        .unwrap();
    client(&gateway, "PATH=~/.pyenv/shims:$PATH").run("pip").printed("installed\n").has(json!({"exitCode": 0}));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_in_the_workspace_shows_nothing() {
    let gateway = gateway();
    let tool = program(&gateway, "private/bin/tool");
    symlink(tool.parent().unwrap(), gateway.work.path().join("bin")).unwrap();
    symlink(gateway.work.path().join("bin"), place(&gateway, "bin")).unwrap();
    let look = format!("test -e {}", tool.display());
    let planted = format!("PATH={}/bin:~/bin:$PATH", gateway.work.path().display());
    client(&gateway, &planted).run(&look).has(json!({"exitCode": 1}));
    client(&gateway, "PATH=~/private/bin:$PATH").run(&look).has(json!({"exitCode": 0}));
}

#[test]
#[ignore = "needs bubblewrap"]
fn caches_outlast_a_sandbox_and_are_its_agents_own() {
    let gateway = gateway();
    gateway.mcp("one").run("mkdir -p $CARGO_HOME; touch $CARGO_HOME/crate /tmp/old").printed("");
    gateway.configure(config(Place::Bubblewrap, json!({"toolchains": true, "prune": {"idleHours": 1}})));
    gateway.mcp("one").run("test -e /tmp/old || ls $CARGO_HOME").printed("crate\n");
    gateway.mcp("two").run("test -e $CARGO_HOME/crate").has(json!({"exitCode": 1}));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_bind_in_the_workspace_moves_with_it() {
    let gateway = gateway();
    let bind = format!("{}:/workspace/kept:ro", gateway.work.subfolder("kept").path().display());
    gateway.configure(config(Place::Bubblewrap, json!({"toolchains": true, "docker": {"binds": [bind]}})));
    let agent = gateway.mcp("boxed");
    assert_eq!(Path::new(agent.run("pwd").output().trim()), gateway.work.path());
    agent.run("touch kept/file").says(&["Read-only"]);
}

#[test]
fn a_container_refuses_them() {
    let (_gateway, agent) = start(Place::Bubblewrap, json!({"toolchains": true, "backend": "podman"}));
    agent.run("true").refused(&["sandbox.toolchains", "image", "bubblewrap"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn setup_turns_the_sandbox_on_and_takes_that_back() {
    let before = "{\n  // Mine.\n  agents: { defaults: { sandbox: { mode: \"off\" } } },\n}\n";
    let gateway = Gateway::with(before);
    let text = || fs::read_to_string(gateway.path.join("config.json5")).unwrap();
    assert!(gateway.cli(&["setup", "--sandbox", "--dry-run"]).exits(0).stdout.contains("askForDomains = true"));
    assert_eq!(text(), before);

    assert!(gateway.cli(&["setup", "--sandbox"]).exits(0).stdout.contains("a command ran"));
    assert!(text().contains("// Mine."));
    gateway.mcp("main").run("touch $PWD/made").has(json!({"host": "sandbox", "exitCode": 0}));
    assert!(gateway.work.has("made"));
    assert!(gateway.cli(&["setup", "--sandbox"]).exits(0).stdout.contains("nothing to change"));

    for undo in [&["setup", "--undo"][..], &["setup", "--sandbox", "--undo"]] {
        gateway.cli(&["setup", "--sandbox"]).exits(0);
        gateway.cli(undo).exits(0);
        assert!(text().contains("// Mine.") && !text().contains("toolchains"));
        gateway.mcp("main").run("true").has(json!({"host": "gateway"}));
    }
}
