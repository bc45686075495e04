//! What the gateway's clients hold, by any transport: connections, requests with no answer yet, and memory.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_gateway::{BUDGET_BYTES, Connection, Gateway, Share};
use meanwhile_tools::{Refusal, RefusalKind};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a sender is held up for want of memory, before it is refused.
const ROOM_TIME: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Clients {
    /// How many connections are open.
    pub connections: watch::Sender<usize>,
    /// Has a token for each request that is on its way, or whose answer has not been written.
    pub unanswered: TaskTracker,
    /// Closes the TCP listeners.
    pub no_more: CancellationToken,
}

/// An open connection, counted until it is dropped.
pub(crate) struct Counted {
    pub connection: Connection,
    clients: Arc<Clients>,
}

/// What the kernel tells of a client on the socket.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub locality: Locality,
    /// Whether it comes from one of the gateway's commands, and so may not approve any.
    pub is_in_session: bool,
}

/// Where a client on the socket is, as the kernel tells it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Locality {
    /// In the gateway's mount and network namespaces.
    Local,
    Elsewhere,
    /// The kernel shows the namespaces of a process only to one with the same primary group.
    InAnotherGroup,
    Hidden,
}

impl Locality {
    /// Why the client needs a token, if it does.
    pub fn why_not_local(self) -> Option<&'static str> {
        Some(match self {
            Self::Local => return None,
            Self::Elsewhere => "This client is in another mount or network namespace than the gateway",
            Self::InAnotherGroup => {
                "This client has another primary group than the gateway, as after `newgrp`. The gateway can neither \
                 take on that group nor see where the client runs"
            }
            Self::Hidden => {
                "The gateway may not see whether this client shares its namespaces: the client has more privileges, \
                 or another pid or user namespace"
            }
        })
    }
}

impl Clients {
    pub fn connect(self: &Arc<Self>, gateway: &Arc<Gateway>) -> Counted {
        self.connections.send_modify(|open| *open += 1);
        Counted { connection: gateway.connect(), clients: self.clone() }
    }

    pub fn count(&self) -> usize {
        *self.connections.borrow()
    }

    /// Whether nothing would be lost if the gateway left now. A client that is only connected comes back by itself.
    pub fn would_lose_nothing(&self, gateway: &Gateway) -> bool {
        self.unanswered.is_empty() && gateway.is_idle()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.clients.connections.send_modify(|open| *open -= 1);
    }
}

/// Makes room for more of a request.
pub(crate) async fn reserve(share: &mut Share, bytes: usize) -> Result<(), Refusal> {
    if share.grow(bytes, ROOM_TIME).await {
        return Ok(());
    }
    let message = format!(
        "Nothing was done: requests and unsent replies fill the gateway's {} MiB. Try again, or send less at once.",
        BUDGET_BYTES >> 20
    );
    Err(Refusal::of(RefusalKind::Unavailable, message))
}

/// What the stop of a gateway comes to, given the sessions whose cleanup is uncertain.
pub(crate) fn stop_outcome(uncertain: &[meanwhile_session::SessionId]) -> Result<(), Refusal> {
    if uncertain.is_empty() {
        return Ok(());
    }
    let sessions = meanwhile_tools::words::id_list(uncertain);
    Err(Refusal::new(format!(
        "The gateway stopped, but cleanup is uncertain for {sessions}. Look for their processes."
    )))
}
