//! The gateway as a process: how it starts, listens, reports on itself, pauses, restarts and stops.

pub mod daemon;
pub mod doctor;
mod log;
mod restart;
pub mod serve;
pub mod socket;
mod status;
pub mod suspension;
