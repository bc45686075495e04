//! Whether a connection may be made, and to which addresses. The gateway hears of each decision.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use meanwhile_policy::{Destination, Domains, Host, carried, is_special};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::dial::{self, Resolver};
use super::upstream::{Traffic, Upstream};
use crate::worker::Verdict;

/// How long a connection waits for the gateway to take note of it, and for a person's answer.
const REPORT_LIMIT: Duration = Duration::from_secs(15);
const ANSWER_LIMIT: Duration = Duration::from_secs(3600);

const RESOLVE_LIMIT: Duration = Duration::from_secs(15);
/// Behind an upstream proxy, this machine's resolver often knows no outside name. Such a name is passed on unchecked.
const RESOLVE_LIMIT_WITH_UPSTREAM: Duration = Duration::from_secs(2);

pub(super) struct Gate {
    domains: watch::Receiver<Domains>,
    reports: mpsc::Sender<Report>,
    resolver: Resolver,
}

pub(super) struct Report {
    pub destination: Destination,
    /// The client's own.
    pub port: u16,
    pub verdict: Verdict,
    pub held: oneshot::Sender<()>,
}

/// Why there is no connection, in a sentence for the client.
pub(super) enum Obstacle {
    Refused(String),
    Unreachable(String),
}

/// A connection that the gate has let through.
pub(super) struct Passage {
    pub server: TcpStream,
    /// The proxy that `server` is, if it wants plain requests and not a tunnel.
    pub upstream: Option<Upstream>,
    pub permit: Permit,
}

/// The grounds on which a connection stays open.
pub(super) struct Permit {
    destination: Destination,
    /// Present if the gateway allowed it, and not a list. It gets a message if the gateway takes that back.
    consent: Option<oneshot::Receiver<()>>,
    domains: watch::Receiver<Domains>,
}

impl Permit {
    /// Ends when an edit of the lists, or the removal of a stored rule, takes the grounds away.
    pub async fn withdrawn(mut self) {
        let was_listed = self.consent.is_none();
        let taken_back = async { self.consent?.await.ok() };
        let is_withdrawn = |now: &Domains| {
            let is_allowed = now.allowance(&self.destination).is_some() || (!was_listed && now.ask);
            !is_allowed || now.denial(&self.destination).is_some()
        };
        tokio::select! {
            _ = self.domains.wait_for(is_withdrawn) => {}
            Some(()) = taken_back => {}
        }
    }
}

impl Gate {
    pub fn new(domains: watch::Receiver<Domains>, reports: mpsc::Sender<Report>) -> Self {
        Self { domains, reports, resolver: Resolver::new() }
    }

    /// Connects for the client at this port, if that is allowed.
    pub async fn pass(&self, destination: &Destination, port: u16, traffic: Traffic) -> Result<Passage, Obstacle> {
        let (denial, allowance) = {
            let domains = self.domains.borrow();
            (domains.denial(destination).cloned(), domains.allowance(destination).cloned())
        };
        // Nobody is asked about an address that would be refused anyway.
        let objection = denial.map(|entry| Verdict::Denied { entry }).or_else(|| match destination.host {
            Host::Address(address) => self.objection(address, destination.port),
            Host::Name(_) => None,
        });
        if let Some(verdict) = objection {
            return Err(self.refuse(destination, port, verdict).await);
        }
        // A name is not looked up before it is allowed, since a query could carry data out.
        let consent = if allowance.is_none() { Some(self.ask(destination, port).await?) } else { None };

        let upstream = Upstream::for_destination(destination, traffic);
        let limit = if upstream.is_some() { RESOLVE_LIMIT_WITH_UPSTREAM } else { RESOLVE_LIMIT };
        let resolved = self.resolver.resolve(&destination.host, limit).await;
        let mut addresses = Vec::new();
        let mut objection = None;
        for &address in resolved.iter().flatten() {
            match self.objection(address, destination.port) {
                Some(verdict) => objection = objection.or(Some(verdict)),
                None => addresses.push(address),
            }
        }
        // An upstream proxy has a loopback of its own. For other hosts it chooses the address, so all must pass.
        let upstream = upstream.filter(|_| !addresses.iter().any(IpAddr::is_loopback));
        if let Some(verdict) = objection.filter(|_| addresses.is_empty() || upstream.is_some()) {
            return Err(self.refuse(destination, port, verdict).await);
        }
        let permit = Permit { destination: destination.clone(), consent, domains: self.domains.clone() };
        if let Some(entry) = allowance {
            self.report(destination, port, Verdict::Allowed { entry }).await;
        }

        let unreachable = |error: io::Error| {
            Obstacle::Unreachable(format!("{destination} is allowed, but was not reached: {error}."))
        };
        let server = match &upstream {
            Some(upstream) => upstream.connect(&self.resolver, destination, traffic).await,
            None => dial::connect(resolved.map(|_| &addresses).map_err(unreachable)?, destination.port).await,
        };
        let upstream = upstream.filter(|upstream| upstream.takes_requests(traffic));
        Ok(Passage { server: server.map_err(unreachable)?, upstream, permit })
    }

    fn objection(&self, address: IpAddr, port: u16) -> Option<Verdict> {
        let domains = self.domains.borrow();
        let destination = Destination { host: address.into(), port };
        if let Some(entry) = domains.denial(&destination) {
            return Some(Verdict::Denied { entry: entry.clone() });
        }
        let is_refused = domains.allowance(&destination).is_none()
            && (is_special(address) || dial::is_own(address) || dial::is_own(carried(address)));
        is_refused.then_some(Verdict::SpecialAddress { address })
    }

    /// Lets the gateway decide about a host that neither list has.
    async fn ask(&self, destination: &Destination, port: u16) -> Result<oneshot::Receiver<()>, Obstacle> {
        let (withdraw, consent) = oneshot::channel();
        let (answer, answered) = oneshot::channel();
        let may_ask = self.domains.borrow().ask;
        let verdict = Verdict::Unlisted { may_ask, answer, withdraw };
        let refusal = self.refusal(destination, &verdict);
        let noted = self.report(destination, port, verdict).await;
        let is_granted = timeout(if may_ask { ANSWER_LIMIT } else { REPORT_LIMIT }, answered).await == Ok(Ok(true));
        // The lists may have changed while a person thought about it.
        let still_stands = |now: &Domains| now.ask && now.denial(destination).is_none();
        if is_granted && still_stands(&self.domains.borrow()) {
            return Ok(consent);
        }
        let _ = timeout(REPORT_LIMIT, noted).await;
        Err(refusal)
    }

    async fn refuse(&self, destination: &Destination, port: u16, verdict: Verdict) -> Obstacle {
        let refusal = self.refusal(destination, &verdict);
        let noted = self.report(destination, port, verdict).await;
        let _ = timeout(REPORT_LIMIT, noted).await;
        refusal
    }

    /// What it returns ends when the gateway has taken note.
    async fn report(&self, destination: &Destination, port: u16, verdict: Verdict) -> oneshot::Receiver<()> {
        let (held, noted) = oneshot::channel();
        let report = Report { destination: destination.clone(), port, verdict, held };
        let _ = self.reports.send_timeout(report, REPORT_LIMIT).await;
        noted
    }

    fn refusal(&self, destination: &Destination, verdict: &Verdict) -> Obstacle {
        let section = &self.domains.borrow().section;
        let add = |host: &Host| format!("Only the user can allow it, by adding \"{host}\" to {section}.allowedDomains");
        let reason = match verdict {
            Verdict::Denied { entry } => format!("The sandbox's deniedDomains has \"{entry}\""),
            Verdict::SpecialAddress { address } => {
                format!("It leads to this machine or a private network. {}", add(&Host::from(*address)))
            }
            Verdict::Allowed { .. } | Verdict::Unlisted { .. } => add(&destination.host),
        };
        Obstacle::Refused(format!("The sandbox blocked {destination}. {reason}."))
    }
}
