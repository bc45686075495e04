//! `Idempotency-Key`: a call is made once, goes on when its client hangs up, and gives each retry the same result.
//!
//! Results are kept in memory, for each agent within a count, a size and an age. A call in flight is never forgotten.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use meanwhile_gateway::{Access, Hash};
use meanwhile_policy::AgentId;
use meanwhile_tools::RefusalKind;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::failure::Failure;
use super::tools::CallResult;

const MAX_KEY_BYTES: usize = 255;

/// A retry comes within seconds, so these hold far more than it needs.
const BOUNDS: Bounds = Bounds { calls: 1024, bytes: 16 << 20, age: Duration::from_secs(3600) };

#[derive(Clone, Copy)]
struct Bounds {
    calls: usize,
    bytes: usize,
    age: Duration,
}

/// An agent, and whether it oversees: an overseer's results hold what `main` itself may not see.
type Owner = (AgentId, bool);

pub(super) struct Key {
    owner: Owner,
    text: String,
}

#[derive(Clone)]
pub(super) struct KeyedCalls {
    /// Oldest first.
    calls: Arc<Mutex<HashMap<Owner, VecDeque<KeyedCall>>>>,
    bounds: Bounds,
}

struct KeyedCall {
    key: String,
    fingerprint: Hash,
    outcome: watch::Receiver<Option<CallResult>>,
    /// It makes the call, and later forgets it.
    _task: AbortOnDropHandle<()>,
}

/// A result, as it passes to the gateway that follows a restart.
#[derive(Serialize, Deserialize)]
struct Packed {
    agent: String,
    oversees: bool,
    key: String,
    fingerprint: Hash,
    status: u16,
    body: String,
}

impl Key {
    pub fn new(access: &Access, text: &str) -> Result<Self, Failure> {
        if text.len() > MAX_KEY_BYTES {
            return Err(Failure::bad(format!("The Idempotency-Key is longer than {MAX_KEY_BYTES} bytes. Use a UUID.")));
        }
        Ok(Self { owner: (access.agent.clone(), access.overseer), text: text.into() })
    }
}

impl KeyedCall {
    /// The size of its result, once it has one.
    fn bytes(&self) -> Option<usize> {
        self.outcome.borrow().as_ref().map(|outcome| outcome.body.len())
    }
}

impl Default for KeyedCalls {
    fn default() -> Self {
        Self { calls: Arc::default(), bounds: BOUNDS }
    }
}

impl KeyedCalls {
    /// The outcome of the first call with this key, and whether that was an earlier one.
    pub async fn once(
        &self,
        key: Key,
        fingerprint: Hash,
        call: impl Future<Output = CallResult> + Send + 'static,
    ) -> Result<(CallResult, bool), Failure> {
        let (mut outcome, replayed) = self.join_or_start(key, fingerprint, call)?;
        let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        let lost = || Failure::new(RefusalKind::Other, "The call was lost. Check what it did.");
        Ok((outcome.ok_or_else(lost)?, replayed))
    }

    /// The results, a line each. A call that the gateway could not take is left out, since its retry has to run.
    pub fn pack(&self) -> Vec<u8> {
        let line = |(agent, oversees): &Owner, call: &KeyedCall| {
            let result = call.outcome.borrow().clone().filter(|it| it.status != StatusCode::SERVICE_UNAVAILABLE)?;
            let packed = Packed {
                agent: agent.to_string(),
                oversees: *oversees,
                key: call.key.clone(),
                fingerprint: call.fingerprint,
                status: result.status.as_u16(),
                body: String::from_utf8(result.body.into()).ok()?,
            };
            Some(format!("\n{}", serde_json::to_string(&packed).ok()?))
        };
        let all = self.calls.lock();
        let lines = all.iter().flat_map(|(owner, calls)| calls.iter().filter_map(move |call| line(owner, call)));
        lines.collect::<String>().into_bytes()
    }

    pub fn unpack(&self, lines: &[u8]) {
        for packed in serde_json::Deserializer::from_slice(lines).into_iter::<Packed>().map_while(Result::ok) {
            let key = Key { owner: (packed.agent.as_str().into(), packed.oversees), text: packed.key };
            let result = CallResult {
                status: StatusCode::from_u16(packed.status).unwrap_or_default(),
                body: packed.body.into(),
            };
            let _ = self.join_or_start(key, packed.fingerprint, std::future::ready(result));
        }
    }

    fn join_or_start(
        &self,
        key: Key,
        fingerprint: Hash,
        call: impl Future<Output = CallResult> + Send + 'static,
    ) -> Result<(watch::Receiver<Option<CallResult>>, bool), Failure> {
        let mut all = self.calls.lock();
        let calls = all.entry(key.owner.clone()).or_default();
        if let Some(earlier) = calls.iter().find(|call| call.key == key.text) {
            if earlier.fingerprint != fingerprint {
                let message = "This Idempotency-Key was used for another call, so nothing was done. Use a new key.";
                return Err(Failure::new(RefusalKind::KeyReused, message));
            }
            return Ok((earlier.outcome.clone(), true));
        }
        if calls.len() >= self.bounds.calls {
            let oldest = calls.iter().position(|call| call.bytes().is_some()).ok_or_else(|| {
                let message = format!("{} calls with a key are in flight. Wait for one to end.", calls.len());
                Failure::new(RefusalKind::TooMany, message)
            })?;
            calls.remove(oldest);
        }
        let (sender, outcome) = watch::channel(None);
        let this = self.clone();
        let text = key.text.clone();
        let call = Box::pin(call);
        let task = tokio::spawn(async move {
            sender.send_replace(Some(call.await));
            this.make_room(&key);
            tokio::time::sleep(this.bounds.age).await;
            this.retain(&key.owner, |call| call.key != key.text);
        });
        calls.push_back(KeyedCall {
            key: text,
            fingerprint,
            outcome: outcome.clone(),
            _task: AbortOnDropHandle::new(task),
        });
        Ok((outcome, false))
    }

    /// Forgets the oldest results until the rest fit. The newest stays, whatever its size.
    fn make_room(&self, newest: &Key) {
        let mut bytes: usize =
            self.calls.lock().get(&newest.owner).into_iter().flatten().filter_map(KeyedCall::bytes).sum();
        self.retain(&newest.owner, |call| match call.bytes() {
            Some(freed) if bytes > self.bounds.bytes && call.key != newest.text => {
                bytes = bytes.saturating_sub(freed);
                false
            }
            _ => true,
        });
    }

    fn retain(&self, owner: &Owner, keep: impl FnMut(&KeyedCall) -> bool) {
        let mut all = self.calls.lock();
        let Some(calls) = all.get_mut(owner) else { return };
        calls.retain(keep);
        if calls.is_empty() {
            all.remove(owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        Key { owner: ("a".into(), false), text: text.into() }
    }

    async fn is_replayed(calls: &KeyedCalls, text: &str, bytes: usize) -> bool {
        let outcome = CallResult { status: StatusCode::OK, body: vec![0; bytes].into() };
        calls.once(key(text), [0; 32], async { outcome }).await.unwrap().1
    }

    #[tokio::test]
    async fn the_oldest_results_make_room() {
        for bounds in [Bounds { calls: 2, ..BOUNDS }, Bounds { bytes: 25, ..BOUNDS }] {
            let calls = KeyedCalls { bounds, ..KeyedCalls::default() };
            let mut replayed = Vec::new();
            for text in ["a", "b", "c", "b", "c", "a"] {
                replayed.push(is_replayed(&calls, text, 10).await);
            }
            assert_eq!(replayed, [false, false, false, true, true, false]);
        }
    }

    #[tokio::test]
    async fn a_call_in_flight_is_never_forgotten() {
        let calls = KeyedCalls { bounds: Bounds { calls: 1, ..BOUNDS }, ..KeyedCalls::default() };
        let start = |text| calls.join_or_start(key(text), [0; 32], std::future::pending()).map(|(_, joined)| joined);
        assert!(!start("a").unwrap());
        assert_eq!(start("b").unwrap_err().0.kind(), RefusalKind::TooMany);
        assert!(start("a").unwrap());
    }

    #[tokio::test]
    async fn an_old_result_is_forgotten() {
        let calls = KeyedCalls { bounds: Bounds { age: Duration::ZERO, ..BOUNDS }, ..KeyedCalls::default() };
        let outcome = CallResult { status: StatusCode::OK, body: "{}".into() };
        let (mut outcome, _) = calls.join_or_start(key("a"), [0; 32], async { outcome }).unwrap();
        let task_ended = outcome.wait_for(|_| false);
        assert!(tokio::time::timeout(Duration::from_secs(25), task_ended).await.is_ok());
        assert!(calls.calls.lock().is_empty());
    }
}
