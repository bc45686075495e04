//! Describes a tree's processes for people and models.

use std::fs::{self, File};
use std::io::Read;

use procfs::FromRead;
use procfs::process::Stat;

use crate::evidence::Process;

/// Enough to recognise a command, whose arguments may run to megabytes.
const MAX_COMMAND_CHARS: usize = 200;

pub fn processes(pids: &[i32]) -> Vec<Process> {
    pids.iter().copied().filter_map(describe).collect()
}

fn describe(pid: i32) -> Option<Process> {
    let stat = Stat::from_read(&*fs::read(format!("/proc/{pid}/stat")).ok()?).ok()?;
    let state = match stat.state {
        'R' => "running",
        'D' => "uninterruptible",
        'T' => "stopped",
        't' => "traced",
        'Z' | 'X' => "zombie",
        _ => "sleeping",
    };
    let ticks = stat.utime.saturating_add(stat.stime);
    Some(Process {
        pid: u32::try_from(pid).ok()?,
        parent: u32::try_from(stat.ppid).ok()?,
        command: command_line(pid).unwrap_or(stat.comm),
        state: state.to_owned(),
        cpu_ms: ticks.saturating_mul(1000).checked_div(procfs::ticks_per_second())?,
        rss_bytes: stat.rss.saturating_mul(procfs::page_size()),
    })
}

/// The arguments on one line. A zombie has none.
fn command_line(pid: i32) -> Option<String> {
    let mut bytes = Vec::new();
    let most_bytes = (MAX_COMMAND_CHARS * char::MAX.len_utf8()) as u64;
    File::open(format!("/proc/{pid}/cmdline")).ok()?.take(most_bytes).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let line: String = text.chars().take(MAX_COMMAND_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    Some(line.trim_end().to_owned()).filter(|line| !line.is_empty())
}
