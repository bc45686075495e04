//! The first call of a program that starts commands.

use crate::own_process::{HELPER_ARGUMENT, note_first_umask, repair_standard_descriptors};
use crate::{Ownership, platform, supervisor};

/// Call this first in `main`, before any thread starts.
///
/// The helper process is this same program, run again. There, `init` does the helper's work and never returns.
pub fn init() {
    repair_standard_descriptors();
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == HELPER_ARGUMENT) {
        let by_group = arguments.next().is_some_and(|second| second == "group");
        supervisor::run_helper(if by_group { Ownership::Group } else { Ownership::Auto });
    }
    platform::remount_if_asked();
    note_first_umask();
    platform::settle_name_lookups();
}
