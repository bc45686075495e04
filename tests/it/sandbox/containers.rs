//! The `docker.*` keys that only a container runtime enforces.

use serde_json::json;

use super::{client_with_script, start};
use crate::support::Place;

#[test]
#[ignore = "needs podman and root, for cgroups"]
fn limits_hold_and_the_sandbox_survives_them_as_root() {
    let limits = json!({"memory": "64m", "memorySwap": "64m", "cpus": 0.5, "pidsLimit": 40});
    let (_gateway, agent) = start(Place::Podman, json!({"docker": limits}));
    let bystander = agent.background("cat");
    agent.run("cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us 2>&-").says(&["50000"]);

    let hold = |megabytes: u32| agent.run(format!("exec dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"));
    hold(8).has(json!({"exitCode": 0}));
    hold(200).has(json!({"exitSignal": "SIGKILL"})).says(&["memory"]);

    let id = agent.background("for i in $(seq 60); do sleep 300 & done");
    agent.await_output(&id, "can't fork");
    agent.act("kill", &id).has(json!({"cleanup": "confirmed"}));
    agent.run("echo ok").printed("ok\n");
    agent.act("poll", &bystander).has(json!({"status": "running"}));
}

#[test]
#[ignore = "needs podman"]
fn the_other_keys_reach_the_runtime() {
    let docker = json!({
        "user": "1234:1234", "ulimits": {"nofile": {"soft": 200, "hard": 300}, "nproc": 1024}, "tmpfs": ["/tmp", "/scratch"],
        "extraHosts": ["build.test:192.0.2.7"],
    });
    let (_gateway, agent) = start(Place::Podman, json!({"docker": docker, "workspaceAccess": "none"}));
    let command = "id -u; ulimit -n; grep -c build.test /etc/hosts; cp /bin/busybox /scratch/echo; /scratch/echo ran";
    agent.run(command).printed("1234\n200\n1\nran\n");
    agent.exec(json!({"command": "touch made; stty size", "pty": true})).printed("30 120\n");

    let (_gateway, agent) = start(Place::Podman, json!({"docker": {"readOnlyRoot": false}}));
    agent.run("touch /bin/made").printed("");
}

/// Podman takes Docker's arguments, so it stands in for the engine.
#[test]
#[ignore = "needs podman"]
fn an_image_alone_chooses_docker() {
    let (gateway, _) = start(Place::Podman, json!({"backend": null}));
    let agent = client_with_script(&gateway, &gateway.user, "docker", r#"touch ~/called; exec podman "$@""#);
    agent.run("touch made; echo $HTTPS_PROXY").printed("\n").has(json!({"host": "sandbox"}));
    assert!(gateway.user.has("called") && gateway.work.has("made"));
}
