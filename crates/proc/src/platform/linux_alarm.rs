//! A timer on the wall clock. The runtime's own timers stand still while the machine sleeps.

use std::os::fd::{FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::check;

/// Waits until the wall clock shows this many milliseconds since 1970. It ends early when the clock is set.
pub async fn wall_clock_alarm(time_ms: i64) -> io::Result<()> {
    // A time of zero would turn the timer off.
    let time_ms = time_ms.max(1);
    // SAFETY: the call takes no pointer.
    let raw = check(unsafe { libc::timerfd_create(libc::CLOCK_REALTIME, libc::TFD_CLOEXEC | libc::TFD_NONBLOCK) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    let timer = unsafe { OwnedFd::from_raw_fd(raw) };
    // SAFETY: the setting is made of integers.
    let mut setting: libc::itimerspec = unsafe { mem::zeroed() };
    setting.it_value.tv_sec = (time_ms / 1000) as _;
    setting.it_value.tv_nsec = (time_ms % 1000 * 1_000_000) as _;
    let flags = libc::TFD_TIMER_ABSTIME | libc::TFD_TIMER_CANCEL_ON_SET;
    // SAFETY: the setting outlives the call, and the old one is not asked for.
    check(unsafe { libc::timerfd_settime(raw, flags, &setting, ptr::null_mut()) })?;
    // SAFETY: it owns the descriptor, which stays open for as long as it is registered.
    let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?;
    timer.readable().await.map(drop)
}
