//! What can be asked of a session. The three steps of a request travel together, so a call costs one round trip.

use std::time::Duration;

use meanwhile_proc::Signal;
use meanwhile_term::{Bookmark, Focus, Pattern, Query, Shown};
use serde::{Deserialize, Serialize};

use crate::snapshot::Question;

/// An act, a wait and a read, in that order. Only the act changes anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub seen: Seen,
    pub act: Option<Act>,
    /// The prompt that the act's input answers. If that has gone, nothing is sent.
    pub prompt_id: Option<String>,
    pub wait: Option<Waiting>,
    pub read: Read,
    /// The most output that the read gives.
    pub max_chars: usize,
    /// A lower limit, for when a failed command's output does not fit in that.
    pub max_failure_chars: Option<usize>,
    /// While such a request is open, the command is kept from getting far ahead of the text that one last asked for.
    pub sets_pace: bool,
}

/// What a reader has had of a session, and so what is new to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// How far it has polled.
    pub output: Bookmark,
    /// What results have shown it beyond that.
    pub shown: Shown,
    /// The last match that ended a wait of its own.
    pub matched: Option<Matched>,
    /// The last question that it was shown.
    pub question: Option<Question>,
    /// The number of the last prompt that it was shown.
    pub prompt: u64,
    /// How often the screen had been drawn on when it last saw that.
    pub paints: u64,
}

/// What a pattern has matched, and none may match again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    pub pattern: String,
    /// Where the match ends. Another pattern goes on from here.
    pub end: Bookmark,
    /// Where the result that told of it ends. The same pattern goes on from here, since one run can match it twice.
    pub result_end: Bookmark,
    /// The rows of a full screen that held it, by their numbers.
    pub rows: Vec<(usize, String)>,
}

/// Something that is done to a live session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Act {
    Send(Input),
    /// Stops the whole tree.
    Stop,
    Signal(Signal),
    /// Sets the columns, the rows or both.
    Resize(Option<u16>, Option<u16>),
    /// Asks for a notice when this first matches unseen output.
    Watch(Pattern),
}

/// What is sent to a session. The fields are the tool's arguments of the same names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// Text as it is, and perhaps the end of input.
    Write { data: String, eof: bool },
    /// Text, then bytes, then named keys.
    Keys { literal: String, hex: Vec<String>, keys: Vec<String> },
    /// Text, then Enter.
    Submit(String),
    /// Text, perhaps marked as a paste.
    Paste { text: String, bracketed: bool },
    /// What a person typed, who is already watching the screen.
    #[doc(hidden)]
    Typed(Vec<u8>),
}

/// What to wait for, and how long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub goal: Goal,
    pub patience: Duration,
}

/// What a wait is for. Most also end on the exit, and on a prompt that the reader has not seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Goal {
    /// Anything unseen. A prompt alone does not end this one.
    Output,
    Exit,
    /// The same for a command that would be stopped at a prompt, where the look of a question is too little to go by.
    ExitUnlessBlocked,
    Input,
    /// What looks like a prompt, though the program also waits for other things.
    LikelyPrompt,
    Quiet(Duration),
    Listening(Option<u16>),
    /// After input, only what follows it counts.
    Pattern(Pattern),
    /// A full-screen program has had a moment to react. Without one, it ends at once.
    Repaint,
    /// It is known whether all its processes are gone, and nothing less.
    Cleanup,
    /// Its revision is not this one, or none of its processes is left, and nothing less.
    Change(Option<u64>),
}

/// What an answer holds beside the snapshot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Read {
    #[default]
    Nothing,
    /// The unseen output, within each stream's cap.
    Pending,
    /// All the unseen output in the log. After a wait that ran out, only a glimpse of it.
    Unread,
    /// All of the output if the command has ended, and otherwise its tail.
    Outcome,
    /// How it stood when it started, whatever has happened since. If that is not known, its outcome.
    Start,
    Page {
        offset: Option<u64>,
        limit: Option<u64>,
    },
    Search(Query),
    Screen,
    /// The screen, if a full-screen program draws on it.
    FullScreen,
    Processes,
    /// Nothing, but the snapshot has its ports.
    Ports,
    /// A frame for a person who looks on.
    View(Form),
}

/// What a person wants to see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Form {
    /// The terminal, in colour.
    Spans,
    /// The output since the bookmark, and with `unfinished` its unfinished line too.
    Text { bookmark: Bookmark, unfinished: bool },
    /// The rows of the output around one place.
    Window(Focus),
}

impl Matched {
    /// Whether it is of a size that a session could have made.
    pub(crate) fn is_sound(&self) -> bool {
        const MAX_TEXT_BYTES: usize = 256 << 10;
        let rows: usize = self.rows.iter().map(|(_, row)| size_of::<(usize, String)>() + row.len()).sum();
        self.end.is_sound() && self.result_end.is_sound() && self.pattern.len() + rows <= MAX_TEXT_BYTES
    }
}

impl Request {
    /// Stops the session, and waits until it is known what became of its processes.
    pub fn stop() -> Self {
        // A stop takes its grace and a few seconds at most, and no grace is longer than an hour.
        let wait = Waiting { goal: Goal::Cleanup, patience: Duration::from_secs(2 * 3600) };
        Self { act: Some(Act::Stop), wait: Some(wait), ..Self::default() }
    }

    /// About how much input it holds.
    pub fn bytes(&self) -> usize {
        match &self.act {
            Some(Act::Send(Input::Write { data: text, .. } | Input::Submit(text) | Input::Paste { text, .. })) => {
                text.len()
            }
            Some(Act::Send(Input::Keys { literal, hex, keys })) => {
                hex.iter().chain(keys).chain([literal]).map(String::len).sum()
            }
            Some(Act::Send(Input::Typed(bytes))) => bytes.len(),
            _ => 0,
        }
    }

    /// The same wait and read, which are safe to repeat.
    pub fn without_act(&self) -> Self {
        Self {
            seen: self.seen.clone(),
            act: None,
            prompt_id: None,
            wait: self.wait.clone(),
            read: self.read.clone(),
            ..*self
        }
    }
}
