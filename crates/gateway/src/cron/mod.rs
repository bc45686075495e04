//! `cron`: work for later. The tool edits jobs in `state.db`, and the scheduler fires them.
//!
//! A change is on the disk before it is acknowledged, and what it removed is then in no file.

mod actions;
pub(crate) mod book;
mod job;
mod schedule;
mod scheduler;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use self::scheduler::Scheduler;
pub use self::tool::CRON;
