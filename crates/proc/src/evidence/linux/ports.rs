//! Finds the TCP ports that a tree listens on, in our own network namespace.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::descriptor::{self, Kind};

/// The kernel's number for the state of a listening socket.
const TCP_LISTEN: u8 = 10;

/// The netlink request that lists sockets.
const SOCK_DIAG_BY_FAMILY: u16 = 20;

/// The most that the kernel puts in one datagram of a listing.
const DATAGRAM_BYTES: usize = 32 * 1024;

struct Listener {
    address: SocketAddr,
    inode: u64,
}

pub fn listeners(pids: &[i32]) -> Option<Vec<SocketAddr>> {
    if !crate::platform::tracks_descent() {
        return None;
    }
    let sockets: HashSet<u64> = (pids.iter().copied().flat_map(descriptor::all))
        .filter_map(|(_, kind)| if let Kind::Socket(inode) = kind { Some(inode) } else { None })
        .collect();
    if sockets.is_empty() {
        return Some(Vec::new());
    }
    // Reading a table walks every connection slot, which takes 10 ms. It is for kernels built without `inet_diag`.
    let listeners = [(libc::AF_INET, "/proc/net/tcp"), (libc::AF_INET6, "/proc/net/tcp6")]
        .into_iter()
        .flat_map(|(family, table)| from_netlink(family as u8).unwrap_or_else(|| from_table(table)));
    Some(listeners.filter(|found| sockets.contains(&found.inode)).map(|own| own.address).collect())
}

/// Asks as `ss` does; the layouts are in `sock_diag(7)`.
fn from_netlink(family: u8) -> Option<Vec<Listener>> {
    let protocol = Some(netlink::SOCK_DIAG);
    let kernel =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol).ok()?;
    let request = [
        // `nlmsghdr`: length, type, flags, sequence number and sender.
        &72u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes(),
        &[0; 8],
        // `inet_diag_req_v2`: family, protocol, no extensions, states, any address.
        &[family, libc::IPPROTO_TCP as u8, 0, 0],
        &(1u32 << TCP_LISTEN).to_ne_bytes(),
        &[0; 48],
    ];
    rustix::net::send(&kernel, &request.concat(), SendFlags::empty()).ok()?;
    let mut listeners = Vec::new();
    let mut datagram = vec![0; DATAGRAM_BYTES];
    loop {
        // The kernel writes each answer during our own calls, so there is never one to wait for.
        let (length, _) = rustix::net::recv(&kernel, &mut datagram[..], RecvFlags::DONTWAIT).ok()?;
        let mut rest = datagram.get(..length)?;
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(size_of::<libc::nlmsghdr>()..length)?;
            if u16::from_ne_bytes(field(rest, 4)?) != SOCK_DIAG_BY_FAMILY {
                // The end of the list and a refusal both start with an error number.
                return (field(body, 0)? == [0; 4]).then_some(listeners);
            }
            // `inet_diag_msg`.
            let port = u16::from_be_bytes(field(body, 4)?);
            let inode = u32::from_ne_bytes(field(body, 68)?);
            let is_v4 = family == libc::AF_INET as u8;
            let ip = if is_v4 { IpAddr::from(field::<4>(body, 8)?) } else { IpAddr::from(field::<16>(body, 8)?) };
            listeners.push(Listener { address: SocketAddr::new(ip, port), inode: inode.into() });
            rest = rest.get(length.next_multiple_of(4)..)?;
        }
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The kernel lists listening sockets first, so the rows of connections are not read.
fn from_table(table: &str) -> Vec<Listener> {
    let rows = File::open(table).into_iter().flat_map(|file| BufReader::new(file).lines());
    rows.skip(1).map_while(|row| table_row(&row.ok()?)).collect()
}

fn table_row(row: &str) -> Option<Listener> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, state, _, _, _, _, _, inode, ..] = columns[..] else { return None };
    let (ip, port) = local.rsplit_once(':')?;
    // The address is printed as 32-bit words in this machine's byte order.
    let word = |digits| Some(u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.to_ne_bytes());
    let bytes = ip.as_bytes().chunks(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = field::<16>(&bytes, 0).map(IpAddr::from).or(field::<4>(&bytes, 0).map(IpAddr::from))?;
    let address = SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?);
    (u8::from_str_radix(state, 16) == Ok(TCP_LISTEN)).then_some(Listener { address, inode: inode.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_sources_list_a_listener_and_not_its_client() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
        for listeners in [from_netlink(libc::AF_INET as u8).unwrap(), from_table("/proc/net/tcp")] {
            let address_of = |inode| listeners.iter().find(|found| found.inode == inode).map(|found| found.address);
            assert_eq!(address_of(rustix::fs::fstat(&server).unwrap().st_ino), Some(server.local_addr().unwrap()));
            assert_eq!(address_of(rustix::fs::fstat(&client).unwrap().st_ino), None);
        }
    }
}
