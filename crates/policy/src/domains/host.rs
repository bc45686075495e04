//! Where a connection is to go, in one spelling, so that no other spelling can pass a list.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// A host and a port that a sandboxed command wants to reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

/// It displays as a list would have it, with brackets around an IPv6 address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// Lower-case letters, digits, `-`, `_` and dots, with no dot at the end.
    Name(String),
    Address(IpAddr),
}

impl Host {
    /// Fails with the remedy.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if bare.is_some() || text.contains(':') {
            let address: Ipv6Addr =
                bare.unwrap_or(text).parse().map_err(|_| "write an IPv6 address as [2001:db8::1], with no zone")?;
            return Ok(IpAddr::V6(address).into());
        }
        if !text.is_ascii() {
            return Err("write an international name in its ASCII form, which has xn-- in it");
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Ok(address) = name.parse::<Ipv4Addr>() {
            return Ok(IpAddr::V4(address).into());
        }
        let is_label = |label: &str| {
            (1..=MAX_LABEL_BYTES).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if name.len() > MAX_NAME_BYTES || !name.split('.').all(is_label) {
            return Err("write a name such as example.com or *.example.com, or an address, with an optional :port");
        }
        // Resolvers take 2130706433, 0x7f.1 and 0177.0.0.1 for addresses, and not all for the same one.
        if name.rsplit('.').next().is_some_and(is_number) {
            return Err("write an IPv4 address as four decimal numbers, such as 192.0.2.1");
        }
        Ok(Self::Name(name))
    }
}

fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => out.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(out),
            Self::Address(IpAddr::V6(address)) => write!(out, "[{address}]"),
        }
    }
}

impl Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
