//! Pushed wakes: a heartbeat reaches an agent that is making no calls.
//!
//! Each recipient of each agent has a courier of its own, so a dead one holds up nobody else. A courier tries until
//! its events are announced or have left the queue. It consumes none.

mod addressee;
mod command;
mod hook;
mod message;
mod trial;
mod webhook;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_policy::{AgentId, Policy};
use meanwhile_tools::words::label;
use meanwhile_tools::{Event, FollowUp};
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::timeout;

use self::addressee::Callers;
use self::hook::Hooks;
pub(crate) use self::trial::try_each;
use crate::client::Client;
use crate::ledger::{Ledger, Recipient};
use crate::sessions::{Feed, Sessions};
use crate::setup::Setup;
use crate::store::Store;

const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// A recipient that comes back hears within this time.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// For one try. A recipient only queues a message.
const TRY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Wakes {
    setup: Arc<Setup>,
    store: Arc<Store>,
    sessions: Arc<Sessions>,
    /// For each courier at work, the newest event that a heartbeat has covered.
    couriers: Mutex<HashMap<(AgentId, Recipient), watch::Sender<u64>>>,
    hooks: Hooks,
    callers: Callers,
}

impl Wakes {
    pub fn new(setup: Arc<Setup>, store: Arc<Store>, sessions: Arc<Sessions>) -> Self {
        Self {
            setup,
            store,
            sessions,
            couriers: Mutex::default(),
            hooks: Hooks::default(),
            callers: Callers::default(),
        }
    }

    /// How the end of a command that the client starts now can reach it.
    pub fn follow_up(&self, client: &Client, policy: &Policy) -> FollowUp {
        let wake = policy.agent.wake();
        // A command that wakes a thread is of no use to a client that has none.
        let needs_thread = |argv: &Vec<String>| argv.iter().any(|word| word.contains(command::THREAD_VARIABLE));
        let by_command = wake.command.as_ref().is_some_and(|argv| client.thread.is_some() || !needs_thread(argv));
        if policy.hidden_by("process").is_some() {
            FollowUp::Never
        } else if wake.webhook_for(&client.agent).is_some() || by_command || self.hooks.knows(client) {
            FollowUp::Woken
        } else {
            FollowUp::Asks
        }
    }

    /// Turns heartbeats into wakes, for as long as the gateway runs.
    pub async fn push(self: Arc<Self>) {
        let mut news = self.sessions.subscribe();
        loop {
            // At the start, and after falling behind, any agent may be owed one.
            self.sessions.read(Ledger::agents_with_events).iter().for_each(|agent| self.send_couriers(agent));
            loop {
                match news.recv().await.as_deref() {
                    Ok(Feed::Heartbeat { agent }) => self.send_couriers(agent),
                    Ok(_) => {}
                    Err(RecvError::Lagged(_)) => break,
                    Err(RecvError::Closed) => return,
                }
            }
        }
    }

    fn send_couriers(self: &Arc<Self>, agent: &AgentId) {
        let policy = self.setup.policy(agent);
        let wake = policy.agent.wake();
        let mut recipients = Vec::from_iter(wake.webhook_for(agent).map(|_| Recipient::Webhook));
        if wake.command.is_some() {
            recipients.extend(self.sessions.read(|ledger| ledger.threads(agent)).into_iter().map(Recipient::Command));
        }
        let newest = self.sessions.read(Ledger::newest_event);
        for recipient in recipients {
            let mut couriers = self.couriers.lock();
            let courier = couriers.entry((agent.clone(), recipient.clone())).or_insert_with(|| {
                let (sender, covered) = watch::channel(newest);
                tokio::spawn(self.clone().courier(agent.clone(), recipient, covered));
                sender
            });
            courier.send_replace(newest);
        }
    }

    async fn courier(self: Arc<Self>, agent: AgentId, recipient: Recipient, mut covered: watch::Receiver<u64>) {
        let mut pause = FIRST_PAUSE;
        let mut last_failure = None;
        let name = label(agent.entry(), 200);
        loop {
            let last = *covered.borrow_and_update();
            let events = self.sessions.read(|ledger| ledger.untold(&agent, &recipient, last));
            if events.is_empty() {
                break;
            }
            match self.announce(&agent, &recipient, &events).await {
                None => break,
                Some(Ok(())) => {
                    self.sessions.change(|ledger| ledger.mark_told(&agent, &recipient, last));
                    pause = FIRST_PAUSE;
                    if last_failure.take().is_some() {
                        tracing::info!("woke agent {name} after all");
                    }
                }
                Some(Err(failure)) => {
                    if last_failure.as_ref() != Some(&failure) {
                        tracing::warn!("cannot wake agent {name}: {failure}. Trying again while its events wait");
                    }
                    last_failure = Some(failure);
                    // A new heartbeat does not wait out the failures of an old one.
                    let _ = timeout(pause, covered.changed()).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
        self.couriers.lock().remove(&(agent, recipient));
    }

    /// One try, by the configuration as it is now, so that a mended setting is used. `None` if that has no such wake.
    async fn announce(&self, agent: &AgentId, recipient: &Recipient, events: &[Event]) -> Option<Result<(), String>> {
        let policy = self.setup.policy(agent);
        // `main@DIR` holds a path, which is text that someone else may have chosen.
        let wake = policy.agent.wake();
        let entry = agent.entry();
        Some(match recipient {
            Recipient::Webhook => {
                let hook = wake.webhook_for(agent)?;
                let addressee = match &hook.agent_id {
                    Some(named) => Some(named.clone()),
                    None => self.addressee(agent).await,
                };
                webhook::post(hook.clone(), addressee, message::text(events), "now").await
            }
            Recipient::Command(thread) => {
                command::run(
                    wake.command.as_ref()?,
                    command::environment(&self.setup, entry, thread.as_deref(), events),
                )
                .await
            }
            Recipient::Hook(_) => return None,
        })
    }
}
