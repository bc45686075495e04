//! A command as it is judged, and as a person is shown it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use meanwhile_policy::{Admission, Target, simple_commands};
use meanwhile_session::{Caller, Secrets, Spec, is_named_like_a_secret};
use meanwhile_tools::HostKind;

/// Stands for the folder that a node's commands start in, whose path only the node knows.
const NODE_HOME: &str = "/~";

/// More blanks than this in a row could push the rest of a line out of sight.
const MAX_BLANKS: usize = 16;

pub(crate) struct Case {
    pub command: String,
    pub caller_dir: Option<PathBuf>,
    /// Where it starts, if that is known.
    pub workdir: Option<PathBuf>,
    /// What its call and its state add.
    pub env: BTreeMap<String, String>,
    pub is_local: bool,
    pub host: HostKind,
    pub node: Option<String>,
    /// Whether it may be an answer to a program, such as a password, and so must leave no trace.
    pub is_private: bool,
    /// Present if this is no command but a connection out of a sandbox: the command that makes it.
    pub connects_for: Option<String>,
    /// The local folder that is sent to its node. Its directories are then named by their originals.
    pub synced: Option<PathBuf>,
    secrets: Secrets,
}

impl Case {
    /// A command that is to start. `env` is the call's own.
    pub fn of(admission: &Admission, env: &BTreeMap<String, String>, caller: &Caller) -> Self {
        let Spec { command, workdir, state, .. } = admission.spec();
        let (host, node) = admission.target().place();
        let is_node = matches!(admission.target(), Target::Node { .. });
        let caller_dir = if is_node { Some(NODE_HOME.into()) } else { caller.cwd.as_ref().map(PathBuf::from) };
        let expand = |path: &String| match Path::new(path).strip_prefix("~") {
            Ok(rest) if is_node => Path::new(NODE_HOME).join(rest),
            _ => caller.expand(Path::new(path)),
        };
        let steps = caller_dir.iter().cloned().chain(state.iter().flat_map(|it| &it.cwd).map(PathBuf::from));
        let start: PathBuf = steps.chain(workdir.iter().map(expand)).collect();
        // Unsetting a variable can change what a name runs, as setting it can.
        let carried = state.iter().flat_map(|state| state.variables.clone());
        let env = carried.map(|(name, value)| (name, value.unwrap_or_default())).chain(env.clone()).collect();
        let case = Self::new(command.clone(), env, caller, admission.settings().mask_secrets.more_names(), host, node);
        if let Some(project) = admission.project() {
            let synced = Some(project.root().to_owned());
            let workdir = Some(project.root().join(&project.start).components().collect());
            return Self { caller_dir: synced.clone(), workdir, synced, ..case };
        }
        let is_local = case.is_local || matches!(admission.target(), Target::Codex(_));
        Self { caller_dir, is_local, workdir: start.is_absolute().then(|| start.components().collect()), ..case }
    }

    /// Text that runs in a directory which nobody knows, such as a line for a shell.
    pub fn new(
        command: String,
        env: BTreeMap<String, String>,
        caller: &Caller,
        secret_names: &[String],
        host: HostKind,
        node: Option<String>,
    ) -> Self {
        let added = env.iter().map(|(name, value)| (OsStr::new(name), OsStr::new(value)));
        let secrets =
            Secrets::of(caller.env.iter().map(|(name, value)| (&**name, &**value)).chain(added), secret_names);
        Self {
            command,
            caller_dir: None,
            workdir: None,
            env,
            is_local: host == HostKind::Gateway,
            host,
            node,
            is_private: false,
            connects_for: None,
            synced: None,
            secrets,
        }
    }

    /// A connection out of the sandbox that has this workspace. `command` has been masked.
    pub fn connection(deed: String, workspace: &Path, command: String) -> Self {
        let case = Self::new(deed, BTreeMap::new(), &Caller::default(), &[], HostKind::Sandbox, None);
        Self { workdir: Some(workspace.into()), connects_for: Some(command), ..case }
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    /// Whether a secret that the call itself brings would mask part of what a person has to see.
    pub fn hides_something(&self) -> bool {
        let pairs = || self.env.iter().map(|(name, value)| (OsStr::new(name), OsStr::new(value)));
        let is_masked = |secrets: &Secrets, text: &str| secrets.mask(text) != text;
        let all = Secrets::of(pairs(), &[]);
        let named = Secrets::of(pairs().filter(|(name, _)| is_named_like_a_secret(&name.to_string_lossy())), &[]);
        let mut others = self.env.iter().filter(|(name, _)| !is_named_like_a_secret(name));
        is_masked(&all, &self.command)
            || is_masked(&all, &self.directory())
            || others.any(|(_, value)| is_masked(&named, value))
    }

    /// Where its remembered rules hold: on its host, in its directory, after the same changes of directory.
    pub fn scope(&self) -> String {
        if self.connects_for.is_some() {
            return format!("network:{}", self.directory());
        }
        let host = if self.is_local { String::new() } else { format!("{}:", self.host.as_str()) };
        let host = if self.synced.is_some() { format!("{host}synced:") } else { host };
        let is_move =
            |words: &Vec<String>| words.first().is_some_and(|name| ["cd", "pushd", "popd"].contains(&name.as_str()));
        let moves = simple_commands(&self.command)
            .into_iter()
            .filter(is_move)
            .map(|words| format!(", then {}", words.join(" ")));
        format!("{host}{}{}", self.directory(), self.mask(&moves.collect::<String>()))
    }

    pub fn directory(&self) -> String {
        let path = self.workdir.as_deref().map(Path::to_string_lossy).unwrap_or_default();
        path.strip_prefix(NODE_HOME).map_or_else(|| path.to_string(), |rest| format!("~{rest}"))
    }

    /// Text of this case, as a person may be shown it.
    pub fn show(&self, text: &str) -> String {
        visible(&self.mask(text))
    }

    /// All that a person agrees to, a line for each thing. Later lines of one thing are set in, so none can pose as ours.
    pub fn description(&self) -> String {
        let place = self.node.as_ref().map_or(self.host.as_str().into(), |node| format!("node {node}"));
        let directory = Some(self.directory()).filter(|it| !it.is_empty()).unwrap_or("wherever its shell is".into());
        let variables = self.env.iter().map(|(name, value)| ("variable", format!("{name}={value}")));
        let synced = self.synced.iter().map(|root| ("sync", format!("{} is copied to the node", root.display())));
        let things = [("directory", directory), ("host", place)].into_iter().chain(synced).chain(variables);
        let line =
            |(what, text): (&str, String)| format!("{what:9}  {}", self.show(&text).replace('\n', "\n         | "));
        [("command", self.connects_for.as_ref().unwrap_or(&self.command).clone())]
            .into_iter()
            .chain(things)
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// The text with its control characters, invisible characters and padding written out.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        // Every listing comes here with all that waits, on the thread that answers calls, so plain text goes in bulk.
        let plain = rest.bytes().position(|byte| !byte.is_ascii_graphic()).unwrap_or(rest.len());
        let blanks = rest.len() - rest.trim_start().len();
        let run;
        (run, rest) = rest.split_at(plain.max(blanks).max(first.len_utf8()));
        if plain > 0 || run == " " {
            shown += run;
        } else if run.chars().count() > MAX_BLANKS || run.matches('\n').count() > 2 {
            let end = if run.contains('\n') { ", with line breaks›\n" } else { "›" };
            shown += &format!("‹{} blank characters{end}", run.chars().count());
        } else {
            for character in run.chars() {
                match character {
                    '\n' => shown.push(character),
                    _ => shown.extend(character.escape_debug()),
                }
            }
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn nothing_can_hide() {
        assert_eq!(visible("echo 'größe' \"\\n\"\n  ls"), "echo 'größe' \"\\n\"\n  ls");
        assert_eq!(visible(&format!("ls{}; rm x", "\t".repeat(200))), "ls‹200 blank characters›; rm x");
        assert_eq!(visible("ls\n\n\n\nrm x"), "ls‹4 blank characters, with line breaks›\nrm x");
        assert_eq!(visible("rm x\r\x1b[Kls\u{202e}\u{200b}\u{a0}"), r"rm x\r\u{1b}[Kls\u{202e}\u{200b}\u{a0}");
        assert_eq!(visible(&format!(" é{}\x7f~ \t", "\u{2003}".repeat(17))), r" é‹17 blank characters›\u{7f}~ \t");
    }
}
