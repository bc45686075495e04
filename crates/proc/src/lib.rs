//! Process trees, terminals and kernel evidence for meanwhile.

use serde::{Deserialize, Serialize};

/// How the processes of a command are told from all others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ownership {
    /// By descent from a subreaper where the system has one, and otherwise by group.
    #[default]
    Auto,
    /// By process group, which a process can leave.
    Group,
}
