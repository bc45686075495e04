//! How an installation is recognised, and which of its parts hold programs and no settings.

use std::path::{Path, PathBuf};

/// Neither `etc` nor the top of the folder is here, because that is where credentials are kept.
const PREFIX: &[&str] = &["bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];

/// `conda-meta` is left out, since it has the addresses of channels with their tokens.
const CONDA: &[&str] = &[
    "condabin",
    "compiler_compat",
    "etc/profile.d",
    "go",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "aarch64-conda-linux-gnu",
    "x86_64-conda-linux-gnu",
];

const GO: &[&str] = &["api", "go.env", "misc", "pkg", "src", "VERSION"];

/// Maven's `conf` also has its passwords.
const JAVA: &[&str] = &["boot", "conf/logging", "conf/logging.properties", "conf/security", "jmods", "jre", "release"];

/// pyenv, and the managers that are built like it, such as rbenv.
const SHIMMED: &[&str] = &["bin", "libexec", "plugins", "pyenv.d", "rbenv.d", "shims", "version", "versions"];

/// How far below its installation a program may lie, as in `lib/node_modules/@scope/name/dist/bin`.
const MAX_DEPTH: usize = 8;

pub(super) struct Installation {
    pub root: PathBuf,
    pub parts: Vec<&'static str>,
}

impl Installation {
    /// The nearest one that has this folder in one of its parts.
    pub fn around(folder: &Path) -> Option<Self> {
        let found = folder.ancestors().skip(1).take(MAX_DEPTH).find_map(Self::at)?;
        found.parts.iter().any(|part| folder.starts_with(found.root.join(part))).then_some(found)
    }

    fn at(root: &Path) -> Option<Self> {
        let has = |name: &str| root.join(name).exists();
        let parts = if root.ends_with(".local") {
            // It looks like a prefix, but its `share` has every program's data, keyrings included.
            return None;
        } else if has("shims") && has("versions") {
            SHIMMED.to_vec()
        } else if has("conda-meta") {
            [PREFIX, CONDA].concat()
        } else if has("pkg/tool") && has("VERSION") {
            [PREFIX, GO].concat()
        } else if has("lib/jvm.cfg") || has("jre/lib") || is_sdkmans(root) {
            [PREFIX, JAVA].concat()
        } else if has("pyvenv.cfg") || has("include/node") || has("lib/rustlib") || is_python(root) {
            PREFIX.to_vec()
        } else {
            return None;
        };
        Some(Self { root: root.into(), parts })
    }
}

fn is_sdkmans(root: &Path) -> bool {
    root.ancestors().nth(2).is_some_and(|folder| folder.ends_with("candidates"))
}

fn is_python(root: &Path) -> bool {
    let Ok(interpreter) = root.join("bin/python3").canonicalize() else { return false };
    interpreter.file_name().is_some_and(|name| root.join("lib").join(name).join("os.py").exists())
}
