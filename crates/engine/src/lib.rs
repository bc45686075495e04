#![doc = include_str!("../README.md")]
#![warn(unnameable_types)]

mod caller;
mod details;
mod embedded;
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

pub use details::{Cleanup, Details, ExitReason, FoundLine, Status, WokeOn};
pub use engine::Engine;
#[doc(inline)]
pub use meanwhile_proc::evidence::{Process, Reading};
#[doc(inline)]
pub use meanwhile_proc::{Ownership, Signal, Survivor, UnknownSignal, init};
#[doc(inline)]
pub use meanwhile_term::{Cursor, Highlight, Stream};
pub use reply::{Refusal, Reply};
#[doc(hidden)]
pub use settings::Host;
pub use settings::{Leftovers, Settings};
pub use tools::{Action, Condition, ExecRequest, Input, Lines, ProcessRequest, Wait};

/// What the gateway needs to host engines for many agents. It may change in any release.
#[doc(hidden)]
pub mod hosting {
    pub use crate::caller::Caller;
    pub use crate::ids::Ids;
    pub use crate::job::{Facts, Job, Wake};
    pub use crate::launch::{SYSTEM_PATH, is_program};
    pub use crate::name::program_of;
    pub use crate::notice::{Event, EventKind, Notice, Shelf, Standing};
    pub use crate::session::Record;
    pub use crate::tools::{Args, EXEC, Effect, Field, Kind, MAX_TIMEOUT_SECONDS, PROCESS, Tool, Verb};
    pub use crate::verbs::{Form, NO_NEW_OUTPUT, View, listing, unknown_session};
    pub use crate::words::{count, label, millis, now_ms, shorten, span, table};
    pub use meanwhile_term::{Follower, Pattern, Span};
}
