//! What `/proc` says, which is how the tests check what meanwhile reports.

use std::fmt;
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use super::wait_until;

/// A `sleep` that outlasts any test. Its argument is unique, so it is found in whatever pid namespace it runs.
pub struct Sleeper {
    seconds: String,
}

impl Sleeper {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { seconds: format!("300.{:07}{:04}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed)) }
    }

    pub fn pids(&self) -> Vec<u32> {
        let wanted = format!("sleep\0{}\0", self.seconds);
        let is_mine = |pid: &u32| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it == wanted.as_bytes());
        pids().filter(is_mine).collect()
    }

    #[track_caller]
    pub fn await_count(&self, count: usize) {
        wait_until(&format!("{count} of `{self}`"), || self.pids().len() == count);
    }

    #[track_caller]
    pub fn assert_count(&self, count: usize) {
        assert_eq!(self.pids().len(), count, "the number of `{self}`");
    }
}

impl fmt::Display for Sleeper {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sleep {}", self.seconds)
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        self.pids().into_iter().for_each(|pid| signal(pid, Signal::KILL));
    }
}

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub state: char,
    pub parent: u32,
    pub session: u32,
}

pub fn process(pid: u32) -> Option<Process> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    Some(Process {
        pid,
        name: name.to_owned(),
        state: fields[0].chars().next()?,
        parent: fields[1].parse().ok()?,
        session: fields[3].parse().ok()?,
    })
}

pub fn is_alive(pid: u32) -> bool {
    process(pid).is_some_and(|process| process.state != 'Z')
}

pub fn descendants(ancestor: u32) -> Vec<Process> {
    let mut others: Vec<Process> = pids().filter_map(process).collect();
    let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

pub fn descriptor_count(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Signals a process, unless it has gone already.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal);
}

pub fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}
