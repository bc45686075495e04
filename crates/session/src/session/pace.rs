//! Lets one reader set the pace of a command, as the reader of a pipe does, so that it misses nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Session;
use super::state::State;
use crate::request::{Form, Read};
use crate::spec::RESERVE_CHARS;

/// How far the output may get ahead. The rest of the reserve keeps the log's start, and takes what the pipes hold when
/// the command ends.
const MAX_LEAD_CHARS: usize = RESERVE_CHARS as usize / 2;

/// An open request that sets the pace. A command with none runs free, so a reader that has gone cannot hold it up.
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
        let may_go_on = |state: &State| is_free() || state.transcript.unread_chars(&state.pace_mark) < MAX_LEAD_CHARS;
        if is_free() || may_go_on(&*self.lock().await) {
            return;
        }
        self.lock().await.is_held_back = true;
        let state = &mut *self.lock_when(may_go_on).await;
        // The silence so far was not the command's own.
        state.is_held_back = false;
        self.note_activity(state);
        self.touch(state);
        // The prober may have been waiting for the rest of a prompt.
        self.stir.notify_one();
    }
}
