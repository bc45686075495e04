//! Sessions that no host has yet, because they wait for a person's approval, or for their host to get ready.

use std::sync::Arc;

use meanwhile_policy::AgentId;
use meanwhile_session::{Cause, Life, Outcome, SessionId, StartError};
use meanwhile_tools::words::label;
use meanwhile_tools::{Profile, Refusal, Summary};

use super::{Effect, Ledger, Origin};

const MAX_REASON_CHARS: usize = 1000;

/// For all agents. The oldest go first.
const MAX_NOTES: usize = 1024;

impl Ledger {
    /// Enters a background command that waits for this approval, or else for its host.
    pub fn admit_unplaced(
        &mut self,
        origin: Origin,
        profile: Profile,
        approval: Option<&str>,
        time: u64,
    ) -> Result<Summary, Refusal> {
        let profile = Arc::new(profile);
        self.admit(origin, profile.clone(), true, time)?;
        let mut session = Summary { profile, snapshot: Default::default() };
        if let Some(entry) = self.entries.get_mut(&session.profile.id) {
            entry.exec_is_open = false;
            entry.is_unplaced = true;
            entry.session.snapshot.approval = approval.map(Into::into);
            session = entry.session.clone();
        }
        Ok(session)
    }

    pub fn end_approval(&mut self, id: &SessionId) {
        self.entries.get_mut(id).into_iter().for_each(|entry| entry.session.snapshot.approval = None);
    }

    /// Notes why its host is not ready.
    pub fn note_pending(&mut self, id: &SessionId, reason: &str) -> Option<Summary> {
        let entry = self.entries.get_mut(id).filter(|entry| entry.is_unplaced)?;
        entry.session.snapshot.pending = Some(label(reason, MAX_REASON_CHARS));
        self.effects.push(Effect::Placed);
        Some(entry.session.clone())
    }

    /// What the agent has yet to be told of how the hosts of its commands were prepared.
    pub fn take_notes(&mut self, agent: &AgentId) -> Vec<String> {
        self.notes.extract_if(.., |(owner, _)| owner == agent).map(|(_, note)| note).collect()
    }

    /// Notes that a host is about to start it, unless it has been stopped. Its owner's next result gets the notes.
    pub fn place(&mut self, id: &SessionId, node: Option<String>, notes: &[String]) -> Option<Arc<Profile>> {
        let entry = self.entries.get_mut(id).filter(|entry| entry.is_unplaced)?;
        entry.is_unplaced = false;
        entry.session.snapshot.pending = None;
        self.notes.extend(
            notes.iter().map(|note| (entry.origin.agent.clone(), format!("Before session {id} started: {note}"))),
        );
        self.notes.drain(..self.notes.len().saturating_sub(MAX_NOTES));
        Arc::make_mut(&mut entry.session.profile).node = node;
        self.effects.push(Effect::Placed);
        Some(entry.session.profile.clone())
    }

    /// Ends a session that no host has started.
    pub fn fail_start(&mut self, id: &SessionId, error: StartError) {
        let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.is_live()) else { return };
        entry.is_unplaced = false;
        entry.session.snapshot.approval = None;
        entry.session.snapshot.pending = None;
        entry.session.snapshot.life = Life::Finished(Outcome::new(Cause::NeverStarted(error), None, 0));
        self.effects.push(Effect::KeepUnstarted(entry.session.clone()));
        self.review(id);
    }
}
