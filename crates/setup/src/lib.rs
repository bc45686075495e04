//! Registers meanwhile with MCP clients, and takes that back.
//!
//! A client's module only says what its files should hold. What had to change for that is recorded, so that a second
//! run changes nothing, and an undo takes back nothing of the user's.
//!
//! This crate is internal: it serves the `meanwhile` binary, and may change in any release.
//!
//! | Part | Modules |
//! |---|---|
//! | Files, edited in memory with their comments | `document`, `files` |
//! | What is wanted, and what was done for it | `change`, `record` |
//! | What each client needs | `place`, `clients` |
//! | What a sandbox for everyday work needs | `sandbox` |
//! | The whole of one client's set-up | `work`, `registration` |

mod change;
mod clients;
mod document;
mod files;
mod place;
mod record;
mod registration;
mod sandbox;
mod work;

pub use clients::Client;
pub use place::Place;
pub use registration::{Registration, registration};
pub use work::{Work, has_recorded_sandbox, recorded_clients};
