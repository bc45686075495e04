//! `log`: pages and searches of the retained output. It consumes nothing.

use meanwhile_term::{Excerpt, Pattern};

use crate::details::FoundLine;
use crate::session::{Session, State};
use crate::words::count;
use crate::{Lines, ProcessRequest, Refusal, Reply};

pub(super) async fn log(session: &Session, request: &ProcessRequest, lines: &Lines) -> Result<Reply, Refusal> {
    // The lines of one stream are those of it that match anything.
    let pattern = lines.pattern.as_deref().or(lines.stream.map(|_| "^")).map(super::pattern).transpose()?;
    session.freshen().await;
    let mut state = session.lock();
    let mut reply = session.report(&state);
    if !request.onlooker {
        state.mark_prompt_shown();
    }
    reply.details.total_lines = Some(state.transcript.total_lines());
    match pattern {
        Some(pattern) => search(&mut reply, &state, &pattern, lines, request.max_chars),
        None => page(&mut reply, &state, lines, request.max_chars),
    }
    if state.display.full_screen().is_some() {
        reply.notes.push("A full-screen program is running; the action screen shows it.".into());
    } else if !state.life.has_ended() && reply.details.prompt.is_none() {
        reply.notes.push(if state.stdin.is_open() { "Its stdin is open." } else { "Its stdin is closed." }.into());
    }
    Ok(reply)
}

fn page(reply: &mut Reply, state: &State, lines: &Lines, max_chars: usize) {
    let total = state.transcript.total_lines();
    let page = state.transcript.page(lines.offset, lines.limit, max_chars);
    let kept = if page.excerpt.dropped_chars > 0 { ", except those dropped" } else { "" };
    super::show_output(reply, state, page.excerpt);
    reply.details.next_offset = page.next_offset;
    let shown = page.lines;
    let hint = match page.next_offset {
        _ if total == 0 => "No output.".into(),
        _ if shown.is_empty() => format!("No lines there: the log has {}, numbered from 0.", count(total, "line")),
        Some(next) => {
            format!(
                "Lines {} to {} of {total}, from 0{kept}. The next page is offset {next}.",
                shown.start,
                shown.end - 1
            )
        }
        None if shown.start > 0 => {
            format!(
                "Lines {} to {} of {total}, from 0{kept}. Give offset and limit for others.",
                shown.start,
                shown.end - 1
            )
        }
        None => return,
    };
    reply.notes.insert(0, hint);
}

fn search(reply: &mut Reply, state: &State, pattern: &Pattern, lines: &Lines, max_chars: usize) {
    let found = state.transcript.search(pattern, lines.context, lines.stream, lines.offset, lines.limit, max_chars);
    let mut note = match found.total_matches {
        0 => "No line matches.".into(),
        matches => format!("{}; lines are numbered from 0.", count(matches, "match")),
    };
    if let Some(next) = found.next_offset {
        note += &format!(" More from offset {next}.");
    }
    if found.dropped_chars > 0 {
        note += &format!(" {} characters were dropped, and so not searched.", found.dropped_chars);
    }
    super::show_output(
        reply,
        state,
        Excerpt { text: found.text, omitted_chars: 0, dropped_chars: found.dropped_chars },
    );
    reply.notes.insert(0, note);
    let details = &mut reply.details;
    details.matches = Some(found.matches.into_iter().map(|(line, text)| FoundLine { line, text }).collect());
    (details.total_matches, details.next_offset) = (Some(found.total_matches), found.next_offset);
    details.dropped_chars = Some(found.dropped_chars);
}
