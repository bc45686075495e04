//! Describes a tree's processes for people and models.

use procfs::FromRead;
use procfs::process::Stat;

use crate::evidence::Process;
use crate::platform;

/// Enough to recognise a command, whose arguments may run to megabytes.
const MAX_COMMAND_CHARS: usize = 200;

pub fn processes(pids: &[i32]) -> Vec<Process> {
    pids.iter().copied().filter_map(describe).collect()
}

fn describe(pid: i32) -> Option<Process> {
    let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
    let state = match stat.state {
        'R' => "running",
        'D' => "uninterruptible",
        'T' => "stopped",
        't' => "traced",
        'Z' | 'X' => "zombie",
        _ => "sleeping",
    };
    let command = platform::command_line(pid)?;
    let ticks = stat.utime.saturating_add(stat.stime);
    Some(Process {
        pid: u32::try_from(pid).ok()?,
        parent: u32::try_from(stat.ppid).ok()?,
        command: command.chars().take(MAX_COMMAND_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect(),
        state: state.to_owned(),
        cpu_ms: ticks.saturating_mul(1000).checked_div(procfs::ticks_per_second())?,
        rss_bytes: stat.rss.saturating_mul(procfs::page_size()),
    })
}
