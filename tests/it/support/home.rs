//! A scratch user: a home for meanwhile, a `$HOME`, a working folder, and an environment that names only those.

use std::env;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::program::Ended;
use super::{Folder, Mcp, Program, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_meanwhile");

pub struct Home {
    /// `$MEANWHILE_HOME`, which does not exist until something makes it.
    pub path: PathBuf,
    pub user: Folder,
    pub work: Folder,
    /// More variables for its programs.
    pub env: Vec<(&'static str, PathBuf)>,
    /// The process whose network and mounts its programs have.
    pub namespaces_of: Option<u32>,
    root: TempDir,
}

impl Home {
    pub fn new() -> Self {
        Self::named("home")
    }

    /// With `$MEANWHILE_HOME` at this path in the scratch folder.
    pub fn named(name: &str) -> Self {
        let root = TempDir::with_prefix("meanwhile-").unwrap();
        let real = root.path().canonicalize().unwrap();
        let (user, work) = (Folder::create(real.join("user")), Folder::create(real.join("work")));
        Self { path: real.join(name), user, work, env: Vec::new(), namespaces_of: None, root }
    }

    pub fn socket(&self) -> PathBuf {
        self.path.join("gateway.sock")
    }

    pub fn configure(&self, config: impl ToString) {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path).unwrap();
        fs::write(self.path.join("config.json5"), config.to_string()).unwrap();
    }

    /// Any program, as this user would start it.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(if self.namespaces_of.is_some() { "nsenter" } else { program });
        if let Some(pid) = self.namespaces_of {
            command.args(["--target", &pid.to_string(), "--net", "--mount", "env", "--chdir"]);
            command.arg(self.work.path()).arg(program);
        }
        command.current_dir(self.work.path()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("SHELL", "/bin/bash").env("LANG", "C.UTF-8");
        command.env("HOME", self.user.path()).env("MEANWHILE_HOME", &self.path).envs(self.env.clone());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    /// meanwhile, which Ctrl-C ends even if a script ran the tests with `&`, and so had them ignore it.
    pub fn interruptible(&self, arguments: &[&str]) -> Command {
        let mut command = self.program("env");
        command.args(["--default-signal=INT", BINARY]).args(arguments);
        command
    }

    /// meanwhile, started by a shell that first runs `setup`.
    pub fn command_after(&self, setup: &str, arguments: &[&str]) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", &format!("{setup}; exec \"$@\""), "sh", BINARY]).args(arguments);
        command
    }

    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Ended {
        Program::run(&mut self.command(arguments))
    }

    /// What a subcommand that succeeds prints with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.cli(&[&["--json"], arguments].concat()).exits(0).json()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json(&["status"])
    }

    /// Waits for this many finished sessions, in a way that delivers and withdraws no event.
    #[track_caller]
    pub fn await_finished(&self, count: usize) {
        wait_until("sessions to finish", || self.status()["sessions"]["finished"] == count);
    }

    #[track_caller]
    pub fn mcp(&self, agent: &str) -> Mcp {
        Mcp::connect(&mut self.command(&["mcp", "--agent", agent]))
    }

    /// `events --follow --json`, once it has subscribed.
    #[track_caller]
    pub fn follow(&self, agent: &str) -> Program {
        let follower = Program::spawn(&mut self.command(&["events", "--follow", "--json", "--agent", agent]));
        wait_until("the subscription", || follower.stderr().contains('\n'));
        follower
    }

    /// `restart --json`, once it has said that this session blocks it.
    #[track_caller]
    pub fn blocked_restart(&self, id: &str) -> Program {
        let restart = Program::spawn(&mut self.command(&["restart", "--json"]));
        wait_until("the restart to name its blocker", || restart.stderr().contains(id));
        restart
    }

    /// Every regular file in the scratch folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.root.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            let entries = unless_gone(fs::read_dir(folder)).into_iter().flatten();
            for path in entries.filter_map(unless_gone).map(|entry| entry.path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.is_file() {
                    files.push(path);
                }
            }
        }
        files
    }

    /// The files in the scratch folder that hold this text.
    pub fn files_with(&self, text: &str) -> Vec<PathBuf> {
        let has_text = |bytes: Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
        self.files().into_iter().filter(|file| unless_gone(fs::read(file)).is_some_and(has_text)).collect()
    }
}

/// A live gateway may delete a file between a listing and a read.
fn unless_gone<T>(read: io::Result<T>) -> Option<T> {
    read.inspect_err(|error| assert_eq!(error.kind(), io::ErrorKind::NotFound)).ok()
}

impl Drop for Home {
    /// A gateway that a client started is no child of the test.
    fn drop(&mut self) {
        if self.socket().exists() {
            let _ = self.command(&["stop"]).output();
        }
    }
}
