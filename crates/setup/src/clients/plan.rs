//! What one client's files should hold, and what the user should know of it.

use std::path::{Path, PathBuf};

use meanwhile_tools::Refusal;
use serde_json::Value;

use crate::change::{Want, Wish};
use crate::document::{has_key, lookup};
use crate::files::Files;
use crate::place::Place;

/// What a client's own shell has, and a client that filters its servers' environment would take away.
pub(super) const STRIPPED_VARIABLES: [&str; 23] = [
    "SSH_AUTH_SOCK",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "LANG",
    "LC_ALL",
    "TZ",
];

pub(crate) struct Plan {
    /// The file that has the client's servers, and what it would hold without our earlier changes.
    pub file: PathBuf,
    pub theirs: Value,
    /// What meanwhile's own configuration would hold.
    pub ours: Value,
    /// The token that an earlier run made for OpenClaw's hooks.
    pub earlier_token: Option<String>,
    entry: &'static [&'static str],
    pub wishes: Vec<Wish>,
    pub notes: Vec<String>,
}

/// Such an entry may lead to another machine or into a container, and one of ours would run commands here.
fn is_indirect(entry: &Value, place: &Place) -> bool {
    let is_direct = |command: &str| {
        command == place.binary || ["meanwhile", "npx", "uvx"].iter().any(|name| Path::new(command).ends_with(name))
    };
    entry.get("url").or(entry.get("httpUrl")).is_some() || entry["command"].as_str().is_some_and(|it| !is_direct(it))
}

impl Plan {
    pub fn new(place: &Place, file: PathBuf, entry: &'static [&str], files: &mut Files) -> Result<Self, Refusal> {
        let document = files.open(&file)?;
        let theirs = document.value().clone();
        let earlier_token = document.original()["hooks"]["token"].as_str().map(Into::into);
        if lookup(&theirs, entry).is_some_and(|entry| is_indirect(entry, place)) {
            let file = file.display();
            let entry = entry.join(".");
            return Err(Refusal::new(format!(
                "{file} reaches meanwhile over HTTP or through another program. To replace that, remove {entry} there."
            )));
        }
        let ours = files.open(&place.config)?.value().clone();
        let plan = Self { file, theirs, ours, earlier_token, entry, wishes: Vec::new(), notes: Vec::new() };
        plan.check_is_for(place).map(|()| plan)
    }

    /// Whether prompts can be spared depends on the configuration that the server reads, so that has to be this one.
    fn check_is_for(&self, place: &Place) -> Result<(), Refusal> {
        let home = lookup(&self.theirs, self.entry).and_then(|entry| entry["env"]["MEANWHILE_HOME"].as_str());
        let other_home = home.filter(|home| place.named_home.is_none() && Path::new(home) != place.home);
        let other_config =
            self.users_flag("--config").filter(|it| place.flags.is_empty() && Path::new(it) != place.config);
        let other =
            other_home.map(|home| format!("MEANWHILE_HOME={home}")).or(other_config.map(|it| format!("--config {it}")));
        other.map_or(Ok(()), |other| {
            Err(Refusal::new(format!(
                "{} starts meanwhile with {other}. Run setup with that too.",
                self.file.display()
            )))
        })
    }

    pub fn wish(&mut self, file: &Path, path: &[&str], want: Want) {
        self.wishes.push(Wish::new(file, path, want));
    }

    pub fn wish_in_entry(&mut self, path: &[&str], want: Want) {
        self.wishes.push(Wish::new(&self.file, &[self.entry, path].concat(), want));
    }

    pub fn in_entry(&mut self, path: &[&str], value: impl Into<Value>) {
        self.wish_in_entry(path, Want::Value(value.into()));
    }

    /// The server's entry. Flags that the user gave an earlier one, such as an agent with a sandbox, are kept.
    pub fn register(&mut self, place: &Place, flags: &[&str]) {
        self.wish_in_entry(&[], Want::Entry);
        self.in_entry(&["command"], place.binary.as_str());
        let mut arguments = vec!["mcp".to_owned()];
        arguments.extend(self.flags(place, flags));
        self.in_entry(&["args"], arguments);
        if let Some(home) = &place.named_home {
            self.in_entry(&["env", "MEANWHILE_HOME"], home.as_str());
        }
    }

    /// The flags of the server, which its hooks need too.
    pub fn flags(&self, place: &Place, more: &[&str]) -> Vec<String> {
        let mut flags = place.flags.clone();
        flags.extend(more.iter().map(|flag| (*flag).to_owned()));
        for name in ["--agent", "--config"] {
            if let Some(value) = self.users_flag(name).filter(|_| !flags.iter().any(|flag| flag == name)) {
                flags.extend([name.into(), value]);
            }
        }
        flags
    }

    /// The value of a flag in the entry as the user wrote it.
    pub fn users_flag(&self, name: &str) -> Option<String> {
        let arguments = lookup(&self.theirs, self.entry)?["args"].as_array()?;
        let mut words = arguments.iter().filter_map(Value::as_str).skip_while(|word| !word.starts_with(name));
        words.next()?.split_once('=').map(|(_, value)| value).or_else(|| words.next()).map(Into::into)
    }

    pub fn tell(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Whether the client's protections hold for every agent of this configuration.
    pub fn follows_client(config: &Value) -> bool {
        !has_key(config, "followClient", &|value| !value.is_null() && *value != true && *value != "true")
    }
}
