//! Memory that the helper shares with one keeper. It says what that keeper runs, even after a SIGKILL.
//!
//! The new process enters its own id before it becomes the shell, so no command can act before it is known.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32};
use std::time::Duration;
use std::{io, ptr, slice};

use super::stop::Manner;
use crate::wire::{Failure, Plan, Stdio, Step};

/// Values of [`Progress::shell`] that are not a process id.
const IDLE: i32 = 0;
const CLOSED: i32 = -1;

/// All zeros is an idle keeper.
pub struct Progress {
    shell: AtomicI32,
    grace_ms: AtomicU32,
    on_terminal: AtomicBool,
    /// Not 0 if the new process failed to become the shell.
    errno: AtomicI32,
    failed_step: AtomicU8,
}

impl Progress {
    pub fn prepare(&self, plan: &Plan) {
        self.grace_ms.store(plan.grace_ms, SeqCst);
        self.on_terminal.store(plan.stdio == Stdio::Terminal, SeqCst);
        self.errno.store(0, SeqCst);
    }

    /// Enters the shell's id. If this is refused, the helper has told the owner that nothing runs, so nothing may.
    pub fn enter(&self, shell: i32) -> bool {
        self.shell.compare_exchange(IDLE, shell, SeqCst, SeqCst).is_ok()
    }

    /// Notes that the tree is gone.
    pub fn clear(&self) {
        self.shell.store(IDLE, SeqCst);
    }

    /// Closes the entry of a dead keeper, and returns the shell of the tree that it left, if any.
    pub fn close(&self) -> Option<i32> {
        Some(self.shell.swap(CLOSED, SeqCst)).filter(|&shell| shell > 0)
    }

    pub fn manner(&self) -> Manner {
        Manner {
            grace: Duration::from_millis(self.grace_ms.load(SeqCst).into()),
            hang_up: self.on_terminal.load(SeqCst),
        }
    }

    pub fn set_failure(&self, failure: Failure) {
        self.failed_step.store(failure.step as u8, SeqCst);
        self.errno.store(failure.errno, SeqCst);
    }

    pub fn failure(&self) -> Option<Failure> {
        let errno = Some(self.errno.load(SeqCst)).filter(|&errno| errno != 0)?;
        let step = [Step::Terminal, Step::Directory, Step::Execute]
            .into_iter()
            .find(|&step| step as u8 == self.failed_step.load(SeqCst));
        Some(Failure { step: step.unwrap_or(Step::Prepare), errno })
    }
}

/// The helper's supply of [`Progress`] entries, in memory that stays shared across `fork`.
///
/// Many lie in one mapping, because each mapping makes every later fork slower.
#[derive(Default)]
pub struct Entries {
    unused: &'static [Progress],
    returned: Vec<&'static Progress>,
}

impl Entries {
    /// Only the pages that are touched cost anything.
    const IN_A_MAPPING: usize = 4096;

    pub fn take(&mut self) -> io::Result<&'static Progress> {
        if let Some(progress) = self.returned.pop() {
            return Ok(progress);
        }
        if self.unused.is_empty() {
            self.unused = Self::map()?;
        }
        self.unused.split_off_first().ok_or(io::ErrorKind::OutOfMemory.into())
    }

    /// Takes back an entry that no process can still write to.
    pub fn put_back(&mut self, progress: &'static Progress) {
        progress.clear();
        self.returned.push(progress);
    }

    fn map() -> io::Result<&'static [Progress]> {
        let bytes = Self::IN_A_MAPPING * size_of::<Progress>();
        let (access, sharing) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: this asks for new memory at an address of the kernel's choice.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, sharing, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it is never unmapped, starts as zeros, and is changed only through the atomics.
        Ok(unsafe { slice::from_raw_parts(start.cast(), Self::IN_A_MAPPING) })
    }
}
