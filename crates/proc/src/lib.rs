//! Process trees, terminals and kernel evidence for meanwhile.
//!
//! ```text
//! owner ─ helper ─ keeper ─ shell ─ descendants
//! ```
//!
//! The owner is the program that uses this crate. It calls [`init`] first in `main`, and starts commands with
//! [`Keepers::spawn`]. Each command's parent is a keeper, which adopts its orphans and so can tell when the last
//! one has ended. The helper forks the keepers, and ends the tree of a keeper that is killed.
//!
//! No process is lost in silence: [`Report::Gone`] comes only on the kernel's word, and every tree is stopped when
//! its owner ends, even by SIGKILL.
//!
//! This crate is internal: but for the items that `meanwhile-engine` exports, it may change in any release.

#![allow(unsafe_code, reason = "this crate holds the system calls, so that no other has to")]

mod ancestry;
pub mod bridge;
mod confinement;
mod error;
pub mod evidence;
mod exit;
mod handoff;
mod init;
mod keeper_socket;
mod keepers;
mod launch;
mod members;
mod own_process;
mod platform;
mod pool;
mod program;
mod report_file;
mod report_pipe;
mod resources;
mod signal;
mod stamp;
mod streams;
mod supervisor;
mod tree;
mod wire;

use serde::{Deserialize, Serialize};

pub use ancestry::is_own_descendant;
pub use confinement::{Confinement, Restriction};
pub use error::SpawnError;
pub use evidence::TreeView;
pub use exit::{Exit, Timing};
pub use handoff::Handoff;
pub use init::init;
pub use keepers::{Keepers, Spawned};
pub use launch::{Io, LONG_SCRIPT_BYTES, Launch};
pub use members::Survivor;
pub use own_process::{
    close_inherited_descriptors, descriptor_limit, detach, raise_descriptor_limit, set_own_command, umask, user_home,
};
pub use platform::{
    FolderWatch, boot_id, is_in_a_login_scope, keep_heaps_small, linked_files, lower_thread_priority,
    path_of_descriptor, refuse_tracing, release_memory, remount_read_only, resident_string, same_namespaces,
    wall_clock_alarm,
};
pub use program::Program;
pub use report_file::ReportFile;
pub use resources::{Resources, shed_inherited_resources};
pub use signal::{Signal, UnknownSignal};
pub use stamp::Stamp;
pub use streams::{Input, Output, Read, StdinId, TerminalMode};
pub use tree::{Report, Tree};
pub use wire::{receive as receive_with_descriptors, send as send_with_descriptors};

/// How the processes of a command are told from all others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ownership {
    /// By descent from a subreaper where the system has one, and otherwise by group.
    #[default]
    Auto,
    /// By process group, which a process can leave.
    Group,
}

impl Ownership {
    /// Whether no descendant can leave its tree. That takes `Auto` on Linux, with a `/proc` of our own pid namespace.
    #[doc(hidden)]
    pub fn is_exact(self) -> bool {
        self == Self::Auto && platform::tracks_descent()
    }
}
