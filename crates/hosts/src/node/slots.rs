//! Which node and worker a command gets.
//!
//! A worker holds a slot for its agent's environment while it has a session, or a turn that used it is open. After that
//! the slot is free. The emptied worker waits a moment for anyone's next command before it exits, so that a run of
//! short commands does not start one each. One that keeps the reserves of finished sessions stays for as long as they do,
//! without a slot, and serves only the same agent.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, select_all, select_ok};
use meanwhile_policy::AgentId;
use meanwhile_session::SessionId;
use meanwhile_tools::{Refusal, RefusalKind};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::connection::Node;
use super::pool::{Claim, PodSummary};
use super::{NO_NODES, Nodes};
use crate::Progress;
use crate::worker::{Lease, Worker};

const SPARE_PATIENCE: Duration = Duration::from_millis(500);

/// How long a command waits for a slot, and for a node that is not connected.
const SLOT_PATIENCE: Duration = Duration::from_secs(10);
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Slot {
    pub agent: AgentId,
    pub worker: Arc<Worker>,
    /// The turns that hold it.
    turns: Vec<Weak<CancellationToken>>,
}

/// What a stop could not confirm to have ended.
#[derive(Default)]
pub struct Doubts {
    pub sessions: Vec<SessionId>,
    pub pods: Vec<String>,
}

/// A command's place on a node.
enum Place {
    Worker(Lease),
    /// It may have yet to start.
    Pod(Claim),
}

/// Keeps an agent, or everyone, from starting anything on a node, until it is dropped.
pub struct Bar<'a> {
    node: &'a Node,
    agent: Option<AgentId>,
}

impl Drop for Bar<'_> {
    fn drop(&mut self) {
        let mut barred = self.node.barred.lock();
        if let Some(index) = barred.iter().position(|agent| *agent == self.agent) {
            barred.swap_remove(index);
        }
        self.node.roster.freed.notify_waiters();
    }
}

impl Slot {
    /// A worker that was told to stop holds its slot until its end is confirmed.
    pub fn is_held(&self) -> bool {
        !self.worker.has_ended() && !self.worker.is_idle()
    }

    fn is_spare_for(&self, agent: &AgentId) -> bool {
        !self.is_held() && self.worker.takes_work() && (self.agent == *agent || !self.worker.keeps_reserves())
    }

    fn serves(&self, agent: &AgentId) -> bool {
        self.agent == *agent && self.is_held() && self.worker.takes_work()
    }
}

impl Node {
    pub fn slots_used(&self) -> usize {
        let Some(pool) = &self.pool else { return self.slots.lock().iter().filter(|slot| slot.is_held()).count() };
        pool.slots_used()
    }

    pub fn pods(&self) -> Vec<PodSummary> {
        self.pool.iter().flat_map(|pool| pool.summaries()).collect()
    }

    /// The workers of one agent, or of all.
    pub(super) fn workers(&self, agent: Option<&AgentId>) -> Vec<Arc<Worker>> {
        if let Some(pool) = &self.pool {
            return pool.machines().iter().flat_map(|machine| machine.workers(agent)).collect();
        }
        let slots = self.slots.lock();
        slots
            .iter()
            .filter(|slot| agent.is_none_or(|agent| slot.agent == *agent))
            .map(|slot| slot.worker.clone())
            .collect()
    }

    /// Ends the processes of one agent or of all, and deletes their pods.
    pub async fn clear(&self, agent: Option<&AgentId>) -> Doubts {
        match &self.pool {
            Some(pool) => pool.clear(agent).await,
            None => Doubts { sessions: self.stop_workers(agent).await, pods: Vec::new() },
        }
    }

    /// Stops those workers, and returns the sessions whose end is not confirmed.
    pub(super) async fn stop_workers(&self, agent: Option<&AgentId>) -> Vec<SessionId> {
        let mut workers = self.workers(agent);
        // An environment's logs outlast it, and such a worker has no command's process.
        workers.retain(|worker| agent.is_none() || !(worker.is_idle() && worker.keeps_reserves()));
        join_all(workers.iter().map(|worker| worker.stop())).await.concat()
    }

    /// An agent's live sessions here, and whether it holds a slot.
    pub fn work_of(&self, agent: &AgentId) -> (Vec<SessionId>, bool) {
        let workers = self.workers(Some(agent));
        (workers.iter().flat_map(|worker| worker.live_ids()).collect(), workers.iter().any(|worker| !worker.is_idle()))
    }

    pub fn bar(&self, agent: Option<&AgentId>) -> Bar<'_> {
        let agent = agent.cloned();
        self.barred.lock().push(agent.clone());
        Bar { node: self, agent }
    }

    pub(super) async fn arrival(&self) {
        let _ = self.reachable.subscribe().wait_for(|reachable| *reachable).await;
    }

    fn bars(&self, agent: &AgentId) -> bool {
        self.barred.lock().iter().any(|barred| barred.as_ref().is_none_or(|barred| barred == agent))
    }

    /// Whether the agent has work or a pod here.
    pub fn serves(&self, agent: &AgentId) -> bool {
        self.slots.lock().iter().any(|slot| slot.serves(agent))
            || self.pool.as_ref().is_some_and(|pool| pool.serves(agent))
    }

    fn place(self: &Arc<Self>, agent: &AgentId, turn: Option<&Arc<CancellationToken>>) -> Option<Place> {
        match &self.pool {
            Some(pool) => pool.claim(agent).map(Place::Pod),
            None => self.lease(agent, turn).map(Place::Worker),
        }
    }

    /// The agent's worker here, or a new one if a slot is free.
    pub(super) fn lease(self: &Arc<Self>, agent: &AgentId, turn: Option<&Arc<CancellationToken>>) -> Option<Lease> {
        let has_room = self.slots_used() < self.capacity();
        let mut slots = self.slots.lock();
        let index = match slots.iter().position(|slot| slot.serves(agent)) {
            Some(index) => index,
            None if !has_room => return None,
            None => slots.iter().position(|slot| slot.is_spare_for(agent)).unwrap_or_else(|| {
                slots.push(Slot { agent: agent.clone(), worker: self.start_worker(), turns: Vec::new() });
                slots.len() - 1
            }),
        };
        let slot = slots.get_mut(index)?;
        slot.agent.clone_from(agent);
        slot.turns.retain(|turn| turn.strong_count() > 0);
        if let Some(turn) =
            turn.cloned().filter(|turn| !slot.turns.iter().any(|held| held.as_ptr() == Arc::as_ptr(turn)))
        {
            slot.turns.push(Arc::downgrade(&turn));
            let lease = slot.worker.lease();
            tokio::spawn(async move {
                turn.cancelled().await;
                drop(lease);
            });
        }
        Some(slot.worker.lease())
    }

    fn start_worker(self: &Arc<Self>) -> Arc<Worker> {
        let worker = Worker::new(&self.roster, self.reachable.subscribe(), std::future::ready(self.open_worker()));
        let node = self.clone();
        let this = worker.clone();
        tokio::spawn(async move {
            this.idle_for(SPARE_PATIENCE).await;
            this.stop().await;
            this.ended().await;
            node.slots.lock().retain(|slot| !Arc::ptr_eq(&slot.worker, &this));
        });
        worker
    }
}

impl Nodes {
    fn candidates(
        &self,
        agent: &AgentId,
        named: Option<&str>,
        configured: Option<&str>,
    ) -> Result<Vec<Arc<Node>>, Refusal> {
        let all = self.all();
        // An agent stays where it was moved to or has work, because its files are there.
        let moved_to = self.environments.lock().moved_to(agent);
        Ok(match named.or(moved_to.as_deref()).or(configured) {
            Some(wanted) => vec![self.find(wanted)?],
            None => all.iter().find(|node| node.serves(agent)).cloned().map_or(all, |node| vec![node]),
        })
    }

    /// What to tell an agent whose command is about to start in another pod than its last did. It is given once.
    pub(crate) fn note_on_new_pod(&self, agent: &AgentId, node: &str) -> Option<String> {
        let pod = self.find(node).ok()?.pool.as_ref()?.pod_name(agent)?;
        let note = "This command has a new pod. The last one is gone, with the files that earlier commands left there.";
        self.environments.lock().changes_pod(agent, node, &pod).then(|| note.into())
    }

    /// A worker for the agent's next command, and the name of its node.
    pub(crate) async fn lease(
        &self,
        agent: &AgentId,
        named: Option<&str>,
        configured: Option<&str>,
        turn: Option<&Arc<CancellationToken>>,
        progress: &Progress,
    ) -> Result<(Lease, String), Refusal> {
        let deadline = Instant::now() + SLOT_PATIENCE;
        loop {
            let changed = self.roster.freed.notified();
            // Chosen anew each time: while a command waits, a node can be removed or an environment moved.
            let candidates = self.candidates(agent, named, configured)?;
            reach_any(&candidates).await?;
            if self.is_shut_down.load(Ordering::Relaxed) {
                return Err(Refusal::of(
                    RefusalKind::Leaving,
                    "Nothing ran: the gateway is stopping. Try again in a moment.",
                ));
            }
            let is_open = |node: &&Arc<Node>| node.is_connected() && !node.bars(agent);
            let mut connected: Vec<_> = candidates.iter().filter(is_open).collect();
            let load = |node: &Node| {
                (node.slots_used() as f64 / node.capacity() as f64, node.capacity().saturating_sub(node.slots_used()))
            };
            connected.sort_by(|a, b| load(a).0.total_cmp(&load(b).0).then(load(b).1.cmp(&load(a).1)));
            if let Some((place, node)) = connected.iter().find_map(|node| Some((node.place(agent, turn)?, node))) {
                self.environments.lock().note(agent, node.name());
                let lease = match place {
                    Place::Worker(lease) => Ok(Some(lease)),
                    Place::Pod(claim) => claim.lease(agent, turn, progress).await,
                };
                let refusal =
                    |why: String| format!("Nothing ran on node {}: {}.", node.name(), why.trim_end_matches('.'));
                let Some(lease) = lease.map_err(|why| Refusal::new(refusal(why)))? else { continue };
                return Ok((lease, node.name().into()));
            }
            let absent = candidates.iter().filter(|node| !node.is_connected()).map(|node| node.arrival().boxed());
            let news = select_all(absent.chain([changed.boxed()]));
            if timeout_at(deadline, news).await.is_err() {
                let state = |node: &Arc<Node>| match node.is_connected() {
                    true if node.bars(agent) => format!("{} is being stopped", node.name()),
                    true => format!("{} is full ({} of {} slots)", node.name(), node.slots_used(), node.capacity()),
                    false => format!("{} is unreachable", node.name()),
                };
                let states: Vec<_> = candidates.iter().map(state).collect();
                return Err(Refusal::new(format!(
                    "Nothing ran: node {}. Try again when a session there has ended, or add capacity.",
                    states.join(", ")
                )));
            }
        }
    }
}

async fn reach_any(candidates: &[Arc<Node>]) -> Result<(), Refusal> {
    let Some(first) = candidates.first() else { return Err(Refusal::new(format!("Nothing ran. {NO_NODES}"))) };
    candidates.iter().filter(|node| node.is_stopped()).for_each(Node::wake);
    if candidates.iter().any(|node| node.is_connected()) {
        return Ok(());
    }
    let tries =
        candidates.iter().map(|node| Box::pin(async move { node.connected().await.map_err(|cause| (node, cause)) }));
    let (node, cause) = match timeout(CONNECT_PATIENCE, select_ok(tries)).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(failure)) => failure,
        Err(_) => (first, "it has not answered yet. Try again.".into()),
    };
    Err(Refusal::new(format!("Nothing ran: node {} is unreachable: {cause}", node.name())))
}
