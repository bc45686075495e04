//! Whose each session is, what its owner has been told, the events that wait, and how long each session is kept.
//!
//! The ledger does no I/O and keeps no clock. Facts come in as method calls, and what has to be done about them goes
//! out as [`Effect`]s. It guarantees that an owner hears of each end once, and gets each piece of output once.

mod announcing;
mod delivery;
mod entry;
mod inbox;
mod pack;
#[cfg(test)]
mod tests;
mod unplaced;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use meanwhile_policy::AgentId;
use meanwhile_session::{Answer, Change, Ids, Notice, Request, SessionId, Snapshot};
use meanwhile_tools::{FinishedSessions, FollowUp, News, Profile, Refusal, Retention, Summary, fit_reserves, render};

pub(crate) use self::announcing::Recipient;
pub(crate) use self::entry::{Entry, Origin};
use self::inbox::Inboxes;
use crate::client::Client;

pub(crate) struct Ledger {
    ids: Ids,
    entries: HashMap<SessionId, Entry>,
    admitted: u64,
    finished: FinishedSessions<AgentId>,
    inboxes: Inboxes,
    notes: Vec<(AgentId, String)>,
    effects: Vec<Effect>,
    now: Instant,
    last_forgotten: Instant,
}

/// Something that has to be done because of a change.
#[derive(Debug)]
pub(crate) enum Effect {
    Stop(SessionId),
    /// The session has finished, and nobody can ask for it any more.
    Release(SessionId),
    /// A session that waited has been given to its host, or has learnt why not.
    Placed,
    /// The session has ended without any host having had it, and can still be asked about.
    KeepUnstarted(Summary),
    /// The session may keep only this many bytes in reserve.
    TrimReserve(SessionId, usize),
    /// The command is in the background, and so gets a row. It was admitted at this time of day.
    BeginTask(AgentId, Arc<Profile>, u64),
    EndTask(Summary),
    /// The agent has a new event, with this id.
    Queued(AgentId, u64, News),
    /// The stored reminder with this id has left its queue.
    ForgetReminder(i64),
}

/// Who gets the result of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    Owner,
    /// Anyone else, such as a person who looks on, or the schedule. The owner is still owed what the result shows.
    Other,
}

/// How much a gateway holds.
pub struct Totals {
    pub live: usize,
    /// The finished sessions that are listed.
    pub finished: usize,
    pub events: usize,
}

impl Ledger {
    /// An empty ledger, whose events have ids above `last_event`.
    pub fn new(now: Instant, last_event: u64) -> Self {
        Self {
            ids: Ids::default(),
            entries: HashMap::new(),
            admitted: 0,
            finished: FinishedSessions::default(),
            inboxes: Inboxes::new(last_event),
            notes: Vec::new(),
            effects: Vec::new(),
            now,
            last_forgotten: now,
        }
    }

    /// Makes a change at this time, and gives what has to be done about it.
    pub fn change<T>(&mut self, now: Instant, change: impl FnOnce(&mut Self) -> T) -> (T, Vec<Effect>) {
        self.now = now;
        let outcome = change(self);
        self.effects.extend(self.inboxes.gone_reminders.drain(..).map(Effect::ForgetReminder));
        (outcome, std::mem::take(&mut self.effects))
    }

    pub fn issue_id(&mut self) -> SessionId {
        self.ids.issue()
    }

    /// Enters a command that is about to start, at this time of day. Its `exec` call is open until [`Self::close_exec`].
    pub fn admit(
        &mut self,
        origin: Origin,
        profile: Arc<Profile>,
        in_background: bool,
        time: u64,
    ) -> Result<(), Refusal> {
        let is_beside = |other: &Profile| other.host == profile.host && other.node == profile.node;
        let live = self.of(&origin.agent).filter(|entry| entry.is_live() && is_beside(&entry.session.profile)).count();
        if live >= profile.settings.max_running {
            return Err(render::limit_reached(live));
        }
        self.admitted += 1;
        self.entries.insert(profile.id.clone(), Entry::new(origin, profile, in_background, self.admitted, time));
        Ok(())
    }

    /// Takes in what a host says unasked.
    pub fn hear(&mut self, Notice { id, snapshot, change }: Notice) {
        let Some(entry) = self.entries.get_mut(&id) else {
            // Trials and set-up commands are nobody's.
            return self.effects.extend(snapshot.life.is_finished().then_some(Effect::Release(id)));
        };
        let has_grown = snapshot.reserve_bytes > 0 && (change == Change::Reserve || snapshot.life.is_finished());
        let profile = entry.session.profile.clone();
        entry.session.snapshot = snapshot;
        if let Change::Matched { text, line } = change {
            let origin = entry.origin.clone();
            let session = entry.session.clone();
            self.queue(&origin, News::Matched(session, text, line));
        }
        self.review(&id);
        if has_grown {
            self.fit_reserves(profile.node.as_deref(), profile.settings.reserve_bytes());
        }
    }

    /// Takes in the sessions that went with their worker. Those from one origin make one event.
    pub fn lose(&mut self, lost: Vec<(SessionId, Snapshot)>) {
        let mut news: Vec<(Origin, Vec<Summary>)> = Vec::new();
        for (id, snapshot) in lost {
            if let Some(entry) = self.entries.get_mut(&id)
                && let Some(session) = entry.lose(snapshot.clone())
            {
                match news.iter_mut().find(|(origin, _)| *origin == entry.origin) {
                    Some((_, sessions)) => sessions.push(session),
                    None => news.push((entry.origin.clone(), vec![session])),
                }
            }
            self.hear(Notice { id, snapshot, change: Change::Life });
        }
        news.into_iter().for_each(|(origin, sessions)| self.queue(&origin, News::of_lost(sessions)));
    }

    /// Has a row written for a command that is about to be backgrounded.
    pub fn begin_task(&mut self, id: &SessionId) {
        self.effects.extend(self.entries.get_mut(id).and_then(Entry::begin_task));
        self.review(id);
    }

    /// Takes in the answer that an `exec` call gives, and says for whom its session is kept from now on.
    pub fn answer_exec(&mut self, id: &SessionId, answer: &Answer, follow_up: FollowUp, reader: Reader) -> Retention {
        let Some(entry) = self.entries.get_mut(id) else { return Retention::Removed };
        let retention = entry.retention.after_exec(answer, follow_up);
        entry.retention = retention;
        self.settle(id, answer, &Request::default(), reader);
        retention
    }

    /// Ends the `exec` call, answered or not. A command whose id nobody has been given is stopped.
    pub fn close_exec(&mut self, id: &SessionId) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        entry.exec_is_open = false;
        if matches!(entry.retention, Retention::Foreground | Retention::Removed) {
            self.remove(id)
        } else {
            self.review(id)
        }
    }

    /// Takes in an answer that is about to become a result. If it would repeat output that another call has taken
    /// since it was `asked`, nothing changes, and this gives the request to make in its place.
    pub fn settle(&mut self, id: &SessionId, answer: &Answer, asked: &Request, reader: Reader) -> Option<Request> {
        let entry = self.entries.get_mut(id)?;
        entry.refresh(&answer.snapshot);
        if reader == Reader::Owner {
            if let Some(again) = answer.settle(asked, &mut entry.seen) {
                return Some(again);
            }
            entry.note_reported(&answer.snapshot);
            self.inboxes.withdraw_shown(&entry.origin.agent, id, answer);
            if answer.is_a_look() && answer.snapshot.life.has_ended() {
                entry.is_read = true;
                self.finished.mark_read(id);
            }
        }
        self.review(id);
        None
    }

    /// Notes that a listing or an event has shown the owner this session so. An event that waits stays, as it says more.
    pub fn note_shown(&mut self, session: &Summary) {
        self.entries.get_mut(&session.profile.id).into_iter().for_each(|entry| entry.note_reported(&session.snapshot));
    }

    /// Hides a session and has it stopped. It is forgotten once its processes are gone.
    pub fn remove(&mut self, id: &SessionId) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        entry.retention = Retention::Removed;
        if entry.is_unplaced {
            return self.fail_start(id, meanwhile_session::StartError::Stopped);
        }
        self.effects.extend(entry.is_live().then(|| Effect::Stop(id.clone())));
        self.review(id);
    }

    /// Forgets a session that no host has heard of.
    pub fn withdraw(&mut self, id: &SessionId) {
        self.forget(vec![id.clone()]);
    }

    /// Gives an agent's sessions on a node to another, who is owed no news of them.
    pub fn reassign(&mut self, node: &str, from: &AgentId, to: &AgentId) {
        let is_there =
            |entry: &Entry| entry.origin.agent == *from && entry.session.profile.node.as_deref() == Some(node);
        for (id, entry) in self.entries.iter_mut().filter(|(_, entry)| is_there(entry)) {
            self.inboxes.withdraw(from, |news| news.is_about(id));
            self.finished.reassign(id, to.clone());
            entry.origin = Origin::agent(to.clone());
            entry.note_reported(&entry.session.snapshot.clone());
        }
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.finished.next_expiry()
    }

    /// Forgets the finished sessions whose time is up.
    pub fn expire(&mut self) {
        let expired = self.finished.expire(self.now);
        self.forget(expired);
    }

    pub fn get(&self, id: &SessionId) -> Option<&Entry> {
        self.entries.get(id)
    }

    /// The session that a client names.
    pub fn find(&self, client: &Client, id: &SessionId) -> Result<&Entry, Refusal> {
        self.get(id).filter(|entry| entry.is_visible_to(client)).ok_or_else(|| {
            let real: Vec<_> = self.visible_to(client).iter().map(|entry| entry.id().clone()).collect();
            render::unknown_session(id, &real)
        })
    }

    /// The sessions that a client can name, newest first.
    pub fn visible_to(&self, client: &Client) -> Vec<&Entry> {
        let mut visible: Vec<_> = self.all().filter(|entry| entry.is_visible_to(client)).collect();
        visible.sort_by_key(|entry| std::cmp::Reverse(entry.order));
        visible
    }

    pub fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// The agent's listed sessions that have processes.
    pub fn running<'a>(&'a self, agent: &'a AgentId) -> impl Iterator<Item = &'a Entry> {
        self.of(agent).filter(|entry| entry.retention.is_listed() && entry.is_live())
    }

    pub fn totals(&self) -> Totals {
        let finished = self.all().filter(|entry| entry.retention.is_listed() && !entry.is_live()).count();
        Totals {
            live: self.all().filter(|entry| entry.is_live()).count(),
            finished,
            events: self.inboxes.all().count(),
        }
    }

    /// Since when it has had no session, if it has none.
    pub fn empty_since(&self) -> Option<Instant> {
        self.entries.is_empty().then_some(self.last_forgotten)
    }

    fn of<'a>(&'a self, agent: &'a AgentId) -> impl Iterator<Item = &'a Entry> {
        self.all().filter(move |entry| entry.origin.agent == *agent)
    }

    /// Does all that follows from how a session now stands: its task, its events and its retention.
    fn review(&mut self, id: &SessionId) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        self.effects.extend(entry.task_effects());
        let news = entry.take_news();
        // Only the newest prompt still stands, and none once the shell has ended.
        if news.is_some() || entry.session.snapshot.life.has_ended() {
            self.inboxes.withdraw(&entry.origin.agent, |old| matches!(old, News::Prompt(_)) && old.is_about(id));
        }
        let origin = entry.origin.clone();
        let mut gone = Vec::new();
        if !entry.is_live() && !entry.exec_is_open {
            if entry.retention == Retention::Removed {
                gone.push(id.clone());
            } else if !std::mem::replace(&mut entry.is_retained, true) {
                gone = self.finished.add(origin.agent.clone(), &entry.session, entry.retention, self.now);
                if entry.is_read {
                    self.finished.mark_read(id);
                }
            }
        }
        news.into_iter().for_each(|news| self.queue(&origin, news));
        self.forget(gone);
    }

    /// Has the reserves on a node, or on this machine with its sandboxes, fit in this many bytes.
    fn fit_reserves(&mut self, node: Option<&str>, limit: usize) {
        let there = self.all().filter(|entry| entry.session.profile.node.as_deref() == node);
        for (id, bytes) in fit_reserves(there.filter_map(Entry::holding).collect(), limit) {
            self.entries.get_mut(&id).into_iter().for_each(|entry| entry.session.snapshot.reserve_bytes = bytes);
            self.effects.push(Effect::TrimReserve(id, bytes));
        }
    }

    fn queue(&mut self, origin: &Origin, news: News) {
        self.queue_stored(origin, news, None);
    }

    fn queue_stored(&mut self, origin: &Origin, news: News, reminder: Option<i64>) {
        let id = self.inboxes.push(origin, news.clone(), reminder);
        self.effects.push(Effect::Queued(origin.agent.clone(), id, news));
    }

    fn forget(&mut self, ids: Vec<SessionId>) {
        for id in ids {
            if self.entries.remove(&id).is_some_and(|entry| entry.is_retained) {
                self.finished.remove(&id);
            }
            self.effects.push(Effect::Release(id));
            self.last_forgotten = self.now;
        }
    }
}
