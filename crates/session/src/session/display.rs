//! A session's terminal.

use meanwhile_term::{Screen, Span, Terminal};

/// Past this many cells, one escape or one look at the screen can take over a millisecond.
const QUICK_CELLS: usize = 200 * 100;

/// A last screen with more runs of style than this is kept as plain text.
const MAX_KEPT_SPANS: usize = 5000;

pub(super) enum Display {
    /// It runs on pipes.
    None,
    Live {
        terminal: Box<Terminal>,
        /// How often it has been drawn on.
        paints: u64,
    },
    /// How it looked when its last process ended.
    Last {
        screen: Screen,
        /// Its rows in colour. There are none if it has no style, or too much.
        spans: Vec<Vec<Span>>,
    },
}

pub(super) fn is_large((cols, rows): (u16, u16)) -> bool {
    usize::from(cols) * usize::from(rows) > QUICK_CELLS
}

impl Display {
    pub fn terminal(&self) -> Option<&Terminal> {
        match self {
            Self::Live { terminal, .. } => Some(terminal),
            Self::None | Self::Last { .. } => None,
        }
    }

    pub fn paints(&self) -> u64 {
        match self {
            Self::Live { paints, .. } => *paints,
            Self::None | Self::Last { .. } => 0,
        }
    }

    pub fn screen(&self) -> Option<Screen> {
        match self {
            Self::None => None,
            Self::Live { terminal, .. } => Some(terminal.screen()),
            Self::Last { screen, .. } => Some(screen.clone()),
        }
    }

    /// Gives up the terminal, and keeps how it looks.
    pub fn finish(&mut self) {
        let Some(terminal) = self.terminal() else { return };
        let spans = terminal.spans();
        let has_style = spans.iter().flatten().any(|span| *span != Span::plain(span.text.clone()));
        let is_kept = has_style && spans.iter().map(Vec::len).sum::<usize>() <= MAX_KEPT_SPANS;
        *self = Self::Last { screen: terminal.screen(), spans: if is_kept { spans } else { Vec::new() } };
    }

    pub fn kept_spans(&self) -> &[Vec<Span>] {
        match self {
            Self::Last { spans, .. } => spans,
            Self::None | Self::Live { .. } => &[],
        }
    }

    /// Whether a full-screen program draws on it, and so keeps out of the transcript.
    pub fn is_full_screen(&self) -> bool {
        self.terminal().is_some_and(Terminal::alternate_screen)
    }

    pub fn full_screen(&self) -> Option<Screen> {
        self.is_full_screen().then(|| self.screen()).flatten()
    }

    pub fn is_large(&self) -> bool {
        self.terminal().is_some_and(|terminal| is_large(terminal.size()))
    }

    /// The memory that its last screen takes.
    pub fn held_bytes(&self) -> usize {
        let Self::Last { screen, spans } = self else { return 0 };
        let texts = screen.lines.iter().chain(screen.highlighted.iter().map(|highlight| &highlight.text));
        let styled = spans.iter().flatten().map(|span| size_of::<Span>() + span.text.len());
        texts.map(|text| size_of::<String>() + text.len()).chain(styled).sum()
    }
}
