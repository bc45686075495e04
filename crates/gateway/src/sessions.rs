//! Joins the ledger to the world: the hosts' messages go into it, and its effects are carried out here.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use meanwhile_hosts::{Attempt, Hosts, Message, Protected, Reach};
use meanwhile_policy::AgentId;
use meanwhile_session::clock::now_ms;
use meanwhile_session::{Change, Read, Request, SessionId};
use meanwhile_tools::{Cleanup, Details, Event, Summary, Voice, render};
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};
use tokio::task::AbortHandle;

use crate::client::Client;
use crate::gate::{Gate, Stage};
use crate::ledger::{Effect, Ledger};
use crate::masks::LiveMasks;
use crate::states::States;
use crate::store::Store;
use crate::{reminders, tasks};

pub(crate) const HEARTBEAT_WINDOW: Duration = Duration::from_millis(250);

/// How far a follower may fall behind before it is told that it has missed some.
const FOLLOWER_BACKLOG: usize = 1024;

/// Each look at a session's ports takes a thread, or a round trip to its node.
const PORT_LOOKS_AT_ONCE: usize = 8;

/// A session that takes longer to name its ports is left out.
const PORT_PATIENCE: Duration = Duration::from_secs(1);

/// What a follower of events is shown.
pub enum Feed {
    Event { agent: AgentId, event: Box<Event> },
    Heartbeat { agent: AgentId },
}

pub(crate) struct Sessions {
    pub hosts: Hosts,
    /// Wakes whoever waits for something other than one session.
    pub changed: Arc<Notify>,
    pub states: Mutex<States>,
    pub masks: LiveMasks,
    ledger: Mutex<Ledger>,
    store: Arc<Store>,
    gate: Arc<Gate>,
    feed: broadcast::Sender<Arc<Feed>>,
    /// The agents for whom a heartbeat is about to be sent.
    beating: Mutex<HashSet<AgentId>>,
    /// When the next finished session expires, and the task that waits for that.
    expiry: Mutex<Option<(Instant, AbortHandle)>>,
    last_connection: AtomicU64,
    attempts: OnceLock<Box<dyn Fn(Attempt) + Send + Sync>>,
    this: Weak<Self>,
}

/// An open connection. Until it is dropped, the events of its commands go to no other.
pub struct Connection {
    pub id: u64,
    sessions: Arc<Sessions>,
}

impl Sessions {
    pub fn new(protected: Protected, store: Arc<Store>, gate: Arc<Gate>, changed: Arc<Notify>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let listener = this.clone();
            Self {
                hosts: Hosts::new(protected, move |message| listener.upgrade().map_or((), |it| it.hear(message))),
                changed,
                states: Mutex::default(),
                masks: LiveMasks::default(),
                // Ids go on rising over a restart, so one that a client kept never means another event.
                ledger: Mutex::new(Ledger::new(Instant::now(), now_ms().saturating_mul(1000))),
                store,
                gate,
                feed: broadcast::Sender::new(FOLLOWER_BACKLOG),
                beating: Mutex::default(),
                expiry: Mutex::default(),
                last_connection: AtomicU64::new(0),
                attempts: OnceLock::new(),
                this: this.clone(),
            }
        })
    }

    /// Names who hears of the sandboxes' connections.
    pub fn pass_attempts_to(&self, listener: impl Fn(Attempt) + Send + Sync + 'static) {
        let _ = self.attempts.set(Box::new(listener));
    }

    pub fn read<T>(&self, read: impl FnOnce(&Ledger) -> T) -> T {
        read(&self.ledger.lock())
    }

    /// Changes the ledger, and does what follows from that.
    pub fn change<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let (outcome, effects) = self.ledger.lock().change(Instant::now(), change);
        if !effects.is_empty() {
            self.changed.notify_waiters();
        }
        effects.into_iter().for_each(|effect| self.carry_out(effect));
        self.plan_expiry();
        outcome
    }

    /// Waits until this holds.
    pub async fn until(&self, holds: impl Fn(&Ledger) -> bool) {
        while let changed = self.changed.notified()
            && !self.read(&holds)
        {
            changed.await;
        }
    }

    pub fn connect(self: &Arc<Self>) -> Connection {
        let id = self.last_connection.fetch_add(1, Ordering::Relaxed);
        self.change(|ledger| ledger.connect(id));
        Connection { id, sessions: self.clone() }
    }

    /// The events and heartbeats from now on.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Feed>> {
        self.feed.subscribe()
    }

    /// The details of a session that cannot be asked, or need not be.
    pub fn last_known(&self, Summary { profile, snapshot }: &Summary) -> Details {
        let mut details = render::last_known(profile, snapshot);
        let reach = self.hosts.reach(&profile.id);
        details.unreachable = (reach != Reach::Reachable).then_some(true);
        if reach == Reach::StopInDoubt && !snapshot.life.is_finished() {
            details.cleanup = Some(Cleanup::Uncertain);
        }
        details
    }

    /// The newest of the listed sessions that the client may see, as they stand now, and how many there are in all.
    pub async fn rows(&self, client: &Client, limit: usize) -> (Vec<(AgentId, Summary, Details)>, usize) {
        let (listed, total): (Vec<_>, _) = self.read(|ledger| {
            let mut listed = ledger.visible_to(client);
            listed.retain(|entry| entry.retention.is_listed());
            (listed.iter().take(limit).map(|entry| entry.id().clone()).collect(), listed.len())
        });
        let mut fresh = self.hosts.snapshots(&listed).await;
        let row = |id| {
            let (owner, mut session) =
                self.read(|ledger| ledger.get(id).map(|it| (it.origin.agent.clone(), it.session.clone())))?;
            let details = match fresh.remove(id) {
                Some(snapshot) => {
                    session.snapshot = snapshot;
                    render::details(&session.profile, &session.snapshot)
                }
                None => self.last_known(&session),
            };
            let details = render::row(&session, details);
            Some((owner, session, details))
        };
        (listed.iter().filter_map(row).collect(), total)
    }

    /// Looks for the ports of the live sessions that the client may see. A listing does not, so that it stays quick.
    pub async fn ports(&self, client: &Client) -> Vec<(SessionId, Vec<u16>)> {
        let live: Vec<SessionId> = self.read(|ledger| {
            let mut entries = ledger.visible_to(client);
            entries.retain(|entry| entry.retention.is_listed() && !entry.session.snapshot.life.is_finished());
            entries.iter().map(|entry| entry.id().clone()).collect()
        });
        let look = |id: SessionId| async move {
            let asking = self.hosts.ask(&id, Request { read: Read::Ports, ..Request::default() }, Duration::ZERO);
            let ports = tokio::time::timeout(PORT_PATIENCE, asking).await.ok()?.ok()?.snapshot.ports;
            (!ports.is_empty()).then_some((id, ports))
        };
        let looks = stream::iter(live).map(look).buffer_unordered(PORT_LOOKS_AT_ONCE);
        looks.filter_map(std::future::ready).collect().await
    }

    fn hear(&self, message: Message) {
        match message {
            // A state's values stop here, and so can be in no listing, event or row.
            Message::Notice(notice) => match notice.change {
                Change::Left(changes) => self.states.lock().take(&notice.id, changes),
                Change::Masked(masks) => {
                    let owner = self.read(|ledger| ledger.get(&notice.id).map(|entry| entry.origin.agent.clone()));
                    owner.iter().for_each(|owner| self.masks.learn(owner, &masks));
                }
                _ => {
                    self.states.lock().hear(&notice.id, &notice.snapshot);
                    self.change(|ledger| ledger.hear(*notice));
                }
            },
            Message::Lost(lost) => {
                lost.iter().for_each(|(id, snapshot)| self.states.lock().hear(id, snapshot));
                self.change(|ledger| ledger.lose(lost));
            }
            Message::HostsChanged => {}
            Message::Connection(attempt) => return self.attempts.get().map_or((), |listener| listener(*attempt)),
        }
        self.changed.notify_waiters();
    }

    fn carry_out(&self, effect: Effect) {
        match effect {
            Effect::Stop(id) => self.hosts.stop(&id),
            Effect::TrimReserve(id, bytes) => self.hosts.trim_reserve(&id, bytes),
            Effect::Placed => {}
            Effect::KeepUnstarted(session) => self.hosts.keep_unstarted(&session.profile.id, session.snapshot),
            Effect::Release(id) => self.hosts.release(&id),
            Effect::BeginTask(agent, profile, admitted_at) => tasks::begin(&self.store, agent, profile, admitted_at),
            Effect::EndTask(session) => tasks::end(&self.store, &session, self.gate.stage() != Stage::Serving),
            Effect::ForgetReminder(row) => reminders::forget(&self.store, row),
            Effect::Queued(agent, id, news) => {
                if self.beating.lock().insert(agent.clone()) {
                    tokio::spawn(Self::beat(self.this.clone(), agent.clone(), id));
                }
                let event = render::event(Voice::Model, id, &news, false).into();
                let _ = self.feed.send(Arc::new(Feed::Event { agent, event }));
            }
        }
    }

    /// Sends one heartbeat for the events from `first` on, unless the agent has had them all by then.
    async fn beat(this: Weak<Self>, agent: AgentId, first: u64) {
        tokio::time::sleep(HEARTBEAT_WINDOW).await;
        let Some(this) = this.upgrade() else { return };
        this.beating.lock().remove(&agent);
        if this.read(|ledger| ledger.has_event_from(&agent, first)) {
            let _ = this.feed.send(Arc::new(Feed::Heartbeat { agent }));
        }
    }

    /// A task that is due earlier than needed is left to run, and plans the next.
    fn plan_expiry(&self) {
        let mut planned = self.expiry.lock();
        let is_earlier = |time: &Instant| planned.as_ref().is_none_or(|(planned, _)| time < planned);
        let Some(time) = self.read(Ledger::next_expiry).filter(is_earlier) else { return };
        let this = self.this.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep_until(time.into()).await;
            if let Some(this) = this.upgrade() {
                this.expiry.lock().take();
                this.change(Ledger::expire);
            }
        });
        planned.replace((time, task.abort_handle())).inspect(|(_, later)| later.abort());
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sessions.change(|ledger| ledger.disconnect(self.id));
        self.sessions.changed.notify_waiters();
    }
}
