//! The code that runs in the helper and in the keepers, and never in an owner.
//!
//! Each has one thread and one socket to listen to, on descriptor 0. Each blocks every signal, and takes SIGCHLD only
//! while it sleeps, so that no child's end can slip between a check and the sleep.

mod child;
mod helper;
mod keeper;
mod progress;
mod stop;

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use rustix::io::Errno;
use rustix::process::{WaitOptions, WaitStatus};

pub use helper::run as run_helper;

use crate::platform;

/// The children reaped in one go. A fork storm could otherwise keep us from hearing the request to stop it.
const REAP_LIMIT: usize = 512;

fn socket() -> BorrowedFd<'static> {
    rustix::stdio::stdin()
}

/// Blocks every signal, and gives each its default action for commands to inherit.
fn shield_from_signals() {
    extern "C" fn wake(_: i32) {}

    platform::set_signal_mask(&platform::all_signals());
    (1..=platform::last_signal()).for_each(platform::reset_signal);
    // SAFETY: the handler does nothing. It exists to end a sleep, and `exec` removes it.
    unsafe { libc::signal(libc::SIGCHLD, wake as *const () as usize) };
}

/// Sleeps until a child changes, `timeout` passes or, if we `listen`, the socket can be read. True means the last.
fn sleep(listen: bool, timeout: Option<Duration>) -> bool {
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().try_into().unwrap_or(i32::MAX).into(),
        tv_nsec: timeout.subsec_nanos().cast_signed().into(),
    });
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let mut mask = platform::all_signals();
    // SAFETY: all zeros is an empty descriptor set, and every pointer is null or to a local.
    unsafe {
        let mut readable: libc::fd_set = mem::zeroed();
        libc::FD_SET(0, &mut readable);
        libc::sigdelset(&mut mask, libc::SIGCHLD);
        libc::pselect(listen.into(), &mut readable, ptr::null_mut(), ptr::null_mut(), timeout, &mask) > 0
    }
}

/// Whether SIGCHLD waits for the next sleep. A sleep that finds the socket readable does not take it.
fn has_child_changed() -> bool {
    let mut pending = platform::no_signals();
    // SAFETY: both pointers are to a local.
    unsafe { libc::sigpending(&mut pending) != 0 || libc::sigismember(&pending, libc::SIGCHLD) != 0 }
}

/// How long to wait before looking again for what sends no signal: briefly at first, and longer as time goes by.
fn backoff(since: Instant) -> Duration {
    (since.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(500))
}

/// What is left after reaping.
#[derive(Clone, Copy, PartialEq)]
enum Children {
    /// The kernel says that there is no child at all.
    None,
    Running,
    /// More may have ended, so the caller must not sleep.
    Unreaped,
}

/// Reaps the children that have ended, and hands each one's id and status to `changed`.
fn reap(options: WaitOptions, mut changed: impl FnMut(i32, WaitStatus)) -> Children {
    for _ in 0..REAP_LIMIT {
        match rustix::process::wait(options | WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => changed(pid.as_raw_pid(), status),
            Err(Errno::CHILD) => return Children::None,
            Ok(None) | Err(_) => return Children::Running,
        }
    }
    Children::Unreaped
}

fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}
