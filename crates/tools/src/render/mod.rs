//! Puts typed answers into words and fields. This is the only place where that is done for sessions.

mod approval;
mod error;
mod event;
mod exec;
mod fields;
mod forward;
mod list;
mod mask;
mod outage;
mod output;
mod process;
mod session;

use serde::{Deserialize, Serialize};

pub use self::approval::{approval_pending, host_pending};
pub use self::error::{error, limit_reached, still_live, unknown_session};
pub use self::event::{dropped, event};
pub use self::exec::{exec, unanswerable};
pub use self::fields::{cleanup, details, last_known, row};
pub use self::forward::forwarded;
pub use self::list::{listing, waited_for_any};
pub(crate) use self::mask::{has_mask, what_a_mask_is};
pub use self::outage::{fate_unknown, reserve_out_of_reach, sent_unheard, unreachable};
pub use self::process::{cleared, process, removed};
pub use self::session::ending;

/// Who reads a result, and so in which terms it gives advice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Voice {
    /// A model, which calls tools.
    #[default]
    Model,
    /// A person, who types subcommands and flags.
    Person,
}

impl Voice {
    /// The words for this reader.
    pub fn pick<T>(self, for_model: T, for_person: T) -> T {
        match self {
            Self::Model => for_model,
            Self::Person => for_person,
        }
    }
}
