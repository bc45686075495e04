//! What a request gets back.

use meanwhile_proc::evidence::Process;
use meanwhile_term::{Bookmark, Cursor, ErrorLine, Excerpt, Page, Row, Screen, Search, Shown, Span, Window};
use serde::{Deserialize, Serialize};

use crate::request::{Goal, Matched, Request, Seen};
use crate::snapshot::Snapshot;

/// How each step of a request went, and how the session stood at the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub snapshot: Snapshot,
    pub sent: Option<Sent>,
    pub woke: Option<Woke>,
    pub content: Content,
    /// The content's output without what earlier results showed, if that is less.
    pub unshown: Option<Excerpt>,
    /// What the reader will have been shown, if this shows output without polling it.
    pub shown: Option<Shown>,
    /// The match that ended the wait.
    pub matched: Option<Box<Matched>>,
    /// The screen that was asked for, or that stands in for output while a full-screen program runs.
    pub screen: Option<Screen>,
}

/// What became of input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sent {
    /// How many bytes it came to.
    pub bytes: usize,
    /// How many of those were delivered at once. The rest are queued.
    pub written: usize,
    pub eof: bool,
    /// Whether Ctrl-C was sent as SIGINT, for want of a terminal.
    pub interrupted: bool,
    /// Whether a paste was bracketed for a program that has not asked for that.
    pub unasked_brackets: bool,
    /// What was wrong with the keys.
    pub warnings: Vec<String>,
}

/// Why a wait ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Woke {
    Output,
    Exit,
    Input,
    Quiet,
    Listening(Vec<u16>),
    Pattern(String),
    /// Time ran out. A wait for one port has found these others, or `None` if it could not tell.
    Timeout(Option<Vec<u16>>),
}

/// What was read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Content {
    #[default]
    Nothing,
    /// All that was unseen, and where a reader who has had it goes on.
    Unread {
        excerpt: Excerpt,
        next: Bookmark,
        paints: u64,
    },
    /// The end of what is unseen.
    Glimpse(String),
    Whole(Excerpt),
    Tail(String),
    Page(Page),
    Search(Search),
    Screen,
    /// Each is `None` if it could not be told.
    Processes {
        processes: Option<Vec<Process>>,
        ports: Option<Vec<u16>>,
    },
    View(Box<View>),
}

/// One frame.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// It differs whenever there is something new to see.
    pub revision: u64,
    /// The terminal's size, or 0 without one.
    pub cols: u16,
    pub rows: u16,
    pub cursor: Option<Cursor>,
    /// The terminal's private modes that are on, among those that change what keys send or how the cursor looks.
    pub modes: Vec<u16>,
    pub spans: Vec<Vec<Span>>,
    pub text: String,
    /// The size of the gap that `text` marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_chars: Option<u64>,
    /// Where `text` ends.
    pub bookmark: Bookmark,
    /// Whether more text is there already, for the next frame.
    pub has_more: bool,
    pub window: Option<Window>,
    /// The lines that are likeliest to say why it failed.
    pub errors: Vec<ErrorLine>,
}

impl Answer {
    /// Whether it shows the session to its reader: a result of an act alone says only what was done.
    pub fn is_a_look(&self) -> bool {
        !matches!(self.content, Content::Nothing | Content::View(_))
    }

    /// Moves a reader on past what this answer shows.
    pub fn mark(&self, seen: &mut Seen) {
        if let Some(number) = self.snapshot.blocked_at().filter(|_| self.is_a_look()) {
            seen.prompt = seen.prompt.max(number);
        }
        let shows_end = self.shown.is_some() || matches!(self.content, Content::Unread { .. });
        let shows_question = shows_end || (self.is_a_look() && self.snapshot.prompt.is_some());
        if shows_question && self.snapshot.question.is_some() {
            seen.question.clone_from(&self.snapshot.question);
        }
        if let Some(shown) = &self.shown {
            seen.shown.clone_from(shown);
        }
        if let Some(matched) = &self.matched {
            seen.matched = Some((**matched).clone());
        }
        if let Content::Unread { next, paints, .. } = &self.content {
            seen.output.clone_from(next);
            seen.shown = Shown::default();
            seen.paints = *paints;
        }
    }

    /// Whether what its reader would keep of it is of a size that a session could have made.
    pub fn is_sound(&self) -> bool {
        !matches!(&self.content, Content::Unread { next, .. } if !next.is_sound())
            && self.shown.as_ref().is_none_or(Shown::is_sound)
            && self.matched.as_deref().is_none_or(Matched::is_sound)
    }

    /// As [`mark`](Self::mark), unless the reader has moved on since it `asked`, so that this answer would repeat output.
    /// Then it returns the request to make in its place.
    pub fn settle(&self, asked: &Request, seen: &mut Seen) -> Option<Request> {
        if !matches!(self.content, Content::Unread { .. }) || asked.seen.output == seen.output {
            self.mark(seen);
            return None;
        }
        // A poll that was woken by another's output waits on. Any other wait has had what it was for.
        let wait =
            asked.wait.clone().filter(|wait| matches!(wait.goal, Goal::Output) && self.woke == Some(Woke::Output));
        Some(Request { seen: seen.clone(), wait, ..asked.without_act() })
    }

    /// The answer to such a second request, with what the first one did.
    pub fn after(self, first: Self) -> Self {
        Self { sent: first.sent, woke: self.woke.or(first.woke), matched: self.matched.or(first.matched), ..self }
    }

    /// About how much text it holds.
    pub fn bytes(&self) -> usize {
        let content = match &self.content {
            Content::Unread { excerpt, .. } | Content::Whole(excerpt) | Content::Page(Page { excerpt, .. }) => {
                excerpt.text.len()
            }
            Content::Search(search) => search.text.len(),
            Content::View(view) => {
                let rows = view.window.iter().flat_map(|window| &window.rows);
                view.text.len()
                    + rows.map(|row| size_of::<Row>() + row.text.len()).sum::<usize>()
                    + view.spans.iter().flatten().map(|span| size_of::<Span>() + span.text.len()).sum::<usize>()
            }
            Content::Processes { processes, .. } => {
                processes.iter().flatten().map(|it| size_of::<Process>() + it.command.len()).sum()
            }
            Content::Nothing | Content::Glimpse(_) | Content::Tail(_) | Content::Screen => 0,
        };
        content + self.screen.iter().flat_map(|screen| &screen.lines).map(String::len).sum::<usize>()
    }
}
