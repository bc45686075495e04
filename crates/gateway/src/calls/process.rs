//! `process`: finds the session among those that the client may see, and asks its engine.

use meanwhile_engine::hosting::{Shelf, listing, unknown_session};
use meanwhile_engine::{Action, Details, ProcessRequest, Refusal, Reply};

use crate::access::Client;
use crate::directory::Entry;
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

    /// Asks whichever engine holds the session.
    pub(super) async fn ask_holder(&self, request: ProcessRequest) -> Result<Reply, Refusal> {
        let is_remote = |entry: &Entry| entry.worker.is_some() || !entry.unpolled.is_empty();
        if self.directory.lock().get(&request.session_id).is_some_and(is_remote) {
            return self.ask_remote(request).await;
        }
        Ok(self.engine.process(request).await)
    }

    fn owner_of(&self, client: &Client, id: &str) -> Result<String, Refusal> {
        let directory = self.directory.lock();
        match directory.get(id) {
            Some(entry) if client.may_see(&entry.owner) && entry.standing.shelf != Shelf::Removed => {
                Ok(entry.owner.clone())
            }
            _ => {
                let real = directory.visible_to(client).iter().map(|entry| entry.id().into()).collect();
                Err(unknown_session(id, Some(real)))
            }
        }
    }

    /// The listed sessions that the client may see, each with its `agent`. Asking tells no agent of an end.
    pub(crate) async fn sessions(&self, client: &Client) -> Vec<Details> {
        let ids: Vec<String> = {
            let directory = self.directory.lock();
            let listed = directory.visible_to(client).into_iter().filter(|entry| entry.is_listed());
            listed.map(|entry| entry.id().into()).collect()
        };
        let mut sessions = self.summaries(&ids).await;
        let directory = self.directory.lock();
        for session in &mut sessions {
            let entry = session.session_id.as_deref().and_then(|id| directory.get(id));
            session.agent = entry.map(|entry| entry.owner.clone());
        }
        sessions
    }

    pub(crate) async fn list(&self, client: &Client) -> Reply {
        let mut sessions = self.sessions(client).await;
        let mut directory = self.directory.lock();
        for session in &mut sessions {
            session.agent.take_if(|_| !client.overseer);
            let Some(entry) = session.session_id.as_deref().and_then(|id| directory.get_mut(id)) else { continue };
            entry.end_reported |= entry.owner == client.agent && session.exit_reason.is_some();
        }
        listing(sessions)
    }
}
