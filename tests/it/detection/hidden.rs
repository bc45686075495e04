//! Programs that an ordinary user may not inspect.

use rustix::process::geteuid;
use serde_json::json;
use tempfile::TempDir;

use super::user::{AS_NOBODY, User};
use super::{ACCEPTING, BLOCKED, settle, start};
use crate::support::Folder;

/// Python that first makes itself non-dumpable, as `ssh-agent` does.
fn hidden_python(code: &str) -> String {
    format!("python3 -c 'import ctypes, getpass, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); {code}'")
}

#[test]
#[ignore = "needs python3"]
fn a_hidden_program_is_unknown_unless_it_asks_for_a_secret() {
    let user = User::ordinary();
    let sleeper = hidden_python(r#"print("hidden"); time.sleep(300)"#);
    for (command, input) in [
        (hidden_python(r#"input("hidden")"#), "unknown"),
        (format!("{sleeper} & cat"), ACCEPTING),
        (sleeper, "unknown"),
    ] {
        for pty in [true, false] {
            settle(&user, &start(&user, &command, pty, json!({"pattern": "hidden"})), &command, input, "");
        }
    }
    start(&user, &hidden_python("getpass.getpass()"), true, json!({"until": "input"}))
        .has(json!({"wokeOn": "input", "input": BLOCKED, "secret": true}))
        .says(&["Password:", "attach"]);
}

/// The rules replace the machine's own in a private mount namespace, and sudo leaves no record of the visit.
const SUDOERS: &str = "\
Defaults !lecture, !syslog, !fqdn, !use_pty, timestamp_timeout=0
ALL ALL=(root) /usr/bin/true, NOPASSWD: /usr/bin/dash
";

#[test]
#[ignore = "needs sudo, and root"]
fn sudo_asks_for_a_secret_and_hides_what_it_runs_as_root() {
    assert!(geteuid().is_root(), "only root can give sudo other rules");
    let scratch = TempDir::new().unwrap();
    let rules = Folder::create(scratch.path().to_owned()).write("sudoers", SUDOERS);
    let setup = r#"chmod 440 "$0" && mount --bind "$0" /etc/sudoers && mount -t tmpfs none /run && exec "$@""#;
    let around =
        ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", setup, rules.to_str().unwrap()];

    let nobody = User::start(&around, AS_NOBODY);
    let asking = start(&nobody, "sudo /usr/bin/true", true, json!({"until": "input"}))
        .has(json!({"wokeOn": "input", "input": BLOCKED, "secret": true}))
        .says(&["password for nobody"]);
    nobody.process("send-keys", &asking.id(), json!({"keys": ["C-c"], "until": "exit"})).has(json!({"wokeOn": "exit"}));

    let command = "sudo /usr/bin/dash -c 'printf Name:; read -r x'";
    for (user, input) in [(nobody, "unknown"), (User::start(&around, &[]), BLOCKED)] {
        let started = start(&user, command, true, json!({"pattern": "Name:"}));
        settle(&user, &started, command, input, "");
        user.process("submit", &started.id(), json!({"until": "exit"})).has(json!({"exitCode": 0}));
    }
}
