//! The workspace, other mounts, and the settings that every backend takes.

use serde_json::json;

use super::{config, serve, start};
use crate::support::{Mcp, Place};

fn host_paths_lead_to_their_places_inside(place: Place) {
    let mut config = config(place, json!({}));
    config["agents"]["defaults"]["workspace"] = r#"~/a, "b": c"#.into();
    let gateway = serve(place, config);
    let workspace = gateway.user.subfolder(r#"a, "b": c"#);
    let (app, lib) = (workspace.subfolder("app"), workspace.subfolder("lib"));
    let (outside, inside) = (gateway.mcp("boxed"), &mut gateway.command(&["mcp", "--agent", "boxed"]));
    let inside = Mcp::connect(inside.current_dir(app.path()));

    outside.run("pwd").printed("/workspace\n");
    inside.run("pwd; touch made").printed("/workspace/app\n").has(json!({"cwd": "/workspace/app"}));
    assert!(app.has("made"));
    for workdir in [lib.path().to_str().unwrap(), "../lib", "/workspace/lib", r#"~/a, "b": c/lib"#] {
        inside.exec(json!({"command": "pwd", "workdir": workdir})).printed("/workspace/lib\n");
    }
    inside.exec(json!({"command": "pwd", "workdir": "/tmp"})).printed("/tmp\n");
}

fn a_read_only_workspace_cannot_be_changed(place: Place) {
    let (gateway, agent) = start(place, json!({"workspaceAccess": "ro"}));
    gateway.work.write("file", "old");
    agent.run("echo new >file").says(&["Read-only"]);
    agent.run("cat file").printed("old");
}

fn without_access_there_is_an_empty_folder_in_its_place(place: Place) {
    let (gateway, agent) = start(place, json!({"workspaceAccess": "none"}));
    gateway.work.write("file", "");
    agent.run("touch made; pwd; ls").printed("/workspace\nmade\n");
    assert!(!gateway.files().iter().any(|file| file.ends_with("made")));
}

fn workspace_root_keeps_that_folder(place: Place) {
    let (gateway, agent) = start(place, json!({"workspaceAccess": "none", "workspaceRoot": "~/kept"}));
    gateway.work.write("file", "");
    agent.run("touch made; ls").printed("made\n");
    let kept = gateway.user.path().join("kept");
    assert!(gateway.files().iter().any(|file| file.starts_with(&kept) && file.ends_with("made")));
}

fn binds_variables_and_another_workdir_apply(place: Place) {
    let gateway = serve(place, json!({}));
    let (data, cache) = (gateway.user.subfolder("data"), gateway.user.subfolder("cache"));
    data.write("file", "data\n");
    let binds = [format!("{}:/data:ro", data.path().display()), format!("{}:/cache", cache.path().display())];
    let docker = json!({"binds": binds, "workdir": "/src", "env": {"ONE": "set", "TWO": "set"}});
    gateway.configure(config(place, json!({"docker": docker})));
    let command = "pwd; cat /data/file; touch /cache/made /data/made 2>&-; echo $ONE $TWO";
    gateway.mcp("boxed").exec(json!({"command": command, "env": {"TWO": "asked"}})).printed("/src\ndata\nset asked\n");
    assert!(cache.has("made") && !data.has("made"));
}

fn the_setup_command_runs_once_before_any_other(place: Place) {
    // Its output is more than a result holds, which must not leave a session behind.
    let docker = json!({"setupCommand": "seq 5000; echo $WORD >>/tmp/setup", "env": {"WORD": "once"}});
    let (gateway, agent) = start(place, json!({"docker": docker}));
    let calls = [0; 4].map(|_| agent.begin("exec", json!({"command": "cat /tmp/setup"})));
    for call in calls {
        call.reply().printed("once\n");
    }
    assert!(agent.listed_ids().is_empty());
    assert_eq!(gateway.status()["sessions"]["finished"], 0);
}

fn a_failed_setup_runs_nothing_and_is_tried_again(place: Place) {
    let (gateway, agent) = start(place, json!({"docker": {"setupCommand": "cat needed"}}));
    agent.run("touch mark").refused(&["setupCommand", "needed"]);
    assert!(!gateway.work.has("mark"));
    gateway.work.write("needed", "");
    agent.run("echo ok").printed("ok\n");
}

in_each_backend! {
    host_paths_lead_to_their_places_inside,
    a_read_only_workspace_cannot_be_changed,
    without_access_there_is_an_empty_folder_in_its_place,
    workspace_root_keeps_that_folder,
    binds_variables_and_another_workdir_apply,
    the_setup_command_runs_once_before_any_other,
    a_failed_setup_runs_nothing_and_is_tried_again,
}
