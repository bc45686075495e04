//! The sessions of meanwhile on one machine.

mod settings;

pub use meanwhile_proc::Ownership;
pub use settings::{Host, Leftovers, Retention, Settings};
