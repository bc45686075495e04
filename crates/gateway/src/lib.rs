//! The gateway of meanwhile. It decides who may run what where, and owns the events; engines own the processes.
//!
//! This crate is internal: it serves the `meanwhile` binary, and may change in any release. Programs embed
//! `meanwhile-engine`.

mod access;
mod calls;
mod client;
mod config;
mod cron;
mod directory;
mod doctor;
mod events;
mod gateway;
mod home;
mod http;
pub mod link;
mod log;
pub mod mcp;
pub mod node;
mod page;
mod restart;
mod sandbox;
mod serve;
mod socket;
mod status;
mod store;
mod suspension;
mod tasks;
mod tokens;
mod turns;
mod wakes;
mod worker;

pub use cron::CRON;
pub use doctor::{Check, Verdict};
pub use home::Home;
pub use serve::{ServeOptions, serve};
pub use worker::serve_worker;

/// The version of this build.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest request, by any transport.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
