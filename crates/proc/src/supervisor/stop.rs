//! The steps of stopping a tree: ask, wait out the grace, then kill for as long as anything lives.
//!
//! A filter such as `tail` prints what it holds only when its input ends, so it is stopped after its writers.

use std::time::{Duration, Instant};

use super::backoff;
use crate::members::{self, Members};
use crate::wire::Event;
use crate::{Signal, evidence, platform};

/// What outlives KILL by this long is held in the kernel, or is not ours to signal.
const STUCK_AFTER: Duration = Duration::from_secs(2);

/// A group lasts until its dead orphans are reaped, which some inits do only every few seconds.
const UNREAPED_AFTER: Duration = Duration::from_secs(6);

/// The time that filters get to print and end, once nothing else is left. Nearly all need a millisecond.
const FLUSH: Duration = Duration::from_millis(100);

/// Enough to show what is wrong, and small enough for the socket to take whole.
const NAMED_LIMIT: usize = 32;

/// The processes that get ahead of busy ones in order to end. A larger tree would get ahead of its own keeper.
const HASTENED_LIMIT: usize = 16;

/// How a tree is to be stopped.
#[derive(Clone, Copy)]
pub struct Manner {
    pub grace: Duration,
    /// Whether it is on a terminal, where shells ignore TERM and heed HUP.
    pub hang_up: bool,
}

impl Manner {
    /// A stopped process acts on none of these until it is continued.
    fn signals(self) -> &'static [Signal] {
        if self.hang_up { &[Signal::TERM, Signal::HUP, Signal::CONT] } else { &[Signal::TERM, Signal::CONT] }
    }
}

/// A stop in progress. Its holder tells when the tree is gone.
pub struct Stop {
    phase: Phase,
    due: Instant,
    manner: Manner,
    grace_ends: Instant,
    /// The filters that were not asked with the others.
    filters: Vec<i32>,
}

#[derive(Clone, Copy)]
enum Phase {
    /// All but the filters have been asked.
    WritersAsked,
    /// Only filters are left.
    Flushing,
    Asked,
    Killing {
        since: Instant,
    },
    Stuck {
        since: Instant,
    },
}

impl Stop {
    pub fn begin(members: &Members, manner: Manner) -> Self {
        let living = members.living();
        living.iter().copied().take(HASTENED_LIMIT).for_each(platform::hasten);
        let filters: Vec<_> = evidence::filters(&living).iter().map(|filter| filter.pid).collect();
        let (phase, patience) = if filters.is_empty() {
            members.signal(manner.signals());
            (Phase::Asked, manner.grace)
        } else {
            members.signal_others(&filters, manner.signals());
            (Phase::WritersAsked, manner.grace.min(FLUSH))
        };
        let now = Instant::now();
        Self { phase, due: now + patience, manner, grace_ends: now + manner.grace, filters }
    }

    /// The time until `advance` has something to do.
    pub fn patience(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// Takes the next step if it is due. Once, it returns the event that says that the tree is stuck.
    pub fn advance(&mut self, members: &Members) -> Option<Event> {
        if !self.patience().is_zero() {
            return None;
        }
        if !matches!(self.phase, Phase::WritersAsked | Phase::Flushing) {
            members.kill();
        }
        let now = Instant::now();
        match self.phase {
            Phase::WritersAsked if now >= self.grace_ends => {
                members.signal_others(&self.filters, &[Signal::KILL]);
                self.phase = Phase::Asked;
                self.due = now + FLUSH;
            }
            Phase::WritersAsked => {
                if members.living().iter().all(|pid| self.filters.contains(pid)) {
                    self.phase = Phase::Flushing;
                }
                self.due = self.grace_ends.min(now + FLUSH);
            }
            Phase::Flushing => {
                members.signal(self.manner.signals());
                self.phase = Phase::Asked;
                self.due = self.grace_ends;
            }
            Phase::Asked => (self.phase, self.due) = (Phase::Killing { since: now }, now + backoff(now)),
            Phase::Killing { since } if now < since + STUCK_AFTER => {
                self.due = (now + backoff(since)).min(since + STUCK_AFTER);
            }
            Phase::Killing { since } if now < since + UNREAPED_AFTER && members.living().is_empty() => {
                self.due = now + backoff(since);
            }
            Phase::Killing { since } => {
                self.phase = Phase::Stuck { since };
                self.due = now + backoff(since);
                return Some(Event::Stuck(members::describe(members.living()).take(NAMED_LIMIT).collect()));
            }
            Phase::Stuck { since } => self.due = now + backoff(since),
        }
        None
    }
}
