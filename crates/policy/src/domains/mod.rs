//! The hosts that a sandbox may reach through its proxy.

mod address;
mod entry;
mod host;
#[cfg(test)]
mod tests;

pub use self::address::{carried, is_special};
pub use self::entry::DomainEntry;
pub use self::host::{Destination, Host};

/// `allowedDomains`, `deniedDomains` and `askForDomains`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Domains {
    pub allowed: Vec<DomainEntry>,
    pub denied: Vec<DomainEntry>,
    /// Whether a person is asked about a host that neither list has.
    pub ask: bool,
    /// The last section that set one of the three, such as `agents.defaults.sandbox`.
    pub section: String,
    /// Whether a client's own settings had a part in them, so that they are not that section's alone.
    pub is_a_clients: bool,
}

impl Domains {
    /// Whether anything could be reached, so that the sandbox needs a proxy.
    pub fn need_a_proxy(&self) -> bool {
        self.ask || !self.allowed.is_empty()
    }

    /// The entry that forbids it, whatever else allows it.
    pub fn denial(&self, destination: &Destination) -> Option<&DomainEntry> {
        self.denied.iter().find(|entry| entry.forbids(destination))
    }

    pub fn allowance(&self, destination: &Destination) -> Option<&DomainEntry> {
        self.allowed.iter().find(|entry| entry.matches(destination))
    }

    /// Takes away all that the other one does not allow.
    pub(crate) fn narrow(&mut self, other: &Self) {
        let within = |inner: &Self, outer: &Self| {
            let is_covered = |entry: &&DomainEntry| outer.allowed.iter().any(|wider| wider.covers(entry));
            inner.allowed.iter().filter(is_covered).cloned().collect::<Vec<_>>()
        };
        self.allowed = [within(self, other), within(other, self)].concat();
        self.denied.extend(other.denied.iter().cloned());
        self.ask &= other.ask;
        if !self.need_a_proxy() {
            *self = Self::default();
        }
    }
}
