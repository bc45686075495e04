//! The ways in to the gateway, and its start and stop as a process. The gateway decides; this crate only carries.
//!
//! Every request is read within limits, and the gateway's budget counts it and its reply while they are in memory.
//!
//! This crate is internal: it serves the `meanwhile` binary, and may change in any release.
//!
//! | Part | Modules |
//! |---|---|
//! | The process | `service`, `restart`, `clients` |
//! | The ways in | `socket`, `stdio`, `http`, `page` |
//! | What those share | `mcp`, `approver`, `feed`, `fingerprint`, `lines`, `json` |

mod approver;
mod clients;
mod feed;
mod fingerprint;
mod http;
pub mod json;
mod lines;
mod mcp;
mod page;
mod restart;
mod service;
pub mod socket;
mod stdio;

pub use service::{ServeOptions, serve};
pub use stdio::serve_stdio;
