//! The copy of the program that a node gets: on machines with next to nothing, and beside other builds' copies.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use super::{Node, config};
use crate::support::{BINARY, Ended, Gateway, Home, Program, assert_mentions};

fn pair(home: &Home, flags: &[&str], route: &[&str]) -> Ended {
    let mut add = Program::spawn(home.command(&["node", "add", "a"]).args(flags).arg("--command").args(route));
    add.finish_long()
}

fn installed(tool: &str) -> PathBuf {
    Path::new("/usr/bin").join(tool)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

#[test]
#[ignore = "needs bubblewrap and BusyBox"]
fn a_read_only_machine_with_no_libc_and_no_home_runs_commands() {
    for flags in [&[][..], &["--home", "/tmp/chosen"]] {
        let gateway = Gateway::with(config());
        let node = Node::unpaired(&gateway, "a");
        let mut route = vec!["env", "-i", "PATH=/bin", "HOME=/", "/usr/bin/bwrap", "--unshare-user", "--uid", "4321"];
        route.extend(["--ro-bind", "/usr/bin/busybox", "/bin/sh", "--bind", "/proc", "/proc", "--dev", "/dev"]);
        route.extend(["--bind", node.path().to_str().unwrap(), "/tmp", "--remount-ro", "/"]);
        pair(&gateway, flags, &route).exits(0);

        let agent = gateway.mcp("a");
        agent.run("id -u; echo /lib*; env | grep -i -e ^LD_ -e ^mw_; echo end").printed("4321\n/lib*\nend\n");
        agent.exec(json!({"command": "test -t 0 && echo terminal", "pty": true})).says(&["terminal"]);
        gateway.cli(&["node", "stop", "a"]).exits(0);
        agent.run("echo again").printed("again\n");
        let [home] = &entries(node.path())[..] else { panic!("more than one home") };
        assert_eq!(home.ends_with("chosen"), !flags.is_empty());
        assert_eq!(entries(&home.join("bin")).len(), 1);
        gateway.cli(&["node", "remove", "a"]).exits(0);
    }
}

#[test]
fn one_login_and_three_tools_make_a_copy() {
    for reader in ["head", "dd"] {
        let gateway = Gateway::with(config());
        let node = Node::unpaired(&gateway, "a");
        let tools = node.subfolder("tools");
        for tool in ["sh", "mkdir", "chmod", reader] {
            symlink(installed(tool), tools.path().join(tool)).unwrap();
        }
        let login = r#"echo login >>"$1/logins"; exec env -i HOME="$1" PATH="$1/tools" sh"#;
        pair(&gateway, &[], &["sh", "-c", login, "sh", node.path().to_str().unwrap()]).exits(0);
        gateway.mcp("a").run("echo there").printed("there\n");
        assert_eq!(node.read("logins"), "login\n");
        let copy = &entries(&node.path().join(".meanwhile/bin"))[0];
        assert!(fs::read(copy.join("meanwhile")).unwrap() == fs::read(BINARY).unwrap());
        assert!(!copy.join("loader").exists(), "libraries were sent to a machine that has them");
    }
}

#[test]
fn a_copy_that_is_cut_short_is_not_kept() {
    let gateway = Gateway::with(config());
    let node = Node::unpaired(&gateway, "a");
    let login = r#"dd bs=8192 count=200 2>/dev/null | env -i HOME="$1" PATH=/usr/bin:/bin sh"#;
    let ended = pair(&gateway, &[], &["sh", "-c", login, "sh", node.path().to_str().unwrap()]);
    assert_mentions(&ended.exits(1).stderr, &["cannot be put"]);
    assert_eq!(entries(&node.path().join(".meanwhile/bin")), [] as [PathBuf; 0]);
}

#[test]
fn old_copies_are_removed_unless_they_run() {
    let (first, second) = (Gateway::with(config()), Gateway::with(config()));
    let node = Node::unpaired(&first, "a");
    let home = format!("HOME={}", node.path().display());
    let route = ["env", "-i", &home, "PATH=/usr/bin:/bin"];
    pair(&first, &[], &route).exits(0);
    let bin = node.subfolder(".meanwhile/bin");
    let [running, idle, arriving, abandoned, bare, busy, users] = [
        "meanwhile-0.0.1-0000000a-0000000a",
        "meanwhile-0.0.1-0000000b-0000000b",
        "meanwhile-0.0.1-0000000c-0000000c",
        "meanwhile-0.0.1-0000000d-0000000d",
        "meanwhile-0.0.1-0000000e",
        "meanwhile-0.0.1-0000000f",
        "meanwhile-0.0.1-x86_64",
    ]
    .map(|name| bin.path().join(name));
    // To the second gateway, the copy that the first one's daemon runs is now another build's.
    fs::rename(&entries(bin.path())[0], &running).unwrap();
    for folder in [&idle, &arriving, &abandoned] {
        fs::create_dir_all(folder.join("lib")).unwrap();
    }
    fs::write(idle.join("complete"), "").unwrap();
    fs::File::open(&abandoned).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    for file in [&bare, &busy, &users] {
        Program::run(first.program("cp").arg(installed("sleep")).arg(file)).exits(0);
        fs::set_permissions(file, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let _busy = Program::spawn(first.program(busy.to_str().unwrap()).arg("600"));

    pair(&second, &[], &route).exits(0);
    assert_eq!([&running, &arriving, &busy, &users].map(|path| path.exists()), [true; 4]);
    assert_eq!([&idle, &abandoned, &bare].map(|path| path.exists()), [false; 3]);
    first.mcp("a").run("echo still").printed("still\n");
}
