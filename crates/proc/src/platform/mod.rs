//! All that differs between systems. Both sides offer the same names, and no other module asks which system it is on.

use std::{io, mem};

use rustix::fs::Mode;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_alarm;
#[cfg(target_os = "linux")]
mod linux_remount;
#[cfg(target_os = "linux")]
mod linux_resources;
#[cfg(target_os = "linux")]
mod linux_table;
#[cfg(target_os = "linux")]
pub use {linux::*, linux_alarm::*, linux_remount::*, linux_resources::*, linux_table::*};

#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(not(target_os = "linux"))]
pub use portable::*;

/// One row of the system's process table.
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// False for a zombie.
    pub alive: bool,
}

/// Turns a C call's -1 into its error. It does not allocate.
pub fn check(result: i32) -> io::Result<i32> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Ends a forked process without running the exit handlers of the one that it was forked from.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` touches none of our memory.
    unsafe { libc::_exit(code) }
}

#[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
pub fn mode_bits(mode: Mode) -> u32 {
    mode.bits().into()
}

pub fn no_signals() -> libc::sigset_t {
    // SAFETY: a signal set is an array of bits.
    unsafe { mem::zeroed() }
}

/// Every signal, with those that the C library keeps for itself and `sigfillset` leaves out.
#[allow(unnecessary_transmutes, reason = "a set is one integer on macOS, and a struct on Linux")]
pub fn all_signals() -> libc::sigset_t {
    // SAFETY: a signal set is an array of bits.
    unsafe { mem::transmute([u8::MAX; size_of::<libc::sigset_t>()]) }
}

/// Puts `errno` back when dropped, as a signal handler must.
pub struct SavedErrno(i32);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: the pointer is to this thread's own `errno`.
        Self(unsafe { *errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the pointer is to this thread's own `errno`.
        unsafe { *errno_location() = self.0 };
    }
}
