//! `process`: finds the session among those that the client may see, and asks its engine.

use meanwhile_engine::hosting::{Shelf, listing, unknown_session};
use meanwhile_engine::{Action, ProcessRequest, Refusal, Reply};

use crate::client::Client;
use crate::gateway::Gateway;

impl Gateway {
    pub(crate) async fn process(&self, client: &Client, mut request: ProcessRequest) -> Result<Reply, Refusal> {
        match &request.action {
            Action::List => Ok(self.list(client).await),
            Action::Wait(wait) if request.session_id.is_empty() => {
                let mut reply = self.wait_for_any(client, wait.timeout_ms).await;
                reply.details.warnings = request.warnings;
                Ok(reply)
            }
            _ => {
                request.onlooker |= self.owner_of(client, &request.session_id)? != client.agent;
                self.ask_holder(request).await
            }
        }
    }

    fn owner_of(&self, client: &Client, id: &str) -> Result<String, Refusal> {
        let directory = self.directory.lock();
        match directory.get(id) {
            Some(entry) if client.may_see(&entry.owner) && entry.standing.shelf != Shelf::Removed => {
                Ok(entry.owner.clone())
            }
            _ => Err(unknown_session(id, directory.visible_to(client).iter().map(|entry| entry.id().into()).collect())),
        }
    }

    pub(crate) async fn list(&self, client: &Client) -> Reply {
        let ids: Vec<String> = {
            let directory = self.directory.lock();
            directory
                .visible_to(client)
                .iter()
                .filter(|entry| entry.is_listed())
                .map(|entry| entry.id().into())
                .collect()
        };
        let mut sessions = self.summaries(&ids).await;
        let mut directory = self.directory.lock();
        for session in &mut sessions {
            let Some(entry) = session.session_id.as_deref().and_then(|id| directory.get_mut(id)) else { continue };
            entry.end_reported |= entry.owner == client.agent && session.exit_reason.is_some();
            session.agent = client.overseer.then(|| entry.owner.clone());
        }
        listing(sessions)
    }
}
