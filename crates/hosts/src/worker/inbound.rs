//! What a worker says, as the gateway takes it in.
//!
//! A sandboxed command may have taken the worker over, so it is believed only about its own sessions. It is never asked
//! whose they are, what they are called or where they run.

use std::sync::Arc;

use meanwhile_session::threads::compute;
use meanwhile_session::{Change, Notice, Record, SessionId};
use tokio_util::bytes::BytesMut;

use super::handle::Worker;
use super::roster::Message;
use crate::channel::Ending;
use crate::streams::is_stream_frame;
use crate::wire::{self, QUICK_BYTES, Up};

/// Notices are kept, so they may not be as large as a frame. This holds the leftovers of a fork storm.
const MAX_NOTICE_BYTES: usize = 2 << 20;

impl Worker {
    pub(super) async fn take_in(self: &Arc<Self>, frame: BytesMut) -> Result<(), String> {
        if is_stream_frame(&frame) {
            return self.streams.take_in(&frame).map_err(|error| format!("it broke a stream's rules ({error})"));
        }
        let bytes = frame.len();
        match wire::decode(frame).await.map_err(|_| "it sent garbage")? {
            Up::Alive => Ok(()),
            Up::Notice(_) if bytes > MAX_NOTICE_BYTES => Err("it sent an oversized notice".into()),
            Up::Notice(notice) => {
                self.take_notice(notice);
                Ok(())
            }
            Up::Record(id, record) => self.take_record(id, *record, bytes).await,
            Up::Answer(_, Ok(answer)) if !answer.is_sound() => Err("it sent an oversized bookmark".into()),
            answer @ (Up::Answer(call, _) | Up::Snapshots(call, _) | Up::Connector(call, _)) => {
                let mut state = self.state.lock();
                let _ = state.calls.remove(&call).map(|waiting| waiting.send(answer));
                if call > state.last_call { Err("it answered a call that was not made".into()) } else { Ok(()) }
            }
        }
    }

    fn take_notice(&self, notice: Box<Notice>) {
        match self.state.lock().sessions.get_mut(&notice.id) {
            Some(held) if !held.last_known.life.is_finished() => held.last_known.clone_from(&notice.snapshot),
            _ => return,
        }
        if notice.snapshot.life.is_finished() {
            self.changed.notify_waiters();
        }
        (self.roster.listener)(Message::Notice(notice));
    }

    /// Moves a finished session to this machine, but for its reserve. The requests that were sent before still get their answers there.
    async fn take_record(self: &Arc<Self>, id: SessionId, mut record: Record, bytes: usize) -> Result<(), String> {
        let Some(held) = self.state.lock().sessions.get(&id).cloned() else { return Ok(()) };
        record.snapshot = held.last_known.clone();
        let check = move || Some(record).filter(|record| record.is_sound(held.retained_chars, held.pending_chars));
        let record = compute(bytes > QUICK_BYTES, check).await.ok_or("it sent a record that no machine makes")?;
        if self.state.lock().sessions.contains_key(&id) {
            self.roster.machine.adopt(id.clone(), record);
            if held.last_known.reserve_bytes == 0 {
                self.release(&id);
            } else {
                self.state.lock().reserves.insert(id.clone(), held.last_known);
                self.roster.reserves.lock().insert(id.clone(), self.clone());
                self.vacate(&id);
            }
        }
        Ok(())
    }

    /// Ends the sessions that it still held when it ended.
    pub(super) fn lose_sessions(&self, ending: &Ending) {
        let sessions = std::mem::take(&mut self.state.lock().sessions);
        let reserves = std::mem::take(&mut self.state.lock().reserves);
        for (id, mut snapshot) in reserves {
            self.roster.reserves.lock().remove(&id);
            snapshot.reserve_bytes = 0;
            (self.roster.listener)(Message::Notice(Box::new(Notice { id, snapshot, change: Change::Reserve })));
        }
        let mut lost = Vec::new();
        for (id, held) in sessions {
            let record = Record::of_lost(held.last_known, ending.confirmed, &ending.complaint);
            self.roster.workers.lock().remove(&id);
            lost.push((id.clone(), self.roster.machine.adopt(id, record)));
        }
        if !lost.is_empty() {
            tracing::warn!("a worker ended with {} sessions, which are lost", lost.len());
            lost.sort_by_key(|(_, snapshot)| snapshot.started_at);
            (self.roster.listener)(Message::Lost(lost));
        }
    }
}
