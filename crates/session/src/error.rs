//! Why a request could not be done. In each case nothing happened, unless it says so.

use std::time::Duration;

use meanwhile_proc::Signal;
use serde::{Deserialize, Serialize};

use crate::life::Outcome;

/// Why a request could not be done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Error {
    Unknown,
    /// None of its processes is left.
    Finished(Box<Outcome>),
    NothingToSend,
    /// Its stdin is `/dev/null`.
    NoStdin,
    StdinClosed,
    /// So many bytes are queued that the input does not fit.
    QueueFull {
        queued: usize,
    },
    /// A terminal in line mode would cut the line.
    LineTooLong {
        limit: usize,
    },
    /// The program closed its stdin after the first bytes had been sent.
    CutOff {
        sent: usize,
        of: usize,
    },
    NoTerminal,
    CannotResize(String),
    /// Nothing watches its processes any more.
    CannotSignal(Signal),
    SignalsWaiting(Signal),
    TooManyWatches,
    /// The pattern did not get through the unseen output in this time.
    SlowPattern(Duration),
    /// The input holds this mask of one of its secrets.
    HasMask(String),
    /// The input was meant for a prompt that is not there.
    PromptGone(Gone),
}

/// How it is known that a prompt is not there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gone {
    /// No session makes such an id.
    NeverWas,
    /// It asked for a password, and the terminal would now show one.
    NoLongerSecret,
    /// Other input, or a signal, came first.
    Answered,
    Replaced,
    NotReading,
}
