//! Runs the user's shell for its variables. It has a keeper, as a session does, so nothing that it starts is left.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use meanwhile_proc::{Io, Keepers, Launch, Output, Ownership, Read, Spawned};
use meanwhile_session::threads::look_up;
use meanwhile_session::{Caller, SYSTEM_PATH};
use tokio::time::{Instant, timeout_at};

use super::shell::Invocation;
use super::{Variables, sift};

const KILL_GRACE: Duration = Duration::from_millis(100);

/// The part of the time limit that is kept for stopping the shell and trying its sockets.
const AFTERWARDS: Duration = Duration::from_millis(300);

const MAX_OUTPUT_BYTES: usize = 2 << 20;

/// Start-up files can test it, to skip what only a person needs.
const MARKER: &str = "MEANWHILE_LOGIN";

/// Stands before and after the variables. No variable can hold it.
const FENCE: &[u8] = b"\0\0meanwhile\0\0";

/// One simple command, which means the same to every shell, and between whose parts no hook of theirs can print.
const DUMP: &str = r#"exec /bin/sh -c 'printf "\0\0meanwhile\0\0"; /usr/bin/env -0 && printf "\0\0meanwhile\0\0"'"#;

/// The variables that may be passed on, and at most one warning.
pub(super) async fn take(invocation: Invocation, seed: &Caller, deadline: Instant) -> (Variables, Option<String>) {
    // This is rare, so no keeper is kept for the next time.
    let keepers = Keepers::new(Ownership::Auto);
    let last_moment = deadline - AFTERWARDS;
    let mut shell = match timeout_at(last_moment, keepers.spawn(launch(invocation, seed))).await {
        Ok(Ok(shell)) => shell,
        Ok(Err(error)) => return (Vec::new(), Some(failure(&format!("could not be run ({error})")))),
        Err(_) => return (Vec::new(), Some(failure("are on a file system that hangs"))),
    };
    let printed = timeout_at(last_moment, read_to_exit(&mut shell)).await;
    let left_processes = !shell.tree.is_gone();
    let is_clean = !left_processes || timeout_at(deadline, shell.tree.end()).await == Ok(true);
    let problem = match printed.as_ref().map(|printed| printed.as_deref().map(split)) {
        Ok(Some(Some((noise, variables)))) => {
            let mischief = match (left_processes, is_clean) {
                (true, true) => Some("started processes, which were stopped"),
                (true, false) => Some("started processes, which may still run"),
                (false, _) => (!noise.is_empty()).then_some("printed text, which was ignored"),
            };
            // The sockets of what has just been stopped no longer answer.
            match timeout_at(deadline, look_up(move || sift::sift(variables))).await {
                Ok(Some(variables)) => return (variables, mischief.map(remark)),
                _ => "name a socket or a path that hangs",
            }
        }
        Ok(Some(None)) => "ended or replaced the shell, or redirected its output",
        Ok(None) => "printed too much",
        Err(_) => "did not end in 5 s",
    };
    (Vec::new(), Some(failure(problem)))
}

pub(super) fn failure(problem: &str) -> String {
    format!(
        "the user's shell start-up files {problem}, so commands lack their PATH and variables. \
         They can skip work when {MARKER} is set; tools.exec.loginEnv: false leaves them unread"
    )
}

fn remark(mischief: &str) -> String {
    format!("the user's shell start-up files {mischief}. They can skip that when {MARKER} is set")
}

/// With no terminal and an empty stdin, a prompt gets end of file at once.
fn launch(Invocation { program, home, skips_bashrc }: Invocation, seed: &Caller) -> Launch {
    let bashrc = if skips_bashrc { "[ -r ~/.bashrc ] && . ~/.bashrc\n" } else { "" };
    let mut own = seed.clone();
    own.set_var("HOME", &home);
    own.set_var("PATH", seed.var("PATH").unwrap_or(OsStr::new(SYSTEM_PATH)));
    own.set_var("TERM", "dumb");
    own.set_var(MARKER, "1");
    let folders = own.var("PATH").into_iter().chain([OsStr::new(SYSTEM_PATH)]).flat_map(std::env::split_paths);
    let search_path = folders.filter(|folder| folder.is_absolute()).collect();
    let argv = vec![program.into(), "-l".into(), "-i".into(), "-c".into(), format!("{bashrc}{DUMP}").into()];
    Launch { search_path, cwd: home, ..own.launch(argv, KILL_GRACE, Io::Pipes { keep_stdin: false }) }
}

/// Its stdout, unless there is too much. A daemon may hold the pipes open, so it is the exit that ends the reading.
async fn read_to_exit(Spawned { tree, outputs, .. }: &mut Spawned) -> Option<Vec<u8>> {
    let [stdout, stderr] = outputs.as_slice() else { return None };
    let mut printed = Vec::new();
    let mut complaints = Vec::new();
    tokio::select! {
        _ = tree.next() => {}
        () = collect(stdout, &mut printed) => return None,
        () = collect(stderr, &mut complaints) => return None,
    }
    drain(stdout, &mut printed);
    Some(printed)
}

/// Ends only if there is too much.
async fn collect(output: &Output, bytes: &mut Vec<u8>) {
    while bytes.len() < MAX_OUTPUT_BYTES {
        output.readable().await;
        if drain(output, bytes) == Read::End {
            std::future::pending().await
        }
    }
}

fn drain(output: &Output, bytes: &mut Vec<u8>) -> Read {
    let mut piece = [0; 16 << 10];
    loop {
        match output.try_read(&mut piece) {
            Read::Data(count) if bytes.len() < MAX_OUTPUT_BYTES => bytes.extend(piece.iter().take(count)),
            last => return last,
        }
    }
}

/// What the files printed, and the variables.
fn split(printed: &[u8]) -> Option<(&[u8], Variables)> {
    let (noise, rest) = printed.split_at_checked(memchr::memmem::find(printed, FENCE)?)?;
    let rest = rest.strip_prefix(FENCE)?;
    let entries = rest.get(..memchr::memmem::find(rest, FENCE)?)?.split(|byte| *byte == 0);
    let variable = |entry: &[u8]| {
        let mut parts = entry.splitn(2, |byte| *byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
        Some((parts.next().filter(|name| !name.is_empty())?, parts.next()?))
    };
    Some((noise, entries.filter_map(variable).collect()))
}
