//! Programs that wait for input.

use serde_json::json;

use super::user::User;
use super::{ACCEPTING, BLOCKED, BOTH, On, PIPE, PTY, check_all, settle, start};

/// Where it runs, its input state, a part of its prompt, and the command.
type Row = (On, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const PROGRAMS: &[Row] = &[
    // Filters and pipelines.
    (BOTH, BLOCKED, "", "cat"),
    (BOTH, BLOCKED, "", "head -n1"),
    (BOTH, BLOCKED, "", "sort"),
    (BOTH, BLOCKED, "", "wc -l"),
    (BOTH, BLOCKED, "", "tee copy"),
    (BOTH, BLOCKED, "", "dd of=copy"),
    (BOTH, BLOCKED, "", "grep x"),
    (BOTH, BLOCKED, "", "sed s/a/b/"),
    (BOTH, BLOCKED, "", "awk '{print}'"),
    (BOTH, BLOCKED, "", "xargs echo"),
    (BOTH, BLOCKED, "", "cat /dev/stdin | sort | uniq"),
    (BOTH, BLOCKED, "", "git hash-object --stdin"),
    // Questions.
    (BOTH, BLOCKED, "", "read -r x"),
    (BOTH, BLOCKED, "Name?", "printf 'Name? '; x=$(head -n1)"),
    (BOTH, BLOCKED, "#?", "select x in a b; do break; done"),
    (BOTH, BLOCKED, "remove", "touch f; rm -i f"),
    (BOTH, BLOCKED, "overwrite", "touch f g; cp -i f g"),
    (BOTH, BLOCKED, "Age?", r#"perl -e '$|=1; print "Age? "; <STDIN>'"#),
    (BOTH, BLOCKED, "Age?", r#"python3 -c 'input("Age? ")'"#),
    (BOTH, BLOCKED, "Stage", "git init -q; echo a >f; git add f; echo b >f; git add -p"),
    (BOTH, BLOCKED, "Enter file", "ssh-keygen -t ed25519"),
    (PTY, BLOCKED, "Sure?", "printf 'Sure? '; read -r x </dev/tty"),
    // Shells, interpreters and debuggers.
    (PTY, BLOCKED, "bash", "bash --norc"),
    (PTY, BLOCKED, "dash>", "PS1='dash> ' dash"),
    (PTY, BLOCKED, "sqlite>", "sqlite3"),
    (PTY, BLOCKED, ">>>", "PYTHON_BASIC_REPL=1 python3"),
    (BOTH, BLOCKED, "(Pdb)", "python3 -c 'breakpoint(); pass'"),
    (PIPE, BLOCKED, "", "dash"),
    (PIPE, BLOCKED, "", "sqlite3"),
    (PTY, ACCEPTING, ">", "node"),
    (BOTH, ACCEPTING, "(gdb)", "gdb -q -nx"),
    // Full-screen programs.
    (PTY, BLOCKED, "", "nano f"),
    (PTY, BLOCKED, ":", "seq 1000000 | less"),
    (PTY, ACCEPTING, "", "top"),
    // A reader whose parent or sibling waits for it.
    (BOTH, BLOCKED, "", "cat <&0 & wait"),
    (BOTH, BLOCKED, "", r#"python3 -c 'import subprocess; subprocess.run("cat", capture_output=True)'"#),
    (BOTH, BLOCKED, "", "python3 -c 'import threading; threading.Thread(target=input).start()'"),
    (BOTH, BLOCKED, "", "sleep 300 & kill -STOP $!; read -r x"),
    // Each way of waiting on input alone.
    (BOTH, BLOCKED, "", "python3 -c 'import os; os.readv(0, [bytearray(1)])'"),
    (PIPE, BLOCKED, "", "python3 -c 'import os; os.splice(0, os.pipe()[1], 1)'"),
    (BOTH, BLOCKED, "", "python3 -c 'import select; select.select([0], [], [0])'"),
    (BOTH, BLOCKED, "", "python3 -c 'import select; p = select.poll(); p.register(0, 1); p.poll()'"),
    (BOTH, BLOCKED, "", "python3 -c 'import select; e = select.epoll(); e.register(0, 1); e.register(1, 0); e.poll()'"),
    (BOTH, BLOCKED, "", "python3 -c 'import select; e = select.epoll(); e.register(0, 1); select.select([e], [], [])'"),
    // Event loops, timeouts and relays.
    (BOTH, ACCEPTING, "Age?", r#"node -e 'readline.createInterface(process.stdin, process.stdout).question("Age? ", () => {})'"#),
    (BOTH, ACCEPTING, "", "python3 -c 'import asyncio; l = asyncio.new_event_loop(); l.add_reader(0, id); l.run_forever()'"),
    (BOTH, ACCEPTING, "Soon?", "printf 'Soon? '; timeout --foreground 300 cat"),
    (BOTH, ACCEPTING, "Inner?", r#"script -qc 'printf "Inner? "; read -r x' /dev/null"#),
];

#[rustfmt::skip]
const SECRETS: &[Row] = &[
    (PTY, BLOCKED, "Password:", "python3 -c 'import getpass; getpass.getpass()'"),
    (PTY, BLOCKED, "passphrase", "ssh-keygen -q -t ed25519 -f key"),
    (PTY, BLOCKED, "PIN:", "read -rsp 'PIN: ' x"),
    (PTY, BLOCKED, "Password for", r"printf 'protocol=https\nhost=localhost\nusername=me\n' | git credential fill"),
];

fn check(user: &User, rows: &[Row], secret: bool) {
    let check_row = |&(_, input, prompt, command): &Row, pty| {
        let what = format!("`{command}` (pty: {pty})");
        let started = start(user, command, pty, json!({"until": "input"}));
        assert!(started["wokeOn"] == "input", "{what} should end the wait: {started}");
        let settled = settle(user, &started, &what, input, prompt);
        assert_eq!(settled["secret"] == true, secret, "{what}: {settled}");
        user.act("remove", &started.id()).ok();
    };
    check_all(rows, |row| row.0, check_row);
}

#[test]
#[ignore = "needs gdb, git, less, nano, nodejs, openssh-client, procps, python3 and sqlite3"]
fn as_the_current_user() {
    let user = User::current();
    check(&user, PROGRAMS, false);
    check(&user, SECRETS, true);
}

#[test]
#[ignore = "needs gdb, git, less, nano, nodejs, openssh-client, procps, python3 and sqlite3"]
fn as_an_ordinary_user() {
    let user = User::ordinary();
    check(&user, PROGRAMS, false);
    check(&user, SECRETS, true);
}

#[test]
#[ignore = "needs git, openssh-client, python3 and user namespaces"]
fn inside_namespaces() {
    let user = User::start(&["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"], &[]);
    check(&user, &[(BOTH, BLOCKED, "", "cat | sort")], false);
    check(&user, SECRETS, true);
}

/// Which of the two states vim is in depends on its version and on its idle timers.
#[test]
#[ignore = "needs vim"]
fn vim_ends_a_wait_for_input() {
    for user in [User::current(), User::ordinary()] {
        start(&user, "vim -u NONE f", true, json!({"until": "input"})).has(json!({"wokeOn": "input", "secret": null}));
    }
}
