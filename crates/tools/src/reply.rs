//! The result of a call: text for a model, and details for programs.

use serde::{Deserialize, Serialize};

use crate::details::{Details, Status};
use crate::refusal::{Refusal, RefusalKind};

/// The result of a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What was asked for: output, a listing or a screen.
    pub body: String,
    /// What meanwhile has to say about it.
    pub notes: Vec<String>,
    /// The same facts, as fields.
    pub details: Details,
}

impl Reply {
    /// Whether the call could not be done. A command that ran and failed is not an error.
    pub fn is_error(&self) -> bool {
        self.details.error.is_some()
    }

    /// Why the call could not be done, if it could not.
    pub fn refusal(&self) -> Option<Refusal> {
        Some(Refusal::of(self.details.error_kind.unwrap_or(RefusalKind::Other), self.details.error.clone()?))
    }

    /// The whole text for a model.
    pub fn text(&self) -> String {
        let body = self.details.error.as_deref().unwrap_or(self.body.trim_end_matches('\n'));
        match (body, self.remarks()) {
            ("", remarks) if remarks.is_empty() => "(no output)".into(),
            ("", remarks) => remarks,
            (body, remarks) if remarks.is_empty() => body.into(),
            (body, remarks) => format!("{body}\n\n{remarks}"),
        }
    }

    /// The notes, warnings and events, bracketed to set them apart from a command's output.
    pub fn remarks(&self) -> String {
        let notes = self.notes.iter().map(|note| format!("[{note}]"));
        let warnings = self.details.warnings.iter().map(|warning| format!("[Warning: {warning}]"));
        let events = self.details.events.iter().map(|event| format!("[Event: {}]", event.text));
        notes.chain(warnings).chain(events).collect::<Vec<_>>().join("\n")
    }

    /// A result that is these words and these fields.
    pub fn saying(body: impl Into<String>, details: Details) -> Self {
        Self { body: body.into(), notes: Vec::new(), details }
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let error = Some(refusal.to_string());
        let error_kind = Some(refusal.kind());
        Self::saying("", Details { status: Status::Failed, error, error_kind, ..Details::default() })
    }
}
