//! A pool: a node whose slots are pods, one for each environment.
//!
//! Each pod is reached like any other node, through an `exec` stream. Kubernetes places it, and says when it has ended.

mod exec;
mod kubectl;
mod pod;
mod proxy;
mod setup;
mod status;
mod template;
mod watch;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use meanwhile_policy::AgentId;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub(super) use self::exec::Exec;
use self::kubectl::Kubectl;
use self::pod::Pod;
use self::proxy::Proxy;
pub use self::setup::pin;
use self::status::{Phase, Status};
use super::pairing::{Cluster, Pairing, Route};
use super::{Doubts, Node};
use crate::Progress;
use crate::home::Home;
use crate::worker::{Lease, Roster};

/// How long a command waits for the link to a pod that it already has.
const LINK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Pool {
    roster: Arc<Roster>,
    pairing: Pairing,
    cluster: Cluster,
    kubectl: Kubectl,
    /// With none, each pod has a `kubectl exec` of its own.
    proxy: Option<Arc<Proxy>>,
    pods: tokio::sync::watch::Sender<BTreeMap<String, Arc<Pod>>>,
    /// A pod holds a permit from before it is created until it has ended.
    room: Semaphore,
    /// Begins the name of each pod that any gateway with this home makes.
    family: String,
    /// Begins the name of each pod that this run of the gateway makes.
    prefix: String,
    made: AtomicU64,
    was_listed: AtomicBool,
}

/// A pod as people see it.
pub struct PodSummary {
    pub name: String,
    pub agent: Option<AgentId>,
    pub state: String,
}

/// Keeps a pod for a command that is on its way to it.
pub(super) struct Claim(Arc<Pod>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.claims.send_modify(|claims| *claims -= 1);
        self.0.machine.roster.freed.notify_waiters();
    }
}

impl Pool {
    pub(super) fn of(pairing: &Pairing, roster: &Arc<Roster>, home: &Home) -> Option<Arc<Self>> {
        let Route::Kubernetes(cluster) = &pairing.node.route else { return None };
        let family = family(home.path());
        let prefix = format!("{family}{:010x}-", fastrand::u64(..1 << 40));
        let proxy = Proxy::new(Kubectl::new(pairing, cluster), home.clone(), pod_path(cluster, &prefix));
        Some(Arc::new(Self {
            roster: roster.clone(),
            pairing: pairing.clone(),
            cluster: cluster.clone(),
            kubectl: Kubectl::new(pairing, cluster),
            proxy: Proxy::can_reach(cluster).then(|| Arc::new(proxy)),
            pods: tokio::sync::watch::Sender::default(),
            room: Semaphore::new(pairing.node.capacity.unwrap_or(1).min(Semaphore::MAX_PERMITS)),
            family,
            prefix,
            made: AtomicU64::new(0),
            was_listed: AtomicBool::new(false),
        }))
    }

    /// Asks the cluster whether it allows all that a pool does, and would take its pod.
    pub async fn check(&self) -> Result<(), String> {
        setup::check(&self.kubectl, &self.cluster).await
    }

    pub fn summaries(&self) -> Vec<PodSummary> {
        let state = |pod: &Pod| match &pod.status.borrow().phase {
            _ if pod.is_leaving() => "ending".into(),
            Phase::Pending(why) => format!("pending: {why}"),
            _ if !pod.machine.is_connected() => "connecting".into(),
            _ if pod.is_busy() => "busy".into(),
            _ => "warm".into(),
        };
        let summary =
            |pod: &Arc<Pod>| PodSummary { name: pod.name.clone(), agent: pod.agent.clone(), state: state(pod) };
        self.all().iter().map(summary).collect()
    }

    fn all(&self) -> Vec<Arc<Pod>> {
        self.pods.borrow().values().cloned().collect()
    }

    fn keep_warm(&self) -> Duration {
        Duration::from_millis(self.cluster.keep_warm_ms)
    }

    pub(super) fn machines(&self) -> Vec<Arc<Node>> {
        self.pods.borrow().values().map(|pod| pod.machine.clone()).collect()
    }

    pub(super) fn slots_used(&self) -> usize {
        self.pods.borrow().values().filter(|pod| pod.is_busy()).count()
    }

    /// Whether it has seen what an earlier gateway left.
    pub(super) fn was_listed(&self) -> bool {
        self.was_listed.load(Ordering::Relaxed)
    }

    pub(super) fn serves(&self, agent: &AgentId) -> bool {
        self.pod_of(agent).is_some()
    }

    pub(super) fn pod_name(&self, agent: &AgentId) -> Option<String> {
        self.pod_of(agent).map(|pod| pod.name.clone())
    }

    fn pod_of(&self, agent: &AgentId) -> Option<Arc<Pod>> {
        self.pods.borrow().values().find(|pod| pod.agent.as_ref() == Some(agent) && !pod.is_leaving()).cloned()
    }

    /// The agent's pod, or a new one if there is room. The pod that has been warm for longest gives way.
    pub(super) fn claim(self: &Arc<Self>, agent: &AgentId) -> Option<Claim> {
        let claim = |pod: Arc<Pod>| {
            pod.claims.send_modify(|claims| *claims += 1);
            Claim(pod)
        };
        if let Some(pod) = self.pod_of(agent) {
            return Some(claim(pod));
        }
        let mut staying = self.all();
        staying.retain(|pod| !pod.is_leaving());
        if staying.len() >= self.pairing.node.capacity.unwrap_or(1) {
            let warm = staying.iter().filter(|pod| !pod.is_busy()).min_by_key(|pod| *pod.last_used.lock());
            warm?.dismiss("its pod gave way to another");
        }
        let name = format!("{}{}", self.prefix, self.made.fetch_add(1, Ordering::Relaxed) + 1);
        let claim = claim(self.new_pod(name, Some(agent.clone())));
        self.admit(&claim.0);
        Some(claim)
    }

    /// Deletes a pod of this pool, if an earlier gateway made it.
    fn remove_if_left(self: &Arc<Self>, name: &str, status: Status) {
        // A gateway that began from a copy of our state has the same pool, and may still be using its pods.
        let is_left = name.starts_with(&self.family) || status.has_ended;
        if is_left && !name.starts_with(&self.prefix) && !self.pods.borrow().contains_key(name) {
            let pod = self.new_pod(name.into(), None);
            pod.status.send_replace(status);
            self.admit(&pod);
        }
    }

    fn new_pod(&self, name: String, agent: Option<AgentId>) -> Arc<Pod> {
        let container = template::main_container(self.cluster.template.as_deref().unwrap_or_default());
        let exec = self.proxy.clone().map(|proxy| Exec::new(proxy, &pod_path(&self.cluster, &name), &container));
        let scope = self.kubectl.scope.iter().map(String::as_str);
        let words = ["kubectl"].into_iter().chain(scope).chain(["exec", "--stdin", "--quiet", &name, "--"]);
        let mut pairing = self.pairing.clone();
        pairing.node.route = Route::Command(words.map(Into::into).collect());
        pairing.node.name = format!("{}/{name}", pairing.node.name);
        // Its daemon needs a folder of its own even on a volume that the pods share.
        pairing.id = format!("{:012x}", fastrand::u64(..1 << 48));
        pairing.node.capacity = Some(1);
        Arc::new(Pod::new(name, agent, Node::new(pairing, self.roster.clone(), None, exec)))
    }

    fn admit(self: &Arc<Self>, pod: &Arc<Pod>) {
        self.pods.send_modify(|pods| drop(pods.insert(pod.name.clone(), pod.clone())));
        tokio::spawn(pod.clone().live(self.clone()));
    }

    /// Stops the commands of one agent or of all, and deletes their pods.
    pub(super) async fn clear(&self, agent: Option<&AgentId>) -> Doubts {
        let clear = |pod: Arc<Pod>| async move {
            pod.dismiss("its environment was stopped");
            let is_cleared = pod.is_cleared().await;
            (!is_cleared).then_some(pod)
        };
        let mut pods = self.all();
        pods.retain(|pod| agent.is_none() || pod.agent.as_ref() == agent);
        let mut doubts = Doubts::default();
        for pod in join_all(pods.into_iter().map(clear)).await.into_iter().flatten() {
            doubts.sessions.extend(pod.machine.workers(None).iter().flat_map(|worker| worker.live_ids()));
            doubts.pods.push(pod.name.clone());
        }
        doubts
    }

    /// Leaves the pods that could not be deleted to their orphan grace.
    pub(super) fn give_up(&self) {
        for pod in self.all() {
            pod.dismiss("its node was let go");
            pod.given_up.cancel();
        }
    }
}

/// Tells a home from its copies, even those at the same path on another machine.
fn family(home: &Path) -> String {
    let folder =
        home.metadata().ok().map(|it| (it.ino(), it.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok())));
    let (inode, birth) = folder.unwrap_or_default();
    let digest = Sha256::digest(format!("{inode} {}", birth.unwrap_or_default().as_nanos()));
    format!("meanwhile-{}", digest.iter().take(3).map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn pod_path(cluster: &Cluster, name: &str) -> String {
    format!("/api/v1/namespaces/{}/pods/{name}", cluster.namespace.as_deref().unwrap_or_default())
}

impl Claim {
    /// Waits for the pod. `None` means that it was warm and has just gone, so that another is needed.
    pub async fn lease(
        self,
        agent: &AgentId,
        turn: Option<&Arc<CancellationToken>>,
        progress: &Progress,
    ) -> Result<Option<Lease>, String> {
        let pod = &self.0;
        let is_new = !pod.machine.was_reached();
        let wait = async {
            if !is_new {
                pod.machine.wake();
                return sleep(LINK_PATIENCE).await;
            }
            let mut status = pod.status.subscribe();
            loop {
                match &status.borrow_and_update().phase {
                    Phase::Pending(why) => progress.say(format!("its pod {} is pending: {why}", pod.name)),
                    _ => progress.say(format!("its pod {} is being connected", pod.name)),
                }
                let _ = status.changed().await;
            }
        };
        tokio::select! {
            biased;
            why = pod.dismissed() => if is_new { Err(why) } else { Ok(None) },
            () = pod.machine.arrival() => {
                pod.machine.lease(agent, turn).map(Some).ok_or_else(|| "its pod's worker is ending. Try again".into())
            }
            () = wait => Err(format!("its pod is unreachable: {}", pod.machine.problem.borrow().clone().unwrap_or_default())),
        }
    }
}
