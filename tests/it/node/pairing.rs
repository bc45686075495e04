//! `node add`: real transports, and all that can be wrong with a login.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::{Node, add, config};
use crate::support::sshd::{Sshd, path_with_binary};
use crate::support::wait_until;
use crate::support::{BINARY, Folder, Gateway, Mcp, Place, Program, Sleeper, assert_mentions, podman};

fn script(folder: &Folder, name: &str, text: &str) {
    fs::set_permissions(folder.write(name, format!("#!/bin/sh\n{text}\n")), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
#[ignore = "needs sshd"]
fn the_binary_is_copied_past_a_talkative_login_and_another_version() {
    let gateway = Gateway::with(config());
    let node = Node::unpaired(&gateway, "a");
    node.write(".bashrc", "printf 'Welcome!\\nno newline'; echo noise >&2; export THEIRS=theirs");
    script(&node, "meanwhile", "echo meanwhile 0.0.0-other");
    let server =
        Sshd::start_with(&["env"], "127.0.0.1", node.path(), &format!("{}:/usr/bin:/bin", node.path().display()));
    let home = "it's \"a\" $(touch hit) `touch hit`";
    let mut add = gateway.command(&["node", "add", "a", "--home", home, "--ssh-option=SetEnv=A=\"$(touch hit) it's\""]);
    let mut add = Program::spawn(add.args(server.flags()));
    add.finish_long().exits(0);

    let agent = Mcp::connect(gateway.command(&["mcp"]).env("OURS", "ours"));
    agent.run("echo $PWD $THEIRS $OURS").printed(&format!("{} theirs\n", node.path().display()));
    let program = fs::read_link(format!("/proc/{}/exe", node.running("daemon")[0])).unwrap();
    assert!(program.starts_with(node.path().join(home)), "{program:?}");
    assert!(!node.has("hit") && !gateway.work.has("hit"));
}

#[test]
#[ignore = "needs sshd"]
fn a_login_that_fails_says_why_and_pairs_nothing() {
    let gateway = Gateway::with(config());
    let server = Sshd::start(gateway.user.path());
    for (option, words) in [
        ("UserKnownHostsFile=/dev/null", ["Host key verification failed", "Log in once"]),
        ("User=no-such-user", ["Permission denied", "key"]),
        ("PreferredAuthentications=password", ["Permission denied", "cannot type a password"]),
        ("-tt", ["opens a terminal", "Leave out `-t`"]),
        ("No such=$(touch hit)", ["Bad configuration option", "by hand"]),
    ] {
        assert_mentions(&add(&gateway, "a", &["--ssh-option", option], &server.flags()).exits(1).stderr, &words);
    }
    assert_eq!(gateway.json(&["node", "list"])["nodes"], json!([]));
    gateway.mcp("a").run("touch hit").refused(&["Nothing ran", "node add"]);
    assert!(!gateway.work.has("hit") && !gateway.user.has("hit"));
}

#[test]
#[ignore = "needs sshd"]
fn a_jump_host_and_the_callers_ssh_agent_are_used() {
    let gateway = Gateway::with(config());
    let node = Node::unpaired(&gateway, "a");
    let (jump, server) = (Sshd::start(gateway.user.path()), Sshd::start(node.path()));
    let socket = gateway.user.path().join("agent.sock");
    let _ssh_agent = Program::spawn(gateway.program("ssh-agent").arg("-Da").arg(&socket));
    gateway.user.await_file("agent.sock");
    let key = server.keys.path().join("key");
    Program::run(gateway.program("ssh-add").arg(&key).env("SSH_AUTH_SOCK", &socket)).exits(0);
    let [to_jump, to_node] = [&jump, &server].map(|server| fs::read_to_string(server.config()).unwrap());
    let to_node = to_node.replace("IdentityAgent none", "").replace(key.to_str().unwrap(), "/dev/null");
    let add = |jump_setting: &str| {
        server.keys.write("config", format!("{to_node}{}{jump_setting}\n", to_jump.replace("Host node", "Host gate")));
        let mut command = gateway.command(&["node", "add", "a", "--ssh-option", "ProxyJump=gate"]);
        Program::run(command.args(server.flags()).env("SSH_AUTH_SOCK", &socket))
    };
    assert_mentions(&add("PreferredAuthentications password").exits(1).stderr, &["Permission denied"]);
    add("").exits(0);
    gateway.cli(&["restart"]).exits(0);
    gateway.mcp("a").run("echo $SSH_CONNECTION; touch mark").says(&[&server.port.to_string()]);
    assert!(node.has("mark"));
}

#[test]
#[ignore = "needs sshd"]
fn a_forward_or_master_in_the_users_ssh_config_is_left_to_their_own_logins() {
    let gateway = Gateway::with(config());
    let server = Sshd::start(gateway.user.path());
    let (keys, port) = (server.keys.path().display(), server.port);
    let more = format!("LocalForward {keys}/theirs 127.0.0.1:{port}\nControlMaster auto\nControlPath {keys}/master\n");
    server.keys.write("config", fs::read_to_string(server.config()).unwrap() + &more);
    add(&gateway, "a", &[], &server.flags()).exits(0);
    assert!(!server.keys.has("theirs") && !server.keys.has("master"));
    add(&gateway, "b", &[&format!("--ssh-option=LocalForward={keys}/asked 127.0.0.1:{port}")], &server.flags())
        .exits(0);
    assert!(server.keys.has("asked"));
}

#[test]
fn the_wires_version_decides_whether_a_nodes_own_program_is_used() {
    let gateway = Gateway::with(config());
    assert_eq!(gateway.cli(&["node", "wire"]).exits(0).stdout, "4\n");
    let cases = [
        ("same-version", r#"[ "$2" = wire ] && echo 1 && exit"#, false),
        ("same-wire", r#"[ "$1" = --version ] && echo meanwhile 0.0.0-other && exit"#, true),
    ];
    for (name, difference, is_used) in cases {
        let node = Node::unpaired(&gateway, name);
        let folder = node.path().display();
        script(
            &node,
            "meanwhile",
            &format!("{difference}\n[ \"$2\" = relay ] && touch {folder}/used\nexec {BINARY} \"$@\""),
        );
        let route = ["--command", "env", &format!("HOME={folder}"), &format!("PATH={folder}:/usr/bin:/bin")];
        let mut add = Program::spawn(gateway.command(&["node", "add", name]).args(route));
        add.finish_long().exits(0);
        gateway.mcp("a").exec(json!({"command": "echo $HOME", "node": name})).printed(&format!("{folder}\n"));
        assert_eq!((node.has("used"), node.has(".meanwhile/bin")), (is_used, !is_used), "{name}");
    }
}

#[test]
fn a_machine_where_the_binary_cannot_run_is_told_how_to_install_one() {
    let gateway = Gateway::with(config());
    let other = gateway.user.subfolder("other");
    script(&other, "uname", "echo Plan9 mips");
    let path = format!("PATH={}:/usr/bin:/bin", other.path().display());
    assert_mentions(&add(&gateway, "a", &[], &["--command", "env", &path]).exits(1).stderr, &["Plan9 mips", "Install"]);
    let unwritable = add(&gateway, "a", &["--home", "/dev/null/x"], &["--command", "env", "PATH=/usr/bin:/bin"]);
    assert_mentions(&unwritable.exits(1).stderr, &["/dev/null", "Install"]);
}

#[test]
fn a_transport_has_the_path_and_cluster_of_whoever_paired_it() {
    let gateway = Gateway::with(config());
    let tools = gateway.user.subfolder("tools");
    script(&tools, "transport", r#"exec plugin "$@""#);
    script(&tools, "plugin", r#"CLUSTER=$KUBECONFIG exec "$@""#);
    let mut add = gateway.command(&["node", "add", "a", "--command", "transport"]);
    add.env("PATH", format!("{}:{}", tools.path().display(), path_with_binary()));
    Program::run(add.env("KUBECONFIG", "staging").env("SECRET", "secret")).exits(0);
    gateway.cli(&["restart"]).exits(0);
    gateway.mcp("a").run("echo $CLUSTER $SECRET").printed("staging\n");
}

#[test]
fn what_a_transport_started_ends_with_it() {
    let (gateway, proxy) = (Gateway::with(config()), Sleeper::new());
    let transport = format!("{proxy}; :");
    let add = Program::spawn(&mut gateway.interruptible(&["node", "add", "a", "--command", "sh", "-c", &transport]));
    proxy.await_count(1);
    add.signal(Signal::INT);
    proxy.await_count(0);
}

#[test]
fn wrong_arguments_are_refused_with_the_cause() {
    let gateway = Gateway::with(config());
    let route = ["--command", "env", &format!("PATH={}", path_with_binary())];
    add(&gateway, "a", &[], &route).exits(0);
    for (name, flags, word) in [
        ("a", &[][..], "already"),
        ("it's $(touch hit)", &[], "cannot name"),
        ("b", &["--capacity", "0"], "--capacity"),
        ("b", &["--orphan-grace", "5ms"], "--orphan-grace"),
        ("b", &["--home", "/dev/null/x"], "another with --home"),
        ("b", &["--command", "no-such-program"], "not found"),
        ("b", &["--command", "false"], "ended without"),
    ] {
        assert_mentions(&add(&gateway, name, flags, &route).exits(1).stderr, &[word]);
    }
    let flags = ["--ssh-option=-F/dev/null", "--ssh-option=ProxyCommand=false"];
    for destination in ["--ssh=$(touch hit)", "--ssh=-V", "--ssh=a b"] {
        assert_mentions(&add(&gateway, "b", &flags, &[destination]).exits(1).stderr, &["no destination"]);
    }
    assert_mentions(&gateway.cli(&["node", "remove", "b"]).exits(1).stderr, &["Unknown node", "are: a"]);
    assert!(!gateway.work.has("hit"));
}

#[test]
#[ignore = "needs podman"]
fn podman_exec_is_a_transport() {
    let home = Place::Podman.home();
    home.configure(config());
    let gateway = Gateway::from_command(home.command(&["serve"]), home);
    let name = format!("node-{}", std::process::id());
    // The image has no libc, so it gets this machine's.
    let libraries = ["/lib", "/lib64"].into_iter().filter(|path| fs::exists(path).unwrap());
    let mut run = gateway.program("podman");
    run.args(["run", "--rm", "--interactive", "--network=none", "--name", &name]);
    run.args(libraries.map(|path| format!("--volume={path}:{path}:ro")))
        .arg(format!("--volume={BINARY}:/bin/meanwhile:ro"));
    let mut container = Program::spawn(run.args([podman::IMAGE, "sh", "-c", "touch /inside; echo; cat"]));
    wait_until("the container", || !container.stdout().is_empty());

    add(&gateway, "a", &[], &["--command", "podman", "exec", "-i", &name]).exits(0);
    let (agent, sleeper) = (gateway.mcp("a"), Sleeper::new());
    agent.run("echo /ins*").printed("/inside\n");
    agent.terminal(sleeper.to_string());
    sleeper.await_count(1);
    gateway.cli(&["node", "remove", "a"]).exits(0);
    sleeper.assert_count(0);
    container.finish().exits(0);
}
