//! Podman with settings and storage of its own, and one image, shared by all the tests of a run.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use super::Folder;

pub const IMAGE: &str = "localhost/busybox";

/// Imports the image, says so, and removes everything when its stdin ends, which is when the tests do.
/// Debian's BusyBox has no `nohup`.
const KEEP_IMAGE: &str = r#"
    trap 'exec >/dev/null 2>&1; podman rm --all --force --time 0; cd /; rm -rf "$OLDPWD"' EXIT
    trap '' INT TERM
    mkdir -p image/bin && cp "$(command -v busybox)" image/bin || exit
    for name in $(busybox --list); do [ "$name" = busybox ] || ln -s busybox "image/bin/$name"; done
    [ -e image/bin/nohup ] || printf '#!/bin/sh\ntrap "" HUP; exec "$@"\n' >image/bin/nohup
    chmod +x image/bin/nohup
    tar -C image -cf image.tar . && podman import --quiet image.tar "$1" || exit
    exec 2>/dev/null
    read -r _"#;

struct Storage {
    environment: Vec<(&'static str, PathBuf)>,
    _keeper: Child,
}

static STORAGE: LazyLock<Storage> = LazyLock::new(|| {
    let folder = Folder::create(TempDir::with_prefix("meanwhile-podman-").unwrap().keep());
    let root = folder.path().display();
    // These work inside another container too, where there is no systemd or overlay, and limits cannot be raised.
    let engine = format!(
        "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
         [engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\n\
         lock_type = 'file'\ntmp_dir = '{root}/tmp'\n\
         [network]\nnetwork_config_dir = '{root}/networks'\n"
    );
    let storage = format!("[storage]\ndriver = 'vfs'\ngraphroot = '{root}/graph'\nrunroot = '{root}/run'\n");
    let environment = vec![
        ("CONTAINERS_CONF", folder.write("containers.conf", engine)),
        ("CONTAINERS_STORAGE_CONF", folder.write("storage.conf", storage)),
    ];
    let mut keeper = Command::new("sh");
    keeper.args(["-c", KEEP_IMAGE, "sh", IMAGE]).current_dir(folder.path()).envs(environment.clone());
    let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let imported = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
    assert!(imported.is_some(), "podman could not import the image");
    Storage { environment, _keeper: keeper }
});

/// The variables with which `podman` finds the image.
pub fn environment() -> Vec<(&'static str, PathBuf)> {
    STORAGE.environment.clone()
}
