//! Results advise a model, in the tools' terms. On the command line that advice becomes commands and flags.

use meanwhile_engine::{Refusal, Reply};

/// What a result says, and what stands for it here. `{id}` is the session's.
const WORDING: &[(&str, &str)] = &[
    ("call process wait before ending your turn", "run `meanwhile wait {id}`"),
    ("Call process wait", "Run `meanwhile wait {id}`"),
    ("or to process wait", "or to `meanwhile wait`"),
    ("call process log with sessionId {id}", "run `meanwhile log {id}`"),
    ("call kill with signal CONT", "run `meanwhile kill {id} --signal CONT`"),
    ("Answer with submit or send-keys", "Answer with `meanwhile submit {id} TEXT` or `meanwhile attach {id}`"),
    ("The action log shows", "`meanwhile log {id}` shows"),
    ("the action screen shows", "`meanwhile screen {id}` shows"),
    ("Give offset and limit", "Give --offset and --limit"),
    ("a larger timeoutSeconds", "a larger --timeout"),
    ("keepStdin: true or pty: true", "--keep-stdin or --pty"),
];

/// A result's notes, warnings and events.
pub fn remarks(reply: &Reply) -> String {
    let mut remarks = Reply::default();
    remarks.notes = reply.notes.iter().map(|note| reword(note, reply.details.session_id.as_deref())).collect();
    remarks.details.warnings = reply.details.warnings.clone();
    remarks.details.events = reply.details.events.clone();
    // An event is about a session of its own. One with a tail quotes output, which must stay as it is.
    for event in remarks.details.events.iter_mut().filter(|event| event.tail.is_none()) {
        event.text = reword(&event.text, event.session_id.as_deref());
    }
    remarks.remarks()
}

/// The error of a call about this session.
pub fn refusal(error: &str, id: Option<&str>) -> Refusal {
    Refusal::new(reword(error, id))
}

fn reword(text: &str, id: Option<&str>) -> String {
    let with_id = |words: &str| words.replace("{id}", id.unwrap_or("ID"));
    WORDING.iter().fold(text.into(), |text, (theirs, ours)| text.replace(&with_id(theirs), &with_id(ours)))
}
