//! The gateway of meanwhile. It decides who may run what where, and owns the events; engines own the processes.
//!
//! This crate serves the `meanwhile` binary, and its items may change in any release. Programs embed
//! `meanwhile-engine`.

mod access;
mod calls;
mod client;
pub mod config;
mod cron;
mod directory;
mod events;
mod gateway;
mod home;
mod http;
pub mod link;
mod log;
pub mod mcp;
mod restart;
mod serve;
mod status;
mod store;
mod suspension;
mod tasks;
mod tokens;
mod turns;
mod wakes;

pub use calls::TOOLS;
pub use cron::CRON;
pub use home::Home;
pub use serve::{ServeOptions, serve};

/// The version of this build.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest request, by any transport.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
