//! The steps of stopping a tree: ask, wait out the grace, then kill for as long as anything lives.

use std::time::{Duration, Instant};

use super::backoff;
use crate::Signal;
use crate::members::{self, Members};
use crate::wire::Event;

/// What outlives KILL by this long is held in the kernel, or is not ours to signal.
const STUCK_AFTER: Duration = Duration::from_secs(2);

/// Enough to show what is wrong, and small enough for the socket to take whole.
const NAMED_LIMIT: usize = 32;

/// How a tree is to be stopped.
#[derive(Clone, Copy)]
pub struct Manner {
    pub grace: Duration,
    /// Whether it is on a terminal, where shells ignore TERM and heed HUP.
    pub hang_up: bool,
}

/// A stop in progress. Its holder tells when the tree is gone.
pub struct Stop {
    phase: Phase,
    due: Instant,
}

#[derive(Clone, Copy)]
enum Phase {
    Asked,
    Killing { since: Instant },
    Stuck { since: Instant },
}

impl Stop {
    pub fn begin(members: &Members, manner: Manner) -> Self {
        // A stopped process acts on none of these until it is continued.
        members.signal(if manner.hang_up {
            &[Signal::TERM, Signal::HUP, Signal::CONT]
        } else {
            &[Signal::TERM, Signal::CONT]
        });
        Self { phase: Phase::Asked, due: Instant::now() + manner.grace }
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
        members.kill();
        let now = Instant::now();
        match self.phase {
            Phase::Asked => (self.phase, self.due) = (Phase::Killing { since: now }, now + backoff(now)),
            Phase::Killing { since } if now < since + STUCK_AFTER => {
                self.due = (now + backoff(since)).min(since + STUCK_AFTER);
            }
            Phase::Killing { since } => {
                (self.phase, self.due) = (Phase::Stuck { since }, now + backoff(since));
                return Some(Event::Stuck(members::describe(members.living()).take(NAMED_LIMIT).collect()));
            }
            Phase::Stuck { since } => self.due = now + backoff(since),
        }
        None
    }
}
