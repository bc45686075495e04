//! A session without processes as a value, so that it can outlive the worker that ran it.

use meanwhile_term::{Screen, Span, Stream, Transcript};
use serde::{Deserialize, Serialize};

use crate::clock::now_ms;
use crate::life::{Cause, Life, Outcome};
use crate::snapshot::Snapshot;

/// Stands for the output of a session whose machine went away.
const LOST_OUTPUT: &str = "[its output was lost with its host]\n";

/// All that is left of a session that has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub snapshot: Snapshot,
    pub(crate) transcript: Transcript,
    pub(crate) screen: Option<Screen>,
    /// The same screen in colour, if that was kept.
    #[serde(default)]
    pub(crate) spans: Vec<Vec<Span>>,
}

impl Record {
    /// A record made of the last that was known of a session. If that was not its end, it is lost.
    ///
    /// `is_gone` says whether it is certain that none of its processes is left.
    pub fn of_lost(last_known: Snapshot, is_gone: bool, complaint: &str) -> Self {
        let lost = || Outcome::new(Cause::Lost(complaint.into()), None, now_ms().saturating_sub(last_known.started_at));
        let outcome = last_known.life.outcome().cloned().unwrap_or_else(lost);
        let is_gone = is_gone || last_known.life.is_finished();
        let life = if is_gone { Life::Finished(outcome) } else { Life::Uncertain(outcome, Vec::new()) };
        let mut transcript = Transcript::new(LOST_OUTPUT.len(), LOST_OUTPUT.len(), false);
        transcript.feed(Stream::Stdout, LOST_OUTPUT.as_bytes());
        transcript.finish();
        let revision = last_known.revision.saturating_add(1);
        Self {
            snapshot: Snapshot { life, revision, reserve_bytes: 0, ..last_known },
            transcript,
            screen: None,
            spans: Vec::new(),
        }
    }

    /// The record of a command that never started.
    pub fn without_output(snapshot: Snapshot) -> Self {
        Self { snapshot, transcript: Transcript::new(1, 1, false), screen: None, spans: Vec::new() }
    }

    /// Whether a record from elsewhere is one that a machine could have made with these caps.
    pub fn is_sound(&self, retained_chars: usize, pending_chars: usize) -> bool {
        self.snapshot.life.is_finished() && self.transcript.is_sound(retained_chars, pending_chars)
    }
}
