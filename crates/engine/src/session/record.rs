//! A session without processes as a value, so that it can outlive the worker that ran it.

use std::sync::Arc;

use meanwhile_term::{Screen, Stream, Transcript};
use serde::{Deserialize, Serialize};

use super::life::Outcome;
use super::{Display, Life, Session, State};
use crate::job::Facts;
use crate::notice::{Event, Shelf};
use crate::registry::Registry;
use crate::words::now_ms;
use crate::{Cleanup, Details, Engine, ExitReason};

/// These two go into every listing. A path of 4096 bytes triples if none of it is UTF-8.
const MAX_SIGNAL_BYTES: usize = 20;
const MAX_PATH_BYTES: usize = 3 * 4096;

/// All that is left of a session that has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub facts: Facts,
    pub shelf: Shelf,
    life: Life,
    transcript: Transcript,
    screen: Option<Screen>,
    undelivered: usize,
}

impl Record {
    /// A record made of the last that was heard of a session. If that was not its end, it is lost.
    pub fn from_hearsay(facts: Facts, shelf: Shelf, details: &Details, cleanup: Cleanup) -> Self {
        let outcome = Outcome {
            reason: details.exit_reason.unwrap_or(ExitReason::Lost),
            code: details.exit_code,
            signal: details.exit_signal.clone(),
            ended_at: details.ended_at.unwrap_or_else(now_ms),
            duration_ms: details.duration_ms.unwrap_or_else(|| now_ms().saturating_sub(facts.started_at)),
            stopped_leftovers: Vec::new(),
        };
        let life =
            if cleanup == Cleanup::Confirmed { Life::Finished(outcome) } else { Life::Uncertain(outcome, Vec::new()) };
        let mut transcript =
            Transcript::new(facts.settings.max_output_chars, facts.settings.pending_max_output_chars, false);
        let output = details.output.as_deref().unwrap_or("[its output was lost with its host]\n");
        transcript.feed(Stream::Stdout, output.as_bytes());
        transcript.finish();
        let facts = Facts { cwd: details.cwd.clone(), pid: details.pid, ..facts };
        Self { facts, shelf, life, transcript, screen: None, undelivered: 0 }
    }

    /// Whether a record from elsewhere is one that an engine could have made with these settings.
    pub fn is_sound(&self, facts: &Facts) -> bool {
        let settings = &facts.settings;
        let Life::Finished(outcome) = &self.life else { return false };
        let fits = |text: &Option<String>, bytes| text.as_ref().is_none_or(|text| text.len() <= bytes);
        fits(&outcome.signal, MAX_SIGNAL_BYTES)
            && fits(&self.facts.cwd, MAX_PATH_BYTES)
            && matches!(self.shelf, Shelf::Background | Shelf::Overflow)
            && self.transcript.is_sound(settings.max_output_chars, settings.pending_max_output_chars)
    }

    fn restore(self, registry: &Arc<Registry>) -> Arc<Session> {
        let display = self.screen.map_or(Display::None, Display::Last);
        let mut state = State::new(self.life, self.shelf, self.transcript, display);
        state.stdin.undelivered = self.undelivered;
        let session = Session::new(registry, self.facts, state);
        registry.insert(session.clone());
        session
    }
}

#[doc(hidden)]
impl Engine {
    /// Takes a finished session out, without a notice.
    pub fn export(&self, id: &str) -> Option<Record> {
        self.registry.get(id).filter(|session| session.lock().life.is_finished())?;
        let session = self.registry.take(id)?;
        let mut state = session.lock();
        Some(Record {
            facts: session.facts.clone(),
            shelf: state.shelf,
            life: state.life.clone(),
            transcript: std::mem::replace(&mut state.transcript, Transcript::new(0, 0, false)),
            screen: state.display.screen(),
            undelivered: state.stdin.undelivered,
        })
    }

    /// Keeps a session that ended elsewhere. Returns the event for its end, if its owner would want one.
    pub fn adopt(&self, record: Record) -> Option<Event> {
        let session = record.restore(&self.registry);
        let state = session.lock();
        let wanted = state.shelf == Shelf::Background && session.exit_is_news(&state);
        let event = (wanted || !state.life.is_finished()).then(|| session.exit_event(&state));
        session.publish(&self.registry, state);
        event
    }
}
