//! Linux: subreapers, cheap spawns, and the calls that other systems lack.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{io, ptr};

pub(super) use libc::__errno_location as errno_location;
use rustix::fs::MemfdFlags;
use rustix::net::{RecvFlags, SendFlags};

use super::check;

pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
pub const SIGNAL_NAMES: &[(&str, i32)] = &[("STKFLT", libc::SIGSTKFLT), ("PWR", libc::SIGPWR)];
pub const DESCRIPTOR_DIRECTORY: &str = "/proc/self/fd";

/// The hard limit is the only bound on the soft one.
pub const DESCRIPTOR_CEILING: Option<u64> = None;

/// The bytes that a terminal in line mode keeps before the newline.
pub const LINE_LIMIT: usize = 4095;

/// The size of the kernel's own signal set.
const SIGNAL_SET_BYTES: usize = 8;

/// Whether orphans can be adopted and listed. The ids in a `/proc` of another pid namespace would name strangers.
pub fn tracks_descent() -> bool {
    static USABLE: LazyLock<bool> = LazyLock::new(|| {
        std::fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*std::process::id().to_string())
    });
    *USABLE
}

pub fn become_subreaper() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// This path still works after an upgrade has replaced the file.
pub fn own_executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// A path by which any process of ours reaches what this one has open, if the system has such paths.
pub fn path_of_descriptor(descriptor: BorrowedFd) -> Option<PathBuf> {
    let own = std::fs::read_link("/proc/self").ok()?;
    Some(format!("/proc/{}/fd/{}", own.display(), descriptor.as_raw_fd()).into())
}

/// Differs after each start of the machine.
pub fn boot_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// Keeps a static glibc to the sources of names that it has built in. It would otherwise load those that
/// `nsswitch.conf` lists, which were made for the system's own glibc and can crash another.
///
/// Call it before any thread starts.
pub fn settle_name_lookups() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, sources: *const libc::c_char) -> libc::c_int;
        }
        // SAFETY: all the strings end in NUL and are never freed. A program that is static has no loader's address.
        unsafe {
            if libc::getauxval(libc::AT_BASE) == 0 {
                __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
                __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
            }
        }
    }
}

pub fn set_process_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

pub fn umask() -> Option<u32> {
    procfs::process::Process::myself().ok()?.status().ok()?.umask
}

/// Whether a process has our mount and network namespaces. It fails if the process may not be inspected.
pub fn same_namespaces(pid: u32) -> io::Result<bool> {
    let identity = |path: String| std::fs::metadata(path).map(|file| (file.dev(), file.ino()));
    let shares = |kind| {
        Ok::<_, io::Error>(identity(format!("/proc/{pid}/ns/{kind}"))? == identity(format!("/proc/self/ns/{kind}"))?)
    };
    Ok(shares("mnt")? && shares("net")?)
}

/// Gives freed memory back to the system, where the allocator would otherwise keep it.
pub fn release_memory() {
    // SAFETY: `malloc_trim` takes no pointers and may be called from any thread.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has each thread's heap shrink as it empties. glibc would otherwise raise these limits after large work, and no
/// later trim reaches the end of a thread's heap.
pub fn keep_heaps_small() {
    // SAFETY: `mallopt` takes no pointers and may be called from any thread.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
        // Setting the first stops this one from growing too, and at its start every large result would be mapped anew.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
    }
}

/// An empty string with this capacity. New memory gets its pages in one call, which is quicker than a fault for each.
pub fn resident_string(capacity: usize) -> String {
    let mut text = String::with_capacity(capacity);
    // SAFETY: `sysconf` takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if capacity / 2 > page {
        let skipped = text.as_ptr().addr().wrapping_neg() % page;
        let start = text.as_mut_ptr().wrapping_add(skipped);
        // SAFETY: the range lies in the string, and the advice changes no byte. Linux refuses it before 5.14.
        unsafe { libc::madvise(start.cast(), capacity - skipped, libc::MADV_POPULATE_WRITE) };
    }
    text
}

/// Closes every descriptor above 2 in one call, and says whether the system has such a call.
///
/// # Safety
///
/// If it has, their owners must never use or drop them.
pub unsafe fn close_all_but_standard_descriptors() -> bool {
    // SAFETY: it takes no pointers. The C library may be older than the call.
    unsafe { libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, 0_u32) == 0 }
}

pub fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create(c"command", MemfdFlags::CLOEXEC)?.into())
}

/// A refusal only costs speed.
pub fn grow_pipe(pipe: BorrowedFd, size: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, size);
}

/// Gives up the controlling terminal, and says whether this session can take another.
pub fn release_terminal(terminal: BorrowedFd) -> bool {
    // SAFETY: this request takes no argument.
    let released = check(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) });
    // A hang-up has released it already.
    released.err().is_none_or(|error| error.raw_os_error() == Some(libc::EIO))
}

pub fn first_real_time_signal() -> Option<i32> {
    Some(libc::SIGRTMIN())
}

pub fn last_signal() -> i32 {
    libc::SIGRTMAX()
}

pub fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

/// Restores a signal's default action. The C library would refuse for its own signals, which it can leave ignored.
pub fn reset_signal(number: i32) {
    let default = [0_u64; 4];
    // SAFETY: the kernel's `sigaction` is at most four words, and all zeros means the default action.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, number, default.as_ptr(), ptr::null::<u8>(), SIGNAL_SET_BYTES) };
}

/// Sets this thread's signal mask. The C library would leave out its own signals, which a command can still send.
pub fn set_signal_mask(mask: &libc::sigset_t) {
    let mask = ptr::from_ref(mask);
    // SAFETY: `mask` is at least as large as the kernel's set.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, mask, ptr::null::<u8>(), SIGNAL_SET_BYTES) };
}

/// Runs `child` in a new process, and returns its id once it has called `exec` or returned. No memory is copied.
///
/// # Safety
///
/// The caller must have one thread and all signals blocked. `child` shares its memory, so must not allocate or panic.
pub unsafe fn spawn(mut child: &dyn Fn()) -> io::Result<i32> {
    /// Far more than a few system calls need. Only the pages that are touched cost anything.
    const STACK_BYTES: usize = 64 << 10;

    extern "C" fn enter(child: *mut libc::c_void) -> i32 {
        // SAFETY: this is the pointer to `child` made below, and the parent sleeps while we use it.
        unsafe { (*child.cast::<&dyn Fn()>())() };
        127
    }

    // The elements give the stack its alignment.
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK holds us here, with `stack` and `child` alive, until the new process is done with both.
    check(unsafe { libc::clone(enter, top.cast(), flags, (&raw mut child).cast()) })
}

/// Keeps other processes of the same user from reading this one's memory and descriptors.
pub fn refuse_tracing() {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// This program's loader, and the libraries that it has loaded by the names that it asks for. `None` if it is static.
pub fn linked_files() -> Option<(PathBuf, Vec<PathBuf>)> {
    type Found = Vec<(libc::c_ulong, PathBuf)>;
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, found: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the C library passes a valid entry, and the pointer that it was given below.
        let (info, found) = unsafe { (&*info, &mut *found.cast::<Found>()) };
        if !info.dlpi_name.is_null() {
            // SAFETY: a name that is there ends with a NUL.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) };
            found.push((info.dlpi_addr as libc::c_ulong, std::ffi::OsStr::from_bytes(name.to_bytes()).into()));
        }
        0
    }
    let mut found = Found::new();
    // SAFETY: `note` is called only during the first call, while `found` lives. The second takes no pointer.
    let loader_address = unsafe {
        libc::dl_iterate_phdr(Some(note), (&raw mut found).cast());
        libc::getauxval(libc::AT_BASE)
    };
    // The first is the program itself, and the kernel's own library has no path.
    let files = found.into_iter().skip(1).filter(|(_, path)| path.is_absolute());
    let (loader, libraries): (Found, Found) = files.partition(|(address, _)| *address == loader_address);
    Some((loader.into_iter().next()?.1, libraries.into_iter().map(|(_, path)| path).collect()))
}
