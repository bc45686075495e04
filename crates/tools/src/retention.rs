//! Who a session is kept for, and which finished ones give way. Nothing live is ever evicted.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::{Duration, Instant};

use meanwhile_session::{Answer, Content, SessionId};

use crate::profile::Summary;
use crate::settings::FollowUp;

/// Foreground runs whose output did not fit, kept for each owner so that `log` can show the rest.
const MAX_OVERFLOW: usize = 5;

/// For all owners together. The bytes are raised to fit one owner's `maxFinishedChars`, if that was set higher.
const MAX_TOTAL_BYTES: usize = 64 << 20;
const MAX_TOTAL_SESSIONS: usize = 4096;
const MAX_BYTES_PER_CHAR: usize = 4;

/// What a session costs beside its text. With it, an owner of many silent sessions also holds much.
const SESSION_BYTES: usize = 4096;

/// Who a session is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// The `exec` call that still waits for it.
    Foreground,
    /// Its owner, who has its id.
    Background,
    /// A `log` call, because its output did not fit in one result. It is not listed.
    Overflow,
    /// Nobody. It lasts until its processes are gone.
    Removed,
}

impl Retention {
    /// What becomes of a session when its `exec` call gives this answer.
    pub fn after_exec(self, answer: &Answer, follow_up: FollowUp) -> Self {
        let life = &answer.snapshot.life;
        let is_all_shown =
            matches!(&answer.content, Content::Whole(all) if all.omitted_chars == 0 && all.dropped_chars == 0);
        match self {
            _ if life.start_error().is_some() || follow_up == FollowUp::Never => Self::Removed,
            Self::Foreground if !life.is_finished() => Self::Background,
            Self::Foreground if is_all_shown => Self::Removed,
            Self::Foreground => Self::Overflow,
            settled => settled,
        }
    }

    pub fn is_listed(self) -> bool {
        matches!(self, Self::Foreground | Self::Background)
    }
}

/// The finished sessions that are retained, in the order in which they finished.
#[derive(Debug)]
pub struct FinishedSessions<Owner>(VecDeque<Finished<Owner>>);

#[derive(Debug)]
struct Finished<Owner> {
    id: SessionId,
    owner: Owner,
    retention: Retention,
    chars: usize,
    bytes: usize,
    /// The total that its owner's settings ask for.
    wanted_bytes: usize,
    is_read: bool,
    expires_at: Instant,
}

impl<Owner> Default for FinishedSessions<Owner> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<Owner: Eq + Hash> FinishedSessions<Owner> {
    /// Adds the newest, which always stays, and returns those that give way to it.
    pub fn add(&mut self, owner: Owner, session: &Summary, retention: Retention, now: Instant) -> Vec<SessionId> {
        let settings = &session.profile.settings;
        let snapshot = &session.snapshot;
        let (max_count, max_chars) = match retention {
            Retention::Overflow => (MAX_OVERFLOW, usize::MAX),
            _ => (settings.max_finished, settings.max_finished_chars),
        };
        let mut chars = settings.finished_chars(snapshot);
        let alike = self.0.iter().rev().filter(|kept| kept.owner == owner && kept.retention == retention);
        let surplus = (1..).zip(alike).filter(|(newer, kept)| {
            chars = chars.saturating_add(kept.chars);
            *newer >= max_count || chars > max_chars
        });
        let mut evicted: Vec<_> = surplus.map(|(_, kept)| kept.id.clone()).collect();
        evicted.iter().for_each(|id| self.remove(id));
        self.0.push_back(Finished {
            id: session.profile.id.clone(),
            owner,
            retention,
            chars: settings.finished_chars(snapshot),
            bytes: snapshot.held_bytes.saturating_add(SESSION_BYTES),
            wanted_bytes: settings.max_finished_chars.saturating_mul(MAX_BYTES_PER_CHAR),
            is_read: false,
            expires_at: now + Duration::from_millis(settings.cleanup_ms.min(u32::MAX.into())),
        });
        while let Some(kept) = self.next_to_give_way().and_then(|index| self.0.remove(index)) {
            evicted.push(kept.id);
        }
        evicted
    }

    /// Past the totals: the oldest session of the owner who holds most, and one that was read before one that was not.
    fn next_to_give_way(&self) -> Option<usize> {
        let max_bytes = self.0.iter().map(|kept| kept.wanted_bytes).fold(MAX_TOTAL_BYTES, usize::max);
        let is_over_bytes = self.0.iter().map(|kept| kept.bytes).fold(0, usize::saturating_add) > max_bytes;
        let max_sessions = MAX_TOTAL_SESSIONS.max(max_bytes / (MAX_TOTAL_BYTES / MAX_TOTAL_SESSIONS));
        if !is_over_bytes && self.0.len() <= max_sessions {
            return None;
        }
        let mut held: HashMap<&Owner, usize> = HashMap::new();
        for kept in &self.0 {
            let held = held.entry(&kept.owner).or_default();
            *held = held.saturating_add(if is_over_bytes { kept.bytes } else { 1 });
        }
        let most = held.values().copied().max()?;
        let older = self.0.iter().enumerate().take(self.0.len() - 1);
        let of_largest = older.filter(|(_, kept)| held.get(&kept.owner) == Some(&most));
        of_largest.min_by_key(|(_, kept)| !kept.is_read).map(|(index, _)| index)
    }

    pub fn remove(&mut self, id: &SessionId) {
        self.0.retain(|kept| kept.id != *id);
    }

    /// Notes that its owner has had a result that shows its end.
    pub fn mark_read(&mut self, id: &SessionId) {
        self.0.iter_mut().rfind(|kept| kept.id == *id).into_iter().for_each(|kept| kept.is_read = true);
    }

    pub fn reassign(&mut self, id: &SessionId, owner: Owner) {
        if let Some(kept) = self.0.iter_mut().find(|kept| kept.id == *id) {
            kept.owner = owner;
        }
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.0.iter().map(|kept| kept.expires_at).min()
    }

    /// Takes out those whose time is up.
    pub fn expire(&mut self, now: Instant) -> Vec<SessionId> {
        let expired = self.0.iter().filter(|kept| kept.expires_at <= now).map(|kept| kept.id.clone()).collect();
        self.0.retain(|kept| kept.expires_at > now);
        expired
    }
}

#[cfg(test)]
mod tests {
    use meanwhile_session::Snapshot;

    use super::*;
    use crate::{ExecRequest, Profile, Settings};

    fn add(sessions: &mut FinishedSessions<String>, owner: &str, id: &str, chars: usize, now: Instant) -> Vec<String> {
        let profile = Profile::new(id.into(), &ExecRequest::new("true"), Settings::default()).into();
        let snapshot = Snapshot { retained_chars: chars, held_bytes: chars, ..Snapshot::default() };
        let evicted = sessions.add(owner.into(), &Summary { profile, snapshot }, Retention::Background, now);
        evicted.iter().map(|id| id.to_string()).collect()
    }

    #[test]
    fn a_session_expires_cleanup_ms_after_it_finished() {
        let (mut sessions, now) = (FinishedSessions::default(), Instant::now());
        add(&mut sessions, "a", "one", 0, now);
        let due = now + Duration::from_secs(1800);
        assert_eq!(sessions.next_expiry(), Some(due));
        assert!(sessions.expire(due - Duration::from_millis(1)).is_empty());
        assert_eq!(sessions.expire(due), ["one".into()]);
    }

    #[test]
    fn at_the_total_the_largest_owner_gives_up_what_it_has_read_first() {
        let (mut sessions, now) = (FinishedSessions::default(), Instant::now());
        add(&mut sessions, "small", "failure", 100, now);
        for id in ["unread", "read", "newer"] {
            add(&mut sessions, "large", id, 650_000, now);
        }
        sessions.mark_read(&"read".into());
        let others = (0..).map(|n| add(&mut sessions, &format!("other{n}"), &format!("s{n}"), 400_000, now));
        assert_eq!(others.flatten().take(3).collect::<Vec<_>>(), ["read", "unread", "newer"]);
    }

    #[test]
    fn many_silent_sessions_are_bounded_too() {
        let (mut sessions, now) = (FinishedSessions::default(), Instant::now());
        add(&mut sessions, "modest", "kept", 100, now);
        let evicted: Vec<_> =
            (0..4200).flat_map(|n| add(&mut sessions, &(n % 100).to_string(), &n.to_string(), 0, now)).collect();
        assert_eq!(evicted.len(), 4201 - MAX_TOTAL_SESSIONS);
        assert!(!evicted.contains(&"kept".into()));
    }
}
