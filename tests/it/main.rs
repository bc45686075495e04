//! End-to-end tests: the built binary, real commands, and a scratch home for each test.
//!
//! `behaviour` is what holds wherever a command runs. The other modules test the gateway and its front ends.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod behaviour;

mod agents;
mod approvers;
mod arguments;
mod attach;
mod audit;
mod bridge;
mod caller;
mod cli;
mod codex;
mod config;
mod cron;
mod detection;
mod doctor;
mod events;
mod following;
mod help;
mod http;
mod imports;
mod login;
mod losses;
mod manual;
mod mcp;
mod neighbours;
mod node;
mod ownership;
mod packaged_pool;
mod page;
mod policy;
mod pool;
mod portable;
mod protections;
mod pushing;
mod races;
mod restart;
mod roots;
mod sandbox;
mod sdk;
mod setup;
mod start;
mod state;
mod suspension;
mod waiting;
