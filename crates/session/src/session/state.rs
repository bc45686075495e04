//! What a session's lock guards.

use std::sync::Arc;

use meanwhile_proc::evidence::Reading;
use meanwhile_proc::{Output, Signal, TreeView};
use meanwhile_term::{Bookmark, ErrorLine, Stream, Terminal, Transcript, Watch};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::dialogue::Dialogue;
use super::display::Display;
use super::masking::Masking;
use super::probe::Verdict;
use super::prompt_id::Turns;
use super::reserve::Claim;
use super::stdin::Stdin;
use crate::clock::{millis, now_ms};
use crate::life::Life;
use crate::record::Record;
use crate::secret::Secrets;
use crate::snapshot::{Prompt, Question, Snapshot, TAIL_CHARS};
use crate::spec::{RESERVE_CHARS, Spec};

const PROMPT_CHARS: usize = 500;

/// Cutting and copying more text than this takes over a millisecond.
const QUICK_READ_CHARS: usize = 1_000_000;

pub(super) struct State {
    pub life: Life,
    pub revision: u64,
    pub beginning: Beginning,
    /// How it stood when it began to run, if that was on this machine.
    pub at_start: Option<Box<Snapshot>>,
    pub timeout_at: Option<u64>,
    /// Until its processes are gone.
    pub tree: Option<TreeHandle>,

    /// Output passes through this first.
    pub masking: Option<Box<Masking>>,
    pub transcript: Transcript,
    pub claim: Claim,
    pub error_lines: Vec<ErrorLine>,
    pub display: Display,
    /// Bytes that a turn read and had no time for. They come before any others.
    pub unfed: Option<(Stream, Vec<u8>)>,
    /// How far the reader who sets the pace has come, if there is one.
    pub pace_mark: Bookmark,
    /// Whether its output is left unread until that reader has caught up.
    pub is_held_back: bool,
    /// The watches that have not matched yet.
    pub watches: Vec<Watch>,
    pub last_output: Instant,
    /// When the last writer closed its stdout.
    pub output_closed: Option<Instant>,

    pub stdin: Stdin,
    /// The last output or input.
    pub last_activity: Instant,
    pub verdict: Verdict,
    pub dialogue: Dialogue,
    pub turns: Turns,
    pub unanswered: Option<String>,
    /// Each request that waits in a way that a prompt would end holds a clone.
    pub waiters: Arc<()>,
}

/// What is fixed when the command starts.
#[derive(Clone, Default)]
pub(super) struct Beginning {
    pub pid: Option<u32>,
    pub cwd: Option<String>,
    pub started_at: u64,
    pub terminal_failure: Option<String>,
}

pub(super) struct TreeHandle {
    pub signals: mpsc::Sender<Signal>,
    pub view: TreeView,
    pub outputs: Outputs,
}

pub(super) type Outputs = Vec<(Stream, Arc<Output>)>;

impl State {
    pub fn starting(spec: &Spec, claim: Claim, secrets: Secrets) -> Self {
        let mut transcript = Transcript::new(spec.retained_chars, spec.pending_chars, spec.terminal.is_some());
        if spec.reserve_bytes > 0 {
            transcript.keep_reserve(RESERVE_CHARS, spec.reserve_bytes, meanwhile_proc::resident_string);
        }
        Self {
            claim,
            masking: Masking::of(secrets),
            ..Self::new(transcript, Beginning { started_at: now_ms(), ..Beginning::default() })
        }
    }

    pub fn restored(Record { snapshot, transcript, screen, spans }: Record) -> Self {
        let Snapshot {
            life,
            revision,
            pid,
            cwd,
            started_at,
            terminal_failure,
            undelivered_bytes,
            error_lines,
            unanswered,
            ..
        } = snapshot;
        let beginning = Beginning { pid, cwd, started_at, terminal_failure };
        let display = screen.map_or(Display::None, |screen| Display::Last { screen, spans });
        let mut state = Self { life, revision, error_lines, unanswered, display, ..Self::new(transcript, beginning) };
        state.stdin.undelivered = undelivered_bytes;
        state
    }

    fn new(transcript: Transcript, beginning: Beginning) -> Self {
        Self {
            life: Life::Starting,
            revision: 0,
            beginning,
            at_start: None,
            timeout_at: None,
            tree: None,
            masking: None,
            transcript,
            claim: Claim::default(),
            error_lines: Vec::new(),
            display: Display::None,
            unfed: None,
            pace_mark: Bookmark::default(),
            is_held_back: false,
            watches: Vec::new(),
            last_output: Instant::now(),
            output_closed: None,
            stdin: Stdin::new(None),
            last_activity: Instant::now(),
            verdict: Verdict::default(),
            dialogue: Dialogue::default(),
            turns: Turns::default(),
            unanswered: None,
            waiters: Arc::default(),
        }
    }

    /// Its processes, while it has any.
    pub fn view(&self) -> Option<TreeView> {
        self.tree.as_ref().map(|tree| tree.view.clone())
    }

    /// Whether reading its screen, or this much of its output, may take long.
    pub fn is_slow_to_read(&self, max_chars: usize) -> bool {
        self.display.is_large() || max_chars.min(self.transcript.retained_chars()) > QUICK_READ_CHARS
    }

    pub fn record(&self) -> Record {
        Record {
            snapshot: self.snapshot(),
            transcript: self.transcript.copy(),
            screen: self.display.screen(),
            spans: self.display.kept_spans().to_vec(),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let Beginning { pid, cwd, started_at, terminal_failure } = self.beginning.clone();
        let is_finished = self.life.is_finished();
        let question = self.question();
        Snapshot {
            revision: self.revision,
            life: self.life.clone(),
            approval: None,
            pending: None,
            pid,
            cwd,
            started_at,
            timeout_at: self.timeout_at,
            terminal_failure,
            size: self.display.terminal().map(Terminal::size),
            is_full_screen: self.display.is_full_screen(),
            stdin_is_open: self.stdin.is_open(),
            queued_bytes: self.stdin.queued(),
            undelivered_bytes: self.stdin.undelivered,
            reading: (!is_finished).then(|| self.reading()),
            prompt: matches!(self.reading(), Reading::Blocked | Reading::Accepting)
                .then(|| self.prompt(question.as_ref())),
            question,
            is_asking: self.verdict.asking,
            unanswered: self.unanswered.clone(),
            is_watched: !self.watches.is_empty(),
            is_suspended: self.verdict.suspended,
            is_stopping: false,
            idle_ms: millis(self.last_output.elapsed()),
            tail: self.transcript.tail(TAIL_CHARS),
            error_lines: self.error_lines.clone(),
            produced_chars: self.transcript.produced_chars(),
            retained_chars: self.transcript.retained_chars(),
            reserve_bytes: self.transcript.reserve_bytes(),
            total_lines: self.transcript.total_lines(),
            looks_binary: self.transcript.looks_binary(),
            looks_misencoded: self.transcript.looks_misencoded(),
            looks_overwritten: self.transcript.looks_overwritten(),
            held_by: None,
            ports: Vec::new(),
            held_bytes: if is_finished { self.transcript.held_bytes() + self.display.held_bytes() } else { 0 },
        }
    }

    fn prompt(&self, question: Option<&Question>) -> Prompt {
        let line = self.cursor_line();
        // A menu leaves the cursor below its question.
        let above = question.filter(|it| self.reading() == Reading::Accepting && !line.contains(it.line.trim()));
        let line = above.map_or(&line, |question| &question.line);
        // One character more tells a reader that the line was cut.
        let line = line.chars().take(PROMPT_CHARS + 1).collect();
        Prompt { number: self.verdict.number, id: self.prompt_id(), line, is_secret: self.stdin.is_secret() }
    }
}
