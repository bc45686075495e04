//! `forward`, for a session that is not on this machine.

use meanwhile_policy::runs_freely_here;
use meanwhile_session::SessionId;
use meanwhile_tools::{HostKind, Refusal, Reply, render};

use super::Calls;
use crate::client::Client;
use crate::following::follow;

impl Calls {
    /// Opens the port that the reply has picked, and makes the reply say where.
    pub(super) async fn forward(
        &self,
        client: &Client,
        id: &SessionId,
        host: HostKind,
        reply: &mut Reply,
    ) -> Result<(), Refusal> {
        let Some(port) = reply.details.port.filter(|_| host != HostKind::Gateway) else { return Ok(()) };
        let policy = follow(self.setup.policy(&client.agent), client.settings(&self.setup.home)).await?;
        policy.allow_for_client(host)?;
        // The user's programs trust whatever answers at a known local port, such as a database's. So only an agent that
        // could listen there itself gets to choose the number.
        let may_choose = host == HostKind::Node && runs_freely_here(&policy);
        let local_port = self.sessions.hosts.forward(id, port, may_choose)?;
        reply.details.local_port = Some(local_port);
        reply.body = render::forwarded(port, local_port);
        Ok(())
    }
}
