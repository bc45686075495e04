//! The `exec` tool and its request.

use std::collections::BTreeMap;

use meanwhile_session::ShellState;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::args::QUOTED_CHARS;
use super::condition::{PORT, QUIET_MS, UNTIL};
use super::{Args, Condition, DEFAULT_MAX_CHARS, Field, Kind, MAX_CHARS, Tool};
use crate::refusal::Refusal;
use crate::settings::HostKind;
use crate::words::shorten;

const MAX_COMMAND_BYTES: usize = 4 << 20;
const MAX_STATE_NAME_CHARS: usize = 64;

/// Ten years: past any real use, and far from overflowing a clock.
pub const MAX_TIMEOUT_SECONDS: f64 = 315_360_000.0;

const DEFAULT_COLS: u16 = 120;
const DEFAULT_ROWS: u16 = 30;

/// The definition of `exec`.
pub static EXEC: Tool = Tool {
    name: "exec",
    description: "Run a shell command. If it ends within yieldMs you get its output and exit code. If not, or if it \
        needs input, it keeps running and you get a sessionId for the process tool. Start work once: never run it \
        again to check on it. Rely on a wake only when the result promises one (a success with no output sends \
        none); otherwise call process wait before ending your turn. Never sleep or poll in a loop. Run a service \
        with background: true, timeoutSeconds: 0 (add until: \"listening\" to learn its port) and kill it later. \
        Use pty: true for REPLs, editors and prompts. Each call is a new shell: state keeps cd and exports.",
    fields: &[
        Field::new("command", Kind::Text, "Shell text"),
        Field::new("state", Kind::Text, "Any name: calls that share it keep cd, exports and an activated venv"),
        Field::new("workdir", Kind::Text, "Folder to run in; may be relative or start with ~"),
        Field::new("env", Kind::Map, "Variables to add"),
        Field::new("yieldMs", Kind::Whole, "Ms before backgrounding (default 10000, or 50000 with a wait; max 120000)"),
        Field::new("background", Kind::Flag, "Background at once"),
        Field::new(
            "timeoutSeconds",
            Kind::Number,
            "Stop it after this long, even in the background (default 1800; 0: never)",
        ),
        Field::new("timeout", Kind::Alias("timeoutSeconds"), ""),
        Field::new("pty", Kind::Flag, "Run on a terminal"),
        Field::new("cols", Kind::Whole, "Terminal width (default 120)"),
        Field::new("rows", Kind::Whole, "Terminal height (default 30)"),
        Field::new(
            "keepStdin",
            Kind::Flag,
            "Without a pty, keep stdin open for process write (default: as background)",
        ),
        Field::new("host", Kind::Choice(&["auto", "sandbox", "gateway", "node"]), "Where it runs (default auto)"),
        Field::new("node", Kind::Text, "With host node: its name (default: the least loaded)"),
        Field::new("sync", Kind::Flag, "On a node: first copy the local workdir there, and run in the copy"),
        Field::new("elevated", Kind::Flag, "Run outside the sandbox, where that is allowed"),
        MAX_CHARS,
        UNTIL,
        Field::new("pattern", Kind::Text, "Wait until this regular expression matches the output"),
        PORT,
        QUIET_MS,
        Field::new("title", Kind::Text, "A name for the session"),
        Field::new("ask", Kind::Text, ""),
        Field::new("security", Kind::Text, ""),
    ],
    verbs: &[],
};

/// A command to run. The fields are those of the `exec` tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecRequest {
    /// Shell text.
    pub command: String,
    /// The name under which a gateway keeps the directory and the exported variables that it leaves.
    #[serde(default)]
    pub state: Option<String>,
    /// What earlier commands left under that name.
    #[doc(hidden)]
    #[serde(skip)]
    pub carried: ShellState,
    /// Where it runs, if not in the caller's directory.
    pub workdir: Option<String>,
    /// Variables to add.
    pub env: BTreeMap<String, String>,
    /// How long to wait before backgrounding, if not as long as the settings say.
    pub yield_ms: Option<u64>,
    /// Whether to background at once.
    pub background: bool,
    /// When to stop it, if not when the settings say; 0 is never.
    pub timeout_seconds: Option<f64>,
    /// The columns and rows of a terminal to run it on, in place of pipes.
    pub pty: Option<(u16, u16)>,
    /// Whether stdin is a writable pipe; by default, as `background`.
    pub keep_stdin: Option<bool>,
    /// Where a gateway should run it.
    pub host: HostKind,
    /// On which node.
    pub node: Option<String>,
    /// Whether `workdir` is a local folder, which is first copied to the node.
    #[serde(default)]
    pub sync: bool,
    /// Whether it should leave the agent's sandbox.
    pub elevated: bool,
    /// The most output in the result.
    pub max_chars: usize,
    /// Tells a `maxChars` of 30,000 from the default.
    #[serde(default)]
    pub(super) gave_max_chars: bool,
    /// What to wait for before answering.
    pub condition: Option<Condition>,
    /// A label for the session.
    pub title: Option<String>,
    /// What the result should warn of.
    pub warnings: Vec<String>,
}

impl ExecRequest {
    /// Runs the command with every default.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            state: None,
            carried: ShellState::default(),
            workdir: None,
            env: BTreeMap::new(),
            yield_ms: None,
            background: false,
            timeout_seconds: None,
            pty: None,
            keep_stdin: None,
            host: HostKind::Auto,
            node: None,
            sync: false,
            elevated: false,
            max_chars: DEFAULT_MAX_CHARS,
            gave_max_chars: false,
            condition: None,
            title: None,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn max_failure_chars(&self) -> Option<usize> {
        super::max_failure_chars(self.max_chars, self.gave_max_chars)
    }

    /// Reads the arguments of a tool call.
    pub fn from_json(arguments: Value) -> Result<Self, Refusal> {
        let mut args = Args::read(&EXEC, arguments)?;
        refuse_restriction(&mut args, "ask", "off")?;
        refuse_restriction(&mut args, "security", "full")?;
        let (cols, rows) = super::terminal_size(&mut args)?;
        let pty = args.flag("pty").unwrap_or_default();
        let max_chars = super::max_chars(&mut args);
        let request = Self {
            command: args.text("command").unwrap_or_default(),
            state: args.text("state"),
            carried: ShellState::default(),
            workdir: args.text("workdir"),
            env: args.take("env").unwrap_or_default(),
            yield_ms: args.whole("yieldMs", 10..=120_000),
            background: args.flag("background").unwrap_or_default(),
            timeout_seconds: args.number("timeoutSeconds", 0.0..=MAX_TIMEOUT_SECONDS),
            pty: pty.then_some((cols.unwrap_or(DEFAULT_COLS), rows.unwrap_or(DEFAULT_ROWS))),
            keep_stdin: args.flag("keepStdin"),
            host: args.take("host").unwrap_or_default(),
            node: args.text("node"),
            sync: args.flag("sync").unwrap_or_default(),
            elevated: args.flag("elevated").unwrap_or_default(),
            max_chars: max_chars.unwrap_or(DEFAULT_MAX_CHARS),
            gave_max_chars: max_chars.is_some(),
            condition: Condition::read(&mut args)?,
            title: args.text("title"),
            warnings: args.warnings,
        };
        check_exec(&request)?;
        Ok(request)
    }
}

/// Refuses what no shell could be given.
pub fn check_exec(request: &ExecRequest) -> Result<(), Refusal> {
    let bad_name = request.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0']));
    let quoted = |name: &str| shorten(name, QUOTED_CHARS);
    let bad_value = request.env.iter().find(|(_, value)| value.contains('\0'));
    let problem = if request.command.is_empty() {
        "`command` is required: the shell text to run.".into()
    } else if request.command.len() > MAX_COMMAND_BYTES {
        format!("`command` has {} bytes, and the limit is 4 MiB. Put the text in a file.", request.command.len())
    } else if request.command.contains('\0') {
        "`command` holds a NUL, which no shell can read. Write it as printf '\\0'.".into()
    } else if request.state.as_ref().is_some_and(|name| name.chars().count() > MAX_STATE_NAME_CHARS) {
        format!("`state` is a name, of at most {MAX_STATE_NAME_CHARS} characters. Give a shorter one.")
    } else if let Some(name) = bad_name {
        format!("`env` has the name {:?}. A variable's name cannot be empty, or hold `=` or NUL.", quoted(name))
    } else if let Some((name, _)) = bad_value {
        format!("`env` gives {} a NUL, which no variable can hold. Remove it.", quoted(name))
    } else {
        return Ok(());
    };
    Err(Refusal::new(problem))
}

/// Only the configuration sets `ask` and `security`, and a restriction that a call asks for must never be ignored.
fn refuse_restriction(args: &mut Args, field: &str, unrestricted: &str) -> Result<(), Refusal> {
    match args.text(field) {
        Some(value) if !value.trim().eq_ignore_ascii_case(unrestricted) => Err(Refusal::new(format!(
            "`{field}` asks for a restriction that meanwhile does not enforce, so nothing ran. \
             Leave it out, or give \"{unrestricted}\"."
        ))),
        _ => Ok(()),
    }
}
