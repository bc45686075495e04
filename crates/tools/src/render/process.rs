//! The results of `process`.

use meanwhile_proc::evidence::Process;
use meanwhile_session::{Answer, Content, Error, Sent, Snapshot};
use meanwhile_term::{Excerpt, Page, Search};

use super::Voice;
use super::error::error;
use super::fields::details;
use super::forward::pick_port;
use super::output::{PORTS_UNKNOWN, named_ports, show_output, show_screen, show_way_to_log, show_woke};
use super::session::{report, report_news};
use crate::details::{Cleanup, Details, FoundLine, Status};
use crate::profile::Profile;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::request::{Action, ProcessRequest};
use crate::words::{count, label, span, table};

/// The text of a fork storm's processes would fill a model's context. The details have them all.
const SHOWN_PROCESSES: usize = 100;

/// The result of a call that the session answered.
pub fn process(voice: Voice, profile: &Profile, call: &ProcessRequest, answer: Answer) -> Result<Reply, Refusal> {
    let Answer { snapshot, sent, woke, mut content, unshown, screen, .. } = answer;
    if let Content::Processes { processes: Some(processes), .. } = &mut content {
        for process in processes {
            if let Some(shell) = meanwhile_session::before_hidden_text(&process.command) {
                process.command = label(&format!("{shell}{}", profile.command), 200);
            }
        }
    }
    let id = &profile.id;
    let done = |what: String| Reply::saying(what, details(profile, &snapshot));
    let mut reply = match &call.action {
        Action::Screen if screen.is_none() => return Err(error(voice, id, Error::NoTerminal)),
        Action::Forward(wanted) => {
            let ports = if let Content::Processes { ports, .. } = &content { ports.as_deref() } else { None };
            return pick_port(voice, profile, &snapshot, *wanted, ports);
        }
        Action::Send(_, None) => {
            // A result that reports an end stands in for its event, so it has to say so in its text too.
            let mut reply =
                if snapshot.life.has_ended() { report_news(voice, profile, &snapshot) } else { done(String::new()) };
            let said = sent.as_ref().map(|sent| sent_note(sent, &snapshot)).unwrap_or_default();
            if screen.is_some() {
                reply.notes.insert(0, said)
            } else {
                reply.body = said
            }
            reply
        }
        Action::Kill => killed(report(voice, profile, &snapshot), profile),
        Action::Signal(signal) => done(format!("Sent {signal} to the processes of session {id}.")),
        Action::Resize(..) => {
            let (cols, rows) = snapshot.size.unwrap_or_default();
            let mut reply = done(format!("The terminal is now {cols}x{rows}."));
            reply.details.cols = Some(cols);
            reply.details.rows = Some(rows);
            reply
        }
        Action::Watch(_) => {
            let mut reply = done("Watching. The first match will be an event.".into());
            let blind = "a watch does not see what a full-screen program draws; wait does";
            reply.details.warnings.extend(snapshot.is_full_screen.then(|| blind.into()));
            reply
        }
        _ => report(voice, profile, &snapshot),
    };
    let is_text_whole = unshown.as_ref().is_some_and(|unshown| unshown.omitted_chars == 0);
    show_content(&mut reply, voice, &snapshot, content, unshown.map(|unshown| unshown.text));
    if !matches!(call.action, Action::Log(_)) && !is_text_whole {
        show_way_to_log(&mut reply, voice, id, &snapshot);
    }
    if let Some(screen) = screen {
        show_screen(&mut reply, screen, call.max_chars);
    }
    if let (Some(woke), Action::Wait(wait) | Action::Send(_, Some(wait))) = (woke, &call.action) {
        show_woke(&mut reply, woke, Some(&wait.condition));
    }
    if let Some(sent) = sent {
        let details = &mut reply.details;
        details.bytes_written = Some(sent.written);
        details.bytes_queued = Some(snapshot.queued_bytes);
        details.warnings.extend(sent.warnings);
        let unasked = "the program has not turned bracketed paste on, so it may take the markers for text; \
            bracketed: false leaves them out";
        details.warnings.extend(sent.unasked_brackets.then(|| unasked.into()));
    }
    Ok(reply)
}

/// The result of `clear`.
pub fn cleared(profile: &Profile) -> Reply {
    gone(profile, format!("Cleared session {}.", profile.id), None)
}

/// The result of `remove`. `cleanup` is absent if it had finished.
pub fn removed(profile: &Profile, cleanup: Option<Cleanup>) -> Reply {
    let stopping = if cleanup == Some(Cleanup::Pending) { " It is being stopped." } else { "" };
    gone(profile, format!("Removed session {}.{stopping}", profile.id), cleanup)
}

fn gone(profile: &Profile, text: String, cleanup: Option<Cleanup>) -> Reply {
    let session_id = Some(profile.id.to_string());
    let name = Some(profile.name.clone());
    Reply::saying(text, Details { session_id, name, cleanup, ..Details::default() })
}

fn killed(mut reply: Reply, profile: &Profile) -> Reply {
    if reply.details.cleanup == Some(Cleanup::Confirmed) {
        reply.body = format!("Stopped session {}. None of its processes is left.", profile.id);
        if reply.details.status == Status::Killed {
            reply.notes.clear();
        }
    }
    reply
}

fn sent_note(sent: &Sent, snapshot: &Snapshot) -> String {
    let mut said = Vec::new();
    if sent.bytes > 0 || sent.eof {
        let then = if sent.eof { ", then the end of input" } else { "" };
        said.push(format!("Sent {}{then}.", count(sent.bytes as u64, "byte")));
    }
    said.extend(sent.interrupted.then(|| "Sent SIGINT.".into()));
    if snapshot.queued_bytes > 0 {
        said.push(format!("{} wait for the program to read them.", count(snapshot.queued_bytes as u64, "queued byte")));
    }
    said.join(" ")
}

/// The fields get all of the content, and the text only what is `unshown` of it.
fn show_content(reply: &mut Reply, voice: Voice, snapshot: &Snapshot, content: Content, unshown: Option<String>) {
    let note_news = |reply: &mut Reply, otherwise: Option<&str>| {
        let note = if reply.body.is_empty() { Some("No new output.") } else { otherwise };
        reply.notes.splice(..0, note.filter(|_| !snapshot.is_full_screen).map(String::from));
    };
    match content {
        Content::Nothing | Content::Screen => {}
        Content::Unread { excerpt, .. } | Content::Whole(excerpt) => {
            show_output(reply, snapshot, excerpt);
            if let Some(unshown) = unshown {
                reply.body = unshown;
            }
            note_news(reply, None);
        }
        Content::Glimpse(text) | Content::Tail(text) => {
            reply.details.output = Some(text.clone());
            reply.details.tail = Some(text.clone());
            reply.body = unshown.unwrap_or(text);
            note_news(reply, Some("This is the end of its output so far; poll gives all that is unread."));
        }
        Content::Page(page) => {
            show_page(reply, voice, snapshot, page);
            end_log(reply, voice, snapshot);
        }
        Content::Search(found) => {
            show_search(reply, snapshot, found);
            end_log(reply, voice, snapshot);
        }
        Content::Processes { processes, ports } => show_processes(reply, processes, ports),
        Content::View(view) => reply.details.view = Some(view),
    }
}

fn show_page(reply: &mut Reply, voice: Voice, snapshot: &Snapshot, Page { excerpt, lines, next_offset }: Page) {
    let total = snapshot.total_lines;
    let kept = if excerpt.dropped_chars > 0 { ", except those dropped" } else { "" };
    let shown = format!("Lines {} to {} of {total}, from 0{kept}.", lines.start, lines.end.saturating_sub(1));
    show_output(reply, snapshot, excerpt);
    reply.details.next_offset = next_offset;
    let hint = match next_offset {
        _ if total == 0 => "No output.".into(),
        _ if lines.is_empty() => format!("No lines there: the log has {}, numbered from 0.", count(total, "line")),
        Some(next) => format!("{shown} The next page is offset {next}."),
        None if lines.start > 0 => {
            format!("{shown} Give {} for others.", voice.pick("offset and limit", "--offset and --limit"))
        }
        None => return,
    };
    reply.notes.insert(0, hint);
}

fn show_search(reply: &mut Reply, snapshot: &Snapshot, found: Search) {
    let mut note = match (found.total_matches, found.counted_all) {
        (0, true) => "No line matches.".into(),
        (matches, true) => format!("{}; lines are numbered from 0.", count(matches, "match")),
        (matches, false) => format!("{} so far; lines are numbered from 0.", count(matches, "match")),
    };
    note.extend(found.next_offset.map(|next| format!(" More from offset {next}.")));
    note.extend(found.stopped_at.map(|line| {
        format!(
            " The search ran out of time at line {line}, and looked no further. Give a simpler pattern, without \\b or \
             large counts, or go on from offset {line}, or {} if that line is the slow one.",
            line.saturating_add(1)
        )
    }));
    if found.dropped_chars > 0 {
        note += &format!(" {} characters were dropped, and so not searched.", found.dropped_chars);
    }
    show_output(reply, snapshot, Excerpt { text: found.text, omitted_chars: 0, dropped_chars: found.dropped_chars });
    reply.notes.insert(0, note);
    let details = &mut reply.details;
    details.matches = Some(found.matches.into_iter().map(|(line, text)| FoundLine { line, text }).collect());
    details.total_matches = Some(found.total_matches);
    details.next_offset = found.next_offset;
    details.stopped_at = found.stopped_at;
    details.dropped_chars = Some(found.dropped_chars);
}

fn end_log(reply: &mut Reply, voice: Voice, snapshot: &Snapshot) {
    reply.details.total_lines = Some(snapshot.total_lines);
    if snapshot.is_full_screen {
        let id = reply.details.session_id.as_deref().unwrap_or_default();
        let way = voice.pick("the action screen".into(), format!("`meanwhile screen {id}`"));
        reply.notes.push(format!("A full-screen program is running; {way} shows it."));
    } else if !snapshot.life.has_ended() && snapshot.prompt.is_none() {
        reply.notes.push(if snapshot.stdin_is_open { "Its stdin is open." } else { "Its stdin is closed." }.into());
    }
}

fn show_processes(reply: &mut Reply, processes: Option<Vec<Process>>, ports: Option<Vec<u16>>) {
    let row = |process: &Process| {
        [
            process.pid.to_string(),
            process.parent.to_string(),
            process.state.clone(),
            span(process.cpu_ms),
            format!("{:.1}M", process.rss_bytes as f64 / f64::from(1 << 20)),
            label(&process.command, 200),
        ]
    };
    let heading = ["PID", "PARENT", "STATE", "CPU", "MEMORY", "COMMAND"].map(String::from);
    let listed = processes.as_deref().unwrap_or_default();
    let rows: Vec<_> = [heading].into_iter().chain(listed.iter().take(SHOWN_PROCESSES).map(row)).collect();
    reply.body = match processes.as_deref() {
        None => "Its processes cannot be listed: the system did not answer, or has no ps that works.".into(),
        Some([]) => "No processes.".into(),
        Some(_) => table(&rows),
    };
    if listed.len() > SHOWN_PROCESSES {
        reply.notes.push(format!("And {} more processes.", listed.len() - SHOWN_PROCESSES));
    }
    match ports.as_deref() {
        None => reply.notes.push(PORTS_UNKNOWN.into()),
        Some([]) => {}
        Some(ports) => reply.notes.push(format!("Listening on {}.", named_ports(ports))),
    }
    reply.details.processes = processes;
    reply.details.ports = ports;
}
