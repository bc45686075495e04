//! What the kernel shows of a command's tree: who reads its input, what it listens on, what runs in it.
//!
//! Looking never stops, traces or changes a process. Every function blocks, for a bounded amount of work.
//! Only Linux on x86-64 and arm64 is asked directly; elsewhere `ps` and `lsof` give processes and ports, and the rest is
//! unknown.

cfg_select! {
    all(target_os = "linux", target_pointer_width = "64", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod linux;
        use linux as system;
        const ASKS_KERNEL: bool = true;
    }
    _ => {
        mod unsupported;
        use unsupported as system;
        const ASKS_KERNEL: bool = false;
    }
}

mod utilities;
mod view;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

pub(crate) use self::system::filters;
use self::utilities::Utilities;
pub use self::view::TreeView;
use crate::StdinId;

/// Enough to recognise a command, whose arguments may run to megabytes.
const MAX_COMMAND_CHARS: usize = 200;

/// How a tree waits for its input, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reading {
    /// A thread waits on the input alone with no timeout, and every other waits on the tree itself.
    Blocked,
    /// The input is watched, but something else may happen without it.
    Accepting,
    /// Nothing reads the input.
    None,
    /// No reader was found, but a process could not be inspected.
    Unknown,
}

/// One process of a tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its parent's id.
    pub parent: u32,
    /// The first 200 characters of its arguments, on one line.
    pub command: String,
    /// `running`, `sleeping`, `uninterruptible`, `stopped`, `traced` or `zombie`.
    pub state: String,
    /// Its own processor time, without its children's.
    pub cpu_ms: u64,
    /// Its resident memory.
    pub rss_bytes: u64,
}

/// A filter that keeps a pipeline's output back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holder {
    /// Its program, such as `tail`.
    pub name: String,
    /// Whether it prints nothing until its input ends. Otherwise it prints a block at a time.
    pub until_end: bool,
}

/// A process that only prints what it makes of a pipe from the tree, and whose output leaves the tree.
pub(crate) struct Filter {
    pub pid: i32,
    pub holder: Option<Holder>,
}

/// What [`TreeView::activity`] last found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activity {
    pids: Vec<i32>,
    fingerprint: Option<u64>,
    /// Whether the look before found the same. Only then was `pids` listed while nothing ran, and so is complete.
    was_repeated: bool,
}

/// The connected TCP sockets that have this local port. Empty if that cannot be told.
pub fn sockets_from(port: u16) -> Vec<u64> {
    system::sockets_from(port)
}

impl TreeView {
    /// Probes how the tree waits for `stdin`.
    ///
    /// Threads are looked at one after another, so trust [`Reading::Blocked`] only if [`activity`](Self::activity)
    /// was the same before and after, and no input is unread.
    pub fn reading(&self, stdin: StdinId) -> Reading {
        system::reading(&self.pids(), stdin)
    }

    /// A cheap fingerprint that changes whenever a thread has run, started or ended. While it stays the same, so
    /// does the reading. `None` when the system does not tell.
    pub fn activity(&self) -> Option<u64> {
        let last = self.last_activity().lock().clone();
        // A tree in which no thread has run has no new process either, so it need not be walked again.
        if last.was_repeated && system::activity(&last.pids) == last.fingerprint {
            return last.fingerprint;
        }
        let pids = self.pids();
        let fingerprint = system::activity(&pids);
        let was_repeated = fingerprint.is_some() && fingerprint == last.fingerprint;
        *self.last_activity().lock() = Activity { pids, fingerprint, was_repeated };
        fingerprint
    }

    /// The TCP ports that the tree's own sockets listen on, over IPv4 or IPv6, in order. `None` if that cannot be told.
    pub fn ports(&self) -> Option<Vec<u16>> {
        let pids = self.pids();
        if let Some(utilities) = Utilities::chosen() {
            return utilities.ports(&pids);
        }
        let ports: BTreeSet<u16> = system::listeners(&pids)?.iter().map(SocketAddr::port).collect();
        Some(ports.into_iter().collect())
    }

    /// Where to connect to a port that the tree listens on, best first. Empty if it does not, or that cannot be told.
    pub fn addresses(&self, port: u16) -> Vec<SocketAddr> {
        let pids = self.pids();
        let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
        let reach = |bound: &SocketAddr| match bound.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![v4],
            // Such a socket usually takes IPv4 too, and a container's loopback may have nothing else.
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => vec![v6, v4],
            ip => vec![ip.to_canonical()],
        };
        let ips = match Utilities::chosen() {
            Some(utilities) => utilities.ports(&pids).filter(|ports| ports.contains(&port)).map(|_| vec![v4, v6]),
            None => {
                system::listeners(&pids).map(|all| all.iter().filter(|it| it.port() == port).flat_map(reach).collect())
            }
        };
        ips.into_iter().flatten().map(|ip| SocketAddr::new(ip, port)).collect()
    }

    /// Whether one of its processes has one of these sockets, from [`sockets_from`].
    pub fn holds_any(&self, sockets: &[u64]) -> bool {
        system::holds_any(&self.pids(), sockets)
    }

    /// The filter that keeps most of the tree's output back, if any does.
    pub fn holder(&self) -> Option<Holder> {
        filters(&self.pids()).into_iter().filter_map(|filter| filter.holder).max_by_key(|holder| holder.until_end)
    }

    /// The tree's processes, parents first, without those that have ended. `None` if they cannot be listed.
    pub fn processes(&self) -> Option<Vec<Process>> {
        let pids = self.pids();
        Utilities::chosen().map_or_else(|| system::processes(&pids), |utilities| utilities.processes(&pids))
    }
}

/// The name for a state's letter, in the kernel's or in `ps`'s spelling.
fn state_name(letter: char) -> String {
    let name = match letter {
        'R' => "running",
        'D' | 'U' => "uninterruptible",
        'T' => "stopped",
        't' => "traced",
        'Z' | 'X' => "zombie",
        _ => "sleeping",
    };
    name.into()
}

fn shown_command(command: &str) -> String {
    command.chars().take(MAX_COMMAND_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
