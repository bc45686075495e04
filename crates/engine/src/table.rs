//! An engine's sessions: what the program has seen of each, and how long each is kept.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use meanwhile_session::{Ids, Seen, SessionId, Snapshot};
use meanwhile_tools::{
    ExecRequest, FinishedSessions, Holding, Profile, Refusal, Retention, Settings, Summary, fit_reserves, render,
};

#[derive(Default)]
pub(crate) struct Table {
    ids: Ids,
    entries: HashMap<SessionId, Entry>,
    pub finished: FinishedSessions<()>,
    admitted: u64,
    /// Sessions that have left the table, and that the machine has yet to release.
    pub forgotten: Vec<SessionId>,
}

pub(crate) struct Entry {
    pub session: Summary,
    pub retention: Retention,
    pub seen: Seen,
    /// Whether the program has read it since it ended.
    pub is_read: bool,
    order: u64,
}

impl Table {
    /// Enters a command that is about to start.
    pub fn admit(&mut self, request: &ExecRequest, settings: &Settings) -> Result<Arc<Profile>, Refusal> {
        let live = self.entries.values().filter(|entry| !entry.session.snapshot.life.is_finished()).count();
        if live >= settings.max_running {
            return Err(render::limit_reached(live));
        }
        let profile = Arc::new(Profile::new(self.ids.issue(), request, settings.clone()));
        let session = Summary { profile: profile.clone(), snapshot: Snapshot::default() };
        let retention = if request.background { Retention::Background } else { Retention::Foreground };
        self.admitted += 1;
        self.entries.insert(
            profile.id.clone(),
            Entry { session, retention, seen: Seen::default(), is_read: false, order: self.admitted },
        );
        Ok(profile)
    }

    pub fn get(&mut self, id: &SessionId) -> Option<&mut Entry> {
        self.entries.get_mut(id)
    }

    /// The session that a call names.
    pub fn find(&self, id: &SessionId) -> Result<&Entry, Refusal> {
        self.entries.get(id).filter(|entry| entry.retention != Retention::Removed).ok_or_else(|| {
            let real: Vec<_> = self.newest_first().iter().map(|entry| entry.session.profile.id.clone()).collect();
            render::unknown_session(id, &real)
        })
    }

    /// The sessions that a call can name.
    pub fn newest_first(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.values().filter(|entry| entry.retention != Retention::Removed).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.order));
        entries
    }

    /// Changes a session's entry, and starts or ends its retention if it has finished.
    pub fn update(&mut self, id: &SessionId, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        let standing = |entry: &Entry| (entry.retention, entry.session.snapshot.life.is_finished());
        let before = standing(entry);
        change(entry);
        let gone = match standing(entry) {
            now if now == before => return,
            (Retention::Foreground, _) | (_, false) => return,
            (Retention::Removed, true) => vec![id.clone()],
            (retention, true) => self.finished.add((), &entry.session, retention, Instant::now()),
        };
        self.forget(gone);
    }

    /// How much of its reserve each session that has to give way may keep.
    pub fn fit_reserves(&mut self, limit: usize) -> Vec<(SessionId, usize)> {
        let hold = |(id, Entry { session: Summary { snapshot, .. }, is_read, order, .. }): (&SessionId, &Entry)| {
            let bytes = snapshot.reserve_bytes;
            let is_live = !snapshot.life.is_finished();
            (bytes > 0).then(|| Holding { id: id.clone(), owner: (), bytes, is_live, is_read: *is_read, order: *order })
        };
        let trims = fit_reserves(self.entries.iter().filter_map(hold).collect(), limit);
        for (id, bytes) in &trims {
            self.get(id).into_iter().for_each(|entry| entry.session.snapshot.reserve_bytes = *bytes);
        }
        trims
    }

    pub fn forget(&mut self, ids: Vec<SessionId>) {
        for id in ids {
            self.entries.remove(&id);
            self.finished.remove(&id);
            self.forgotten.push(id);
        }
    }
}
