//! What a command inherits from whoever asked for it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use meanwhile_proc::{Io, Launch, Resources};
use serde::{Deserialize, Serialize};

/// The surroundings of a client.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// Its working directory, unless that has been deleted.
    pub cwd: Option<OsString>,
    /// Its environment.
    pub env: Vec<(OsString, OsString)>,
    /// Its umask.
    pub umask: Option<u32>,
    /// Its priority, processors, limits and groups.
    #[serde(default)]
    pub resources: Resources,
}

impl Caller {
    /// This process.
    pub fn current() -> Self {
        Self {
            cwd: std::env::current_dir().ok().map(PathBuf::into_os_string),
            env: std::env::vars_os().collect(),
            umask: Some(meanwhile_proc::umask()),
            resources: Resources::current(),
        }
    }

    /// The value of a variable, unless it is empty.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_os_str())
    }

    /// Sets a variable.
    pub fn set_var(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(key, _)| key != name);
        self.env.push((name.into(), value.into()));
    }

    /// A program to run in these surroundings, and in `/` if they have no directory. Its path has to be given in full.
    pub fn launch(self, argv: Vec<OsString>, grace: Duration, io: Io) -> Launch {
        let Self { cwd, env, umask, resources } = self;
        let cwd = cwd.map_or_else(|| "/".into(), PathBuf::from);
        Launch {
            choices: vec![argv],
            search_path: Vec::new(),
            script: None,
            report: None,
            env,
            cwd,
            umask,
            resources,
            grace,
            io,
        }
    }

    /// The path with a leading `~` replaced by the caller's home.
    pub fn expand(&self, path: &Path) -> PathBuf {
        let home = || self.var("HOME").map(PathBuf::from).or_else(meanwhile_proc::user_home);
        let expanded = path.strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
        expanded.unwrap_or_else(|| path.to_owned())
    }
}
