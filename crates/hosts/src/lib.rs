//! Where commands run: on this machine, in a sandbox, or on a node.
//!
//! [`Hosts`] starts what a policy has admitted, and takes each later request to wherever the session is. In a sandbox
//! or on a node that is a worker: a machine behind a byte stream. A finished session moves here, so its worker can
//! exit. What happens unasked goes to one listener, as a [`Message`]; nothing here knows of events or of the store.
//!
//! This crate is internal, and may change in any release.

mod channel;
pub mod daemon;
mod files;
mod forward;
mod home;
mod hosts;
pub mod node;
mod progress;
mod sandbox;
mod serve;
mod streams;
mod wire;
mod worker;

pub use channel::output_of;
pub use home::{FileId, Home, SESSION_HOME_VARIABLE, same_file};
pub use hosts::{Hosts, Prepared};
pub use meanwhile_sync::place_of;
pub use progress::Progress;
pub use sandbox::Protected;
pub use serve::serve_worker;
pub use wire::WIRE_VERSION;
pub use worker::{Attempt, Failure, Message, ProxyClient, Reach, Verdict};

/// The version of this build.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
