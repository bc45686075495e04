//! Decodes the system call that a thread sleeps in, from `/proc/PID/task/TID/syscall`.
//!
//! A call that is not named here is [`Call::Other`], which never leads to a verdict of blocked.

use std::{fs, io, path::Path};

/// A program with both its stack and its code below this is a 32-bit one, whose calls have other numbers.
const END_OF_32_BIT_MEMORY: u64 = 1 << 32;

/// What a sleeping thread waits for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Call {
    Read(u32),
    Write(u32),
    /// Any descriptor of a set.
    Watch {
        set: Set,
        timed: bool,
    },
    /// A child or another thread, with no timeout.
    Relative,
    /// A signal, with no timeout.
    Signal,
    /// Anything else; or the thread is not asleep in a call at all.
    Other,
}

/// Where a set of descriptors is kept. Addresses are in the thread's own memory.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Set {
    Poll { address: u64, count: u32 },
    Select { count: u32, read: u64, write: u64, except: u64 },
    Epoll(u32),
}

/// The call of the thread whose `/proc` folder this is.
pub(super) fn of(thread: &Path) -> io::Result<Call> {
    let line = fs::read_to_string(thread.join("syscall"))?;
    let kernel_function = || fs::read_to_string(thread.join("wchan")).unwrap_or_default();
    parse(&line, kernel_function).ok_or_else(|| io::ErrorKind::Unsupported.into())
}

/// Reads `running`, `-1 SP PC`, or a call's number, six arguments, `SP` and `PC`. `None` for another ABI.
fn parse(line: &str, kernel_function: impl FnOnce() -> String) -> Option<Call> {
    let mut words = line.split_whitespace();
    let Some(number) = words.next()?.parse::<libc::c_long>().ok().filter(|number| *number >= 0) else {
        return Some(Call::Other);
    };
    let values: Option<Vec<u64>> = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    let [arguments @ .., stack, code]: [u64; 8] = values?.try_into().ok()?;
    (stack.max(code) >= END_OF_32_BIT_MEMORY).then(|| decode(number, arguments, kernel_function))
}

#[cfg_attr(target_arch = "aarch64", expect(unused_variables, reason = "only `poll` needs the kernel function"))]
fn decode(number: libc::c_long, arguments: [u64; 6], kernel_function: impl FnOnce() -> String) -> Call {
    // The casts are the kernel's own: it ignores the upper half of a register that holds an `int`.
    let [first, second, third, fourth, fifth, _] = arguments;
    let poll = |timed| Call::Watch { set: Set::Poll { address: first, count: second as u32 }, timed };
    let epoll = |timed| Call::Watch { set: Set::Epoll(first as u32), timed };
    let select = || Call::Watch {
        set: Set::Select { count: first as u32, read: second, write: third, except: fourth },
        timed: fifth != 0,
    };
    match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_preadv2 | libc::SYS_splice | libc::SYS_tee => {
            Call::Read(first as u32)
        }
        libc::SYS_sendfile => Call::Read(second as u32),
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwritev2 => Call::Write(first as u32),
        libc::SYS_ppoll => poll(third != 0),
        libc::SYS_pselect6 => select(),
        libc::SYS_epoll_pwait => epoll(fourth as i32 >= 0),
        libc::SYS_epoll_pwait2 => epoll(fourth != 0),
        libc::SYS_wait4 | libc::SYS_waitid => Call::Relative,
        libc::SYS_futex | libc::SYS_futex_waitv if fourth == 0 => Call::Relative,
        libc::SYS_rt_sigsuspend => Call::Signal,
        libc::SYS_rt_sigtimedwait if third == 0 => Call::Signal,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => poll(third as i32 >= 0),
        // A `poll` that was stopped and continued goes on under this number, with its arguments in place.
        // The other calls that do so are all timed.
        #[cfg(target_arch = "x86_64")]
        libc::SYS_restart_syscall if kernel_function().contains("poll") => poll(third as i32 >= 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => select(),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => epoll(fourth as i32 >= 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => Call::Signal,
        _ => Call::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(number: libc::c_long, arguments: &str) -> Option<Call> {
        parse(&format!("{number} {arguments} 0x7ffc00000000 0x401000\n"), String::new)
    }

    #[test]
    fn a_timeout_is_negative_in_either_width() {
        for (timeout, timed) in [("0xffffffff", false), ("0xffffffffffffffff", false), ("0x64", true)] {
            let found = call(libc::SYS_epoll_pwait, &format!("0x3 0x0 0x1 {timeout} 0x0 0x0"));
            assert_eq!(found, Some(Call::Watch { set: Set::Epoll(3), timed }));
        }
    }

    #[test]
    fn a_thread_outside_any_call_waits_for_nothing() {
        assert_eq!(parse("running\n", String::new), Some(Call::Other));
        assert_eq!(parse("-1 0x7ffc00000000 0x401000\n", String::new), Some(Call::Other));
    }

    #[test]
    fn the_numbers_of_a_32_bit_program_are_not_trusted() {
        let line = format!("{} 0x0 0x0 0x0 0x0 0x0 0x0 0xffd01000 0xf7f00549\n", libc::SYS_read);
        assert_eq!(parse(&line, String::new), None);
        assert_eq!(call(libc::SYS_read, "0x0 0x0 0x0 0x0 0x0 0x0"), Some(Call::Read(0)));
    }
}
