//! One entry of `allowedDomains` or `deniedDomains`.

use std::fmt::{self, Display};

use super::address::carried;
use super::host::{Destination, Host};

/// A name, all names below one, or an address, on one port or on all. It displays in a form that parses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DomainEntry {
    host: Host,
    is_wildcard: bool,
    port: Option<u16>,
}

impl DomainEntry {
    /// Fails with the remedy.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains(['/', '@', '?', '#']) {
            return Err("write one host alone, such as example.com, with no scheme, user, path or prefix length");
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, Some(port.parse().ok().filter(|port| *port > 0).ok_or("write a port from 1 to 65535")?))
            }
            _ => (text, None),
        };
        if host == "*" {
            return Err("name the hosts; what is not allowed is refused anyway, and network: \"host\" allows all");
        }
        let parent = host.strip_prefix("*.");
        let host = Host::parse(parent.unwrap_or(host))?;
        if parent.is_some() && matches!(host, Host::Address(_)) {
            return Err("write the address without *.");
        }
        Ok(Self { host, is_wildcard: parent.is_some(), port })
    }

    pub fn matches(&self, destination: &Destination) -> bool {
        self.port.is_none_or(|port| port == destination.port) && self.matches_host(&destination.host)
    }

    /// The same, where an IPv6 address also counts as the IPv4 address that it leads to.
    pub(super) fn forbids(&self, destination: &Destination) -> bool {
        let port = destination.port;
        self.matches(destination)
            || matches!(destination.host, Host::Address(it) if self.matches(&Destination { host: carried(it).into(), port }))
    }

    /// Whether it matches all that the other one does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let covers_hosts = match (self.is_wildcard, other.is_wildcard) {
            (false, true) => false,
            (true, true) if self.host == other.host => true,
            _ => self.matches_host(&other.host),
        };
        covers_hosts && (self.port.is_none() || self.port == other.port)
    }

    fn matches_host(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Name(parent), Host::Name(name)) if self.is_wildcard => {
                name.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
            }
            (own, host) => own == host,
        }
    }
}

impl Display for DomainEntry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}
