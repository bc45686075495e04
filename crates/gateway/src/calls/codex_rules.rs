//! Codex's `forbidden` and `prompt` rules. They are Starlark, so its own checker is asked about each command.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use meanwhile_hosts::output_of;
use meanwhile_policy::{Codex, Decision, commands_and_wrappers};
use meanwhile_proc::{Keepers, Ownership, Stamp};
use meanwhile_session::Caller;
use meanwhile_session::threads::look_up;
use meanwhile_tools::Refusal;
use meanwhile_tools::words::label;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;

const SYSTEM_RULES: &str = "/etc/codex/rules";

/// A rule matches the start of a command, so the checker needs no more of one than this.
const MAX_WORDS: usize = 64;
const MAX_WORD_CHARS: usize = 512;

/// Each costs a process. A text with more is for a person to judge.
const MAX_COMMANDS: usize = 256;
const CHECKS_AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(30);

/// Past these limits the oldest set of files, or all of one set's verdicts, are forgotten.
const MAX_RULE_SETS: usize = 16;
const MAX_VERDICTS: usize = 1024;

/// Why a command is refused, or needs a person.
#[derive(Clone)]
pub(super) struct Objection {
    pub decision: Decision,
    /// Its name in the audit trail.
    pub rule: String,
    pub reason: String,
}

pub(crate) struct CodexRules {
    keepers: Keepers,
    sets: Mutex<Vec<Arc<RuleSet>>>,
}

/// Files of rules as they stood at one time, and what the checker has said under them.
struct RuleSet {
    program: PathBuf,
    files: Vec<(PathBuf, Stamp)>,
    verdicts: Mutex<HashMap<Vec<String>, Option<Objection>>>,
    checks: Semaphore,
}

impl CodexRules {
    pub fn new() -> Self {
        Self { keepers: Keepers::new(Ownership::Auto), sets: Mutex::default() }
    }

    /// Whether a command has been checked against any.
    pub fn have_been_met(&self) -> bool {
        !self.sets.lock().is_empty()
    }

    /// Whether this Codex has any file of rules.
    pub async fn exist(codex: &Arc<Codex>) -> bool {
        let codex = codex.clone();
        look_up(move || !rule_files(&codex).is_empty()).await.unwrap_or(true)
    }

    /// The strictest objection to any command in the text. The checker runs in the gateway's `own` surroundings.
    pub(super) async fn check(
        &self,
        codex: &Arc<Codex>,
        text: &str,
        own: &Caller,
    ) -> Result<Option<Objection>, Refusal> {
        let codex = codex.clone();
        let text = text.to_owned();
        let path = own.var("PATH").unwrap_or_default().to_owned();
        let read = move || {
            let files = Some(rule_files(&codex)).filter(|files| !files.is_empty())?;
            let on_path = || std::env::split_paths(&path).map(|folder| folder.join("codex")).find(|it| it.is_file());
            Some((codex.program.clone().or_else(on_path), files, commands_and_wrappers(&text)))
        };
        let Some((program, files, commands)) = look_up(read).await.ok_or_else(|| unchecked("their disk hangs"))? else {
            return Ok(None);
        };
        let commands = commands.map(|commands| commands.iter().map(|words| start_of(words)).collect::<BTreeSet<_>>());
        let Some(commands) = commands.filter(|commands| commands.len() <= MAX_COMMANDS) else {
            let reason = "It is too long or too deeply nested to be checked against Codex's rules.".into();
            return Ok(Some(Objection { decision: Decision::Ask, rule: "Codex's rules".into(), reason }));
        };
        let set = self.set_of(program.ok_or_else(|| unchecked("`codex` is not on the gateway's PATH"))?, files);
        let commands = commands.into_iter().filter(|words| !words.is_empty());
        let verdicts = timeout(PATIENCE, try_join_all(commands.map(|words| self.verdict(&set, words, own)))).await;
        let verdicts = verdicts.map_err(|_| unchecked("its checker did not answer"))?.map_err(|it| unchecked(&it))?;
        Ok(verdicts.into_iter().flatten().max_by_key(|objection| objection.decision))
    }

    fn set_of(&self, program: PathBuf, files: Vec<(PathBuf, Stamp)>) -> Arc<RuleSet> {
        let mut sets = self.sets.lock();
        if let Some(set) = sets.iter().find(|set| set.program == program && set.files == files) {
            return set.clone();
        }
        let set =
            Arc::new(RuleSet { program, files, verdicts: Mutex::default(), checks: Semaphore::new(CHECKS_AT_ONCE) });
        sets.insert(0, set.clone());
        sets.truncate(MAX_RULE_SETS);
        set
    }

    async fn verdict(&self, set: &RuleSet, words: Vec<String>, own: &Caller) -> Result<Option<Objection>, String> {
        if let Some(verdict) = set.verdicts.lock().get(&words) {
            return Ok(verdict.clone());
        }
        let _turn = set.checks.acquire().await;
        let mut argv = vec![OsString::from(&set.program)];
        argv.extend(["execpolicy", "check", "--resolve-host-executables"].map(OsString::from));
        argv.extend(set.files.iter().flat_map(|(path, _)| ["--rules".into(), path.into()]));
        argv.push("--".into());
        argv.extend(words.iter().map(OsString::from));
        let (output, complaint) = output_of(&self.keepers, &argv, Caller { cwd: None, ..own.clone() }).await?;
        let said = serde_json::from_slice::<Value>(&output).ok().filter(|said| said["matchedRules"].is_array());
        let verdict = objection(&said.ok_or_else(|| format!("its checker failed: {complaint}"))?);
        let mut verdicts = set.verdicts.lock();
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(words, verdict.clone());
        Ok(verdict)
    }
}

fn start_of(words: &[String]) -> Vec<String> {
    let cut = |word: &String| word.chars().take_while(|char| *char != '\0').take(MAX_WORD_CHARS).collect();
    words.iter().take(MAX_WORDS).map(cut).collect()
}

/// An `allow` rule is no objection, and lifts nothing here.
fn objection(said: &Value) -> Option<Objection> {
    let word = said["decision"].as_str().filter(|word| *word != "allow")?;
    let decision = if word == "prompt" { Decision::Ask } else { Decision::Deny };
    let mut matches = said["matchedRules"].as_array().into_iter().flatten().map(|rule| &rule["prefixRuleMatch"]);
    let matched = matches.find(|rule| rule["decision"] == word).unwrap_or(&Value::Null);
    let prefix: Vec<_> = matched["matchedPrefix"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let prefix = label(&prefix.join(" "), 200);
    let why = matched["justification"].as_str().map(|why| format!(" ({})", label(why, 300))).unwrap_or_default();
    let reason = format!("`{prefix}` matches a {word} rule of Codex's{why}.");
    Some(Objection { decision, rule: format!("Codex: {prefix}"), reason })
}

/// The system's, the user's and the project's. A project's count even if Codex does not trust it: they only restrict.
fn rule_files(codex: &Codex) -> Vec<(PathBuf, Stamp)> {
    let upwards = || codex.directory.iter().flat_map(|directory| directory.ancestors());
    // An empty `.git` is only a place that Codex's sandbox holds.
    let is_top = |folder: &Path| folder.join(".git/HEAD").exists() || folder.join(".git").is_file();
    let depth = upwards().position(is_top).unwrap_or_default();
    let of_project = upwards().take(depth + 1).map(|folder| folder.join(".codex/rules"));
    let folders = [Path::new(SYSTEM_RULES).into(), codex.home.join("rules")].into_iter().chain(of_project);
    let paths = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten().map(|entry| entry.path());
    let paths: BTreeSet<_> =
        paths.filter(|path| path.extension() == Some("rules".as_ref()) && path.is_file()).collect();
    paths.into_iter().map(|path| (path.clone(), Stamp::of(&path))).collect()
}

fn unchecked(cause: &str) -> Refusal {
    Refusal::new(format!(
        "Nothing ran, because Codex's rules could not be checked: {}. \
         The user can mend that, or set tools.exec.followClient to false.",
        cause.trim_end_matches('.')
    ))
}
