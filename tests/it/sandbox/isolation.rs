//! What a command inside cannot reach. The same command succeeds for an agent with no sandbox.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{FREE, config, start};
use crate::support::{BINARY, Gateway, Mcp, Place, Program, Sleeper};

/// A command that reaches a server which the test runs on loopback.
fn call_a_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"hello\n"))));
    format!("busybox nc 127.0.0.1 {port} | grep hello")
}

fn check_isolation(place: Place, as_nobody: bool) {
    let home = place.home();
    home.configure(config(place, json!({})));
    let (secret, socket) = (home.user.write("secret", "x"), home.socket());
    symlink(home.user.path(), home.work.path().join("link")).unwrap();
    let mut meanwhile = vec![BINARY.to_owned()];
    if as_nobody {
        // The build folder may be closed to other users.
        let scratch = home.work.path().parent().unwrap();
        let copy = scratch.join("meanwhile").display().to_string();
        fs::copy(BINARY, &copy).unwrap();
        Program::run(Command::new("chown").args(["-hR", "65534:65534"]).arg(scratch)).exits(0);
        meanwhile = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", &copy].map(Into::into).into();
    }
    let command = |arguments: &[&str]| {
        let mut command = home.program("env");
        command.env("TOP_SECRET", "x").args(&meanwhile).args(arguments);
        command
    };
    let (serve, mut free, mut boxed) =
        (command(&["serve"]), command(&["mcp", "--agent", FREE]), command(&["mcp", "--agent", "boxed"]));
    let gateway = Gateway::from_command(serve, home);
    let (free, boxed, sleeper) = (Mcp::connect(&mut free), Mcp::connect(&mut boxed), Sleeper::new());
    free.background(sleeper.to_string());
    sleeper.await_count(1);
    boxed.run("touch mine").printed("").has(json!({"host": "sandbox"}));
    assert!(gateway.work.has("mine"));

    let user = gateway.user.path().display();
    let run = |command: String| json!({"command": command});
    let sleeper_pattern = sleeper.to_string().replace("sleep ", "[s]leep.");
    let attempts: [Value; 14] = [
        run(format!("cat {}", secret.display())),
        run("cat ~/secret".into()),
        run("cat link/secret".into()),
        run("env | grep TOP_SECRET".into()),
        run("cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep ^TOP_SECRET".into()),
        run(format!("cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -q '{sleeper_pattern}'")),
        run(format!("kill -0 {}", sleeper.pids()[0])),
        run(format!("test -S {}", socket.display())),
        run(call_a_server()),
        run(format!("touch {user}/by-path")),
        run("touch link/by-link".into()),
        run("touch ../user/by-dots".into()),
        json!({"command": "touch by-workdir", "workdir": user.to_string()}),
        json!({"command": "touch by-linked-workdir", "workdir": gateway.work.path().join("link")}),
    ];
    for attempt in &attempts {
        let reply = boxed.exec(attempt.clone());
        assert!(reply.is_error || reply.number("exitCode") != 0, "{attempt} gave {reply}");
    }
    assert_eq!(fs::read_dir(gateway.user.path()).unwrap().count(), 1);
    for attempt in attempts {
        free.exec(attempt).has(json!({"exitCode": 0, "host": "gateway"}));
    }

    boxed.run("touch /new /bin/new /etc/new /.meanwhile/new 2>&1 | grep -c 'Read-only'").printed("4\n");
    boxed.run("grep CapEff /proc/self/status").printed("CapEff:\t0000000000000000\n");
    // Root needs no capability to change the kernel's settings.
    boxed.run("grep -c ' /proc/sys proc ro' /proc/mounts").printed("1\n");
    // The first process is the worker, and its stdout leads to the gateway.
    boxed.run("readlink /proc/1/fd/1 || readlink /proc/$$/fd/0").printed("/dev/null\n");
}

fn nothing_of_the_host_is_in_reach(place: Place) {
    check_isolation(place, false);
}

#[test]
#[ignore = "needs bubblewrap, busybox and root"]
fn an_ordinary_user_is_confined_too_as_root() {
    check_isolation(Place::Bubblewrap, true);
}

fn the_hosts_network_can_be_shared(place: Place) {
    let (_gateway, agent) = start(place, json!({"network": "host"}));
    agent.run(call_a_server()).printed("hello\n").has(json!({"host": "sandbox"}));
}

fn a_network_that_docker_keys_turn_off_stays_off(place: Place) {
    let (_gateway, agent) = start(place, json!({"network": "host", "docker": {"network": "none"}}));
    agent.run(call_a_server()).has(json!({"exitCode": 1}));
}

in_each_backend! {
    nothing_of_the_host_is_in_reach,
    the_hosts_network_can_be_shared,
    a_network_that_docker_keys_turn_off_stays_off,
}
