//! The last step of a request. Output is cut and searched here, beside it, so a flood never crosses a link.

use meanwhile_proc::TreeView;
use meanwhile_term::{Bookmark, Excerpt, Focus, Query, Span};
use tokio::time::Instant;

use super::act::PATTERN_PATIENCE;
use super::display::Display;
use super::state::State;
use super::wait::Waiter;
use super::{Session, work_on};
use crate::answer::{Answer, Content, View, Woke};
use crate::request::{Form, Matched, Read, Seen};
use crate::threads::compute;

/// What is shown of a command that still runs.
const OUTCOME_TAIL_CHARS: usize = 2000;

/// What a wait that ran out shows, so that waiting again and again stays cheap for a model.
const GLIMPSE_CHARS: usize = 500;

/// Ranking the lines of more text than this takes over half a millisecond.
const QUICK_RANK_CHARS: usize = 20_000;

/// The limits of a request on its output.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub max_chars: usize,
    pub max_failure_chars: Option<usize>,
}

impl Session {
    pub(super) async fn wait_and_read(&self, mut waiter: Option<Waiter>, read: Read, seen: Seen, room: Room) -> Answer {
        let is_for_output = waiter.as_ref().is_some_and(Waiter::is_for_output);
        let woke = match &mut waiter {
            Some(waiter) => Some(waiter.wait(self).await),
            None => None,
        };
        let matched = waiter.filter(|_| matches!(woke, Some(Woke::Pattern(_)))).and_then(Waiter::into_matched);
        let shows_input =
            matches!(read, Read::Pending | Read::Unread | Read::Page { .. } | Read::Search(_) | Read::Screen);
        // Any other wait has only just looked at the processes.
        if shows_input && (is_for_output || matches!(woke, None | Some(Woke::Timeout(_) | Woke::Quiet))) {
            self.freshen().await;
        }
        let ran_out = matches!(woke, Some(Woke::Timeout(_)));
        // A poll is not held up by a look at the processes.
        let is_yield = ran_out && !is_for_output && !matches!(read, Read::Start | Read::Nothing | Read::View(_));
        let held_by = if is_yield { self.look(TreeView::holder).await.flatten() } else { None };
        let ports = match (&read, &woke) {
            (Read::Ports, _) => self.ports().await,
            (Read::Outcome, Some(Woke::Listening(ports))) => ports.clone(),
            (Read::Outcome, Some(Woke::Timeout(_) | Woke::Quiet | Woke::Input)) => self.ports().await,
            // A pattern is answered within a millisecond, and only a command with no timeout is likely to be a server.
            (Read::Outcome, Some(Woke::Pattern(_))) if self.lock().await.timeout_at.is_none() => self.ports().await,
            _ => Vec::new(),
        };
        let mut answer = match read {
            Read::Search(query) => self.search(query, room.max_chars).await,
            Read::Processes => self.processes().await,
            Read::Nothing | Read::Ports => Answer { snapshot: self.lock().await.snapshot(), ..Answer::default() },
            read => {
                let state = self.lock().await;
                let is_slow = state.is_slow_to_answer(&read, &seen.output, room.max_chars, ran_out);
                work_on(state, is_slow, move |state| state.read(read, &seen, room, ran_out)).await.1
            }
        };
        answer.snapshot.held_by = held_by;
        answer.snapshot.ports = ports;
        // A result that polls moves the reader past the match in any case.
        let result_end = answer.shown.as_ref().map(|shown| shown.end().clone()).unwrap_or_default();
        Answer { woke, matched: matched.map(|matched| Box::new(Matched { result_end, ..matched })), ..answer }
    }

    async fn ports(&self) -> Vec<u16> {
        self.list(TreeView::ports).await.unwrap_or_default()
    }

    /// Searches a copy, so that the session goes on meanwhile.
    async fn search(&self, query: Query, max_chars: usize) -> Answer {
        let searching = self.searching.clone().lock_owned().await;
        let record = self.record().await;
        compute(true, move || {
            let deadline = Instant::now() + PATTERN_PATIENCE;
            let found = record.transcript.search(&query, max_chars, || Instant::now() < deadline);
            drop(searching);
            Answer { snapshot: record.snapshot, content: Content::Search(found), ..Answer::default() }
        })
        .await
    }

    async fn processes(&self) -> Answer {
        let (mut processes, ports) = tokio::join!(self.list(TreeView::processes), self.list(TreeView::ports));
        self.mask_commands(processes.iter_mut().flatten().map(|process| &mut process.command).collect()).await;
        let content = Content::Processes { processes, ports };
        Answer { snapshot: self.lock().await.snapshot(), content, ..Answer::default() }
    }
}

impl State {
    /// Whether ranking all its lines may take long.
    pub fn is_slow_to_rank(&self) -> bool {
        self.transcript.retained_chars() > QUICK_RANK_CHARS
    }

    /// A cut or a page passes over all the text that it chooses from, however little it shows.
    fn is_slow_to_answer(&self, read: &Read, since: &Bookmark, max_chars: usize, ran_out: bool) -> bool {
        let all = self.transcript.retained_chars();
        let chars = match read {
            Read::Unread if !ran_out => self.transcript.unread_chars(since).min(all),
            Read::Outcome | Read::Start if self.life.has_ended() => all,
            Read::Page { .. } | Read::View(Form::Window(Focus::Line(_))) => return self.is_slow_to_read(usize::MAX),
            _ => return self.is_slow_to_read(max_chars),
        };
        self.is_slow_to_read(chars) || (self.life.has_failed() && chars > max_chars.max(QUICK_RANK_CHARS))
    }

    fn read(&self, read: Read, seen: &Seen, Room { max_chars, max_failure_chars }: Room, ran_out: bool) -> Answer {
        let Self { transcript, display, .. } = self;
        let since = &seen.output;
        let failure_max = self.life.has_failed().then_some(max_failure_chars.unwrap_or(max_chars));
        let cut = |since: &Bookmark| transcript.since(since, max_chars, failure_max);
        if let (Read::Start, Some(snapshot)) = (&read, &self.at_start) {
            return Answer {
                snapshot: (**snapshot).clone(),
                content: Content::Tail(String::new()),
                ..Answer::default()
            };
        }
        let mut unshown = None;
        let mut shown = None;
        let (content, screen) = match read {
            Read::Unread if ran_out => {
                let chars = GLIMPSE_CHARS.min(max_chars);
                let (text, now_shown) = transcript.unshown_tail(since, &seen.shown, chars);
                unshown = Some(Excerpt { text, ..Excerpt::default() });
                shown = Some(now_shown);
                (Content::Glimpse(transcript.unread_tail(since, chars)), display.full_screen())
            }
            Read::Pending | Read::Unread => {
                let excerpt = if matches!(read, Read::Pending) {
                    transcript.unread(since, max_chars)
                } else {
                    unshown = transcript.unshown(since, &seen.shown, max_chars, failure_max);
                    cut(since)
                };
                (Content::Unread { excerpt, next: transcript.end(), paints: display.paints() }, display.full_screen())
            }
            Read::Outcome | Read::Start if self.life.has_ended() => {
                shown = Some(transcript.all_shown());
                (Content::Whole(cut(&Bookmark::default())), None)
            }
            Read::Outcome | Read::Start => {
                let (tail, now_shown) = transcript.unshown_tail(since, &seen.shown, OUTCOME_TAIL_CHARS.min(max_chars));
                shown = Some(now_shown);
                (Content::Tail(tail), display.full_screen())
            }
            Read::Page { offset, limit } => (Content::Page(transcript.page(offset, limit, max_chars)), None),
            Read::Screen => (Content::Screen, display.screen()),
            Read::FullScreen => (Content::Nothing, display.full_screen()),
            Read::View(form) => (Content::View(Box::new(self.frame(form))), None),
            Read::Nothing | Read::Search(_) | Read::Processes | Read::Ports => (Content::Nothing, None),
        };
        Answer { snapshot: self.snapshot(), content, unshown, shown, screen, ..Answer::default() }
    }

    fn frame(&self, form: Form) -> View {
        let view = View { revision: self.revision, errors: self.error_lines.clone(), ..View::default() };
        match form {
            Form::Spans => draw(view, &self.display),
            Form::Window(focus) => View { window: Some(self.transcript.window(focus)), ..view },
            Form::Text { mut bookmark, unfinished } => {
                let has_more = self.transcript.is_far_ahead_of(&bookmark);
                let dropped_chars = Some(self.transcript.gap_ahead_of(&bookmark)).filter(|chars| *chars > 0);
                let text = self.transcript.follow(&mut bookmark, unfinished || self.life.is_finished());
                View { text, bookmark, has_more, dropped_chars, ..view }
            }
        }
    }
}

fn draw(view: View, display: &Display) -> View {
    let Some(screen) = display.screen() else { return view };
    let view = View { cols: screen.cols, rows: screen.rows, cursor: Some(screen.cursor), ..view };
    match display.terminal() {
        Some(terminal) => View { spans: terminal.spans(), modes: terminal.modes(), ..view },
        None if !display.kept_spans().is_empty() => View { spans: display.kept_spans().to_vec(), ..view },
        None => View { spans: screen.lines.into_iter().map(|text| vec![Span::plain(text)]).collect(), ..view },
    }
}
