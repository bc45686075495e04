//! The `cron` tool's definition, and how its arguments become a job or a change to one.

use std::collections::BTreeMap;
use std::path::Path;

use meanwhile_policy::{ClientSettings, Codex};
use meanwhile_session::Caller;
use meanwhile_session::threads::{LOOK_UP_LIMIT, look_up};
use meanwhile_tools::words::label;
use meanwhile_tools::{Args, Field, Kind, MAX_TIMEOUT_SECONDS, Refusal, Tool, Verb, check_exec};
use serde_json::Value;

use crate::jobs::{Command, Definition, Schedule, Work, zone};

/// Every run is a write to the disk, and perhaps a wake.
const MIN_INTERVAL_MS: u64 = 1000;
const MAX_INTERVAL_MS: u64 = MAX_TIMEOUT_SECONDS as u64 * 1000;

/// A text must fit in a result beside other events.
const MAX_TEXT_CHARS: usize = 8000;

/// Room for a script; an agent's jobs together then stay under a gigabyte.
const MAX_JOB_BYTES: usize = 64 << 10;

const NAME_CHARS: usize = 80;

const FLAT_FORM: &str = r#"{"action":"add","at":"20m","text":"Check the build"} or {"action":"add","expr":"0 9 * * *","tz":"UTC","command":"make"}"#;

const JOB_FIELDS: &[&str] =
    &["at", "everyMs", "expr", "tz", "text", "command", "workdir", "env", "timeoutSeconds", "name"];

/// The definition of `cron`.
pub static CRON: Tool = Tool {
    name: "cron",
    description: "Schedule work for later, once or repeatedly, in place of sleeping. add needs one of at, everyMs and \
        expr, and either text or command; it returns a jobId. update changes the fields given, run fires a job now, \
        and runs shows what happened. Jobs survive restarts; a missed one runs once. A job never overlaps itself.",
    fields: &[
        Field::new("jobId", Kind::Text, "The job, from add or list"),
        Field::new("at", Kind::Text, "Once: ISO 8601 (UTC unless it or tz says), or from now: 90s, 20m, 2h, 1d"),
        Field::new("everyMs", Kind::Whole, "Repeat at this interval in ms (at least 1000)"),
        Field::new("expr", Kind::Text, "Repeat by a cron expression, such as 0 9 * * 1-5"),
        Field::new("tz", Kind::Text, "IANA time zone of expr (default: the machine's)"),
        Field::new("text", Kind::Text, "A reminder, which reaches you as an event"),
        Field::new("command", Kind::Text, "Shell text, run as a background exec with no stdin"),
        Field::new("workdir", Kind::Text, "The command's folder (default: yours)"),
        Field::new("env", Kind::Map, "The command's variables; of yours it gets only PATH"),
        Field::new("timeoutSeconds", Kind::Number, "The command's timeout (default: as exec)"),
        Field::new("name", Kind::Text, "A label"),
        Field::new("limit", Kind::Whole, "Most jobs or runs to show (default 50)"),
    ],
    verbs: &[
        Verb { name: "add", summary: "Schedule a reminder or a command", operands: &[], options: JOB_FIELDS },
        Verb { name: "list", summary: "Show the jobs, or one in full", operands: &["jobId"], options: &["limit"] },
        Verb { name: "update", summary: "Change a job", operands: &["jobId"], options: JOB_FIELDS },
        Verb { name: "remove", summary: "Delete a job", operands: &["jobId"], options: &[] },
        Verb { name: "run", summary: "Fire a job now, and keep its schedule", operands: &["jobId"], options: &[] },
        Verb { name: "runs", summary: "Show what the jobs, or one, did", operands: &["jobId"], options: &["limit"] },
    ],
};

/// Checks a call's arguments, and gives its action.
pub(super) fn read(arguments: Value) -> Result<(&'static str, Args), Refusal> {
    if let Some(nested) = ["job", "patch", "schedule", "payload"].iter().find(|name| arguments.get(name).is_some()) {
        return Err(Refusal::new(format!("cron has no `{nested}`: its fields are flat, as in {FLAT_FORM}.")));
    }
    let args = Args::read(&CRON, arguments)?;
    let verb = args.verb()?;
    match ["text", "command", "at", "expr"].iter().find(|field| args.has(field) && !verb.reads(field)) {
        Some(lost) => {
            Err(Refusal::new(format!("{} takes no `{lost}`, so nothing was done. Use add or update.", verb.name)))
        }
        None => Ok((verb.name, args)),
    }
}

/// What `add` or `update` was given.
pub(super) struct Edit {
    /// The Codex that makes it.
    pub codex: Option<Codex>,
    name: Option<String>,
    schedule: Option<Schedule>,
    tz: Option<String>,
    text: Option<String>,
    /// With the caller's surroundings.
    command: Option<Command>,
    workdir: Option<String>,
    env: Option<BTreeMap<String, String>>,
    timeout_seconds: Option<f64>,
    /// The clients whose settings hold for the call.
    pub clients: Vec<ClientSettings>,
}

impl Edit {
    /// `runs_here` says whether the agent's commands see this machine's folders.
    pub async fn read(args: &mut Args, caller: &Caller, runs_here: bool, now: i64) -> Result<Self, Refusal> {
        let tz = args.text("tz").map(|tz| tz.trim().to_owned());
        if tz.is_some() {
            zone(tz.as_deref())?;
        }
        let schedule = match (args.text("at"), interval(args)?, args.text("expr")) {
            (None, None, None) => None,
            (Some(at), None, None) => Some(Schedule::at(&at, tz.as_deref(), now)?),
            (None, Some(interval), None) => Some(Schedule::Every(interval as i64)),
            (None, None, Some(expr)) => Some(Schedule::Cron { expr: expr.trim().into(), tz: None }),
            _ => return Err(Refusal::new("A job has one of `at`, `everyMs` and `expr`. Give only one.")),
        };
        let text = args.text("text");
        let command = args.text("command");
        if text.is_some() && command.is_some() {
            return Err(Refusal::new("A job has either `text` or `command`. Give only one, or add two jobs."));
        }
        let workdir = match args.text("workdir") {
            Some(asked) if runs_here => Some(folder(&asked, caller).await?),
            asked => asked,
        };
        let path = caller.var("PATH").map(|path| path.to_string_lossy().into_owned());
        let command = match command {
            Some(command) => {
                let cwd =
                    folder(".", caller).await.or_else(|gone| workdir.clone().filter(|_| runs_here).ok_or(gone))?;
                let resources = Some(caller.resources.clone().without_groups());
                Some(Command { command, cwd, path, resources, umask: caller.umask, ..Command::default() })
            }
            None => None,
        };
        Ok(Self {
            codex: None,
            name: args.text("name").map(|name| label(&name, NAME_CHARS)),
            command,
            env: args.take("env"),
            timeout_seconds: args.number("timeoutSeconds", 0.0..=MAX_TIMEOUT_SECONDS),
            clients: Vec::new(),
            schedule,
            tz,
            text,
            workdir,
        })
    }

    /// The command that it gives, with what it gives beside that.
    pub fn request(&self) -> Option<meanwhile_tools::ExecRequest> {
        Some(
            Command {
                workdir: self.workdir.clone(),
                env: self.env.clone().unwrap_or_default(),
                ..self.command.clone()?
            }
            .request(),
        )
    }

    /// The job that results, and what had to be ignored.
    pub fn apply(self, old: Option<Definition>) -> Result<(Definition, Vec<String>), Refusal> {
        let missing = |what: &str| Refusal::new(format!("add needs {what}, as in {FLAT_FORM}."));
        let (old_name, old_schedule, old_work) =
            old.map_or((None, None, None), |old| (old.name, Some(old.schedule), Some(old.work)));
        let mut warnings = Vec::new();

        let old_tz = if let Some(Schedule::Cron { tz, .. }) = &old_schedule { tz.clone() } else { None };
        let zone_is_used = matches!(self.schedule, Some(Schedule::At(_)));
        let mut schedule =
            self.schedule.or(old_schedule).ok_or_else(|| missing("one of `at`, `everyMs` and `expr`"))?;
        if let Schedule::Cron { tz, .. } = &mut schedule {
            *tz = self.tz.or(old_tz);
        } else if self.tz.is_some() && !zone_is_used {
            warnings.push("ignored tz, which goes with expr or at".into());
        }

        let mut work = match (self.text, self.command, old_work) {
            (Some(text), ..) => Work::Text(text),
            (_, Some(Command { command, path, resources, .. }), Some(Work::Command(old))) => {
                Work::Command(Command { command, path, resources, ..old })
            }
            (_, Some(command), _) => Work::Command(command),
            (None, None, old) => old.ok_or_else(|| missing("`text` or `command`"))?,
        };
        match &mut work {
            Work::Command(command) => {
                command.workdir = self.workdir.or(command.workdir.take());
                command.env = self.env.unwrap_or(std::mem::take(&mut command.env));
                command.timeout_seconds = self.timeout_seconds.or(command.timeout_seconds);
                // What a sandbox gave never leaves one, whoever changes the job later.
                command.codex = command.codex.take().into_iter().chain(self.codex).max_by_key(|it| it.is_restricted);
                check_exec(&command.request())?;
            }
            Work::Text(text) if text.chars().count() > MAX_TEXT_CHARS => {
                return Err(Refusal::new(format!("`text` is over {MAX_TEXT_CHARS} characters. Put it in a file.")));
            }
            Work::Text(_) if self.workdir.is_some() || self.env.is_some() || self.timeout_seconds.is_some() => {
                warnings.push("ignored workdir, env and timeoutSeconds, which go with command".into());
            }
            Work::Text(_) => {}
        }

        work.follow(&self.clients);

        let definition = Definition { name: self.name.or(old_name), schedule, work };
        if serde_json::to_vec(&definition).is_ok_and(|stored| stored.len() > MAX_JOB_BYTES) {
            return Err(Refusal::new("A job holds at most 64 KiB, `env` included. Put the command in a script."));
        }
        Ok((definition, warnings))
    }
}

/// Zero or less is no interval at all, and the shortest in its place would be a surprise.
fn interval(args: &mut Args) -> Result<Option<u64>, Refusal> {
    match args.take::<f64>("everyMs").map(|ms| ms as u64) {
        Some(0) => Err(Refusal::new("`everyMs` must be above 0. Leave it out for a job with `at` or `expr`.")),
        Some(given) => {
            let used = given.clamp(MIN_INTERVAL_MS, MAX_INTERVAL_MS);
            args.warnings.extend((used != given).then(|| format!("everyMs {given} was clamped to {used}")));
            Ok(Some(used))
        }
        None => Ok(None),
    }
}

/// The absolute path of a folder that exists. Links stay as they are, so that one to a release can be moved later.
async fn folder(asked: &str, caller: &Caller) -> Result<String, Refusal> {
    let cwd = Path::new(caller.cwd.as_deref().unwrap_or_default());
    let path: std::path::PathBuf = cwd.join(caller.expand(Path::new(asked))).components().collect();
    let shown = label(&path.to_string_lossy(), 300);
    let problem =
        match look_up(move || path.to_str().filter(|_| path.is_absolute() && path.is_dir()).map(String::from)).await {
            Some(Some(folder)) => return Ok(folder),
            Some(None) => "does not exist, or its name is not UTF-8".into(),
            None => format!("did not answer in {LOOK_UP_LIMIT:?}, as on a mount that hangs"),
        };
    Err(Refusal::new(format!("The directory {shown:?} {problem}. Give another, absolute `workdir`.")))
}
