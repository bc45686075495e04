//! A session in fields and in words.

use meanwhile_proc::Survivor;
use meanwhile_proc::evidence::Reading;
use meanwhile_term::{Highlight, Screen, Terminal};

use super::{Session, State};
use crate::notice::{Event, EventKind};
use crate::words::{count, label, millis, now_ms, shorten, span};
use crate::{Cleanup, Details, ExitReason, Reply};

/// Listings and events are about many sessions, so each gets little room.
const SHORT_TAIL_CHARS: usize = 500;
const EVENT_TAIL_LINES: usize = 10;
const PROMPT_CHARS: usize = 500;
const NAMED_PROCESSES: usize = 5;
const HIGHLIGHTED_ROWS: usize = 8;

pub(crate) const STILL_RUNNING: &str = "Still running.";

impl Session {
    /// Its facts, with its exit fields once it has ended and its input fields while it lives.
    pub fn details(&self, state: &State) -> Details {
        let mut details = self.facts.details();
        state.life.describe(&mut details);
        details.timeout_at = state.timeout_at;
        let (writable, idle_ms) = (state.stdin.is_open(), millis(state.last_output.elapsed()));
        let reading = state.reading();
        let long_silent = idle_ms > self.facts.settings.input_wait_idle_ms;
        details.stdin_writable = Some(writable);
        details.idle_ms = Some(idle_ms);
        details.waiting_for_input = Some(writable && long_silent && reading != Reading::None);
        details.input = (!state.life.is_finished()).then_some(reading);
        if matches!(reading, Reading::Blocked | Reading::Accepting) {
            let terminal = state.display.terminal();
            let line = terminal.map_or_else(|| state.transcript.unfinished_line(), |terminal| terminal.cursor_line());
            details.prompt = Some(shorten(&line, PROMPT_CHARS));
            details.secret = state.stdin.is_secret().then_some(true);
        }
        details
    }

    /// Its entry in a listing.
    pub fn summary(&self, state: &State) -> Details {
        let details = self.details(state);
        Details {
            command: Some(self.facts.command.clone()),
            runtime_ms: Some(details.duration_ms.unwrap_or_else(|| now_ms().saturating_sub(self.facts.started_at))),
            tail: Some(state.transcript.tail(SHORT_TAIL_CHARS)),
            truncated: Some(state.transcript.produced_chars() > state.transcript.retained_chars() as u64),
            ..details
        }
    }

    /// A result that says how it stands.
    pub fn report(&self, state: &State) -> Reply {
        let mut details = self.details(state);
        let mut notes = ending_notes(&details);
        notes.extend(input_note(&details, state).map(|input| format!("It {input}")));
        if notes.is_empty() {
            notes.push(STILL_RUNNING.into());
        }
        if state.stdin.undelivered > 0 {
            let lost = count(state.stdin.undelivered as u64, "byte");
            details.warnings.push(format!("{lost} of queued input never reached the program"));
        }
        Reply { body: String::new(), notes, details }
    }

    /// Whether its owner wants to hear of this end.
    pub(super) fn exit_is_news(&self, state: &State) -> bool {
        let (settings, details) = (&self.facts.settings, self.details(state));
        let succeeded = details.exit_reason == Some(ExitReason::Exit) && details.exit_code == Some(0);
        let silent = succeeded && state.life.is_finished() && state.transcript.produced_chars() == 0;
        let requested = details.exit_reason == Some(ExitReason::ManualCancel);
        settings.notify_on_exit && !requested && (!silent || settings.notify_on_exit_empty_success)
    }

    pub(super) fn exit_event(&self, state: &State) -> Event {
        let details = self.details(state);
        let tail = last_lines(&state.transcript.tail(SHORT_TAIL_CHARS + 1));
        let mut what = format!("{}.", details.ending().unwrap_or_default());
        what.extend(cleanup_note(&details).map(|note| format!(" {note}")));
        if !tail.is_empty() {
            what += &format!(" Its output ends:\n{tail}");
        }
        Event { tail: Some(tail), ..Event::about(&details, EventKind::Exit, &what) }
    }

    pub(super) fn input_event(&self, state: &State) -> Event {
        let details = self.details(state);
        Event::about(&details, EventKind::Input, &input_note(&details, state).unwrap_or_default())
    }
}

/// How it ended, and what became of its processes. Empty while it runs.
fn ending_notes(details: &Details) -> Vec<String> {
    let (Some(reason), Some(ending)) = (details.exit_reason, details.ending()) else { return Vec::new() };
    let after = span(details.duration_ms.unwrap_or_default());
    let note = match (reason, details.exit_code, details.exit_signal.as_deref()) {
        (ExitReason::Exit, Some(126), _) => "Exit code 126: a command could not be run.".into(),
        (ExitReason::Exit, Some(127), _) => "Exit code 127: a command was not found.".into(),
        (ExitReason::Exit, code, _) => format!("Exit code {}.", code.unwrap_or_default()),
        (ExitReason::Signal, _, Some("SIGKILL")) => format!("It {ending}. If nobody sent that, memory ran out."),
        (ExitReason::Signal | ExitReason::ManualCancel, ..) => format!("It {ending}."),
        (ExitReason::OverallTimeout, ..) => format!(
            "It timed out after {after} and was stopped, perhaps half done. \
             If it needs longer, give a larger timeoutSeconds, or 0 for none."
        ),
        (ExitReason::Lost, ..) => format!("It {ending}: the process that watched it went away. It may be half done."),
    };
    std::iter::once(note).chain(cleanup_note(details)).collect()
}

fn cleanup_note(details: &Details) -> Option<String> {
    let id = details.session_id.as_deref().unwrap_or_default();
    let names = details.leftovers.as_deref().map(named);
    Some(match (details.cleanup?, names) {
        (Cleanup::Confirmed, names) => format!("What it left running was stopped: {}.", names?),
        (Cleanup::Pending, names) => format!(
            "It left running: {}. Session {id} collects their output; kill it when you are done.",
            names.as_deref().unwrap_or("processes")
        ),
        (Cleanup::Uncertain, Some(names)) => format!("Cleanup is uncertain. These could not be stopped: {names}."),
        (Cleanup::Uncertain, None) => "Cleanup is uncertain: its processes may still run.".into(),
    })
}

fn named(processes: &[Survivor]) -> String {
    let name = |process: &Survivor| format!("{} (pid {})", label(&process.command, 80), process.pid);
    let mut names: Vec<_> = processes.iter().take(NAMED_PROCESSES).map(name).collect();
    if processes.len() > NAMED_PROCESSES {
        names.push(format!("and {} more", processes.len() - NAMED_PROCESSES));
    }
    names.join(", ")
}

/// What it wants on its input, in words that follow its name.
fn input_note(details: &Details, state: &State) -> Option<String> {
    let id = details.session_id.as_deref().unwrap_or_default();
    let prompt = details.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty());
    let at = match prompt {
        // In an editor the cursor's line is the user's text, and asks nothing.
        _ if state.display.terminal().is_some_and(Terminal::alternate_screen) => " on its screen".into(),
        Some(prompt) => format!(" at {:?}", shorten(prompt, 120)),
        None => String::new(),
    };
    Some(match details.input? {
        _ if state.verdict.suspended => {
            "is suspended, as by Ctrl-Z. To continue it, call kill with signal CONT.".into()
        }
        _ if details.secret == Some(true) => format!(
            "is waiting for a secret{at}. Ask a person to run `meanwhile attach {id}` and type it, so that you never see it."
        ),
        Reading::Blocked => format!("is waiting for input{at}. Answer with submit or send-keys."),
        Reading::Accepting => format!("is accepting input{at}."),
        Reading::Unknown if details.waiting_for_input == Some(true) => {
            format!("may be waiting for input: it has been silent for {}.", span(details.idle_ms.unwrap_or_default()))
        }
        _ => return None,
    })
}

/// The last few lines of a tail, without a first line that the tail has cut.
fn last_lines(tail: &str) -> String {
    let was_cut = tail.chars().count() > SHORT_TAIL_CHARS;
    let lines: Vec<_> = tail.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(EVENT_TAIL_LINES).max((was_cut && lines.len() > 1).into());
    lines.into_iter().skip(skipped).collect::<Vec<_>>().join("\n")
}

/// Adds the terminal's screen to a result, with at most `max_chars` of it in the text.
pub(crate) fn show_screen(reply: &mut Reply, screen: Screen, max_chars: usize) {
    let Screen { lines, cursor, alternate_screen, highlighted, cols, rows } = screen;
    if !reply.body.is_empty() && !reply.body.ends_with('\n') {
        reply.body.push('\n');
    }
    let text = lines.join("\n");
    let mut chars = text.trim_end().chars();
    reply.body.extend(chars.by_ref().take(max_chars));
    let mut note = format!("Screen {cols}x{rows}; cursor at row {}, column {}, from 0.", cursor.row, cursor.col);
    note.extend(highlight_note(&highlighted));
    if let cut @ 1.. = chars.count() {
        note += &format!(" Its last {} did not fit in maxChars; resize can shrink it.", count(cut as u64, "character"));
        reply.details.truncated = Some(true);
    }
    reply.notes.insert(0, note);
    let details = &mut reply.details;
    (details.lines, details.cursor, details.highlighted) = (Some(lines), Some(cursor), Some(highlighted));
    (details.alternate_screen, details.cols, details.rows) = (Some(alternate_screen), Some(cols), Some(rows));
}

/// By row, so that a bar of key hints does not crowd out the chosen item of a menu.
fn highlight_note(highlighted: &[Highlight]) -> Option<String> {
    let name = |marks: &[Highlight]| {
        let texts: Vec<_> = marks.iter().map(|mark| mark.text.trim()).filter(|text| !text.is_empty()).collect();
        let row = marks.first().filter(|_| !texts.is_empty())?.row;
        Some(format!("row {row} {:?}", shorten(&texts.join(" "), 60)))
    };
    let mut rows: Vec<_> = highlighted.chunk_by(|one, next| one.row == next.row).filter_map(name).collect();
    if rows.len() > HIGHLIGHTED_ROWS {
        let more = format!("and {}", count((rows.len() - HIGHLIGHTED_ROWS) as u64, "more row"));
        rows.splice(HIGHLIGHTED_ROWS.., [more]);
    }
    (!rows.is_empty()).then(|| format!(" Highlighted: {}.", rows.join(", ")))
}
