//! The gateway of meanwhile: configuration, policy, routing and events.

pub mod config;
