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

use futures_util::future::LocalBoxFuture;
use meanwhile_hosts::Home;
use meanwhile_tools::Refusal;

pub use self::service::ServeOptions;

// A future is compiled in the crate that boxes or polls it. These are boxed here because the binary's own crate is
// built for speed, and would hold a second, larger copy of nearly the whole gateway.

/// Runs a gateway until it is stopped. It is an error if any cleanup was uncertain.
pub fn serve(home: Home, options: ServeOptions) -> LocalBoxFuture<'static, Result<(), Refusal>> {
    Box::pin(service::serve(home, options))
}

/// Serves MCP until stdin ends.
pub fn serve_stdio(connector: socket::Connector) -> LocalBoxFuture<'static, Result<(), Refusal>> {
    Box::pin(stdio::serve(connector))
}
