//! A keeper: the parent of one command at a time.
//!
//! As a subreaper it inherits every orphan of the command, so it has no child only when the whole tree has ended.
//! End of file on its socket means that the owner is dead or done, and stops the tree.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, WaitStatus};

use super::progress::Progress;
use super::stop::Stop;
use super::{Children, backoff, child, own_pid, reap, sleep, socket};
use crate::members::Members;
use crate::platform::{self, OomScore};
use crate::wire::{self, Event, Plan, Request, Stdio, Step};
use crate::{Exit, Ownership, Signal, Timing, signal};

/// A plan above this size leaves enough freed memory to be worth giving back.
const LARGE_PLAN_BYTES: usize = 32 << 10;

pub struct Keeper<'a> {
    pub ownership: Ownership,
    pub progress: &'a Progress,
}

impl Keeper<'_> {
    /// Becomes a keeper, in a process just forked from the helper. If it cannot, it says why and exits.
    pub fn settle(&self, owner: OwnedFd) {
        if let Err(error) = self.try_to_settle(&owner) {
            let _ = wire::post(owner, &Event::NoKeeper(Step::Prepare.failed(error)));
            platform::exit_now(1);
        }
    }

    /// Takes commands until the owner has gone.
    pub fn run(&self) -> ! {
        let oom_score = OomScore::open();
        tell(&Event::Ready);
        while let Ok((request, descriptors)) = next_request() {
            if let Request::Launch(plan) = request
                && !self.run_command(plan, descriptors, &oom_score)
            {
                break;
            }
        }
        platform::exit_now(0)
    }

    fn try_to_settle(&self, owner: &OwnedFd) -> std::io::Result<()> {
        platform::set_process_name(c"mw-keeper");
        platform::hasten(own_pid());
        rustix::stdio::dup2_stdin(owner)?;
        rustix::process::setsid()?;
        if self.ownership.is_exact() { platform::become_subreaper() } else { Ok(()) }
    }

    /// Sees one command through to the end of its tree, and says whether we can take another.
    fn run_command(&self, plan: Plan, mut descriptors: Vec<OwnedFd>, oom_score: &OomScore) -> bool {
        let started =
            oom_score.raised_during(plan.resources.oom_score, || child::start(&plan, &descriptors, self.progress));
        // Staying in the command's directory would keep its disk from being unmounted.
        let _ = rustix::process::chdir(c"/");
        // The shell reaches its report through our descriptor.
        let _report = descriptors.pop_if(|_| plan.has_report);
        // Holding the terminal keeps it open for a program that closes it and later opens `/dev/tty`.
        let terminal = descriptors.into_iter().next().filter(|_| plan.stdio == Stdio::Terminal);
        discard(plan);
        let last_event = match started {
            Ok((shell, cwd)) => {
                tell(&Event::Started { keeper: own_pid(), shell, cwd });
                self.watch(shell)
            }
            Err(failure) => Event::Failed(failure),
        };
        self.progress.clear();
        // The terminal is closed first, so that its output has ended by the time that the owner hears.
        let reusable = terminal.is_none_or(|terminal| platform::release_terminal(terminal.as_fd()));
        tell(&last_event);
        reusable
    }

    /// Serves the owner until the tree is gone, and returns the event that says so.
    fn watch(&self, shell: i32) -> Event {
        let exact = self.ownership.is_exact();
        let members = Members::of(self.ownership, own_pid(), shell);
        let mut stop: Option<Stop> = None;
        let mut listening = true;
        let mut shell_ended = false;
        let started = Instant::now();
        let mut last_change = started;
        let mut timeout = None;
        loop {
            let has_request = sleep(listening, timeout);
            // Children are reaped before a request is read, so that a stop is not blamed for an earlier exit.
            let mut exit = None;
            let children = reap(WaitOptions::empty(), |pid, status| {
                // A later orphan can have the id that the shell had.
                if pid == shell && !shell_ended {
                    let ran_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
                    exit = Some((exit_of(status), Timing { ran_ms, was_stopped: stop.is_some() }));
                    shell_ended = true;
                    last_change = Instant::now();
                }
            });
            let gone = children == Children::None && (exact || signal::group_is_gone(shell));
            match exit {
                Some((exit, timing)) if gone => return Event::Exited { exit, timing, gone },
                Some((exit, timing)) => tell(&Event::Exited { exit, timing, gone }),
                None if gone => return Event::Gone,
                None => {}
            }

            if has_request {
                last_change = Instant::now();
                let request = wire::receive_request(socket());
                listening = request.is_ok();
                match request {
                    Ok((Request::Signal(signal), _)) => members.signal(&[signal]),
                    Ok((Request::Stop | Request::Launch(_), _)) | Err(_) => {
                        stop.get_or_insert_with(|| Stop::begin(&members, self.progress.manner()));
                    }
                }
            }
            if let Some(stuck) = stop.as_mut().and_then(|stop| stop.advance(&members)) {
                tell(&stuck);
            }

            let timeouts = [
                stop.as_ref().map(Stop::patience),
                (children == Children::Unreaped).then_some(Duration::ZERO),
                // Nothing signals the end of a group whose members are not our children.
                (shell_ended && !exact).then(|| backoff(last_change)),
            ];
            timeout = timeouts.into_iter().flatten().min();
        }
    }
}

/// A blocking read alone would also be woken, at the owner's cost, when the owner reads our last event.
fn next_request() -> std::io::Result<(Request, Vec<OwnedFd>)> {
    sleep(true, None);
    wire::receive_request(socket())
}

/// If the owner cannot be told, it has gone, and the next read says so.
fn tell(event: &Event) {
    let _ = wire::post(socket(), event);
}

fn discard(plan: Plan) {
    let bytes: usize = plan.last_arguments.iter().chain(&plan.env).map(|string| string.count_bytes()).sum();
    drop(plan);
    if bytes > LARGE_PLAN_BYTES {
        platform::release_memory();
    }
}

fn exit_of(status: WaitStatus) -> Exit {
    match status.terminating_signal() {
        Some(number) => Exit::Signal(Signal(number)),
        None => Exit::Code(libc::WEXITSTATUS(status.as_raw())),
    }
}
