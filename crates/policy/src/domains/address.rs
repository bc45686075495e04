//! Which addresses lead into this machine or its own network, and not to the internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Each range, and the length of its prefix. Those for documentation are left out, since nothing lives there, and so is
/// 198.18.0.0/15, from which some VPNs give every public name an address.
const SPECIAL_V4: [([u8; 4], u32); 10] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // Azure's platform answers at this public address.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 168, 0, 0], 16),
    ([224, 0, 0, 0], 3),
];

/// Whether it is loopback, link-local, private, multicast or reserved, or stands for an IPv4 address that is.
pub fn is_special(address: IpAddr) -> bool {
    match carried(address) {
        IpAddr::V4(address) => SPECIAL_V4.iter().any(|&(start, bits)| {
            let host_bits = 32 - bits;
            address.to_bits() >> host_bits == u32::from_be_bytes(start) >> host_bits
        }),
        IpAddr::V6(address) => {
            let [first, second, ..] = address.segments();
            let is_teredo = (first, second) == (0x2001, 0);
            // All public addresses are in 2000::/3.
            first >> 13 != 1 || is_teredo
        }
    }
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to. Any other is itself.
pub fn carried(address: IpAddr) -> IpAddr {
    let join = |high: u16, low: u16| IpAddr::V4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    let IpAddr::V6(long) = address else { return address };
    match Ipv6Addr::segments(&long) {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            join(high, low)
        }
        _ => address,
    }
}
