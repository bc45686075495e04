//! What a sandbox's proxy tells the listener about a connection.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Weak;

use meanwhile_policy::{AgentId, Destination, DomainEntry};
use meanwhile_session::SessionId;
use tokio::sync::oneshot;

use super::handle::Worker;

/// A connection, or a plain HTTP request, that a sandboxed command wants to make.
///
/// The listener gets it on the gateway's thread. A client that is refused is told only once this has been dropped, or
/// after some seconds, so its socket is still there to be traced, and its command's result can name the host.
#[derive(Debug)]
pub struct Attempt {
    /// The agent that last ran a command in the sandbox. Where agents share one, the session's owner is more exact.
    pub agent: AgentId,
    pub workspace: PathBuf,
    /// The section of the configuration that has the lists, such as `agents.defaults.sandbox`.
    pub section: String,
    pub destination: Destination,
    pub client: ProxyClient,
    pub verdict: Verdict,
    /// The proxy waits for this to be dropped before it refuses.
    pub held: oneshot::Sender<()>,
}

/// What the lists say of a connection.
#[derive(Debug)]
pub enum Verdict {
    /// By this entry of `allowedDomains`. The connection does not wait for the listener.
    Allowed { entry: DomainEntry },
    /// By this entry of `deniedDomains`, which may have matched the address of an allowed name.
    Denied { entry: DomainEntry },
    /// It leads only to this machine or a private network, and `allowedDomains` does not have that address.
    SpecialAddress { address: IpAddr },
    /// Neither list has it, so the listener decides. Dropping `answer` refuses, and it closes if the client hangs up.
    /// After a yes, a second attempt follows if its address is then refused.
    Unlisted {
        /// Whether `askForDomains` is set.
        may_ask: bool,
        answer: oneshot::Sender<bool>,
        /// Takes a yes back, which ends the connection. It closes when that has ended.
        withdraw: oneshot::Sender<()>,
    },
}

/// The socket inside the sandbox that a connection comes from.
#[derive(Clone)]
pub struct ProxyClient {
    pub(crate) worker: Weak<Worker>,
    /// Its local port, on the sandbox's loopback.
    pub port: u16,
}

impl ProxyClient {
    /// The sessions that it may belong to.
    pub fn candidates(&self) -> Vec<SessionId> {
        self.worker.upgrade().map(|worker| worker.live_ids()).unwrap_or_default()
    }

    /// The one that it belongs to, if that can be told.
    pub async fn session(&self) -> Option<SessionId> {
        self.worker.upgrade()?.connector(self.port).await
    }
}

impl fmt::Debug for ProxyClient {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "port {} of the worker at {:p}", self.port, self.worker.as_ptr())
    }
}
