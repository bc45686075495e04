//! Passes a foreground command's output on as it comes, for a person at the command line.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_session::{Answer, Content, Form, Goal, Read, Request, SessionId, View, Waiting};
use meanwhile_term::{Bookmark, Excerpt};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{LiveOutput, Piece};
use crate::sessions::Sessions;

/// Between looks. Most commands end within the first, and need none.
const PAUSE: Duration = Duration::from_millis(10);

const LOOK_PATIENCE: Duration = Duration::from_secs(20);

/// After this a command runs free of a reader who is still behind.
const PACE_PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// More than this is passed on in pieces.
const ANSWER_CHARS: usize = 200_000;

pub(super) struct Live<'a> {
    sessions: &'a Arc<Sessions>,
    id: &'a SessionId,
    output: Option<&'a LiveOutput>,
    /// How far the output has been passed on, once any has.
    passed: Option<Bookmark>,
    /// The gaps in what has been passed on.
    dropped_chars: u64,
    /// Keeps the command from outrunning the reader, also between looks.
    pacing: Option<AbortOnDropHandle<()>>,
}

impl<'a> Live<'a> {
    pub fn new(sessions: &'a Arc<Sessions>, id: &'a SessionId, output: Option<&'a LiveOutput>) -> Self {
        Self { sessions, id, output, passed: None, dropped_chars: 0, pacing: None }
    }

    /// Passes output on until the call ends.
    pub async fn during<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = std::pin::pin!(call);
        tokio::select! {
            biased;
            outcome = &mut call => outcome,
            _ = self.pass_on() => call.await,
        }
    }

    /// The most output that the command's own answer has to bring.
    pub fn answer_chars(&self, wanted: usize) -> usize {
        if self.output.is_some() { wanted.min(ANSWER_CHARS) } else { wanted }
    }

    /// Passes on all but the last piece, and gives that in place of the answer's own output, with the size of all gaps.
    /// If nothing had been passed on, and the answer has everything, there is no need.
    pub async fn rest(mut self, answer: &mut Answer) -> Option<Box<View>> {
        let output = self.output?;
        let is_cut = matches!(&answer.content, Content::Whole(all) if all.omitted_chars > 0);
        if self.passed.is_none() && !is_cut {
            return None;
        }
        if let Content::Whole(all) = &mut answer.content {
            *all = Excerpt::default();
        }
        // A command that floods would never be caught up with.
        let mut left = answer.snapshot.retained_chars;
        loop {
            let mut view = self.look(None, true).await.unwrap_or_default();
            self.dropped_chars = self.dropped_chars.saturating_add(view.dropped_chars.unwrap_or(0));
            if !view.has_more || left == 0 {
                view.dropped_chars = Some(self.dropped_chars).filter(|chars| *chars > 0);
                return Some(view);
            }
            left = left.saturating_sub(view.text.chars().count());
            output.pieces.send(Piece::Output(view.text)).await.ok()?;
            self.passed = Some(view.bookmark);
        }
    }

    async fn pass_on(&mut self) -> Option<()> {
        let output = self.output?;
        self.pacing = self.sets_pace().then(|| self.start_pacing());
        let mut seen = None;
        let mut is_behind = false;
        loop {
            if !is_behind {
                sleep(PAUSE).await;
            }
            let wait = Waiting { goal: Goal::Change(seen), patience: LOOK_PATIENCE };
            let view = self.look(Some(wait), output.unfinished).await;
            is_behind = view.as_ref().is_some_and(|view| view.has_more);
            let Some(view) = view else { continue };
            seen = Some(view.revision).filter(|_| !is_behind);
            if !view.text.is_empty() {
                output.pieces.send(Piece::Output(view.text)).await.ok()?;
                self.passed = Some(view.bookmark);
                self.dropped_chars = self.dropped_chars.saturating_add(view.dropped_chars.unwrap_or(0));
            }
        }
    }

    /// A file or a program must get all of the output. A person at a terminal would rather skip ahead.
    fn sets_pace(&self) -> bool {
        self.output.is_some_and(|output| !output.unfinished)
    }

    fn start_pacing(&self) -> AbortOnDropHandle<()> {
        let sessions = self.sessions.clone();
        let id = self.id.clone();
        let wait = Some(Waiting { goal: Goal::Cleanup, patience: PACE_PATIENCE });
        let request = Request { wait, sets_pace: true, ..Request::default() };
        AbortOnDropHandle::new(tokio::spawn(async move { drop(sessions.hosts.ask(&id, request, PACE_PATIENCE).await) }))
    }

    async fn look(&self, wait: Option<Waiting>, unfinished: bool) -> Option<Box<View>> {
        let read = Read::View(Form::Text { bookmark: self.passed.clone().unwrap_or_default(), unfinished });
        let request = Request { wait, read, sets_pace: self.sets_pace(), ..Request::default() };
        match self.sessions.hosts.ask(self.id, request, Duration::ZERO).await.ok()?.content {
            Content::View(view) => Some(view),
            _ => None,
        }
    }
}
