//! The gateway of meanwhile. It knows whose each session is and what its owner has been told, and it keeps the schedule.
//!
//! No agent can lose a result to another, or hold up its calls. Nothing here knows of a transport.
//!
//! This crate is internal: it serves the `meanwhile` binary, and may change in any release. Each module uses only
//! those in the rows above its own, and those to its left.
//!
//! | Part | Modules |
//! |---|---|
//! | Small shared things | `hold`, `report`, `budget`, `setup`, `gate`, `turns`, `user_program` |
//! | What a caller brings | `login`, `client`, `following` |
//! | What is known, without I/O | `ledger`, `states`, `masks` |
//! | What outlasts the gateway | `store`, `reminders`, `jobs`, `tasks` |
//! | The ledger joined to the hosts and the store | `sessions` |
//! | Who calls, and who is woken | `access`, `wakes` |
//! | Rules, approvals and their record | `guard`, `network` |
//! | The tools | `calls`, `cron`, `catalogue` |
//! | For people | `notify`, `admin` |
//! | All of it, for a transport | `gateway` |

mod access;
mod admin;
mod budget;
mod calls;
mod catalogue;
mod client;
mod cron;
mod following;
mod gate;
mod gateway;
mod guard;
mod hold;
mod jobs;
mod ledger;
mod login;
mod masks;
mod network;
mod notify;
mod reminders;
mod report;
mod sessions;
mod setup;
mod states;
mod store;
mod tasks;
mod turns;
mod user_program;
mod wakes;

pub use access::{Access, Hash, Token, TokenOp, UNKNOWN_TOKEN, hash, random_hex};
pub use admin::{Blocker, Check, NodeOp, Verdict, blocked_by};
pub use budget::{BUDGET_BYTES, Budget, Share};
pub use catalogue::{TOOLS, catalogue, description, unknown_tool};
pub use client::{Client, LiveOutput, McpOrigin, Piece, Question};
pub use cron::CRON;
pub use gate::{Gate, Stage};
pub use gateway::Gateway;
pub use guard::Consent;
pub use ledger::Totals;
pub use login::Login;
pub use report::{report, reported};
pub use sessions::{Connection, Feed};
pub use states::Loss;
pub use store::inspect as inspect_state;
pub use turns::{Turn, Turns};
