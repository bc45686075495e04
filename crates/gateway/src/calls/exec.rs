//! `exec`: settles what a command gets and where it runs, then hands it to an engine.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use meanwhile_engine::hosting::{Job, Shelf};
use meanwhile_engine::{ExecRequest, Host, Refusal, Reply};

use super::route::route;
use crate::access::{Client, Policy};
use crate::gateway::Gateway;

impl Gateway {
    pub(crate) async fn exec(
        self: &Arc<Self>,
        client: &Client,
        policy: &Policy,
        mut request: ExecRequest,
    ) -> Result<Reply, Refusal> {
        let _open = self.let_exec_in()?;
        request.host = route(policy, &request)?;
        let variable =
            |name: &str| Some(client.caller.var(name).or(self.own.var(name))?.to_string_lossy().into_owned());
        let (settings, warnings) = policy.agent.settings(variable);
        // A broken file is an emergency, and is repeated. The rest is said once.
        request.warnings.extend(policy.loaded.problem.clone());
        if client.warned_of.swap(policy.loaded.revision, Ordering::Relaxed) != policy.loaded.revision {
            request.warnings.extend(policy.loaded.config.warnings().iter().cloned().chain(warnings));
        }
        let wake = self.wake_for(client, policy);
        let id = self.directory.lock().issue_id();
        let job = Job { id: id.clone(), owner: client.agent.clone(), request, settings, wake };
        self.with_live_output(id, client.live.as_ref(), self.run(client, policy, job)).await
    }

    async fn run(self: &Arc<Self>, client: &Client, policy: &Policy, mut job: Job) -> Result<Reply, Refusal> {
        match job.request.host {
            Host::Gateway | Host::Auto => Ok(self.run_here(client, job).await),
            Host::Sandbox => {
                let lease = self.sandbox_for(client, policy, &mut job).await?;
                self.run_on(lease, client, job, client.caller.umask).await
            }
            Host::Node => {
                let (lease, node) = self.node_for(client, job.request.node.as_deref(), policy.agent.node()).await?;
                job.request.node = Some(node);
                self.run_on(lease, client, job, None).await
            }
        }
    }

    async fn run_here(&self, client: &Client, job: Job) -> Reply {
        self.directory.lock().admit(&job, client, None);
        let _admitted = Admitted { gateway: self, id: job.id.clone() };
        self.engine.run(job, &client.caller).await
    }
}

/// Takes a job out of the directory again if its call ends without a session having started.
struct Admitted<'a> {
    gateway: &'a Gateway,
    id: String,
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        let mut directory = self.gateway.directory.lock();
        if directory.get(&self.id).is_some_and(|entry| entry.standing.shelf == Shelf::Foreground) {
            directory.forget(&self.id);
            self.gateway.changed.notify_waiters();
        }
    }
}
