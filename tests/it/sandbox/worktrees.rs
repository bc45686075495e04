//! A workspace that is a linked worktree or a submodule, whose repository lies outside it.

use serde_json::{Value, json};

use super::protected::{COMMIT, hook, monitor, outside};
use super::{config, identity, serve};
use crate::support::{Gateway, Mcp, Place};

/// The repository `main`, with the submodule `main/sub` and the worktrees `tree` and `sibling`.
fn scene(place: Place, changes: Value) -> Gateway {
    let gateway = serve(place, config(place, changes));
    let script = format!(
        "git init -q main; cd main; echo secret >untracked; git init -q sub; (cd sub; {COMMIT})
         git submodule -q add ./sub sub; git submodule -q absorbgitdirs; {COMMIT}
         git worktree add -q ../tree; git worktree add -q ../sibling"
    );
    outside(&gateway, &script);
    gateway
}

fn agent_in(gateway: &Gateway, folder: &str) -> Mcp {
    Mcp::connect(gateway.command(&["mcp", "--agent", "boxed"]).current_dir(gateway.work.path().join(folder)))
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn git_works_there_and_spares_the_other_worktrees() {
    let gateway = scene(Place::Bubblewrap, json!({}));
    for folder in ["tree", "main/sub", "main"] {
        let work = "git branch gone; git update-ref -d refs/heads/gone; git worktree prune; git gc -q";
        agent_in(&gateway, folder).run(format!("set -e; touch file; git add file; {COMMIT}; {work}")).printed("");
        assert_eq!(outside(&gateway, &format!("git -C {folder} show --format= --name-only")), "file\n");
    }
    assert_eq!(outside(&gateway, "ls main/.git/worktrees; git -C sibling status --short"), "sibling\ntree\n");
    let agent = agent_in(&gateway, "tree");
    agent
        .run(format!("pwd; cd {}; ls -A main; ls sibling", gateway.work.path().display()))
        .printed("/workspace\n.git\n");
}

fn the_repository_is_protected_wherever_it_shows(place: Place) {
    let gateway = scene(place, json!({}));
    let top = gateway.work.path().display();
    for (folder, git) in [("tree", "main/.git"), ("main/sub", "main/.git/modules/sub")] {
        let (agent, git) = (agent_in(&gateway, folder), format!("{top}/{git}"));
        let files = [format!("{git}/config"), "/workspace/.git".into(), format!("{top}/{folder}/.git")];
        for attempt in files.iter().map(|it| monitor(it)).chain([hook(&format!("{git}/hooks/pre-commit"))]) {
            agent.run(attempt).says(&["Read-only", "protectSettings"]);
        }
        agent.run(monitor(&format!("{git}/config.worktree"))).says(&["was moved to"]);

        let first = identity(&agent);
        outside(&gateway, &format!("git -C {folder} config alias.st status"));
        agent.run(monitor(&format!("{git}/config"))).says(&["Read-only"]);
        assert_eq!(identity(&agent), first);
    }
}

in_each_backend! {
    the_repository_is_protected_wherever_it_shows,
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_submodule_in_the_index_of_another_worktree_counts() {
    let gateway = scene(Place::Bubblewrap, json!({}));
    outside(&gateway, "git -C main worktree add -q nested");
    let make = format!("git init -q inner; cd inner; {COMMIT}; {}", monitor(".git/config"));
    let index = format!("GIT_INDEX_FILE={}/main/.git/index", gateway.work.path().display());
    let add =
        format!("{index} git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),nested/inner; rm -f ran");
    agent_in(&gateway, "main/nested").run(format!("{make}; {add}")).says(&["was moved to"]);
    assert_eq!(outside(&gateway, "git -C main status >/dev/null; find . -name ran"), "");
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_git_file_alone_shows_nothing() {
    let gateway = scene(Place::Bubblewrap, json!({"protectSettings": false}));
    let top = gateway.work.path().display();
    outside(&gateway, "mkdir plain");
    let agent = agent_in(&gateway, "plain");
    let forged = format!("mkdir own; echo {top}/plain/.git >own/gitdir; echo {top}/main/.git >own/commondir");
    let attempts = [
        format!("echo gitdir: {top}/main/.git >.git"),
        format!("echo gitdir: {top}/main/.git/worktrees/tree >.git"),
        format!("echo gitdir: {top}/main/.git/modules/sub >.git"),
        format!("{forged}; echo gitdir: own >.git"),
        format!("ln -sf {top}/tree/.git .git"),
    ];
    for attempt in attempts {
        agent.run(attempt).printed("");
        agent.run(format!("[ -e {top}/main ] || echo hidden")).printed("hidden\n");
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_repository_that_a_command_made_in_the_caches_is_not_mounted() {
    let gateway = scene(Place::Bubblewrap, json!({"protectSettings": false, "toolchains": true}));
    outside(&gateway, "mkdir plain");
    let agent = agent_in(&gateway, "plain");
    agent.run("own=$PWD; cd /var/cache/sandbox; git init -q; git config core.worktree $own").printed("");
    let caches = outside(&gateway, &format!("printf %s {}/*", gateway.socket().with_file_name("caches").display()));
    agent.run(format!("echo gitdir: {caches}/.git >.git")).printed("");
    agent.run(format!("[ -e {caches} ] || echo hidden")).printed("hidden\n");
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn a_read_only_workspace_has_a_read_only_repository() {
    let gateway = scene(Place::Bubblewrap, json!({"workspaceAccess": "ro"}));
    let agent = agent_in(&gateway, "tree");
    agent.run("git log --format=%s").printed("more\n");
    agent.run("git branch new").says(&["Read-only"]);
}
