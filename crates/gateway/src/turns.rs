//! Turns: groups of one agent's calls. Cancelling a turn drops its calls in flight; finishing it lets them run on.
//!
//! Every turn ends: one that nobody finishes expires.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_tools::{Refusal, RefusalKind};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// How long a turn may be without a call. A model can think for minutes between two.
const EXPIRY: Duration = Duration::from_secs(600);

/// For one agent. A turn can hold a slot on a node.
const MAX_OPEN: usize = 256;

/// One turn of one agent.
#[derive(Default)]
pub struct Turn {
    /// Fires when it is finished, is cancelled or expires.
    pub ended: Arc<CancellationToken>,
    cancelled: CancellationToken,
    in_flight: watch::Sender<usize>,
}

/// The open turns, by agent and then by id.
#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<HashMap<String, OfAgent>>>);

type OfAgent = HashMap<String, Arc<Turn>>;

struct InFlight<'a>(&'a Turn);

impl Turns {
    pub fn open(&self, agent: &str, id: &str) -> Result<(), Refusal> {
        self.open_for(agent, id, EXPIRY)
    }

    fn open_for(&self, agent: &str, id: &str, expiry: Duration) -> Result<(), Refusal> {
        let mut turns = self.0.lock();
        let of_agent = turns.entry(agent.into()).or_default();
        if of_agent.len() >= MAX_OPEN {
            return Err(Refusal::of(
                RefusalKind::TooMany,
                format!("This agent has {MAX_OPEN} open turns. Finish one first."),
            ));
        }
        let turn = Arc::<Turn>::default();
        of_agent.insert(id.into(), turn.clone());
        let turns = self.clone();
        let agent = agent.to_owned();
        let id = id.to_owned();
        tokio::spawn(async move {
            turn.ended.run_until_cancelled(turn.abandoned(expiry)).await;
            turns.finish(&agent, &id);
        });
        Ok(())
    }

    pub fn get(&self, agent: &str, id: &str) -> Option<Arc<Turn>> {
        self.0.lock().get(agent)?.get(id).cloned()
    }

    pub fn count(&self) -> usize {
        self.0.lock().values().map(HashMap::len).sum()
    }

    /// Ends the turn, if the agent has it.
    pub fn finish(&self, agent: &str, id: &str) -> Option<Arc<Turn>> {
        let mut turns = self.0.lock();
        let of_agent = turns.get_mut(agent)?;
        let turn = of_agent.remove(id)?;
        if of_agent.is_empty() {
            turns.remove(agent);
        }
        turn.ended.cancel();
        Some(turn)
    }
}

impl Turn {
    /// Makes a call in this turn. There is no result if the turn is cancelled first.
    pub async fn run<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        self.in_flight.send_modify(|calls| *calls += 1);
        let _in_flight = InFlight(self);
        self.cancelled.run_until_cancelled(call).await
    }

    /// Drops its calls, and waits until they are gone.
    pub async fn cancel(&self) {
        self.cancelled.cancel();
        let _ = self.in_flight.subscribe().wait_for(|calls| *calls == 0).await;
    }

    async fn abandoned(&self, expiry: Duration) {
        let mut in_flight = self.in_flight.subscribe();
        loop {
            let _ = in_flight.wait_for(|calls| *calls == 0).await;
            if timeout(expiry, in_flight.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.send_modify(|calls| *calls -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_turn_expires_but_not_during_a_call() {
        let (turns, expiry) = (Turns::default(), Duration::from_millis(1));
        turns.open_for("a", "busy", expiry).unwrap();
        turns.open_for("a", "idle", 5 * expiry).unwrap();
        let (busy, idle) = (turns.get("a", "busy").unwrap(), turns.get("a", "idle").unwrap());
        let patience = Duration::from_secs(25);

        timeout(patience, busy.run(idle.ended.cancelled())).await.unwrap();
        assert!(turns.get("a", "idle").is_none());
        assert!(!busy.ended.is_cancelled());

        timeout(patience, busy.ended.cancelled()).await.unwrap();
        assert!(turns.0.lock().is_empty());
    }
}
