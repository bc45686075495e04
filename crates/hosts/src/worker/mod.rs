//! The gateway's end of a worker's stream. A sandbox and a node differ only in how that stream is made.

mod attempt;
mod calls;
mod conversation;
mod handle;
mod inbound;
mod roster;

pub use self::attempt::{Attempt, ProxyClient, Verdict};
pub use self::calls::Failure;
pub(crate) use self::handle::{Lease, Worker};
pub(crate) use self::roster::Roster;
pub use self::roster::{Message, Reach};
