//! Starts the shell, in a state that owes nothing to whoever started us.

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;
use std::{io, ptr};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

use super::record::Record;
use super::{own_pid, sleep};
use crate::own_process::set_descriptor_limit;
use crate::platform;
use crate::wire::{Failure, Plan, Stdio, Step};

/// Starts the shell, and returns its id and its directory's real path. After a failure no process is left.
pub fn start(plan: &Plan, received: &[OwnedFd], record: &Record) -> Result<(i32, CString), Failure> {
    let null;
    let mut descriptors: Vec<_> = received.iter().map(AsFd::as_fd).collect();
    match (plan.stdio, descriptors.first().copied()) {
        (Stdio::Outputs, _) => {
            null = rustix::fs::open(c"/dev/null", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
                .map_err(|error| Step::Prepare.failed(error))?;
            descriptors.insert(0, null.as_fd());
        }
        (Stdio::Terminal, Some(terminal)) => {
            // We lead the session, and not the shell, whose exit would hang up on all that it left running.
            rustix::process::ioctl_tiocsctty(terminal).map_err(|error| Step::Terminal.failed(error))?;
            descriptors.splice(..0, [terminal; 2]);
        }
        (Stdio::Pipes | Stdio::Terminal, _) => {}
    }
    // The kernel drops the descriptors that it has no room for.
    if descriptors.len() != 3 + usize::from(plan.has_script) {
        return Err(Step::Prepare.failed(Errno::MFILE));
    }
    let cwd = enter(&plan.cwd).map_err(|error| Step::Directory.failed(error))?;
    let child = Child { plan, descriptors, arguments: pointers(&plan.arguments), env: pointers(&plan.env), record };
    record.prepare(plan);
    let become_shell = || {
        let Err(failure) = child.become_shell();
        record.set_failure(failure);
    };
    // SAFETY: a keeper has one thread and blocks all signals, and the closure neither allocates nor panics.
    let shell = unsafe { platform::spawn(&become_shell) }.map_err(|error| Step::Prepare.failed(error))?;
    let Some(failure) = record.failure() else { return Ok((shell, cwd)) };
    let _ = rustix::process::waitpid(Pid::from_raw(shell), WaitOptions::empty());
    record.clear();
    Err(failure)
}

/// The keeper is the first to touch the directory, so a mount that hangs holds up this command alone.
fn enter(folder: &CStr) -> Result<CString, Errno> {
    rustix::process::chdir(folder)?;
    // An owner says nothing before the command has started, so this is end of file: it has given up meanwhile.
    if sleep(true, Some(Duration::ZERO)) {
        return Err(Errno::CANCELED);
    }
    rustix::process::getcwd(Vec::new())
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// All that the new process needs, made ready because it may not allocate.
struct Child<'a> {
    plan: &'a Plan,
    /// What becomes descriptor 0, 1, 2 and perhaps 3. All are above 2 now.
    descriptors: Vec<BorrowedFd<'a>>,
    arguments: Vec<*const c_char>,
    env: Vec<*const c_char>,
    record: &'a Record,
}

impl Child<'_> {
    fn become_shell(&self) -> Result<Infallible, Failure> {
        self.prepare().map_err(|error| Step::Prepare.failed(error))?;
        if self.plan.stdio == Stdio::Terminal {
            rustix::termios::tcsetpgrp(rustix::stdio::stdin(), rustix::process::getpid())
                .map_err(|error| Step::Terminal.failed(error))?;
        }
        platform::set_signal_mask(&platform::no_signals());
        // SAFETY: both lists end in a null pointer, and the rest point into `plan`, which outlives the call.
        unsafe { libc::execve(*self.arguments.as_ptr(), self.arguments.as_ptr(), self.env.as_ptr()) };
        Err(Step::Execute.failed(io::Error::last_os_error()))
    }

    fn prepare(&self) -> io::Result<()> {
        // Either way it gets a group of its own, so that `kill 0` reaches only the command.
        if self.plan.stdio == Stdio::Terminal {
            rustix::process::setpgid(None, None)?;
        } else {
            rustix::process::setsid()?;
        }
        if !self.record.enter(own_pid()) {
            return Err(Errno::CANCELED.into());
        }
        for (target, source) in (0..).zip(&self.descriptors) {
            // SAFETY: this process has its own copy of the table of descriptors, and is about to be replaced. Only the
            // last target can overwrite a source, and that source has been copied by then.
            platform::check(unsafe { libc::dup2(source.as_raw_fd(), target) })?;
        }
        if let Some(mask) = self.plan.umask {
            rustix::process::umask(Mode::from_bits_truncate(mask as _));
        }
        set_descriptor_limit(self.plan.descriptor_limit)
    }
}
