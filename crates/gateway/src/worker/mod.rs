//! A worker is an engine behind a byte stream. A sandbox and a node differ only in how that stream is made.
//!
//! Buffers, screens and waits stay beside the processes, so a flood never crosses the stream. When a session's last
//! process ends, its record moves to the gateway's own engine, and the worker is free to exit.
//!
//! `serve` is the worker's end of the stream. The rest is the gateway's.

mod calls;
mod channel;
mod conversation;
mod handle;
mod inbound;
mod loss;
mod serve;
pub(crate) mod wire;

pub(crate) use self::calls::Answer;
pub(crate) use self::channel::{Channel, Ending, collect_complaints, spawn_kept};
pub(crate) use self::handle::{Lease, Worker};
pub use self::serve::serve_worker;
