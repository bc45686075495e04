//! Events, in words and fields.

use meanwhile_session::{Cause, Snapshot, TAIL_CHARS};
use meanwhile_term::{ERROR_LINE_CHARS, MAX_ERROR_LINES};

use super::Voice;
use super::fields::details;
use super::session::{cleanup_note, ending, input_note, unanswered_note};
use crate::details::{Cleanup, Details, Event, EventKind, FoundLine};
use crate::event::News;
use crate::profile::Summary;
use crate::words::{count, label, shorten};

const EVENT_TAIL_LINES: usize = 10;
const REASON_CHARS: usize = 400;

/// The event for this news, with this id. `log_is_gone` says that its session can no longer be read.
pub fn event(voice: Voice, id: u64, news: &News, log_is_gone: bool) -> Event {
    let mut event = match news {
        News::Ended(session) => exit_event(voice, session),
        News::Prompt(session) => {
            let details = details(&session.profile, &session.snapshot);
            let wants = input_note(voice, &details, &session.snapshot).unwrap_or_default();
            about(session, details, EventKind::Input, &wants)
        }
        News::Matched(session, text, line) => {
            let text = shorten(text, TAIL_CHARS);
            let what =
                format!("printed {:?}. That watch is spent; watch again for another match.", shorten(line, TAIL_CHARS));
            let details = Details { prompt: None, secret: None, ..details(&session.profile, &session.snapshot) };
            let event = about(session, details, EventKind::Match, &what);
            Event { matched: Some(text), ..event }
        }
        News::Lost(sessions) => lost_event(voice, sessions),
        News::Worded(event) => (**event).clone(),
    };
    if log_is_gone && event.session_id.is_some() {
        event.text += "\nThe session's log is gone.";
    }
    Event { id, ..event }
}

/// The event that stands for those that a full queue lost, if it lost any.
pub fn dropped(number: u64) -> Option<Event> {
    let text =
        format!("the queue was full, and dropped {}. process list shows the sessions.", count(number, "older event"));
    (number > 0).then(|| Event { dropped: Some(number), ..Event::new(EventKind::Dropped, text) })
}

/// One line about an end that has no event.
pub(super) fn ended_line(session: &Summary) -> String {
    line(session, &format!("{}.", session.snapshot.life.outcome().map(ending).unwrap_or_default()))
}

fn line(Summary { profile, .. }: &Summary, what: &str) -> String {
    format!("session {} ({}) {what}", profile.id, profile.name)
}

fn about(session: &Summary, details: Details, kind: EventKind, what: &str) -> Event {
    let Details { session_id, name, status, exit_code, exit_signal, exit_reason, cleanup, prompt, secret, .. } =
        details;
    let status = Some(status);
    let text = line(session, what);
    Event {
        kind,
        text,
        session_id,
        name,
        status,
        exit_code,
        exit_signal,
        exit_reason,
        cleanup,
        prompt,
        secret,
        ..Event::default()
    }
}

fn exit_event(voice: Voice, session: &Summary) -> Event {
    let details = details(&session.profile, &session.snapshot);
    let tail = last_lines(&session.snapshot);
    let mut text = ended_line(session);
    text.extend(loss_note(session).map(|note| format!(" {note}")));
    text.extend(cleanup_note(&details, &session.snapshot).map(|note| format!(" {note}")));
    text.extend(unanswered_note(voice, &session.snapshot).map(|note| format!(" {note}")));
    let errors = error_lines(&session.snapshot);
    let in_tail = session.snapshot.total_lines.saturating_sub(tail.lines().count() as u64);
    let earlier = errors.iter().filter(|error| error.line < in_tail);
    let earlier: String = earlier.map(|FoundLine { line, text }| format!("{line}:{text}\n")).collect();
    text += &if earlier.is_empty() { " ".into() } else { format!(" Lines that look like errors, from 0:\n{earlier}") };
    if !tail.is_empty() {
        text += &format!("Its output ends:\n{tail}");
    }
    text.truncate(text.trim_end().len());
    let error_lines = (!errors.is_empty()).then_some(errors);
    Event { text, tail: Some(tail), error_lines, ..about(session, details, EventKind::Exit, "") }
}

/// A worker could send any number, of any length.
fn error_lines(snapshot: &Snapshot) -> Vec<FoundLine> {
    let lines = snapshot.error_lines.iter().take(MAX_ERROR_LINES);
    lines.map(|error| FoundLine { line: error.line, text: shorten(&error.text, ERROR_LINE_CHARS) }).collect()
}

/// Why a session was lost, if its host said.
fn loss_note(session: &Summary) -> Option<String> {
    let Cause::Lost(complaint) = &session.snapshot.life.outcome()?.cause else { return None };
    (!complaint.is_empty()).then(|| format!("The reason: {}.", label(complaint, REASON_CHARS).trim_end_matches('.')))
}

fn lost_event(voice: Voice, sessions: &[Summary]) -> Event {
    let event = sessions.last().map(|session| exit_event(voice, session)).unwrap_or_default();
    let ids: Vec<_> = sessions.iter().map(|session| &*session.profile.id).collect();
    let doubt = if event.cleanup == Some(Cleanup::Confirmed) { "" } else { " Their processes may still run." };
    let why = sessions.last().and_then(loss_note).map(|note| format!(" {note}")).unwrap_or_default();
    let ids = ids.join(", ");
    let text = format!("sessions {ids} were lost: their worker went away. They may be half done.{doubt}{why}");
    Event { text, session_id: None, name: None, tail: None, error_lines: None, ..event }
}

/// The last few lines of a tail, without a first line that the tail has cut.
fn last_lines(snapshot: &Snapshot) -> String {
    let tail = shorten(&snapshot.tail, TAIL_CHARS);
    let was_cut = snapshot.produced_chars > TAIL_CHARS as u64;
    let lines: Vec<_> = tail.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(EVENT_TAIL_LINES).max((was_cut && lines.len() > 1).into());
    lines.into_iter().skip(skipped).collect::<Vec<_>>().join("\n")
}
