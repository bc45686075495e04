//! A session's reserve, as its machine sees it. Whoever keeps the sessions hears how large each is, and says which gives way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Session;
use super::state::State;
use crate::snapshot::Change;
use crate::threads::return_memory_soon;

/// Notice is given when a reserve has grown by this much, and by a sixteenth.
const NOTICE_STEP_BYTES: usize = 64 << 10;

/// What a session's reserve held when that was last announced. It counts in its machine's total until it is dropped.
#[derive(Default)]
pub(super) struct Claim {
    bytes: usize,
    /// For all reserves together.
    limit: usize,
    total: Arc<AtomicUsize>,
}

impl Claim {
    pub fn new(limit: usize, total: Arc<AtomicUsize>) -> Self {
        Self { bytes: 0, limit, total }
    }

    /// Gives the new total.
    fn set(&mut self, bytes: usize) -> usize {
        if bytes < self.bytes {
            return_memory_soon();
        }
        self.total.fetch_sub(std::mem::replace(&mut self.bytes, bytes), Ordering::Relaxed);
        self.total.fetch_add(bytes, Ordering::Relaxed) + bytes
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Session {
    pub(super) fn report_reserve(&self, state: &mut State) {
        let bytes = state.transcript.reserve_bytes();
        let known = state.claim.bytes;
        if bytes < known + NOTICE_STEP_BYTES.max(known / 16) {
            return;
        }
        // Behind a link that is down nobody says who gives way, so far past the limit whoever grows does.
        let excess = state.claim.set(bytes).saturating_sub(state.claim.limit.saturating_mul(2));
        if excess > 0 {
            state.trim_reserve(bytes.saturating_sub(excess));
        }
        self.announce(state, Change::Reserve);
    }

    /// Lets go of all but this much of its reserve.
    pub(crate) async fn trim_reserve(self: Arc<Self>, bytes: usize) {
        self.lock().await.trim_reserve(bytes);
    }
}

impl State {
    fn trim_reserve(&mut self, bytes: usize) {
        self.transcript.trim_reserve(bytes);
        self.claim.set(self.transcript.reserve_bytes());
    }
}
