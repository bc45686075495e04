//! Results about many sessions: `list`, and `wait` with no session.

use meanwhile_proc::evidence::Reading;

use meanwhile_session::SessionId;

use super::Voice;
use super::event::ended_line;
use super::fields::{details, row};
use super::session::named;
use crate::details::{Cleanup, Details, ExitReason, WokeOn};
use crate::profile::Summary;
use crate::reply::Reply;
use crate::words::{count, id_list, label, span, table};

/// The result for these rows, newest first, which are the first of `total`. The text has as many as fit in `max_chars`.
pub fn listing(voice: Voice, sessions: Vec<Details>, total: usize, max_chars: usize) -> Reply {
    let row = |session: &Details| {
        [
            session.session_id.clone().unwrap_or_default(),
            label(session.agent.as_deref().unwrap_or_default(), 60),
            standing(session),
            span(session.runtime_ms.unwrap_or_default()),
            session.node.clone().unwrap_or_default(),
            session.name.clone().unwrap_or_default(),
        ]
    };
    let text = table(&sessions.iter().map(row).collect::<Vec<_>>());
    let mut room = Some(max_chars.saturating_add(1));
    let fits = |line: &&str| {
        room = room.and_then(|room| room.checked_sub(line.chars().count() + 1));
        room.is_some()
    };
    let lines: Vec<_> = text.lines().take_while(fits).collect();
    let body = if total == 0 { "No sessions.".into() } else { lines.join("\n") };
    let total_sessions = (total > lines.len()).then_some(total);
    let mut reply = Reply::saying(body, Details { sessions: Some(sessions), total_sessions, ..Details::default() });
    if total > lines.len() {
        let older = count((total - lines.len()) as u64, "older session");
        let limits = voice.pick("limit or maxChars", "--limit or --max-chars");
        reply.notes.push(format!("Not shown: {older}, of {total} in all. A larger {limits} shows more."));
    }
    reply
}

/// The result of a wait for any session. An end that comes with `true` has an event, which says it in words.
/// `left` has all the live sessions, if nothing runs in them but what their commands left behind.
pub fn waited_for_any(
    woke_on: WokeOn,
    endings: &[(Summary, bool)],
    blocked: &[SessionId],
    live: usize,
    left: &[Summary],
) -> Reply {
    let lines: Vec<_> =
        endings.iter().filter(|(_, has_event)| !has_event).map(|(session, _)| ended_line(session)).collect();
    let rows: Vec<_> = endings.iter().map(|(it, _)| row(it, details(&it.profile, &it.snapshot))).collect();
    let sessions = (!rows.is_empty()).then_some(rows);
    let mut reply = Reply::saying(lines.join("\n"), Details { sessions, woke_on: Some(woke_on), ..Details::default() });
    if woke_on == WokeOn::Timeout {
        reply.notes.push("The wait ran out.".into());
        reply.notes.extend((!blocked.is_empty()).then(|| format!("Waiting for input: {}.", id_list(blocked))));
    }
    reply.notes.push(if live == 0 {
        "Nothing is running.".into()
    } else if !left.is_empty() {
        leftovers_note(left)
    } else {
        format!("{} still live.", count(live as u64, "session"))
    });
    reply
}

fn leftovers_note(sessions: &[Summary]) -> String {
    const NAMED_SESSIONS: usize = 10;
    let name = |Summary { profile, snapshot }: &Summary| match details(profile, snapshot).leftovers {
        Some(processes) => format!("{} in session {}", named(&processes), profile.id),
        None => format!("session {}", profile.id),
    };
    let mut names: Vec<_> = sessions.iter().take(NAMED_SESSIONS).map(name).collect();
    if sessions.len() > NAMED_SESSIONS {
        names.push(format!("and {}", count((sessions.len() - NAMED_SESSIONS) as u64, "more session")));
    }
    format!(
        "Nothing is running but what commands left behind: {}. Name a session to wait for it or kill it.",
        names.join("; ")
    )
}

fn standing(session: &Details) -> String {
    let how = match session.exit_reason {
        Some(ExitReason::Exit) => session.exit_code.map(|code| format!("exit {code}")),
        Some(ExitReason::Signal) => session.exit_signal.clone(),
        Some(ExitReason::OverallTimeout) => Some("timed out".into()),
        Some(ExitReason::Lost) => Some("lost".into()),
        Some(ExitReason::ManualCancel) | None => None,
    };
    let flags = [
        (session.pending.is_some(), "not started"),
        (session.unreachable == Some(true), "unreachable"),
        (session.input == Some(Reading::Blocked), "needs input"),
        (session.input != Some(Reading::Blocked) && session.waiting_for_input == Some(true), "may need input"),
        (session.cleanup == Some(Cleanup::Pending), "leftovers running"),
        (session.cleanup == Some(Cleanup::Uncertain), "cleanup uncertain"),
    ];
    let flags = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag));
    [session.status.as_str()].into_iter().chain(how.as_deref()).chain(flags).collect::<Vec<_>>().join(", ")
}
