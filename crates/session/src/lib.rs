//! Sessions on one machine, and the operations on them.
//!
//! A [`Machine`] starts a [`Spec`], and answers each [`Request`]: perhaps an act, perhaps a wait, and then a read. No
//! read consumes anything, because the caller keeps what it has [`Seen`]. So a request that is cancelled, or whose
//! answer is lost, needs no repair. A session stays until it is released.
//!
//! No session holds up another: work on output is done in short turns, or on a thread of its own.
//!
//! This crate is internal, and knows nothing of agents, hosts or wording.

mod answer;
mod caller;
pub mod clock;
mod environment;
mod error;
mod ids;
mod launch;
mod life;
mod machine;
mod record;
mod request;
mod secret;
mod session;
mod shell;
mod shell_state;
mod snapshot;
mod spec;
pub mod threads;

pub use answer::{Answer, Content, Sent, View, Woke};
pub use caller::Caller;
pub use environment::SYSTEM_PATH;
pub use error::{Error, Gone};
pub use ids::{Ids, SessionId};
pub use life::{Cause, Life, Outcome, StartError};
pub use machine::Machine;
pub use record::Record;
pub use request::{Act, Form, Goal, Input, Matched, Read, Request, Seen, Waiting};
pub use secret::{MASK_START, Secrets, is_named_like_a_secret, masks_in};
pub use session::{MAX_WATCHES, Session};
pub use shell::{POSIX_SHELLS, before_hidden_text, is_lone_program, only_changes_state};
pub use shell_state::{MAX_STATE_BYTES, ShellState, Unreported};
pub use snapshot::{Change, Notice, Prompt, Question, Snapshot, TAIL_CHARS};
pub use spec::{COLS, Leftovers, ROWS, Spec};
