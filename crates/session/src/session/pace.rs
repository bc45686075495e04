//! Lets one reader set the pace of a command, as the reader of a pipe does, so that it misses nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Session;
use super::state::State;
use crate::request::{Form, Read};
use crate::spec::RESERVE_CHARS;

/// The other half of the reserve is for its start, and for what the pipes hold when the command ends.
const MAX_LEAD_CHARS: usize = RESERVE_CHARS as usize / 2;

/// An open request that sets the pace. Once there is none, the command runs free, even behind a link that is down.
pub(super) struct Pacer(Arc<Session>);

impl Pacer {
    /// A request for more text also says how far its reader has come.
    pub fn new(session: Arc<Session>, state: &mut State, read: &Read) -> Self {
        if let Read::View(Form::Text { bookmark, .. }) = read {
            state.pace_mark.clone_from(bookmark);
            session.changed.notify_waiters();
        }
        session.pacers.fetch_add(1, Ordering::Relaxed);
        Self(session)
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.0.pacers.fetch_sub(1, Ordering::Relaxed);
        self.0.changed.notify_waiters();
    }
}

impl Session {
    /// Waits while the output is too far ahead of a reader who sets the pace.
    pub(super) async fn keep_pace(&self) {
        let is_free = || self.pacers.load(Ordering::Relaxed) == 0;
        if !is_free() {
            self.lock_when(|state| is_free() || state.transcript.unread_chars(&state.pace_mark) < MAX_LEAD_CHARS).await;
        }
    }
}
