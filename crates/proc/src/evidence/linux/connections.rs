//! Finds who has a TCP connection, in our own network namespace.

use procfs::net::{TcpNetEntry, tcp, tcp6};

use super::descriptor::{self, Kind};

/// The inodes of the connected sockets that have this local port.
pub fn sockets_from(port: u16) -> Vec<u64> {
    let is_wanted = |it: &TcpNetEntry| it.local_address.port() == port && it.remote_address.port() != 0 && it.inode != 0;
    let found = |table: Vec<TcpNetEntry>| table.into_iter().filter(is_wanted).map(|it| it.inode).collect::<Vec<_>>();
    // Each table takes milliseconds to read, and few clients are in the second.
    [tcp, tcp6].iter().map(|read| found(read().unwrap_or_default())).find(|it| !it.is_empty()).unwrap_or_default()
}

pub fn holds_any(pids: &[i32], sockets: &[u64]) -> bool {
    let mut descriptors = pids.iter().copied().flat_map(descriptor::all);
    descriptors.any(|(_, kind)| matches!(kind, Kind::Socket(inode) if sockets.contains(&inode)))
}
