//! The bubblewrap backend: the host's programs, read-only, in new namespaces of every kind.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use meanwhile_policy::Network;
use meanwhile_proc::Keepers;
use meanwhile_session::Caller;

use super::program::own_files;
use super::system::{self, FOLDERS as SYSTEM, HOSTNAME, PATH};
use super::workspace::{Plan, split_bind};
use crate::channel::{Channel, spawn_kept};

pub(super) const REMEDY: &str =
    "bubblewrap needs user namespaces: see the manual's page on sandboxes, or `meanwhile doctor`.";

/// Root may write here without any capability, and so have the kernel run a program outside. bubblewrap leaves
/// `/proc/sys` writable.
const KERNEL_SETTINGS: [&str; 6] =
    ["/proc/sys", "/proc/acpi", "/proc/asound", "/proc/driver", "/proc/fs", "/proc/scsi"];

pub(super) async fn open(plan: Plan, keepers: &Keepers) -> Result<Channel, String> {
    let words = words(&plan)?;
    // None of the caller's variables: bubblewrap would hand them on.
    let env = [("PATH", PATH), ("HOME", "/tmp")].map(|(name, value)| (name.into(), value.into())).into();
    spawn_kept(keepers, &words, Caller { env, ..plan.caller }).await
}

fn words(plan: &Plan) -> Result<Vec<OsString>, String> {
    let mut words = vec![plan.program.clone().into_os_string()];
    let mut add = |more: &[&dyn AsRef<OsStr>]| words.extend(more.iter().map(|word| word.as_ref().to_owned()));
    add(&[&"--unshare-all", &"--unshare-user", &"--cap-drop", &"ALL", &"--new-session", &"--die-with-parent"]);
    // As the first process the worker takes no signal from inside, and its end is the end of all the others.
    add(&[&"--as-pid-1", &"--hostname", &HOSTNAME]);
    if plan.config.network == Network::Host && plan.config.docker.network.as_deref() != Some("none") {
        add(&[&"--share-net"]);
    }
    for folder in SYSTEM {
        match std::fs::read_link(folder) {
            Ok(target) => add(&[&"--symlink", &target, &folder]),
            Err(_) => add(&[&"--ro-bind-try", &folder, &folder]),
        }
    }
    for path in system::etc_paths(Path::new("/etc")) {
        add(&[&"--ro-bind-try", &path, &path]);
    }
    add(&[&"--ro-bind-try", &plan.hosts_file, &"/etc/hosts"]);
    for home in plan
        .private
        .iter()
        .filter(|home| SYSTEM.iter().any(|system| home.starts_with(system) && *home != Path::new(system)))
    {
        add(&[&"--tmpfs", home]);
    }
    add(&[&"--proc", &"/proc", &"--dev", &"/dev", &"--tmpfs", &"/tmp", &"--tmpfs", &"/var/tmp"]);
    for path in KERNEL_SETTINGS {
        add(&[&"--ro-bind-try", &path, &path]);
    }
    if let Some(toolchains) = &plan.toolchains {
        toolchains.words.iter().for_each(|word| add(&[word]));
        toolchains.env.iter().for_each(|(name, value)| add(&[&"--setenv", name, value]));
    }

    let workdir = &plan.config.docker.workdir;
    match &plan.mounted {
        Some((folder, writable)) => add(&[&bind(*writable), folder, workdir]),
        None => add(&[&"--tmpfs", workdir]),
    }
    for (source, target, writable) in &plan.guarded {
        add(&[&bind(*writable), source, target]);
    }
    for (source, target, writable) in plan.config.docker.binds.iter().map(|bind| split_bind(bind)) {
        add(&[&bind(writable), &source, &plan.place_of(target)]);
    }
    let (files, worker) = own_files(plan.mark)?;
    for (source, target) in files.iter().chain(&plan.proxy_socket) {
        add(&[&"--ro-bind", source, target]);
    }
    add(&[&"--remount-ro", &"/", &"--chdir", workdir, &"--"]);
    words.extend(worker);
    Ok(words)
}

fn bind(writable: bool) -> &'static str {
    if writable { "--bind" } else { "--ro-bind" }
}
