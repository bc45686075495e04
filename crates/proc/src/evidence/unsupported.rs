//! A system whose kernel we cannot ask: every answer says so.

use super::{Filter, Process, Reading};
use crate::StdinId;

pub fn reading(_pids: &[i32], _stdin: StdinId) -> Reading {
    Reading::Unknown
}

pub fn activity(_pids: &[i32]) -> Option<u64> {
    None
}

pub fn filters(_pids: &[i32]) -> Vec<Filter> {
    Vec::new()
}

pub fn listeners(_pids: &[i32]) -> Option<Vec<std::net::SocketAddr>> {
    None
}

pub fn processes(_pids: &[i32]) -> Option<Vec<Process>> {
    None
}

pub fn sockets_from(_port: u16) -> Vec<u64> {
    Vec::new()
}

pub fn holds_any(_pids: &[i32], _sockets: &[u64]) -> bool {
    false
}
