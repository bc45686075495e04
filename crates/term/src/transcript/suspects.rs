//! Ranks the lines that may explain a failure, in one pass and in bounded memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use aho_corasick::AhoCorasick;

use super::block::{Block, blocks};
use super::fragment::{Fragment, within};
use super::signs::{self, FINDER, WORDS};
use crate::stride::make_lowercase;
use crate::text::count_chars;

/// More than a result has room for.
const MAX_SUSPECTS: usize = 1000;
/// A line is judged by this much on either side of its first sign.
const REACH_BYTES: usize = 200;
/// After this much work, a word that has caused [`COMMON_WORK`] is no longer looked for: it singles nothing out.
/// A line that was seen before is one unit.
const FREE_WORK: u32 = 200_000;
const COMMON_WORK: u32 = 4000;
const NEW_LINE_WORK: u32 = 8;
/// Signs that are not words are looked for line by line, so only this far from the end.
const LAYOUT_CHARS: u64 = 1_000_000;
/// This many lines of one family are a run.
const RUN_LINES: u32 = 20;

const BREAK_POINTS: f32 = 2.5;
const COMPLAINT_POINTS: f32 = 4.0;

/// Of near-identical lines, this many first ones and the last are suspects.
const FIRST_COPIES: usize = 6;
/// What all but the first lose. The last loses least, since it may be the one that was not survived.
const LAST_COPY_PENALTY: f32 = 1.0;
const COPY_PENALTY: f32 = 2.0;

/// A line that may explain a failure.
#[derive(Clone, Copy)]
pub struct Suspect {
    /// The position of its sign.
    pub at: u64,
    /// Its rank among the others.
    pub points: f32,
    /// What its own words earned.
    pub own_points: f32,
}

/// Near-identical lines.
struct Group {
    first: [u64; FIRST_COPIES],
    last: u64,
    count: usize,
    points: f32,
    family: (u64, usize),
}

/// The likeliest first.
pub fn suspects(fragments: &[Fragment]) -> Vec<Suspect> {
    let end = fragments.last().map_or(0, Fragment::end);
    let mut scan = Scan::new();
    blocks(fragments).for_each(|block| scan.take(&block));
    let mut groups = scan.groups;
    add_layout(&mut groups, &Vec::from_iter(within(fragments, end.saturating_sub(LAYOUT_CHARS)..end)));
    let mut ranked = Vec::new();
    for group in groups.values().filter(|group| group.points > 0.0) {
        let first = group.first.iter().take(FIRST_COPIES.min(group.count - 1)).enumerate();
        let first = first.map(|(index, &at)| (at, if index == 0 { 0.0 } else { COPY_PENALTY }));
        let last = (group.last, if group.count == 1 { 0.0 } else { LAST_COPY_PENALTY });
        for (at, penalty) in first.chain([last]) {
            // A line says less the more often it comes, and the longer the command went on after it.
            let commonness = 0.5 * (group.count as f32).ln();
            let distance = 0.3 * (end.saturating_sub(at) as f32 / 10_000.0).ln_1p();
            let own_points = group.points - penalty;
            ranked.push((group.family, Suspect { at, points: own_points - commonness - distance, own_points }));
        }
    }
    // A family shares its points, so that it crowds out no other. Its first lines tend to cause the rest.
    ranked.sort_unstable_by(|(one_family, one), (other_family, other)| {
        one_family.cmp(other_family).then(other.own_points.total_cmp(&one.own_points)).then(one.at.cmp(&other.at))
    });
    let mut suspects = Vec::new();
    for family in ranked.chunk_by(|one, next| one.0 == next.0) {
        suspects.extend(family.iter().enumerate().map(|(index, (_, suspect))| {
            let place = (index + 1).min(family.len() - index + 1);
            let crowding = (place as f32).ln() + 0.2 * (family.len() as f32).ln();
            Suspect { points: suspect.points - crowding, ..*suspect }
        }));
    }
    suspects.sort_unstable_by(|one, other| other.points.total_cmp(&one.points).then(one.at.cmp(&other.at)));
    suspects.truncate(MAX_SUSPECTS);
    suspects
}

struct Scan {
    groups: HashMap<u64, Group>,
    finder: Option<AhoCorasick>,
    /// The words that `finder` looks for, each with the work that it has caused.
    words: Vec<(&'static str, u32)>,
    work: u32,
    lower: Vec<u8>,
}

impl Scan {
    fn new() -> Self {
        let words = WORDS.iter().map(|(word, _)| (*word, 0)).collect();
        Self { groups: HashMap::new(), finder: FINDER.clone(), words, work: 0, lower: Vec::new() }
    }

    fn take(&mut self, block: &Block) {
        let bytes = block.text.as_bytes();
        self.lower.clear();
        self.lower.extend_from_slice(bytes);
        make_lowercase(&mut self.lower);
        let mut from = 0;
        let mut counted = 0;
        let mut position = block.start;
        while let Some(found) = self.finder.as_ref().and_then(|finder| finder.find(&self.lower[from..])) {
            let at = from + found.start();
            let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |newline| newline + 1);
            from = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |newline| at + newline + 1);
            position += count_chars(&block.text[counted..at]) as u64;
            counted = at;
            let part = start.max(at.saturating_sub(REACH_BYTES))..from.min(at + REACH_BYTES);
            let line = &bytes[part.clone()];
            let is_new =
                note(&mut self.groups, line, position, || signs::judge(line, &self.lower[part]).unwrap_or_default());
            self.charge(found.pattern().as_usize(), if is_new { NEW_LINE_WORK } else { 1 });
        }
    }

    fn charge(&mut self, word: usize, work: u32) {
        self.work += work;
        self.words[word].1 += work;
        if self.work > FREE_WORK && self.words[word].1 > COMMON_WORK {
            self.words.remove(word);
            self.finder = signs::finder(self.words.iter().map(|(word, _)| *word));
        }
    }
}

/// Counts a line in its group, and says whether it is the first there. Only then is it judged.
fn note(groups: &mut HashMap<u64, Group>, line: &[u8], at: u64, judge: impl FnOnce() -> (f32, usize)) -> bool {
    match groups.entry(signs::shape(line)) {
        Entry::Occupied(mut group) => {
            let group = group.get_mut();
            if let Some(place) = group.first.get_mut(group.count) {
                *place = at;
            }
            group.last = at;
            group.count += 1;
            false
        }
        Entry::Vacant(place) => {
            let (points, word) = judge();
            place.insert(Group {
                first: [at; FIRST_COPIES],
                last: at,
                count: 1,
                points,
                family: (signs::family(line), word),
            });
            true
        }
    }
}

/// Adds the lines that start with a place in a file, or break a run of similar ones. They stand out in any language.
fn add_layout(groups: &mut HashMap<u64, Group>, fragments: &[Fragment]) {
    let mut found = HashMap::new();
    let mut family = 0;
    let mut run = 0;
    for block in blocks(fragments) {
        let mut position = block.start;
        for line in block.text.split_inclusive('\n') {
            let is_complaint = signs::is_complaint(line.as_bytes());
            if is_complaint {
                note(&mut found, line.as_bytes(), position, || (COMPLAINT_POINTS, WORDS.len() + 1));
            }
            match signs::family(line.as_bytes()) {
                same if same == family => run += 1,
                other => {
                    if run >= RUN_LINES && !is_complaint {
                        note(&mut found, line.as_bytes(), position, || (BREAK_POINTS, WORDS.len()));
                    }
                    family = other;
                    run = 1;
                }
            }
            position += count_chars(line) as u64;
        }
    }
    for (shape, group) in found {
        let points = group.points;
        let group = groups.entry(shape).or_insert(group);
        group.points = group.points.max(points);
    }
}
