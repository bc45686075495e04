//! `tools.exec`: the settings of sessions, and the variables behind them.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use meanwhile_proc::Ownership;
use meanwhile_session::{Leftovers, POSIX_SHELLS};
use meanwhile_tools::{HostKind, MAX_TIMEOUT_SECONDS, MaskSecrets, Settings};

use super::guard;
use super::read::{Field, Result, Section};
use crate::rules::Guard;
use crate::shell::Dialect;

/// An hour: `kill` and the gateway's own end wait this long.
const MAX_KILL_GRACE_MS: u64 = 3_600_000;
/// More sessions than a machine has processes.
const MAX_SESSIONS: u64 = 1_000_000;
/// Fits a `usize` everywhere.
const MAX_FINISHED_CHARS: u64 = 4_000_000_000;
/// A terabyte.
const MAX_RESERVE_MIB: u64 = 1 << 20;

const HOSTS: &[(&str, HostKind)] = &[
    ("auto", HostKind::Auto),
    ("sandbox", HostKind::Sandbox),
    ("gateway", HostKind::Gateway),
    ("node", HostKind::Node),
];

/// OpenClaw's keys that only tune its approvals or its other tools.
const INERT: &[&str] = &[
    "safeBinTrustedDirs",
    "commandHighlighting",
    "grantExpiryDays",
    "reviewer",
    "approvalRunningNoticeMs",
    "applyPatch",
];

/// A number that an environment variable gives when the file does not.
struct Tunable {
    key: &'static str,
    /// The name, then its legacy form.
    variables: &'static [&'static str],
    range: RangeInclusive<u64>,
}

const BACKGROUND: Tunable =
    Tunable { key: "backgroundMs", variables: &["OPENCLAW_BASH_YIELD_MS", "PI_BASH_YIELD_MS"], range: 10..=120_000 };
const CLEANUP: Tunable = Tunable {
    key: "cleanupMs",
    variables: &["OPENCLAW_BASH_JOB_TTL_MS", "PI_BASH_JOB_TTL_MS"],
    range: 60_000..=10_800_000,
};
const MAX_OUTPUT: Tunable = Tunable {
    key: "maxOutputChars",
    variables: &["OPENCLAW_BASH_MAX_OUTPUT_CHARS", "PI_BASH_MAX_OUTPUT_CHARS"],
    range: 1000..=50_000_000,
};
const PENDING_OUTPUT: Tunable = Tunable {
    key: "pendingMaxOutputChars",
    variables: &["OPENCLAW_BASH_PENDING_MAX_OUTPUT_CHARS"],
    range: MAX_OUTPUT.range,
};
const INPUT_WAIT: Tunable =
    Tunable { key: "inputWaitIdleMs", variables: &["OPENCLAW_PROCESS_INPUT_WAIT_IDLE_MS"], range: 1000..=600_000 };

fn mask_secrets(field: &Field) -> Result<MaskSecrets> {
    if let Ok(is_on) = field.boolean() {
        return Ok(if is_on { MaskSecrets::On(Vec::new()) } else { MaskSecrets::Off });
    }
    let is_name = |name: &String| !name.is_empty() && !name.contains(['=', '*', '$', ',', ' ']);
    let names = field.texts().ok().filter(|names| names.iter().all(is_name));
    names
        .map(MaskSecrets::On)
        .ok_or_else(|| field.expected("true, false, or whole names of variables, as in [\"A\", \"B\"]"))
}

impl Tunable {
    fn read(&self, exec: &Section, target: &mut Option<u64>) -> Result<()> {
        exec.set_some(self.key, target, |field| field.whole(self.range.clone()))
    }

    fn look_up(&self, var: impl Fn(&str) -> Option<String>, warnings: &mut Vec<String>) -> Option<u64> {
        let set = |name| var(name).filter(|text| !text.trim().is_empty()).map(|text| (name, text));
        let (name, text) = self.variables.iter().copied().find_map(set)?;
        let Some(number) = text.trim().parse::<f64>().ok().filter(|number| number.is_finite()) else {
            warnings.push(format!("{name} is ignored; it must be a number, with no unit or separator"));
            return None;
        };
        let min = *self.range.start();
        let max = *self.range.end();
        let clamped = number.clamp(min as f64, max as f64);
        if clamped != number {
            warnings.push(format!("{name} is {number}, outside {min} to {max}; using {clamped}"));
        }
        Some(clamped.round() as u64)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Exec {
    /// What no variable can change; the five tunables are at their defaults here.
    base: Settings,
    background_ms: Option<u64>,
    cleanup_ms: Option<u64>,
    max_output_chars: Option<u64>,
    pending_max_output_chars: Option<u64>,
    input_wait_idle_ms: Option<u64>,
    pub guard: Guard,
    pub host: HostKind,
    pub node: Option<String>,
    pub login_env: Option<bool>,
    pub follow_client: Option<bool>,
}

impl Exec {
    pub fn settings(&self, var: impl Fn(&str) -> Option<String>) -> (Settings, Vec<String>) {
        let mut warnings = Vec::new();
        let mut pick =
            |tunable: Tunable, written: Option<u64>| written.or_else(|| tunable.look_up(&var, &mut warnings));
        let mut settings = self.base.clone();
        let background_ms = pick(BACKGROUND, self.background_ms);
        settings.background_ms = background_ms.unwrap_or(settings.background_ms);
        settings.is_background_ms_set = background_ms.is_some();
        settings.cleanup_ms = pick(CLEANUP, self.cleanup_ms).unwrap_or(settings.cleanup_ms);
        settings.input_wait_idle_ms = pick(INPUT_WAIT, self.input_wait_idle_ms).unwrap_or(settings.input_wait_idle_ms);

        let max = pick(MAX_OUTPUT, self.max_output_chars);
        let pending = pick(PENDING_OUTPUT, self.pending_max_output_chars);
        let cap = max.map_or(settings.max_output_chars, |chars| chars as usize);
        let wanted = pending.map_or(settings.pending_max_output_chars, |chars| chars as usize);
        // What the file alone causes is among the file's warnings.
        let from_environment = (max, pending) != (self.max_output_chars, self.pending_max_output_chars);
        if from_environment && pending.is_some() && wanted > cap {
            warnings.push(format!(
                "pendingMaxOutputChars (OPENCLAW_BASH_PENDING_MAX_OUTPUT_CHARS) is {wanted}, above maxOutputChars; \
                 using {cap}"
            ));
        }
        settings.max_output_chars = cap;
        // A cap that the user sets is a cap, even at the default's value.
        settings.reserve_mib = if max.is_some() { 0 } else { settings.reserve_mib };
        settings.pending_max_output_chars = wanted.min(cap);
        (settings, warnings)
    }

    pub fn dialect(&self) -> Dialect {
        if self.base.shell.as_ref().is_none_or(|shell| shell.ends_with("bash")) {
            Dialect::Bash
        } else {
            Dialect::Posix
        }
    }

    pub fn read(&mut self, exec: &Section, global: bool) -> Result<()> {
        self.read_tunables(exec)?;
        self.read_base(exec)?;
        self.read_retention(exec)?;
        // All agents share the reserve, so no one entry may size it.
        if global {
            exec.set("reserveMiB", &mut self.base.reserve_mib, |field| Ok(field.whole(0..=MAX_RESERVE_MIB)? as usize))?;
        }
        guard::read(&mut self.guard, exec)?;
        exec.set("host", &mut self.host, |field| field.choice(HOSTS))?;
        exec.set("node", &mut self.node, Field::name)?;
        exec.set_some("loginEnv", &mut self.login_env, Field::boolean)?;
        exec.set_some("followClient", &mut self.follow_client, Field::boolean)?;
        exec.accept(INERT);
        exec.warn_of_unknown();
        Ok(())
    }

    fn read_tunables(&mut self, exec: &Section) -> Result<()> {
        BACKGROUND.read(exec, &mut self.background_ms)?;
        CLEANUP.read(exec, &mut self.cleanup_ms)?;
        INPUT_WAIT.read(exec, &mut self.input_wait_idle_ms)?;
        MAX_OUTPUT.read(exec, &mut self.max_output_chars)?;
        PENDING_OUTPUT.read(exec, &mut self.pending_max_output_chars)?;

        let cap = self.max_output_chars.unwrap_or(self.base.max_output_chars as u64);
        if let Some(field) = exec.get(PENDING_OUTPUT.key)?
            && let Some(pending) = self.pending_max_output_chars.filter(|pending| *pending > cap)
        {
            field.warn(format_args!("is {pending}, above maxOutputChars; using {cap}"));
        }
        Ok(())
    }

    fn read_base(&mut self, exec: &Section) -> Result<()> {
        let base = &mut self.base;
        if let Some(field) = exec.get_or_alias("timeoutSeconds", "timeoutSec")? {
            base.timeout_seconds = field.number(0.0..=MAX_TIMEOUT_SECONDS)?;
        }
        exec.set("notifyOnExit", &mut base.notify_on_exit, Field::boolean)?;
        exec.set("notifyOnExitEmptySuccess", &mut base.notify_on_exit_empty_success, Field::boolean)?;
        exec.set("killGraceMs", &mut base.kill_grace_ms, |field| field.whole(0..=MAX_KILL_GRACE_MS))?;
        exec.set("maxRunning", &mut base.max_running, |field| Ok(field.whole(1..=MAX_SESSIONS)? as usize))?;
        exec.set("leftovers", &mut base.leftovers, |field| {
            field.choice(&[("keep", Leftovers::Keep), ("stop", Leftovers::Stop)])
        })?;
        exec.set("ownership", &mut base.ownership, |field| {
            field.choice(&[("auto", Ownership::Auto), ("group", Ownership::Group)])
        })?;
        exec.set("maskSecrets", &mut base.mask_secrets, mask_secrets)?;
        exec.set("shell", &mut base.shell, |field| {
            let is_findable = |path: &PathBuf| path.is_absolute() || path.components().count() == 1;
            match field.path()? {
                Some(path) if !is_findable(&path) || !POSIX_SHELLS.iter().any(|name| path.ends_with(name)) => {
                    Err(field.expected(format_args!("one of {}, or its absolute path", POSIX_SHELLS.join(", "))))
                }
                shell => Ok(shell),
            }
        })?;
        exec.set("pathPrepend", &mut base.path_prepend, |field| {
            let mut folders = Vec::new();
            for item in field.items() {
                if item.text()?.contains(':') {
                    return Err(item.expected("one folder, without a colon; write several as [\"a\", \"b\"]"));
                }
                folders.extend(item.path()?);
            }
            Ok(folders)
        })
    }

    fn read_retention(&mut self, exec: &Section) -> Result<()> {
        exec.set("maxFinished", &mut self.base.max_finished, |field| Ok(field.whole(1..=MAX_SESSIONS)? as usize))?;
        let mut chars = None;
        exec.set_some("maxFinishedChars", &mut chars, |field| field.whole(1..=MAX_FINISHED_CHARS))?;
        self.base.counts_finished_reserves |= chars.is_some();
        self.base.max_finished_chars = chars.map_or(self.base.max_finished_chars, |chars| chars as usize);
        Ok(())
    }
}
