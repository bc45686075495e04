//! Programs that only look as if they waited for input. None may ever be called blocked.

use serde_json::json;

use super::user::User;
use super::{ACCEPTING, BOTH, NONE, On, PTY, check_all, settle, start};

/// Where it runs, its input state, and the command. Each prints `$P`, a prompt, once it has got going.
type Row = (On, &'static str, &'static str);

#[rustfmt::skip]
const PROGRAMS: &[Row] = &[
    // Sleeps and other waits.
    (BOTH, NONE, "printf $P; sleep 300"),
    (PTY, NONE, "stty -echo; printf $P; sleep 300"),
    (BOTH, NONE, "printf $P; sleep 300 & wait"),
    (BOTH, NONE, "printf $P; kill -STOP $$"),
    (BOTH, NONE, "touch log; printf $P; tail -f log"),
    (BOTH, NONE, "mkfifo f; printf $P; cat f"),
    (BOTH, NONE, "mkfifo f; printf $P; read -r x <>f"),
    (BOTH, NONE, "printf $P; flock lock flock lock true"),
    (BOTH, NONE, "perl -e '$|=1; print $ENV{P}; select undef, undef, undef, 300'"),
    (BOTH, NONE, "python3 -c \"import threading; print(end='$P'); threading.Event().wait()\""),
    (BOTH, NONE, "node -e 'process.stdout.write(process.env.P); setTimeout(() => {}, 3e5)'"),
    (BOTH, NONE, "gdb -q -nx -batch -ex \"shell printf $P; sleep 300\""),
    // Silent work.
    (BOTH, NONE, "echo 'int main() {}' >a.c; printf $P; while nice cc -O2 a.c; do :; done"),
    (BOTH, NONE, "printf $P; nice sha256sum /dev/zero"),
    (BOTH, NONE, "printf $P; nice yes | nice gzip >/dev/null"),
    (BOTH, NONE, "printf $P; nice sqlite3 :memory: 'with recursive n(i) as (select 1 union all select 1 from n) select count(*) from n'"),
    // Readers of something else.
    (BOTH, NONE, "printf $P; sleep 300 | cat"),
    (BOTH, NONE, "printf $P; sleep 300 | sort | uniq"),
    (BOTH, NONE, "printf $P; yes | sleep 300"),
    (BOTH, NONE, "printf $P; x=$(sleep 300)"),
    (BOTH, NONE, "printf $P; read -r x < <(sleep 300)"),
    (BOTH, NONE, "printf $P; sleep 300 | git hash-object --stdin"),
    (BOTH, NONE, "sleep 300 | python3 -c \"input('$P')\""),
    (BOTH, NONE, "python3 -c \"import pty, os; pid, _ = pty.fork(); pid or open('/dev/tty').read(); print(end='$P'); os.wait()\""),
    (BOTH, NONE, "python3 -c \"import select; p = select.poll(); p.register(0, 0); print(end='$P'); p.poll()\""),
    (PTY, NONE, "set -m; python3 -c \"import select; print(end='$P'); select.select([0], [], [])\" & wait"),
    // Servers.
    (BOTH, NONE, "python3 -m http.server -b 127.0.0.1 0 | { read -r x; printf $P; cat; }"),
    (BOTH, NONE, "node -e 'net.createServer().listen(0, \"127.0.0.1\", () => process.stdout.write(process.env.P))'"),
    // A reader beside work.
    (BOTH, ACCEPTING, "sleep 300 & printf $P; cat"),
    (BOTH, ACCEPTING, "nice sha256sum /dev/zero & printf $P; cat"),
    (BOTH, ACCEPTING, "while :; do sleep 0.01; done & printf $P; cat"),
    (BOTH, ACCEPTING, "mkfifo f; cat <>f & printf $P; cat"),
    (BOTH, ACCEPTING, "nice python3 -c \"import threading; threading.Thread(target=input).start(); print(end='$P')\nwhile True: pass\""),
    (BOTH, ACCEPTING, "python3 -c \"import threading; threading.Thread(target=input).start(); print(end='$P'); threading.Event().wait(300)\""),
    (BOTH, ACCEPTING, "python3 -c \"import threading, socket; s = socket.create_server(('127.0.0.1', 0)); threading.Thread(target=s.accept).start(); input('$P')\""),
    (BOTH, ACCEPTING, "python3 -c \"import signal; signal.signal(14, print); signal.alarm(300); print(end='$P'); signal.pause()\" & cat"),
    (BOTH, ACCEPTING, "node -e 'process.stdin.resume(); process.stdout.write(process.env.P); setTimeout(() => {}, 3e5)'"),
    // A reader that will go on by itself.
    (BOTH, ACCEPTING, "python3 -c \"import select; print(end='$P'); select.select([0], [], [], 300)\""),
    (PTY, ACCEPTING, "stty -icanon min 0 time 255; printf $P; cat"),
    (BOTH, ACCEPTING, "printf $P; script -qc 'sleep 300' /dev/null"),
];

fn check(user: &User) {
    let check_row = |&(_, input, command): &Row, pty| {
        let what = format!("`{command}` (pty: {pty})");
        let started = start(user, command, pty, json!({"env": {"P": "Password:"}, "pattern": "Password:"}));
        assert!(started["wokeOn"] == "pattern", "{what} should print its prompt: {started}");
        // Any wait ends early on a prompt, and this one lasts for several probes.
        let waited = user.process("wait", &started.id(), json!({"until": "quiet", "quietMs": 300}));
        assert!(waited["wokeOn"] == "quiet", "{what} should not end the wait: {waited}");
        let settled = settle(user, &started, &what, input, "");
        assert!(settled["secret"].is_null(), "{what}: {settled}");
        user.act("remove", &started.id()).ok();
    };
    check_all(PROGRAMS, |row| row.0, check_row);
    assert_eq!(user.delivered_events(), [json!(null); 0]);
}

#[test]
#[ignore = "needs gcc, gdb, git, nodejs, python3 and sqlite3"]
fn as_the_current_user() {
    check(&User::current());
}

#[test]
#[ignore = "needs gcc, gdb, git, nodejs, python3 and sqlite3"]
fn as_an_ordinary_user() {
    check(&User::ordinary());
}
