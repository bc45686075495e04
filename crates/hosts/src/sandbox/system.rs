//! What bubblewrap shows of the host's system.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

pub(super) const HOSTNAME: &str = "sandbox";

pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(super) const FOLDERS: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// What programs need of `/etc`; a name that ends in `*` stands for all that begin with it. The rest is left out,
/// because it holds keys and passwords that the gateway's user may be able to read.
const ETC: &[&str] = &[
    "alternatives",
    "ca-certificates*",
    "crypto-policies",
    "fonts",
    "gai.conf",
    "gdb",
    "groff",
    "group",
    "host.conf",
    "inputrc",
    "java*",
    "ld.so.*",
    "ld-musl*",
    "locale.alias",
    "localtime",
    "magic*",
    "man_db.conf",
    "manpath.config",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "nanorc",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "perl",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "python*",
    "resolv.conf",
    "services",
    "shells",
    "ssl/ca-bundle.pem",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
    "vim",
];

/// Whether this is among the system's programs, which every sandbox has.
pub(super) fn holds(path: &Path) -> bool {
    FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether a sandbox has something at this path already.
pub(super) fn provides(path: &Path) -> bool {
    let is_in_etc = path.strip_prefix("/etc").is_ok_and(|rest| {
        ETC.iter().any(|name| rest.as_os_str().as_encoded_bytes().starts_with(name.trim_end_matches('*').as_bytes()))
    });
    let is_kernels = ["/proc", "/dev"].iter().any(|folder| path.starts_with(folder));
    holds(path) || is_in_etc || is_kernels || Path::new("/var/tmp").starts_with(path) || path == Path::new("/tmp")
}

pub(super) fn etc_paths(etc: &Path) -> Vec<PathBuf> {
    let is_wanted = |name: &OsString| {
        let mut starts = ETC.iter().filter_map(|pattern| pattern.strip_suffix('*'));
        starts.any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let matched = etc.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).filter(is_wanted);
    let named = ETC.iter().filter(|name| !name.ends_with('*')).map(OsString::from);
    matched.chain(named).map(|name| etc.join(name)).filter(|path| path.exists()).collect()
}

/// A copy of `/etc/hosts` in this folder, with the sandbox's own name, which Java and Python look up.
pub(super) fn hosts_file(folder: &Path) -> std::io::Result<PathBuf> {
    let mut text = std::fs::read("/etc/hosts").unwrap_or_else(|_| b"127.0.0.1 localhost\n".into());
    write!(text, "\n127.0.0.1 {HOSTNAME}\n")?;
    keep(folder.join("sandbox-hosts"), &text)
}

/// Makes sure that a file for sandboxes has this text.
pub(super) fn keep(file: PathBuf, text: &[u8]) -> std::io::Result<PathBuf> {
    // It is rewritten in place, because another sandbox may be about to mount it.
    static WRITING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = WRITING.lock();
    if !std::fs::read(&file).is_ok_and(|old| old == text) {
        std::fs::write(&file, text)?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fedoras_certificates_show_and_keys_and_passwords_do_not() {
        let etc = tempfile::tempdir().unwrap();
        let files = ["pki/tls/cert.pem", "pki/java/cacerts", "pki/tls/private/host.key", "maven/settings.xml"];
        let files = files.map(|name| etc.path().join(name));
        for file in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let shown = etc_paths(etc.path());
        assert_eq!(files.map(|file| shown.iter().any(|path| file.starts_with(path))), [true, true, false, false]);
    }
}
