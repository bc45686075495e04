//! Cuts output to the size of a result. What is shown is verbatim and in order, and what fits is never changed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::blocks;
use super::excerpt::{self, Excerpt};
use super::fragment::{Fragment, line_at, within};
use super::suspects::suspects;
use super::{Bookmark, Transcript, passages, signs};
use crate::text::count_chars;

/// A smaller result has no room for whole lines from several places.
const MIN_PASSAGES_CHARS: usize = 200;

/// A session names at most this many error lines, and quotes this much of each.
pub const MAX_ERROR_LINES: usize = 5;
pub const ERROR_LINE_CHARS: usize = 200;
/// A line with fewer points may be worth a look, but is not called an error line.
const ERROR_POINTS: f32 = 3.5;
/// Nor is one that is this far behind the best.
const ERROR_MARGIN: f32 = 2.0;

/// A line that is among the likeliest to explain a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorLine {
    /// Its number, from 0.
    pub line: u64,
    /// Its text. `…` shows where that was cut.
    pub text: String,
    /// How many of the others are likelier.
    #[serde(default)]
    pub rank: usize,
}

impl Transcript {
    /// Everything, or within `max` characters its start and its end.
    pub fn whole(&self, max: usize) -> Excerpt {
        self.since(&Bookmark::default(), max, None)
    }

    /// All that the log has after the bookmark, if that fits in `max` characters. Otherwise its start and its end,
    /// or for a command that failed, `failure_max` characters that are likely to say why.
    pub fn since(&self, bookmark: &Bookmark, max: usize, failure_max: Option<usize>) -> Excerpt {
        let range = self.resume(bookmark)..self.produced_chars();
        self.cut(self.retained(range.clone()), range, max, failure_max)
    }

    /// The same for these fragments, which lie within `range`.
    pub(super) fn cut(
        &self,
        fragments: Vec<Fragment>,
        range: Range<u64>,
        max: usize,
        failure_max: Option<usize>,
    ) -> Excerpt {
        if let Some(room) = failure_max.map(|room| room.min(max))
            && room >= MIN_PASSAGES_CHARS
            && !excerpt::fits(&fragments, max)
        {
            return self.excerpt(&passages::around(&fragments, room, &suspects(&fragments)), range);
        }
        // With no more in front than the retained start, the text has a single gap.
        let dropped = self.dropped();
        let is_broken = !dropped.is_empty() && range.start < dropped.end;
        let front = if is_broken { dropped.start.saturating_sub(range.start) as usize } else { max };
        self.ends(fragments, front.min(max / 2), max, range)
    }

    /// How many characters follow the bookmark, dropped ones included.
    pub fn unread_chars(&self, bookmark: &Bookmark) -> usize {
        self.produced_chars().saturating_sub(self.resume(bookmark)) as usize
    }

    /// Up to five lines that sound most like the cause of a failure, in order.
    pub fn error_lines(&self) -> Vec<ErrorLine> {
        if self.produced_chars() == 0 {
            return Vec::new();
        }
        let fragments = self.retained(0..self.produced_chars());
        let suspects = suspects(&fragments);
        let least = suspects.first().map_or(0.0, |best| best.own_points - ERROR_MARGIN).max(ERROR_POINTS);
        let likeliest = suspects.iter().filter(|suspect| suspect.own_points >= least);
        let mut lines: Vec<ErrorLine> = Vec::new();
        let shape = |line: &ErrorLine| signs::shape(line.text.as_bytes());
        for line in likeliest.take(2 * MAX_ERROR_LINES).filter_map(|suspect| quote(&fragments, suspect.at)) {
            if lines.len() < MAX_ERROR_LINES && lines.iter().all(|other| shape(other) != shape(&line)) {
                lines.push(ErrorLine { rank: lines.len(), ..line });
            }
        }
        lines.sort_by_key(|line| line.line);
        lines
    }

    /// `fragments` if they fit in `max` characters. Otherwise up to `front` from their start, and their end.
    pub(super) fn ends(&self, fragments: Vec<Fragment>, front: usize, max: usize, range: Range<u64>) -> Excerpt {
        if excerpt::fits(&fragments, max) {
            return self.excerpt(&fragments, range);
        }
        let ends = excerpt::fit(&fragments, front, max);
        let long = 2 * passages::width(max);
        let is_long = |at: u64| line_at(&fragments, at).is_some_and(|(line, _)| line.end - line.start > long);
        let mut gaps = ends.windows(2).filter(|pair| pair[0].end() < pair[1].start);
        let borders_long_line = gaps.any(|pair| is_long(pair[0].end()) || is_long(pair[1].start - 1));
        if max >= MIN_PASSAGES_CHARS && (borders_long_line || has_line_over(&ends, long as usize)) {
            return self.excerpt(&passages::ends(&fragments, max), range);
        }
        self.excerpt(&ends, range)
    }
}

fn has_line_over(fragments: &[Fragment], chars: usize) -> bool {
    blocks(fragments).any(|block| block.text.split('\n').any(|line| line.len() > chars && count_chars(line) > chars))
}

/// The line around the position `at`.
fn quote(fragments: &[Fragment], at: u64) -> Option<ErrorLine> {
    let (line, _) = line_at(fragments, at)?;
    let width = ERROR_LINE_CHARS as u64 - 2;
    let start = at.saturating_sub(width / 2).min(line.end.saturating_sub(width)).max(line.start);
    let end = line.end.min(start + width);
    let parts = Vec::from_iter(within(fragments, start..end));
    let text = String::from_iter(parts.iter().map(|part| part.text));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    let text = format!("{}{}{}", mark(start > line.start), text.trim_end(), mark(end + 1 < line.end));
    Some(ErrorLine { line: parts.first()?.line, text, rank: 0 })
}
