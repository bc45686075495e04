//! The container backend, for Docker and Podman. The worker is the container's first process, so the container ends
//! with the worker's stdin, whatever becomes of the gateway.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use meanwhile_policy::{Backend, Network};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::program::own_files;
use super::workspace::Plan;
use crate::channel::{Channel, Ending, collect_complaints};

pub(super) const REMEDY: &str =
    "Check the sandbox's docker keys. docker.image must have been pulled or built, and have a `sh`.";

/// How long a container gets to end by itself, and its runtime to remove it.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
const REMOVE_PATIENCE: Duration = Duration::from_secs(20);
/// How long Docker gets to describe itself.
const INFO_PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn open(mut plan: Plan) -> Result<Channel, String> {
    // A rootless engine's root is the user, and any other ID is one that owns none of the user's files.
    if plan.config.backend == Backend::Docker && plan.config.docker.user.is_none() && is_rootless(&plan).await {
        plan.config.docker.user = Some("0:0".into());
    }
    let name = format!("{}{:016x}", plan.config.docker.container_prefix, fastrand::u64(..));
    let mut command = runtime(&plan);
    command.args(arguments(&plan, &name)?).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("{}: {error}", plan.program.display()))?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err("it has no pipes".into());
    };
    let complaint = collect_complaints(stderr);
    let close = async move { Ending { confirmed: remove(&plan, &name, child).await, complaint: complaint.await } };
    Ok(Channel { reader: Box::new(stdout), writer: Box::new(stdin), close: Box::pin(close) })
}

async fn is_rootless(plan: &Plan) -> bool {
    let mut info = runtime(plan);
    info.args(["info", "--format", "{{.SecurityOptions}}"]).stdout(Stdio::piped()).kill_on_drop(true);
    let answer = timeout(INFO_PATIENCE, info.output()).await;
    answer.is_ok_and(|answer| answer.is_ok_and(|it| String::from_utf8_lossy(&it.stdout).contains("name=rootless")))
}

fn runtime(plan: &Plan) -> Command {
    let mut command = Command::new(&plan.program);
    // In a group of its own, so that Ctrl-C reaches the gateway alone.
    command.env_clear().envs(plan.caller.env.iter().cloned()).current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Makes sure that the container is gone, and says whether its runtime confirms that.
async fn remove(plan: &Plan, name: &str, mut client: Child) -> bool {
    if timeout(EXIT_PATIENCE, client.wait()).await.is_ok_and(|status| status.is_ok_and(|status| status.success())) {
        return true;
    }
    let removal = async {
        for words in [&["kill", name][..], &["rm", "--force", name]] {
            let _ = runtime(plan).args(words).kill_on_drop(true).status().await;
        }
        let mut list = runtime(plan);
        list.args(["ps", "--quiet", "--filter", &format!("name={name}")]).stdout(Stdio::piped()).kill_on_drop(true);
        list.output().await.is_ok_and(|listed| listed.status.success() && listed.stdout.trim_ascii().is_empty())
    };
    let confirmed = timeout(REMOVE_PATIENCE, removal).await.unwrap_or(false);
    let _ = client.kill().await;
    confirmed
}

fn arguments(plan: &Plan, name: &str) -> Result<Vec<OsString>, String> {
    let config = &plan.config;
    let docker = &plan.config.docker;
    // Each value is joined to its option, so that none can be taken for another option.
    let mut options = vec![format!("--name={name}"), format!("--workdir={}", docker.workdir)];
    // With no log driver, because the worker's stream holds commands and their output.
    options.extend(["--rm", "--interactive", "--pull=never", "--log-driver=none"].map(String::from));
    options.extend(
        ["--security-opt=no-new-privileges", "--no-healthcheck", "--label=meanwhile=sandbox"].map(String::from),
    );
    // SELinux denies a container the files that lack its label, and relabelling the user's would outlast it.
    // Even a container with no shared folder runs this program from the host's files.
    options.push("--security-opt=label=disable".into());
    let default_network = if config.network == Network::Host { "host" } else { "none" };
    options.push(format!("--network={}", docker.network.as_deref().unwrap_or(default_network)));
    if docker.read_only_root {
        options.extend(["--read-only", "--env=HOME=/tmp"].map(String::from));
    }
    let mut user = docker.user.clone();
    if config.backend == Backend::Podman {
        // Podman would pass the host's proxy settings in, and look for its detach keys in the stream.
        options.extend(["--http-proxy=false", "--detach-keys="].map(String::from));
    } else {
        // Docker's root is the host's, and could neither write the user's files nor leave files that the user owns.
        let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        user.get_or_insert(format!("{uid}:{gid}"));
        // Docker would pass in the proxies of its own configuration, with their passwords.
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY"];
        options.extend(
            proxies.iter().flat_map(|name| [format!("--env={name}="), format!("--env={}=", name.to_lowercase())]),
        );
    }
    let single = [
        ("user=", user),
        ("pids-limit=", docker.pids_limit.map(|limit| limit.to_string())),
        ("memory=", docker.memory.clone()),
        ("memory-swap=", docker.memory_swap.clone()),
        ("cpus=", docker.cpus.clone()),
        ("gpus=", docker.gpus.clone()),
        ("security-opt=seccomp=", docker.seccomp_profile.clone()),
        ("security-opt=apparmor=", docker.apparmor_profile.clone()),
    ];
    options.extend(single.into_iter().filter_map(|(option, value)| Some(format!("--{option}{}", value?))));
    let lists = [
        ("cap-drop", &docker.cap_drop),
        ("dns", &docker.dns),
        ("add-host", &docker.extra_hosts),
        ("volume", &docker.binds),
    ];
    options.extend(
        lists.iter().flat_map(|(option, values)| values.iter().map(move |value| format!("--{option}={value}"))),
    );
    options.extend(docker.ulimits.iter().map(|(limit, value)| format!("--ulimit={limit}={value}")));

    // A build runs what it writes, which a tmpfs does not allow unless it is told to.
    let tmpfs = |path: &String| format!("--tmpfs={path}{}", if path.contains(':') { "" } else { ":exec,mode=1777" });
    options.extend(docker.tmpfs.iter().map(tmpfs));
    options.push(match &plan.mounted {
        Some((folder, writable)) => mount(folder, Path::new(&docker.workdir), *writable)?,
        None => tmpfs(&docker.workdir),
    });
    for (source, target, writable) in &plan.guarded {
        options.push(mount(source, target, *writable)?);
    }
    let (files, worker) = own_files(plan.mark)?;
    for (source, target) in files.iter().chain(&plan.proxy_socket) {
        options.push(mount(&source.canonicalize().unwrap_or_else(|_| source.clone()), target, false)?);
    }
    let (entrypoint, rest) = worker.split_first().ok_or("it has no program")?;
    options.extend([format!("--entrypoint={}", entrypoint.display()), "--".into(), docker.image.clone()]);
    Ok(["run".into()].into_iter().chain(options.into_iter().map(OsString::from)).chain(rest.iter().cloned()).collect())
}

/// `--mount` is a line of CSV, so a comma in a path stays part of the path. Podman before 4.1 knows no quotes, so
/// only a field that needs them has them.
fn mount(source: &Path, target: &Path, writable: bool) -> Result<String, String> {
    let field = |name: &str, path: &Path| {
        let text = path.to_str().ok_or_else(|| format!("the path {path:?} is not UTF-8"))?;
        let field = format!("{name}={text}");
        let needs_quotes = text.contains([',', '"', '\n', '\r']);
        Ok::<_, String>(if needs_quotes { format!("\"{}\"", field.replace('"', "\"\"")) } else { field })
    };
    let access = if writable { "" } else { ",readonly" };
    Ok(format!("--mount=type=bind,{},{}{access}", field("source", source)?, field("target", target)?))
}
