//! Runs a long-lived child so that the signals meant to end this process reach the child instead.
//!
//! Any number of threads may each run one, up to a limit. The earlier handling is back when the last one returns.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::{io, mem, ptr};

use parking_lot::Mutex;
use rustix::process::{Pid, Resource, Rlimit, WaitId, WaitIdOptions};

use crate::{Signal, platform, signal};

const FORWARDED: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];

/// A signal handler can neither lock nor allocate, so the children are in a table of fixed size.
const CHILD_LIMIT: usize = 64;

/// Values of [`Seat::child`] that are not a process id.
const FREE: i32 = 0;
const NO_CHILD: i32 = -1;

static SEATS: [Seat; CHILD_LIMIT] =
    [const { Seat { child: AtomicI32::new(FREE), pending: AtomicU32::new(0) } }; CHILD_LIMIT];

/// The handling to restore. Its lock also guards the taking and freeing of seats.
static EARLIER: Mutex<Vec<(Signal, libc::sigaction)>> = Mutex::new(Vec::new());

/// Runs `command` to its end, and forwards TERM, INT, HUP and QUIT to it meanwhile. It blocks, and needs no runtime.
///
/// A signal that comes while the child is starting is held for it. Under `nohup`, HUP stays ignored.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let seat = attach()?;
    let child = command.spawn();
    if let Ok(child) = &child {
        seat.child.store(child.id().cast_signed(), SeqCst);
        seat.flush();
        // The child is reaped only after the detach, so no signal can go to another holder of its id.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(Pid::from_child(child)), options));
    }
    // What was held for a child that never started was meant for us.
    for signal in detach(seat) {
        let _ = signal::send(std::process::id().cast_signed(), signal);
    }
    child?.wait()
}

/// Ends this process as a child ended: with the same code, or of the same signal.
pub fn exit_as(status: ExitStatus) -> ! {
    let Some(number) = status.signal() else { std::process::exit(status.code().unwrap_or(1)) };
    // A core file of ours could replace the child's.
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    platform::reset_signal(number);
    platform::set_signal_mask(&platform::no_signals());
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(number) };
    // The first process of a container cannot signal itself to death.
    std::process::exit(128 + number)
}

struct Seat {
    child: AtomicI32,
    /// A bit for each signal that is still to be sent.
    pending: AtomicU32,
}

impl Seat {
    fn take_pending(&self) -> impl Iterator<Item = Signal> + use<> {
        let pending = self.pending.swap(0, SeqCst);
        FORWARDED.into_iter().filter(move |signal| pending & (1 << signal.number()) != 0)
    }

    fn flush(&self) {
        let child = self.child.load(SeqCst);
        if child > 0 {
            for signal in self.take_pending() {
                let _ = signal::send(child, signal);
            }
        }
    }
}

extern "C" fn forward(number: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let _errno = platform::SavedErrno::new();
    // SAFETY: with SA_SIGINFO the kernel passes a valid `info`.
    let typed = matches!(number, libc::SIGINT | libc::SIGQUIT) && platform::is_from_terminal(unsafe { &*info });
    for seat in &SEATS {
        let child = seat.child.load(SeqCst);
        // A key's signal goes to the whole foreground group, and many programs take a second Ctrl-C to mean "now".
        // SAFETY: neither call takes a pointer.
        let has_it = typed && child > 0 && unsafe { libc::getpgid(child) == libc::getpgrp() };
        if child != FREE && !has_it {
            seat.pending.fetch_or(1 << number, SeqCst);
            seat.flush();
        }
    }
}

fn attach() -> io::Result<&'static Seat> {
    let mut earlier = EARLIER.lock();
    let seat = SEATS.iter().find(|seat| seat.child.load(SeqCst) == FREE);
    let seat =
        seat.ok_or_else(|| io::Error::other(format!("{CHILD_LIMIT} children are bridged; wait for one to end")))?;
    seat.pending.store(0, SeqCst);
    seat.child.store(NO_CHILD, SeqCst);
    if earlier.is_empty() {
        for signal in FORWARDED {
            // SAFETY: all zeros is a valid `sigaction`, the pointers are to locals, and `forward` is signal-safe.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal.number(), ptr::null(), &mut action);
                earlier.push((signal, action));
                if signal != Signal::HUP || action.sa_sigaction != libc::SIG_IGN {
                    action.sa_sigaction = forward as *const () as usize;
                    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                    libc::sigaction(signal.number(), &action, ptr::null_mut());
                }
            }
        }
    }
    Ok(seat)
}

/// Frees the seat, and returns the signals that were never sent on.
fn detach(seat: &Seat) -> impl Iterator<Item = Signal> {
    let mut earlier = EARLIER.lock();
    if SEATS.iter().filter(|seat| seat.child.load(SeqCst) != FREE).count() == 1 {
        for (signal, action) in earlier.drain(..) {
            // SAFETY: `action` is what the system gave us for this signal.
            unsafe { libc::sigaction(signal.number(), &action, ptr::null_mut()) };
        }
    }
    seat.child.store(FREE, SeqCst);
    seat.take_pending()
}
