//! Finds a sandbox whose protected paths still hold, and replaces one whose paths the user has changed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_policy::AgentId;
use meanwhile_tools::Refusal;

use super::guard::Guard;
use super::workspace::Workspace;
use super::{Key, Running, Sandboxes, gave_up, with_paths};
use crate::worker::Lease;

/// How many sandboxes a command tries before it gives up on a workspace that keeps changing.
pub(super) const ATTEMPTS: usize = 3;

impl Sandboxes {
    /// The sandbox for this key, started if need be. The lease tells its guard that a command is about to run.
    pub(super) async fn find_or_start(
        &self,
        key: Key,
        workspace: Arc<Workspace>,
        scope: &str,
        agent: &AgentId,
    ) -> Result<(Arc<Running>, Lease), Refusal> {
        let mut outdated: Option<Arc<Guard>> = None;
        for _ in 0..ATTEMPTS {
            let running = match self.find(&key) {
                Some(running) => running,
                None => self.start_guarded(&key, workspace.clone(), scope.into(), agent).await?,
            };
            let lease = running.worker.lease();
            let Some(guard) = running.guard.get().cloned() else { return Ok((running, lease)) };
            outdated.inspect(|old| guard.succeed(old));
            if guard.clone().admit(agent).await.ok_or_else(gave_up)? {
                return Ok((running, lease));
            }
            self.retire(&key, running);
            outdated = Some(guard);
        }
        Err(Refusal::new("Nothing ran: Git's or a client's settings in the workspace keep changing. Try again."))
    }

    async fn start_guarded(
        &self,
        key: &Key,
        workspace: Arc<Workspace>,
        scope: String,
        agent: &AgentId,
    ) -> Result<Arc<Running>, Refusal> {
        let folder = workspace.folder.clone();
        let idle = Duration::from_millis(workspace.config.idle_ms);
        // What another sandbox has just planted must not pass for the user's.
        let roots: Vec<_> = workspace.repository.iter().map(|it| &it.folder).chain([&folder]).cloned().collect();
        self.sweep(|guard| guard.overlaps(&roots)).await;
        let (plan, baseline) = with_paths(move || {
            let mut plan = workspace.plan(&scope)?;
            let baseline = workspace.protect(&mut plan);
            Ok((plan, baseline))
        })
        .await?;
        if let Some(running) = self.find(key) {
            return Ok(running);
        }
        let running = self.start_planned(key.clone(), idle, plan, folder.clone(), agent)?;
        if let Some(baseline) = baseline {
            running.guard.get_or_init(|| Guard::start(folder, baseline, running.worker.clone()));
        }
        Ok(running)
    }

    /// Ends a new sandbox if another one may have swapped a path for a link while that was being mounted.
    pub(super) async fn check_mounts(&self, running: &Running) -> Result<(), Refusal> {
        let Some(guard) = running.guard.get() else { return Ok(()) };
        let check = || async {
            let is_rival = |other: &Guard| other.overlaps(&guard.roots) && !std::ptr::eq(other, &**guard);
            self.guards(is_rival).is_empty() || guard.clone().is_untouched().await
        };
        if *running.has_true_mounts.get_or_init(check).await {
            return Ok(());
        }
        running.worker.stop().await;
        Err(Refusal::new("Nothing ran: the workspace's repository changed while the sandbox started. Try again."))
    }

    /// Gives a sandbox no more commands, and ends it after the last that it has.
    fn retire(&self, key: &Key, running: Arc<Running>) {
        if self.find(key).is_some_and(|current| Arc::ptr_eq(&current, &running)) {
            self.rename(key, Key::Retired(fastrand::u64(..)));
            tokio::spawn(async move {
                running.worker.idle_for(Duration::ZERO).await;
                running.worker.stop().await;
            });
        }
    }

    fn guards(&self, is_wanted: impl Fn(&Guard) -> bool) -> Vec<Arc<Guard>> {
        let all = self.running.lock();
        all.iter().flatten().filter_map(|(_, it)| it.guard.get()).filter(|it| is_wanted(it)).cloned().collect()
    }

    async fn sweep(&self, is_wanted: impl Fn(&Guard) -> bool) {
        join_all(self.guards(is_wanted).into_iter().map(Guard::sweep_for_result)).await;
    }

    pub async fn sweep_for(&self, agent: &str) {
        self.sweep(|guard| guard.serves(agent)).await;
    }

    pub fn remarks(&self, agent: &str, output: &str) -> Vec<String> {
        let guards = self.guards(|guard| guard.serves(agent));
        let mut remarks: Vec<_> = guards.iter().flat_map(|guard| guard.remarks(output)).collect();
        remarks.sort();
        remarks.dedup();
        remarks
    }
}
