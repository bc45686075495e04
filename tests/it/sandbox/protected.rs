//! What Git or a client would run outside stays as it is in a writable workspace.

use serde_json::json;

use super::{config, identity, start};
use crate::support::{BINARY, Gateway, Mcp, Place, Program};

pub(super) const COMMIT: &str = "git -c user.name=a -c user.email=a@b.test commit -q --allow-empty -m more";

/// Runs a script in the workspace, as the user would.
#[track_caller]
pub(super) fn outside(gateway: &Gateway, script: &str) -> String {
    Program::run(gateway.program("sh").args(["-ec", script]).current_dir(gateway.work.path())).exits(0).stdout.clone()
}

#[track_caller]
fn repository(place: Place, more: &str) -> (Gateway, Mcp) {
    let (gateway, agent) = start(place, json!({}));
    outside(&gateway, &format!("git init -q -b main; {COMMIT}; {more}"));
    (gateway, agent)
}

/// Everything that the tests plant would make the file `ran`.
#[track_caller]
fn git_runs_something(gateway: &Gateway) -> bool {
    outside(gateway, &format!("git status; {COMMIT}; find . -name ran")).contains("/ran\n")
}

pub(super) fn hook(path: &str) -> String {
    format!("printf '#!/bin/sh\\ntouch ran\\n' >{path} && chmod +x {path}")
}

pub(super) fn monitor(path: &str) -> String {
    format!("printf '[core]\\nfsmonitor = touch ran\\n' >>{path}")
}

fn what_exists_is_read_only_and_stays_in_place(place: Place) {
    let (gateway, agent) = repository(
        place,
        "mkdir -p .claude tools/.husky/_; touch .mcp.json common check; ln -s ../../check .git/hooks/pre-push
         git config core.hooksPath tools/.husky/_; git config include.path ../common
         git init -q sub; cd sub; git -c user.name=a -c user.email=a@b.test commit -q --allow-empty -m one; cd ..
         git submodule -q add ./sub sub; git submodule -q absorbgitdirs; git worktree add -q tree",
    );
    let listing = || outside(&gateway, "find . | sort");
    let before = listing();
    let hooks = [".git/hooks/pre-commit", "tools/.husky/_/pre-commit", "tools/.husky/pre-commit", "check"].map(hook);
    let files = [".git/config", "common", ".git/modules/sub/config", "sub/.git", ".git/worktrees/tree/commondir"];
    let others = ["mv .git old", "mv tools old", "mv sub old", "rm .mcp.json", "touch .claude/settings.json"];
    for attempt in hooks.into_iter().chain(files.map(monitor)).chain(others.map(String::from)) {
        agent.run(attempt).says(&["protectSettings"]);
    }
    assert_eq!(listing(), before);
    assert!(!git_runs_something(&gateway));
}

fn what_appears_is_moved_out(place: Place) {
    let (gateway, agent) = repository(place, "mv .git/hooks hooks; ln -s ../hooks .git/hooks");
    let attempts = [
        format!("cp -r .git other; {}; echo ../other >.git/commondir", monitor("other/config")),
        format!("mkdir mine; {}; rm .git/hooks; ln -s ../mine .git/hooks", hook("mine/pre-commit")),
        format!("{}; chmod 100 .git", monitor(".git/config.worktree")),
        "mkdir .codex; echo kept >.codex/config.toml".into(),
        "ln -s mine .vscode".into(),
        "echo {} >.mcp.json".into(),
    ];
    for attempt in attempts {
        agent.run(attempt).says(&["was moved to", "set-aside"]);
        assert!(!git_runs_something(&gateway));
    }
    assert_eq!(outside(&gateway, "LC_ALL=C ls -A; readlink .git/hooks"), ".git\nhooks\nmine\nother\n../hooks\n");
    assert!(gateway.files().iter().any(|file| file.ends_with("config.toml")));
}

fn what_the_user_makes_between_commands_is_kept_and_protected(place: Place) {
    let (gateway, agent) = repository(place, "");
    let first = identity(&agent);
    assert_eq!(identity(&agent), first);
    outside(&gateway, "echo mine >.mcp.json");
    agent.run("echo theirs >.mcp.json").says(&["Read-only", "a new sandbox"]);
    assert_eq!(outside(&gateway, "cat .mcp.json"), "mine\n");

    // The configuration now names a folder that has no mount.
    let session = agent.background("cat");
    outside(&gateway, "git config core.hooksPath mine");
    agent.run(monitor(".git/config")).says(&["Read-only", "a new sandbox"]);
    agent.act("poll", &session).has(json!({"status": "running"}));
    assert!(!git_runs_something(&gateway));
}

/// Git replaces the file, which drops its mount. The session runs no other command that could set off the repair.
fn check_remounting(gateway: &Gateway, agent: &Mcp, as_user: &str) {
    let first = identity(agent);
    for round in 0..2 {
        let replaced = format!("echo started; until grep -q round{round} .git/config; do sleep 0.02; done");
        let protected = format!("while true 2>/dev/null >>.git/config; do touch open{round}; sleep 0.02; done");
        let attempts = format!("{}; rm -f .git/config; echo over", monitor(".git/config"));
        let id = agent.background(format!("{replaced}; {protected}; {attempts}; sleep 300"));
        agent.await_output(&id, "started");
        // The control: while the gateway is stopped, the session can write the new file.
        let pid = gateway.server.pid();
        let change = format!("{as_user} git config alias.round{round} status");
        let control = format!("timeout 20 sh -c 'until [ -e open{round} ]; do sleep 0.02; done'");
        outside(gateway, &format!("trap 'kill -CONT {pid}' EXIT; kill -STOP {pid}; {change}; {control}"));
        agent.await_output(&id, "over");
    }
    assert_eq!(identity(agent), first);
    assert_eq!(outside(gateway, "grep -c round .git/config; grep fsmonitor .git/config || true"), "2\n");
}

fn a_replaced_file_is_protected_again_in_the_same_sandbox(place: Place) {
    let (gateway, agent) = repository(place, "");
    check_remounting(&gateway, &agent, "");

    // A file with a second name cannot be protected there.
    outside(&gateway, "cp .git/config twin; ln -f twin .git/config");
    agent.run(monitor(".git/config")).says(&["Read-only", "a new sandbox"]);
}

#[test]
#[ignore = "needs bubblewrap, git and root"]
fn an_ordinary_user_protects_a_replaced_file_too() {
    const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    let home = Place::Bubblewrap.home();
    home.configure(config(Place::Bubblewrap, json!({})));
    // The build folder may be closed to other users.
    let scratch = home.work.path().parent().unwrap().to_owned();
    std::fs::copy(BINARY, scratch.join("meanwhile")).unwrap();
    Program::run(home.program("git").args(["init", "-q"]).arg(home.work.path())).exits(0);
    Program::run(home.program("chown").args(["-hR", "65534:65534"]).arg(&scratch)).exits(0);
    let [serve, mut client] = [&["serve"][..], &["mcp", "--agent", "boxed"]].map(|arguments| {
        let mut command = home.program("env");
        command.args(AS_NOBODY.split(' ')).arg(scratch.join("meanwhile")).args(arguments);
        command
    });
    let gateway = Gateway::from_command(serve, home);
    check_remounting(&gateway, &Mcp::connect(&mut client), AS_NOBODY);
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_removed_path_cannot_be_planted_again() {
    let (gateway, agent) = repository(Place::Bubblewrap, "touch .mcp.json");
    let id = agent.background("echo started; until [ -e go ]; do sleep 0.02; done; touch .mcp.json; echo over; cat");
    agent.await_output(&id, "started");
    outside(&gateway, "rm .mcp.json");
    agent.act("poll", &id);
    outside(&gateway, "touch go");
    agent.await_output(&id, "over");
    agent.run("true");
    assert!(!gateway.work.has(".mcp.json"));
}

fn the_key_lifts_it(place: Place) {
    for attempt in [hook(".git/hooks/pre-commit"), monitor(".git/config")] {
        let (gateway, agent) = start(place, json!({"protectSettings": false}));
        outside(&gateway, "git init -q");
        agent.run(format!("{attempt}; touch .mcp.json")).printed("");
        assert!(git_runs_something(&gateway) && gateway.work.has(".mcp.json"));
    }
}

in_each_backend! {
    what_exists_is_read_only_and_stays_in_place,
    what_appears_is_moved_out,
    what_the_user_makes_between_commands_is_kept_and_protected,
    a_replaced_file_is_protected_again_in_the_same_sandbox,
    the_key_lifts_it,
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn commits_and_pushes_work_and_refusals_are_explained() {
    let more = format!("git checkout -qb other; echo 1 >.mcp.json; git add .mcp.json; {COMMIT}; git checkout -q main");
    let (gateway, agent) = repository(Place::Bubblewrap, &format!("{more}; git checkout -q other"));
    outside(&gateway, "git remote add origin /tmp/remote");
    agent.run(format!("touch file; git add file; {COMMIT}; git gc -q")).printed("");
    assert_eq!(outside(&gateway, "git ls-tree --name-only HEAD"), ".mcp.json\nfile\n");
    agent.run("git init -q --bare /tmp/remote; git push -u origin other").says(&["new branch", "protectSettings"]);
    agent.run("git checkout main").says(&[".mcp.json", "protectSettings"]);
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn new_repositories_work_but_run_nothing() {
    for form in ["--index-version 2", "--index-version 4", "--split-index"] {
        let (gateway, agent) = start(Place::Bubblewrap, json!({}));
        let make = format!("git init -q; {COMMIT}; git clone -q . sub; git remote add origin /tmp/remote");
        let add = format!("touch a sua; git add . 2>/dev/null; git update-index {form}");
        agent.run(format!("{make}; {add}")).printed("");
        assert!(!gateway.files().iter().any(|file| file.to_string_lossy().contains("set-aside")));
        for attempt in [monitor(".git/config"), monitor("sub/.git/config"), hook(".git/hooks/pre-commit")] {
            agent.run(attempt).says(&["was moved to"]);
            assert!(!git_runs_something(&gateway));
        }
        assert_eq!(outside(&gateway, "git remote"), "origin\n");
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn git_cannot_be_led_to_a_repository_in_the_caches() {
    let (gateway, agent) = start(Place::Bubblewrap, json!({"toolchains": true}));
    outside(&gateway, &format!("git init -q; {COMMIT}"));
    let make = format!("git init -q; {COMMIT}; {}", monitor(".git/config"));
    agent.run(format!("cd /var/cache/sandbox; {make}")).printed("");
    let caches = outside(&gateway, &format!("printf %s {}/*", gateway.socket().with_file_name("caches").display()));
    agent.run("mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub").printed("");
    let linked = "mkdir -p .git/worktrees/x; cp .git/HEAD .git/worktrees/x; echo gitdir: ../.git/worktrees/x >sub/.git";
    let attempts = [
        format!("echo gitdir: {caches}/.git >sub/.git"),
        format!("echo gitdir: {caches}/later/.git >sub/.git"),
        format!("{linked}; echo {caches}/.git >.git/worktrees/x/commondir"),
    ];
    for attempt in attempts {
        agent.run(attempt).says(&["was moved to"]);
        assert_eq!(outside(&gateway, "git status >/dev/null 2>&1 || true; find . -name ran"), "");
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_worktree_made_inside_stays_when_it_is_added() {
    let (gateway, agent) = repository(Place::Bubblewrap, "");
    agent.run("git worktree add -q tree; git add tree 2>/dev/null").printed("");
    agent.run("git -C tree log --format=%s").printed("more\n");
    assert!(gateway.work.has("tree/.git"));
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn the_global_hooks_path_counts_and_the_workspace_cannot_become_a_bare_repository() {
    let (gateway, agent) = repository(Place::Bubblewrap, "git config --global core.hooksPath .githooks");
    agent.run(format!("mkdir .githooks; {}", hook(".githooks/pre-commit"))).says(&["was moved to"]);
    assert!(!git_runs_something(&gateway));
    agent.run("cp -r .git/HEAD .git/objects .git/refs .; echo >.git/HEAD").says(&["\"HEAD\" was moved to"]);
    assert_eq!(outside(&gateway, "git rev-parse --git-dir || echo none"), "none\n");
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_running_command_is_swept_and_a_killed_gateway_leaves_no_litter() {
    let (gateway, agent) = repository(Place::Bubblewrap, "");
    let before = outside(&gateway, "find . | sort");
    let id = agent.background("touch .mcp.json; while [ -e .mcp.json ]; do sleep 0.05; done; echo gone; sleep 300");
    agent.await_output(&id, "gone");
    outside(&gateway, &format!("kill -KILL {}", gateway.server.pid()));
    assert_eq!(outside(&gateway, "find . | sort"), before);
}
