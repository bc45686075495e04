//! The gateway of meanwhile. It decides who may run what where, and owns the events; engines own the processes.
//!
//! This crate is internal: it serves the `meanwhile` binary, and may change in any release. Programs embed
//! `meanwhile-engine`.
//!
//! | Part | Modules |
//! |---|---|
//! | The process, and the state that all parts share | `service`, `gateway`, `home`, `config` |
//! | The ways in | `link`, `mcp`, `http`, `page` |
//! | Who calls, and what they may do | `access` |
//! | A call, and whose each session is | `calls`, `directory` |
//! | Engines elsewhere | `worker`, `sandbox`, `node` |
//! | Telling an agent | `events`, `wakes` |
//! | What outlasts the gateway | `store`, `tasks`, `cron` |

mod access;
mod calls;
mod config;
mod cron;
mod directory;
mod events;
mod gateway;
mod home;
mod http;
pub mod link;
pub mod mcp;
pub mod node;
mod page;
mod sandbox;
mod service;
mod store;
mod tasks;
mod wakes;
mod worker;

pub use cron::CRON;
pub use home::Home;
pub use service::doctor::{Check, Verdict};
pub use service::serve::{ServeOptions, serve};
pub use worker::serve_worker;

/// The version of this build.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest request, by any transport.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
