//! One pod, from its creation to the proof of its end.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_policy::AgentId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::kubectl::explain;
use super::status::{DELETED, Phase, Status};
use super::{Pool, template};
use crate::node::Node;

/// Long enough for a cluster to add a machine and pull a large image.
const PENDING_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// A machine that has just joined may refuse the first `exec`.
const LOGIN_TRIES: usize = 3;

/// How long a stop waits for the container's end. Kubernetes gives a pod 30 s unless its template says otherwise.
const END_PATIENCE: Duration = Duration::from_secs(40);

/// How long a pod that has ended may stay in the cluster's list, before it is left to the cluster.
const VANISH_PATIENCE: Duration = Duration::from_secs(5);

const DELETE_RETRY: Duration = Duration::from_secs(5);

pub(super) struct Pod {
    pub name: String,
    /// Whose it is. One that an earlier gateway left is nobody's.
    pub agent: Option<AgentId>,
    /// The pod as a node with one slot, reached through the pool's proxy.
    pub machine: Arc<Node>,
    pub status: watch::Sender<Status>,
    /// From when the cluster is known to have had it.
    pub created: Mutex<Option<Instant>>,
    /// The commands that are on their way to it.
    pub claims: watch::Sender<usize>,
    pub last_used: Mutex<Instant>,
    /// Why it takes no more commands. The first reason counts.
    pub leaving: watch::Sender<Option<String>>,
    /// Whether its container is known to have ended, once that is settled or a deletion has failed.
    cleanup: watch::Sender<Option<bool>>,
    /// Ends the tries to delete it.
    pub given_up: CancellationToken,
}

impl Pod {
    pub fn new(name: String, agent: Option<AgentId>, machine: Arc<Node>) -> Self {
        Self {
            name,
            created: Mutex::new(agent.is_none().then(Instant::now)),
            leaving: watch::Sender::new(agent.is_none().then(|| DELETED.into())),
            agent,
            machine,
            status: watch::Sender::new(Status::new()),
            claims: watch::Sender::new(0),
            last_used: Mutex::new(Instant::now()),
            cleanup: watch::Sender::new(None),
            given_up: CancellationToken::new(),
        }
    }

    pub fn is_busy(&self) -> bool {
        *self.claims.borrow() > 0 || self.machine.slots_used() > 0
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.borrow().is_some()
    }

    pub fn dismiss(&self, why: &str) {
        self.leaving.send_modify(|leaving| *leaving = leaving.take().or_else(|| Some(why.into())));
    }

    pub async fn dismissed(&self) -> String {
        self.leaving.subscribe().wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Waits for a dismissed pod, and says whether its container is known to have ended.
    pub async fn is_cleared(&self) -> bool {
        self.cleanup.subscribe().wait_for(Option::is_some).await.is_ok_and(|cleanup| *cleanup == Some(true))
    }

    async fn until(&self, holds: impl FnMut(&Status) -> bool) {
        let _ = self.status.subscribe().wait_for(holds).await;
    }

    pub async fn live(self: Arc<Self>, pool: Arc<Pool>) {
        // A pod that gives way has to end before the next is made.
        let room = tokio::select! {
            biased;
            _ = self.dismissed() => None,
            () = self.unclaimed() => None,
            room = pool.room.acquire() => room.ok(),
        };
        if room.is_some() && self.create(&pool).await {
            tokio::select! {
                _ = self.dismissed() => {}
                () = self.until(|status| matches!(status.phase, Phase::Over(_))) => {}
                why = self.serve(pool.keep_warm()) => self.dismiss(&why),
            }
        }
        let why = if let Phase::Over(why) = &self.status.borrow().phase { why.clone() } else { DELETED.into() };
        self.dismiss(&why);
        pool.roster.freed.notify_waiters();
        if self.created.lock().is_some() {
            self.given_up.run_until_cancelled(self.remove(&pool)).await;
        }
        self.let_go(&why);
        pool.pods.send_modify(|pods| drop(pods.remove(&self.name)));
        self.cleanup.send_replace(Some(self.is_empty()));
    }

    async fn create(&self, pool: &Pool) -> bool {
        let manifest = pool.cluster.template.as_deref().unwrap_or_default();
        let manifest = template::named(manifest, &self.name, self.agent.as_deref().unwrap_or_default());
        let outcome = pool.kubectl.run(&["create", "--validate=false", "--filename=-"], &manifest).await;
        // Unless the server itself refused, the pod may be there although the answer was lost.
        if !outcome.as_ref().is_err_and(|complaint| complaint.starts_with("Error from server")) {
            *self.created.lock() = Some(Instant::now());
        }
        outcome.map_err(|complaint| self.dismiss(&format!("its pod was not created: {}", explain(&complaint)))).is_ok()
    }

    async fn unclaimed(&self) {
        let _ = self.claims.subscribe().wait_for(|claims| *claims == 0).await;
    }

    /// Connects it, and says why when it is of no more use.
    async fn serve(&self, keep_warm: Duration) -> String {
        tokio::select! {
            // The claim also ends when the command has got its worker.
            () = self.unclaimed() => if !self.machine.was_reached() { return DELETED.into() },
            reached = self.reach() => if let Err(why) = reached { return why },
        }
        let mut claims = self.claims.subscribe();
        loop {
            let _ = claims.wait_for(|claims| *claims == 0).await;
            // A worker that only keeps reserves is idle, and does not keep its pod.
            let workers = self.machine.workers(None);
            join_all(workers.iter().map(|worker| worker.until(|| worker.is_idle() || worker.has_ended()))).await;
            *self.last_used.lock() = Instant::now();
            if timeout(keep_warm, claims.changed()).await.is_err() && !self.is_busy() {
                return DELETED.into();
            }
        }
    }

    async fn reach(&self) -> Result<(), String> {
        if timeout(PENDING_PATIENCE, self.until(|status| status.phase == Phase::Running)).await.is_err() {
            let why = if let Phase::Pending(why) = &self.status.borrow().phase { why.clone() } else { String::new() };
            return Err(format!("its pod was still pending after {} minutes: {why}", PENDING_PATIENCE.as_secs() / 60));
        }
        let mut tries = 1;
        while let Err(complaint) = self.machine.connected().await {
            if complaint.contains("forbidden") {
                let said = complaint.rsplit_once(". ").map_or(&*complaint, |(said, _)| said);
                return Err(format!("its pod cannot be entered: {}", explain(said)));
            } else if tries == LOGIN_TRIES {
                return Err(format!("its pod cannot be used: {complaint}"));
            }
            tries += 1;
            sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// Whether it is certain that no command runs there.
    fn is_empty(&self) -> bool {
        self.status.borrow().has_ended || (self.agent.is_some() && !self.machine.was_reached())
    }

    /// Ends the link. The sessions that are left are lost.
    fn let_go(&self, why: &str) {
        self.machine.abandon(self.is_empty(), why);
    }

    async fn remove(&self, pool: &Pool) {
        let phase = self.status.borrow().phase.clone();
        if let Phase::Over(why) = phase {
            // A forced deletion reaches the watch before the container's end does, and nothing follows it.
            self.let_go(&why);
        } else if self.machine.stop_workers(None).await.is_empty() && self.machine.is_connected() {
            // The commands were stopped first, so they had their grace and their output has arrived.
            self.let_go(DELETED);
        }
        let delete = ["delete", "pod", &self.name, "--wait=false", "--ignore-not-found"];
        while !self.status.borrow().is_gone
            && let Err(complaint) = pool.kubectl.run(&delete, "").await
        {
            tracing::warn!("the pod {} was not deleted: {complaint}", self.name);
            self.cleanup.send_replace(Some(self.is_empty()));
            let _ = timeout(DELETE_RETRY, self.until(|status| status.is_gone)).await;
        }
        self.cleanup.send_replace(None);
        let has_ended = |status: &Status| status.has_ended || status.is_gone;
        if timeout(END_PATIENCE, self.until(has_ended)).await.is_err() {
            self.cleanup.send_replace(Some(self.is_empty()));
            // It keeps its slot for as long as commands may run there.
            if !self.is_empty() {
                self.until(has_ended).await;
            }
        }
        self.let_go(DELETED);
        let _ = timeout(VANISH_PATIENCE, self.until(|status| status.is_gone)).await;
    }
}
