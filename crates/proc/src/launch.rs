//! What to run, and its translation into what the kernel takes. Bad input is refused here, before anything starts.

use std::ffi::{CString, OsStr, OsString};
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::wire::{Plan, Stdio};
use crate::{SpawnError, descriptor_limit, platform};

/// The longest command: room for a large file in a here-document, and still parsed in about a second.
pub(crate) const COMMAND_LIMIT: usize = 4 << 20;

/// Linux refuses an argument of this many bytes.
const ARGUMENT_LIMIT: usize = 128 << 10;

/// No system takes a larger environment, so a keeper is not asked to hold one.
const ENVIRONMENT_LIMIT: usize = 8 << 20;

/// A short command that runs a long one from descriptor 3, and closes that on the command's own first line, so that
/// line numbers stay true.
///
/// `cat` is looked for on the system's path first, since the command's `PATH` may lack it; with none at all the shell
/// fails, and does not pass for having run. The dot keeps the substitution from dropping final newlines.
const SCRIPT_READER: &str = concat!(
    r#"set -- "$(command -p cat <&3 2>/dev/null || cat <&3 || echo exit 126; echo .)"; "#,
    r#"eval "set --; exec 3<&-; ${1%.}""#,
);

/// A command to run, as `shell flags… -c command`.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The path of the shell. `PATH` is not searched.
    pub shell: PathBuf,
    /// Arguments that go before `-c`.
    pub flags: Vec<&'static str>,
    /// The shell's program, up to 4 MiB.
    pub command: String,
    /// The whole environment. Nothing is inherited.
    pub env: Vec<(OsString, OsString)>,
    /// The working directory, as an absolute path.
    pub cwd: PathBuf,
    /// The file mode mask. The default is the one that we had when the helper started.
    pub umask: Option<u32>,
    /// The soft limit on open files, cut to the hard one. The default is ours.
    pub descriptor_limit: Option<u64>,
    /// The time between TERM and KILL when the tree is stopped.
    pub grace: Duration,
    /// What its standard descriptors are.
    pub io: Io,
}

/// What a command's standard descriptors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// A pipe each for stdout and stderr.
    Pipes {
        /// Whether stdin is a pipe too, in place of `/dev/null`.
        keep_stdin: bool,
    },
    /// A pseudo-terminal, which is also its controlling terminal.
    Terminal {
        /// The width.
        cols: u16,
        /// The height.
        rows: u16,
    },
}

impl Launch {
    /// The keeper's orders, and the file that holds the command if it is too long for an argument.
    pub(crate) fn plan(&self) -> Result<(Plan, Option<OwnedFd>), SpawnError> {
        if self.command.len() > COMMAND_LIMIT {
            return Err(SpawnError::CommandTooLong(self.command.len()));
        }
        if self.env.iter().map(|(name, value)| name.len() + value.len() + 2).sum::<usize>() > ENVIRONMENT_LIMIT {
            return Err(SpawnError::EnvironmentTooLarge);
        }
        let mut command = c_string(&self.command, "command")?;
        let mut script = None;
        if self.command.len() >= ARGUMENT_LIMIT {
            let mut file = platform::anonymous_file()?;
            file.write_all(self.command.as_bytes())?;
            file.rewind()?;
            script = Some(file.into());
            command = c_string(SCRIPT_READER, "command")?;
        }
        let mut arguments = vec![c_string(&self.shell, "shell's path")?];
        for flag in self.flags.iter().chain(&["-c"]) {
            arguments.push(c_string(flag, "shell's flag")?);
        }
        arguments.push(command);
        let plan = Plan {
            arguments,
            env: self.env.iter().map(|(name, value)| variable(name, value)).collect::<Result<_, _>>()?,
            cwd: c_string(&self.cwd, "working directory")?,
            umask: self.umask,
            descriptor_limit: self.descriptor_limit.unwrap_or_else(descriptor_limit),
            grace_ms: self.grace.as_millis().try_into().unwrap_or(u32::MAX),
            stdio: match self.io {
                Io::Pipes { keep_stdin: false } => Stdio::Outputs,
                Io::Pipes { keep_stdin: true } => Stdio::Pipes,
                Io::Terminal { .. } => Stdio::Terminal,
            },
            has_script: script.is_some(),
        };
        Ok((plan, script))
    }
}

fn c_string(text: impl AsRef<OsStr>, part: &'static str) -> Result<CString, SpawnError> {
    CString::new(text.as_ref().as_bytes()).map_err(|_| SpawnError::Nul(part))
}

fn variable(name: &OsStr, value: &OsStr) -> Result<CString, SpawnError> {
    CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())
        .ok()
        .filter(|_| !name.is_empty() && !name.as_bytes().contains(&b'='))
        .ok_or_else(|| SpawnError::InvalidVariable(name.to_string_lossy().into_owned()))
}
