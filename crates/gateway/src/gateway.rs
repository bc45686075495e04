//! The state that all connections share, and how it follows what the engines report.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use meanwhile_engine::Engine;
use meanwhile_engine::hosting::{Caller, Event, EventKind, Notice};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::TaskTracker;

use crate::access::tokens::Tokens;
use crate::access::turns::Turns;
use crate::config::ConfigFile;
use crate::cron::Scheduler;
use crate::directory::Directory;
use crate::events::Events;
use crate::home::Home;
use crate::http::Http;
use crate::node::Nodes;
use crate::page::Page;
use crate::sandbox::Sandboxes;
use crate::service::suspension::Suspension;
use crate::store::Store;
use crate::tasks::Tasks;
use crate::wakes::Wakes;

pub(crate) struct Gateway {
    pub store: Store,
    pub running_tasks: Tasks,
    pub scheduler: Scheduler,
    pub home: Home,
    pub config: ConfigFile,
    /// The surroundings that the gateway itself was started in.
    pub own: Caller,
    /// Whether a client started it, so that it may leave when idle.
    pub on_demand: bool,
    pub engine: Engine,
    /// Taken before the events' lock, and never held across a call into an engine.
    pub directory: Mutex<Directory>,
    pub events: Arc<Events>,
    /// Wakes the waits that name no session.
    pub changed: Notify,
    pub stage: watch::Sender<Stage>,
    pub suspension: Suspension,
    pub wakes: Wakes,
    pub sandboxes: Sandboxes,
    pub nodes: Nodes,
    /// How many connections are open.
    pub connections: watch::Sender<usize>,
    /// Answers that have not been written yet.
    pub unanswered: TaskTracker,
    pub http: Http,
    pub page: Page,
    pub tokens: Tokens,
    pub turns: Turns,
    last_connection: AtomicU64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    Serving,
    Stopping,
    /// Stopping, to start again.
    Restarting,
    /// With the sessions whose cleanup is uncertain.
    Stopped(Vec<String>),
}

/// An open connection, counted until it is dropped.
pub(crate) struct Connection {
    pub id: u64,
    gateway: Arc<Gateway>,
}

impl Gateway {
    pub fn new(home: Home, config: ConfigFile, own: Caller, on_demand: bool) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            Self {
                store: Store::new(home.state()),
                running_tasks: Tasks::default(),
                scheduler: Scheduler::default(),
                home,
                config,
                own,
                on_demand,
                engine: Engine::hosted(move |notice| {
                    if let Some(gateway) = this.upgrade() {
                        gateway.hear(notice);
                    }
                }),
                directory: Mutex::new(Directory::new()),
                events: Events::new(),
                changed: Notify::new(),
                stage: watch::Sender::new(Stage::Serving),
                suspension: Suspension::default(),
                wakes: Wakes::default(),
                sandboxes: Sandboxes::new(),
                nodes: Nodes::default(),
                connections: watch::Sender::new(0),
                unanswered: TaskTracker::new(),
                http: Http::default(),
                page: Page::default(),
                tokens: Tokens::default(),
                turns: Turns::default(),
                last_connection: AtomicU64::new(0),
            }
        })
    }

    pub fn open_connection(self: &Arc<Self>) -> Connection {
        let id = self.last_connection.fetch_add(1, Ordering::Relaxed);
        self.events.connection_opened(id);
        self.connections.send_modify(|open| *open += 1);
        Connection { id, gateway: self.clone() }
    }

    pub fn begin_stopping(&self) {
        self.stage.send_modify(|stage| {
            if matches!(stage, Stage::Serving | Stage::Restarting) {
                *stage = Stage::Stopping;
            }
        });
    }

    /// Waits until every tree has been stopped, and returns the sessions whose cleanup is uncertain.
    pub async fn stopped(&self) -> Vec<String> {
        let mut stage = self.stage.subscribe();
        match stage.wait_for(|stage| matches!(stage, Stage::Stopped(_))).await.as_deref() {
            Ok(Stage::Stopped(uncertain)) => uncertain.clone(),
            _ => Vec::new(),
        }
    }

    /// Takes in what an engine reports.
    pub fn hear(&self, notice: Notice) {
        let mut directory = self.directory.lock();
        match notice {
            Notice::Changed(standing) => {
                let id = standing.details.session_id.clone().unwrap_or_default();
                let Some(entry) = directory.get_mut(&id) else { return };
                self.follow_task(entry, &standing);
                entry.standing = *standing;
                if entry.has_ended() {
                    let is_prompt = |event: &Event| event.is(EventKind::Input, &id);
                    self.events.withdraw(&entry.owner, is_prompt);
                }
            }
            Notice::Event(event) => {
                let Some(entry) = event.session_id.as_deref().and_then(|id| directory.get(id)) else { return };
                if event.kind == EventKind::Input {
                    // Only the newest prompt still stands.
                    self.events.withdraw(&entry.owner, |old| old.is(EventKind::Input, entry.id()));
                }
                self.events.push(&entry.owner, entry.connection, *event);
                entry.thread.iter().for_each(|thread| self.events.set_thread(&entry.owner, thread));
            }
            Notice::Forgotten(id) => {
                self.forget_task(&id);
                directory.forget(&id);
            }
        }
        self.changed.notify_waiters();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gateway.events.connection_closed(self.id);
        self.gateway.connections.send_modify(|open| *open -= 1);
        // Its events may now go to the agent's other connections.
        self.gateway.changed.notify_waiters();
    }
}
