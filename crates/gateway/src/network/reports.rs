//! The blocked hosts of each session, which its owner is told once.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant, take};
use std::net::IpAddr;

use meanwhile_policy::{Destination, DomainEntry};
use meanwhile_session::SessionId;

/// In one result.
const MAX_NAMED: usize = 8;

/// Past this, a host may be named again.
const MAX_REMEMBERED: usize = 256;

pub(super) struct Blocked {
    pub destination: Destination,
    pub reason: Reason,
    /// Where the configuration has the lists.
    pub section: String,
}

pub(super) enum Reason {
    Unlisted,
    Denied(DomainEntry),
    SpecialAddress(IpAddr),
    TooManyQuestions,
    Waits {
        approval_id: String,
        has_given_up: bool,
    },
    /// By a person, or for want of an answer.
    Refused,
    AllowedLate,
}

#[derive(Default)]
pub(super) struct Reports(HashMap<SessionId, Report>);

#[derive(Default)]
struct Report {
    untold: Vec<Blocked>,
    has_more: bool,
    seen: HashSet<(Destination, Discriminant<Reason>)>,
}

impl Reports {
    pub fn add(&mut self, id: &SessionId, blocked: Blocked, is_known: impl Fn(&SessionId) -> bool) {
        if !self.0.contains_key(id) {
            self.0.retain(|id, _| is_known(id));
        }
        self.0.entry(id.clone()).or_default().add(blocked);
    }

    /// What is new, with these, and whether some were left out. What waits is told every time.
    pub fn take(&mut self, id: &SessionId, others: Vec<Blocked>) -> (Vec<Blocked>, bool) {
        let (waiting, decided): (Vec<_>, _) =
            others.into_iter().partition(|it| matches!(it.reason, Reason::Waits { .. }));
        for blocked in decided {
            self.0.entry(id.clone()).or_default().add(blocked);
        }
        let (mut all, has_more) =
            self.0.get_mut(id).map(|it| (take(&mut it.untold), take(&mut it.has_more))).unwrap_or_default();
        all.extend(waiting);
        (all, has_more)
    }
}

impl Report {
    fn add(&mut self, blocked: Blocked) {
        let key = (blocked.destination.clone(), discriminant(&blocked.reason));
        if self.seen.contains(&key) {
            return;
        }
        if self.untold.len() == MAX_NAMED {
            self.has_more = true;
            return;
        }
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(key);
        self.untold.push(blocked);
    }
}
