//! The folder that a call with `sync` sends along.

use std::path::Path;

use meanwhile_hosts::place_of;
use meanwhile_policy::{Application, Policy};
use meanwhile_session::threads::look_up;
use meanwhile_tools::{ExecRequest, Refusal};

use super::Calls;
use crate::client::Client;

impl Calls {
    /// Adds the project that the call asks for, before the rules or a person see the command.
    pub(super) async fn with_project(
        &self,
        client: &Client,
        policy: &Policy,
        request: &ExecRequest,
        application: Application,
    ) -> Result<Application, Refusal> {
        if !request.sync {
            return Ok(application);
        }
        let policy = policy.clone();
        let workdir = request.workdir.clone();
        let caller = client.caller.clone();
        let is_admin = client.is_admin;
        let home = self.setup.home.clone();
        let find = move || policy.project(workdir.as_deref(), &caller, is_admin, home.path());
        let stuck = || Refusal::new("Nothing ran: the folder to sync did not answer, as on a mount that hangs.");
        let mut project = look_up(find).await.ok_or_else(stuck)??;
        // A state that has moved within the copy stays where it is.
        if let Some(cwd) = request.carried.cwd.as_deref().filter(|_| request.workdir.is_none()).map(Path::new) {
            let place = place_of(project.root());
            let copy = cwd.ancestors().find(|folder| folder.ends_with(&place));
            project.start = copy.and_then(|copy| cwd.strip_prefix(copy).ok()).map(Into::into).unwrap_or_default();
        }
        Ok(application.with_project(project))
    }
}
