//! The sessions of meanwhile on one machine: typed request in, typed reply out.
//!
//! An [`Engine`] runs commands, owns every process that they start, and keeps their output. It needs a tokio runtime
//! and no gateway. Call [`init`] first in `main`.
//!
//! ```no_run
//! use meanwhile_engine::{Engine, ExecRequest};
//!
//! # async fn example() {
//! let engine = Engine::default();
//! let reply = engine.exec(ExecRequest::new("echo hi")).await;
//! assert_eq!(reply.text(), "hi");
//! # }
//! ```

mod caller;
mod details;
mod engine;
mod ids;
mod job;
mod launch;
mod name;
mod notice;
mod registry;
mod reply;
mod session;
mod settings;
mod tools;
mod verbs;
mod words;

pub use details::{Cleanup, Details, ExitReason, Status, WokeOn};
pub use engine::Engine;
pub use meanwhile_proc::evidence::Reading;
pub use meanwhile_proc::{Ownership, init};
pub use reply::{Refusal, Reply};
pub use settings::{Host, Leftovers, Retention, Settings};
pub use tools::{Action, Condition, ExecRequest, Input, Lines, ProcessRequest, Wait};

/// What the gateway needs to host engines for many agents. It may change in any release.
#[doc(hidden)]
pub mod hosting {
    pub use crate::caller::Caller;
    pub use crate::ids::Ids;
    pub use crate::job::{Facts, Job, Wake};
    pub use crate::name::program_of;
    pub use crate::notice::{Event, EventKind, Notice, Shelf, Standing};
    pub use crate::session::Record;
    pub use crate::tools::{Args, EXEC, Field, Kind, PROCESS, Tool, Verb};
    pub use crate::verbs::{Form, View, listing, unknown_session};
    pub use crate::words::{count, label, millis, now_ms, shorten, span, table};
    pub use meanwhile_term::{Follower, Span};
}
