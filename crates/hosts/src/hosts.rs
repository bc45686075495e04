//! The one path from a call to a session, wherever that runs.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_policy::{Admission, CodexSandbox, Target};
use meanwhile_proc::Ownership;
use meanwhile_session::{Act, Answer, Caller, Cause, Error, Request, SessionId, Snapshot, Spec};
use meanwhile_sync::Fetched;
use meanwhile_tools::{HostKind, Refusal};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::files;
use crate::forward::Forwards;
use crate::home::Home;
use crate::node::{Environment, Nodes};
use crate::progress::Progress;
use crate::sandbox::{Protected, Sandboxes};
use crate::wire::Start;
use crate::worker::{Failure, Lease, Message, Reach, Roster, Worker};

/// After this a listing does without a worker's word.
const LIST_PATIENCE: Duration = Duration::from_secs(2);

/// This machine, the sandboxes and the nodes.
pub struct Hosts {
    roster: Arc<Roster>,
    sandboxes: Sandboxes,
    nodes: Nodes,
    forwards: Forwards,
}

/// An admitted command with a host that is ready for it.
pub struct Prepared {
    host: Host,
    pub kind: HostKind,
    pub node: Option<String>,
    /// What the command's owner is to be told of the preparation.
    pub notes: Vec<String>,
}

enum Host {
    Here(Box<Spec>, Arc<Caller>),
    Worker(Lease, Box<Start>),
}

impl Prepared {
    /// Ends its worker once the command's call is over. It is for a sandbox that no agent will use.
    pub fn dismissal(&self) -> impl Future<Output = ()> + use<> {
        let worker = if let Host::Worker(lease, _) = &self.host { Some(lease.0.clone()) } else { None };
        async move { drop(join_all(worker.iter().map(|worker| worker.stop())).await) }
    }
}

impl Hosts {
    /// `listener` hears of each change before any answer shows it. It may stop and release sessions.
    pub fn new(protected: Protected, listener: impl Fn(Message) + Send + Sync + 'static) -> Self {
        let roster = Roster::new(listener);
        let home = Home::at(protected.home.clone());
        Self {
            forwards: Forwards::default(),
            sandboxes: Sandboxes::new(roster.clone(), protected),
            nodes: Nodes::new(roster.clone(), home),
            roster,
        }
    }

    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    /// Gets this machine ready, so that the first command does not wait.
    pub async fn warm(&self, ownership: Ownership) {
        self.roster.machine.warm(ownership).await;
    }

    /// Finds or starts the command's host. On a node, its slot is held until `turn` is cancelled.
    pub async fn prepare(
        &self,
        admission: Admission,
        caller: &Arc<Caller>,
        turn: Option<&Arc<CancellationToken>>,
        progress: &Progress,
    ) -> Result<Prepared, Refusal> {
        let mut notes = Vec::new();
        let (host, kind, node) = match admission.target() {
            Target::Here => (Host::Here(admission.into_spec().into(), caller.clone()), HostKind::Gateway, None),
            Target::Sandbox { .. } => {
                let (lease, start) = self.sandboxes.lease(admission, caller).await?;
                (Host::Worker(lease, start.into()), HostKind::Sandbox, None)
            }
            Target::Codex(sandbox) => {
                let (lease, start) = self.sandboxes.lease_codex(sandbox.clone(), admission, caller).await?;
                (Host::Worker(lease, start.into()), HostKind::Sandbox, None)
            }
            Target::Node { named, configured } => {
                let (lease, node) = self
                    .nodes
                    .lease(admission.agent(), named.as_deref(), configured.as_deref(), turn, progress)
                    .await?;
                let agent = admission.agent().clone();
                let project = admission.project().cloned();
                let mut start = Start { spec: admission.into_spec(), inherited: None };
                if let Some(project) = project {
                    notes = files::sync(&lease.0, agent.clone(), project, &mut start.spec, progress).await?;
                }
                notes.extend(self.nodes.note_on_new_pod(&agent, &node));
                (Host::Worker(lease, start.into()), HostKind::Node, Some(node))
            }
        };
        Ok(Prepared { host, kind, node, notes })
    }

    /// Copies a file or folder from an environment to `local`, which is absolute.
    pub async fn fetch(&self, from: Environment, remote: PathBuf, local: PathBuf) -> Result<Fetched, Refusal> {
        let (lease, _) = self.nodes.lease(&from.agent, Some(&from.node), None, None, &Progress::default()).await?;
        files::fetch(&lease.0, from.agent, remote, local).await
    }

    /// Starts the command and makes the first request of it, in one round trip. Unless this fails with `Overloaded`,
    /// the session exists from the first poll on. A link that is down is awaited for `patience`.
    pub async fn start(
        &self,
        prepared: Prepared,
        id: &SessionId,
        request: Request,
        patience: Duration,
    ) -> Result<Answer, Failure> {
        let (lease, start) = match prepared.host {
            Host::Here(spec, caller) => {
                self.roster.machine.start(id.clone(), *spec, caller);
                return self.ask_here(id, request).await;
            }
            Host::Worker(lease, start) => (lease, start),
        };
        let again = request.clone();
        let outcome = lease.0.start(id, *start, request)?.answer(Instant::now() + patience).await;
        self.or_here(outcome, id, again).await
    }

    /// Makes a request of a session. Dropping the future gives up the wait, and nothing is lost by that.
    ///
    /// While its link is down, a read waits for `patience` and a stop is queued. Any other act is not sent, since it must
    /// not take effect at some unknown later time.
    pub async fn ask(&self, id: &SessionId, mut request: Request, patience: Duration) -> Result<Answer, Failure> {
        let began = Instant::now();
        if let Some(worker) = self.roster.worker_of(id).filter(|worker| request.act.is_none() && !worker.is_reachable())
        {
            let _ = timeout_at(began + patience, worker.until(|| worker.reach(id) == Reach::Reachable)).await;
            request.wait.iter_mut().for_each(|wait| wait.patience = wait.patience.saturating_sub(began.elapsed()));
        }
        let Some(worker) = self.roster.worker_of(id) else { return self.ask_here(id, request).await };
        let is_stop = matches!(request.act, Some(Act::Stop));
        let changes_it = request.act.is_some() && !is_stop;
        if !worker.is_reachable() {
            if is_stop {
                worker.stop_session(id);
            }
            return Err(Failure::Unreachable { was_sent: is_stop });
        }
        let again = request.without_act();
        let call = worker.ask(id, request)?;
        if is_stop {
            worker.note_stop(id);
        }
        match call.answer(began + patience).await {
            Err(failure) if changes_it => Err(failure),
            Ok(None) if changes_it => {
                let life = self.ask_here(id, Request::default()).await?.snapshot.life;
                Err(Failure::Session(life.outcome().map_or(Error::Unknown, |end| Error::Finished(end.clone().into()))))
            }
            outcome => self.or_here(outcome, id, again).await,
        }
    }

    /// A worker's answer. If none came, and the session has finished or been lost meanwhile, this machine's.
    async fn or_here(
        &self,
        outcome: Result<Option<Answer>, Failure>,
        id: &SessionId,
        request: Request,
    ) -> Result<Answer, Failure> {
        match outcome {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => self.ask_here(id, request).await,
            Err(Failure::Unreachable { .. }) if self.roster.worker_of(id).is_none() => self.ask_here(id, request).await,
            Err(failure) => Err(failure),
        }
    }

    /// Asks about a session that runs here, or has moved here. Only a worker that kept its reserve has all of its output.
    async fn ask_here(&self, id: &SessionId, request: Request) -> Result<Answer, Failure> {
        if let Some(worker) = self.roster.reserve_of(id).filter(|worker| worker.is_reachable() && request.act.is_none())
            && let Ok(call) = worker.ask(id, request.clone())
            && let Ok(Some(answer)) = call.answer(Instant::now()).await
        {
            return Ok(answer);
        }
        self.roster.machine.ask(id, request).await.map_err(Failure::Session)
    }

    /// How these sessions stand. One whose host does not say in time is left out.
    pub async fn snapshots(&self, ids: &[SessionId]) -> HashMap<SessionId, Snapshot> {
        let mut by_worker: Vec<(Arc<Worker>, Vec<SessionId>)> = Vec::new();
        for id in ids {
            let Some(worker) = self.roster.worker_of(id).filter(|worker| worker.is_reachable()) else { continue };
            match by_worker.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &worker)) {
                Some((_, ids)) => ids.push(id.clone()),
                None => by_worker.push((worker, vec![id.clone()])),
            }
        }
        let ask =
            |(worker, ids): (Arc<Worker>, _)| async move { timeout(LIST_PATIENCE, worker.snapshots(ids)).await.ok()? };
        let heard = join_all(by_worker.into_iter().map(ask)).await;
        // Asked last, because a session that finishes moves here.
        let mut here = self.roster.machine.snapshots(ids).await;
        // What the caller last heard counts the reserve, and this machine's copy does not.
        here.retain(|(id, _)| self.roster.reserve_of(id).is_none());
        heard.into_iter().flatten().flatten().chain(here).collect()
    }

    /// Takes what this agent's sandboxes have planted out of their workspaces. It comes before a result.
    pub async fn sweep(&self, agent: &str, host: HostKind) {
        if host == HostKind::Sandbox {
            self.sandboxes.sweep_for(agent).await;
        }
    }

    /// What a result with this output has to say of the paths that this agent's sandboxes protect.
    pub fn remarks_on_paths(&self, agent: &str, host: HostKind, output: &str) -> Vec<String> {
        if host == HostKind::Sandbox { self.sandboxes.remarks(agent, output) } else { Vec::new() }
    }

    /// Whether the session runs in this very sandbox of Codex's.
    pub fn is_in(&self, id: &SessionId, sandbox: &CodexSandbox) -> bool {
        self.roster.worker_of(id).is_some_and(|worker| self.sandboxes.is_in(&worker, sandbox))
    }

    /// Opens a port of a worker's session at this machine's loopback, until the session ends, and gives its number
    /// here. With `may_choose`, that is the same number if it is free.
    pub fn forward(&self, id: &SessionId, port: u16, may_choose: bool) -> Result<u16, Refusal> {
        let worker = self.roster.worker_of(id).filter(|worker| worker.runs(id));
        let worker = worker.ok_or_else(|| Refusal::new(format!("Nothing was forwarded: session {id} has ended.")))?;
        self.forwards.open(worker, id, port, may_choose)
    }

    /// Each forwarded port of a session, with its number here.
    pub fn forwards(&self, id: &SessionId) -> BTreeMap<u16, u16> {
        self.forwards.of(id)
    }

    pub fn reach(&self, id: &SessionId) -> Reach {
        self.roster.worker_of(id).map_or(Reach::Reachable, |worker| worker.reach(id))
    }

    /// Whether the session's output was just read without its reserve, which is behind a link that is down.
    pub fn misses_reserve(&self, id: &SessionId) -> bool {
        self.roster.reserve_of(id).is_some_and(|worker| !worker.is_reachable())
    }

    /// Has a session let go of all but this much of its reserve.
    pub fn trim_reserve(&self, id: &SessionId, bytes: usize) {
        match self.roster.worker_of(id).or_else(|| self.roster.reserve_of(id)) {
            Some(worker) => worker.trim_reserve(id, bytes),
            None => self.roster.machine.trim_reserve(id, bytes),
        }
    }

    /// Has a session's whole tree stopped: now, or when its link is back.
    pub fn stop(&self, id: &SessionId) {
        match self.roster.worker_of(id) {
            Some(worker) => worker.stop_session(id),
            None => self.roster.machine.stop(id),
        }
    }

    /// Keeps a session that ended before any host had it.
    pub fn keep_unstarted(&self, id: &SessionId, snapshot: Snapshot) {
        self.roster.machine.adopt(id.clone(), meanwhile_session::Record::without_output(snapshot));
    }

    /// Forgets a session that has finished.
    pub fn release(&self, id: &SessionId) {
        self.roster.worker_of(id).or_else(|| self.roster.reserve_of(id)).inspect(|worker| worker.release(id));
        self.roster.machine.release(id);
    }

    /// Whether no sandbox's files and no placement on a node would be lost if the gateway left.
    pub fn is_idle(&self) -> bool {
        self.sandboxes.hold_nothing() && self.nodes.is_idle()
    }

    /// Stops everything, and starts no more. Returns the sessions whose end is not confirmed.
    pub async fn shut_down(&self) -> Vec<SessionId> {
        let (here, in_sandboxes, on_nodes) = tokio::join!(
            self.roster.machine.shut_down(Cause::Requested),
            self.sandboxes.shut_down(),
            self.nodes.shut_down()
        );
        [here, in_sandboxes, on_nodes].concat()
    }
}
