//! Seeded random tests. A failure names its seed.

use fastrand::Rng;
use meanwhile_term::Stream::{Stderr, Stdout};
use meanwhile_term::{Bookmark, Excerpt, Query, Terminal, Transcript};

use crate::{ALL, pattern, poll, watch_from_now};

const TEXT: &[&str] =
    &["a", "word ", "é", "日本", "👩\u{200d}💻", "\u{301}", "°", "\t", "\n", "a longer run of plain text"];
const COLOURS: &[&str] = &["\x1b[0m", "\x1b[1m", "\x1b[31m", "\x1b[44m", "\x1b[7m", "\x1b[39m", "\x1b[0;42m"];
const EDITS: &[&str] =
    &["\r", "\r\n", "\x08", "\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[3C", "\x1b[2D", "\x1b[4G", "\x1b[J"];
const ODD: &[&str] = &["\x1b", "\x1b[", "\x1b]0;", "\x1b\\", "\x07", "\0", "\u{85}", "\x1b[?1049h", "\x1b[?1049l"];
const MOVES: &[&str] = &["\x1b[A", "\x1b[9A", "\x1b[2B", "\x1b[F", "\x1b[H"];
const SCREEN: &[&str] = &[
    "\x1b[H",
    "\x1b[2;3r",
    "\x1b[r",
    "\x1b[?7l",
    "\x1b[?7h",
    "\x1b[4h",
    "\x1b[?6h",
    "\x1b[3b",
    "\x1b[9;9H",
    "\x1bM",
    "\x1b7",
    "\x1b8",
    "\x1bc",
    "\x1b[2L",
    "\x1b[99M",
    "\x1b[99P",
    "\x1b[9@",
    "\x1b[Z",
    "\x1b(0",
    "\x1b[6n",
    "\x1b[9T",
];

pub fn seeds(count: u64, test: impl Fn(&mut Rng)) {
    for seed in 0..count {
        println!("seed {seed}");
        test(&mut Rng::with_seed(seed));
    }
}

pub fn mix(rng: &mut Rng, kinds: &[&[&str]], most: usize) -> String {
    let parts = kinds.concat();
    (0..rng.usize(..most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

pub fn reads<'a>(rng: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = [3, 50, 6000][rng.usize(..3)];
    let next = || bytes.split_off(..rng.usize(1..=longest).min(bytes.len())).filter(|read| !read.is_empty());
    std::iter::from_fn(next).collect()
}

/// Lines on two streams, with every character's place known.
fn random_transcript(
    rng: &mut Rng,
    mut between_reads: impl FnMut(&mut Rng, &mut Transcript, &str),
) -> (Transcript, String) {
    let retained = rng.usize(..2000);
    let mut transcript = Transcript::new(retained, rng.usize(..=retained), false);
    let mut all = String::new();
    for _ in 0..rng.usize(..30) {
        let text = mix(rng, &[TEXT], 60);
        transcript.feed(if rng.bool() { Stdout } else { Stderr }, text.as_bytes());
        all += &text;
        between_reads(rng, &mut transcript, &all);
    }
    if rng.bool() {
        transcript.finish();
    }
    (transcript, all)
}

/// Checks that `excerpt` is `expected` with each gap marked by its size, and returns how many characters it shows.
#[track_caller]
fn check_excerpt(excerpt: &Excerpt, expected: &str) -> usize {
    assert!(agrees(&excerpt.text, expected), "{excerpt:?} is not part of {expected:?}");
    let left_out = (excerpt.omitted_chars + excerpt.dropped_chars) as usize;
    assert_eq!(sum_of_numbers(&excerpt.text), left_out);
    expected.chars().count() - left_out
}

/// The sizes of all gaps. Only markers hold digits, brackets and semicolons.
fn sum_of_numbers(text: &str) -> usize {
    text.split(['[', ';']).filter_map(|part| part.trim_start().split(' ').next()?.parse::<usize>().ok()).sum()
}

fn agrees(text: &str, expected: &str) -> bool {
    let Some((shown, rest)) = text.split_once('[') else { return text == expected };
    let (marker, rest) = rest.split_once("]\n").unwrap();
    // The newline before a marker is either the output's or added.
    [shown, shown.strip_suffix('\n').unwrap_or(shown)].iter().filter_map(|shown| expected.strip_prefix(shown)).any(
        |after| {
            let mut after = after.chars();
            after.nth(sum_of_numbers(marker) - 1).is_some() && agrees(rest, after.as_str())
        },
    )
}

#[test]
fn any_split_gives_the_same_text() {
    seeds(600, |rng| {
        let mut bytes = Vec::new();
        for _ in 0..4 {
            bytes.extend(mix(rng, &[TEXT, COLOURS, EDITS, MOVES, ODD], 60).bytes());
            bytes.extend((0..rng.usize(..3)).map(|_| rng.u8(0x80..)));
            if rng.u8(..10) == 0 {
                let length = [4096, 16_384, 40_000][rng.usize(..3)] - rng.usize(..20);
                bytes.extend(["x", "é", "\u{301}"][rng.usize(..3)].repeat(length).bytes());
            }
        }
        let on_terminal = rng.bool();
        let texts = [vec![&bytes[..]], reads(rng, &bytes)].map(|reads| {
            let mut transcript = Transcript::new(1_000_000, 1000, on_terminal);
            let _watch = watch_from_now(&mut transcript, "never");
            reads.iter().for_each(|read| transcript.feed(Stdout, read));
            transcript.finish();
            let text = transcript.whole(ALL).text;
            assert_eq!(transcript.produced_chars(), text.chars().count() as u64);
            text
        });
        assert!(texts[0] == texts[1]);
    });
}

/// Only long reads take the quick way, and only as far as the first thing that is not text, a colour or CRLF.
#[test]
fn long_reads_give_what_short_ones_do() {
    const USUAL: &[&str] =
        &["\r\n", "\x1b[m", "\x1b[1;32m", "\x1b[38;5;208m", "\x1b[>4;2m", "\x1bm", "\u{a0}", "m", "[0m"];
    const BROKEN: &[&[u8]] = &[
        b"\xe2\x1b[0m\x9c\x93",
        b"\xe2\x9c\x1b[1m\x1b[31m\x93",
        b"\xc2\x1b[0m\xb0",
        b"\xc3\r\n",
        b"\xf0\x9f",
        b"\x1b[0m\x80",
        b"\xff",
        b"\x7f",
        b"\r\x1b[0m\n",
        b"\x1b[1\x1b[0mm",
    ];
    seeds(3000, |rng| {
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(1..6) {
            let kinds: &[&[&str]] = if rng.u8(..4) == 0 { &[TEXT] } else { &[TEXT, TEXT, COLOURS, USUAL] };
            bytes.extend(mix(rng, kinds, 300).bytes());
            match rng.u8(..5) {
                0 => bytes.extend(BROKEN[rng.usize(..BROKEN.len())]),
                1 => bytes.extend(mix(rng, &[EDITS, MOVES, ODD], 3).bytes()),
                2 => bytes.extend(format!("\x1b[{}m", "1".repeat(rng.usize(..80))).bytes()),
                _ => bytes.extend("x".repeat(rng.usize(..200)).bytes()),
            }
        }
        let on_terminal = rng.bool();
        let [short, long] = [rng.usize(1..64), rng.usize(256..4000)].map(|length| {
            let mut transcript = Transcript::new(1_000_000, 1000, on_terminal);
            bytes.chunks(length).for_each(|read| transcript.feed(Stdout, read));
            transcript.finish();
            (transcript.whole(ALL).text, transcript.total_lines(), transcript.looks_misencoded())
        });
        assert_eq!(short, long);
    });
}

#[test]
fn kept_and_dropped_add_up_to_produced() {
    seeds(500, |rng| {
        let (transcript, all) = random_transcript(rng, |_, _, _| {});
        assert_eq!(transcript.produced_chars(), all.chars().count() as u64);
        assert_eq!(transcript.total_lines(), all.lines().count() as u64);
        assert_eq!(check_excerpt(&transcript.whole(ALL), &all), transcript.retained_chars());
        let max = rng.usize(..1000);
        assert!(check_excerpt(&transcript.whole(max), &all) <= max);
        assert_eq!(transcript.whole(max).dropped_chars, transcript.whole(ALL).dropped_chars);
        assert!(all.ends_with(&transcript.tail(max)));
    });
}

/// Lines of every length and kind on two streams. Each starts with its own number, spelt in letters.
fn random_failure(rng: &mut Rng, retained: usize) -> (Transcript, String) {
    const SIGNS: &[&str] = &["error: ", " FAILED ", "✗ ", "not ok ", "KeyError", "warning", " at line"];
    let mut transcript = Transcript::new(retained, 1000, false);
    let mut all = String::new();
    for number in 0..rng.usize(..600) {
        let mut line = spelt(number);
        for _ in 0..[1, 1, 1, 1, 1, 1, 2, 60][rng.usize(..8)] {
            let kinds: &[&[&str]] = if rng.u8(..20) == 0 { &[TEXT, SIGNS] } else { &[TEXT] };
            line += &mix(rng, kinds, 12).replace('\n', "");
        }
        line.push('\n');
        transcript.feed(if rng.u8(..4) == 0 { Stderr } else { Stdout }, line.as_bytes());
        all += &line;
    }
    (transcript, all)
}

fn spelt(number: usize) -> String {
    format!("<{}>", String::from_iter(number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'A'))))
}

#[test]
fn a_cut_adds_up_and_every_line_is_at_the_number_given() {
    seeds(300, |rng| {
        let retained = if rng.bool() { 10_000_000 } else { rng.usize(..60_000) };
        let (transcript, all) = random_failure(rng, retained);
        let max = rng.usize(..20_000);
        let failure_max = rng.bool().then(|| rng.usize(..20_000));
        let excerpt = transcript.since(&Bookmark::default(), max, failure_max);
        assert!(check_excerpt(&excerpt, &all) <= max);
        assert!(excerpt.text.chars().count() <= max + 500);
        assert_eq!(excerpt.dropped_chars as usize, all.chars().count() - transcript.retained_chars());
        assert!(transcript.retained_chars() > max || excerpt.omitted_chars == 0);

        // The number of the line that the text is in, where the markers tell.
        let mut number = Some(0);
        for line in excerpt.text.lines() {
            if line.starts_with('[') {
                let last = line.trim_end_matches(']').rsplit(' ').next().and_then(|last| last.parse::<usize>().ok());
                number = last.filter(|_| !line.contains("dropped")).map(|last| last + 1);
            } else if line.starts_with('<') && line.contains('>') {
                assert!(number.is_none_or(|number| line.starts_with(&spelt(number))), "{number:?}: {line}");
                number = number.map(|number| number + 1);
            }
        }
        for error in transcript.error_lines() {
            assert!(all.lines().nth(error.line as usize).unwrap().contains(error.text.trim_matches('…')), "{error:?}");
        }
    });
}

#[test]
fn a_search_finds_what_matching_each_line_alone_finds() {
    const SOURCES: &[&str] =
        &["error", "^<B", "é$", r"\Aword|\A<C", r"a\z", r"a\s+<", "(?-m)^<D", "[^x]*日本", "^$", "^", r"\bword\b"];
    seeds(60, |rng| {
        let (mut transcript, mut all) = random_failure(rng, 10_000_000);
        let flood = "word\n".repeat(rng.usize(..3000)) + "wo";
        transcript.feed(Stdout, flood.as_bytes());
        all += &flood;
        let pattern = pattern(SOURCES[rng.usize(..SOURCES.len())]);
        let lines: Vec<_> = all.lines().collect();
        let matching: Vec<_> = (0..lines.len()).filter(|&number| pattern.find(lines[number]).is_some()).collect();
        let (offset, limit, context) = (rng.usize(..700), rng.usize(1..30), rng.usize(..4));
        let query = Query { pattern, context, stream: None, offset: offset as u64, limit: Some(limit as u64) };
        let found = transcript.search(&query, ALL, || true);
        assert_eq!(found.total_matches, matching.len() as u64);

        let mut later = matching.iter().copied().filter(|&number| number >= offset);
        let listed: Vec<_> = later.by_ref().take(limit).collect();
        let next = later.next();
        assert_eq!(found.next_offset, next.map(|next| next as u64));
        let is_near = |number: &usize| listed.iter().any(|listed| listed.abs_diff(*number) <= context);
        let shown = found.text.lines().filter_map(|line| line.split([':', '-']).next()?.parse::<usize>().ok());
        assert_eq!(Vec::from_iter(shown), Vec::from_iter((0..next.unwrap_or(lines.len())).filter(is_near)));
    });
}

#[test]
fn polls_never_repeat_or_lose_text_unmarked() {
    seeds(500, |rng| {
        let mut polled = 0;
        let mut bookmark = Bookmark::default();
        let (transcript, all) = random_transcript(rng, |rng, transcript, all| {
            if rng.u8(..4) == 0 {
                let max = rng.usize(..1000);
                assert!(check_excerpt(&poll(transcript, &mut bookmark, max), &all[polled..]) <= max);
                polled = all.len();
            }
        });
        check_excerpt(&transcript.unread(&bookmark, ALL), &all[polled..]);
    });
}

#[test]
fn pages_concatenate_to_the_log() {
    let unmarked = |text: &str| -> String { text.lines().filter(|line| !line.starts_with('[')).collect() };
    seeds(500, |rng| {
        let (transcript, all) = random_transcript(rng, |_, _, _| {});
        let (mut pages, mut offset, mut dropped) = (String::new(), Some(0), 0);
        while offset.is_some() {
            let page = transcript.page(offset, Some(rng.u64(1..20)), rng.usize(700..900));
            assert!(page.next_offset.is_none() || page.next_offset > offset);
            if page.excerpt.dropped_chars == 0 {
                let lines = all.split_inclusive('\n').take(page.lines.end as usize).skip(page.lines.start as usize);
                assert_eq!(page.excerpt.text, lines.collect::<String>());
            }
            pages += &unmarked(&page.excerpt.text);
            dropped = page.excerpt.dropped_chars.max(dropped);
            offset = page.next_offset;
        }
        let whole = transcript.whole(ALL);
        assert_eq!((pages, dropped), (unmarked(&whole.text), whole.dropped_chars));
    });
}

#[test]
fn skipping_what_scrolls_off_leaves_the_same_screen() {
    seeds(300, |rng| {
        let size = (rng.u16(2..30), rng.u16(1..6));
        let (mut fast, mut slow) = (Terminal::new(size.0, size.1), Terminal::new(size.0, size.1));
        for _ in 0..4 {
            let most = if rng.u8(..40) == 0 { 40_000 } else { 300 };
            let output = mix(rng, &[TEXT, EDITS, ODD, SCREEN], 12) + &mix(rng, &[TEXT, COLOURS, &["\r\n", "\r"]], most);
            let replies: Vec<u8> = reads(rng, output.as_bytes()).iter().flat_map(|read| fast.feed(read)).collect();
            let mut slow_replies = Vec::new();
            for line in output.split_inclusive('\n') {
                slow_replies.extend(slow.feed(line.as_bytes()));
                // Looking draws the line, so nothing is ever skipped.
                slow.cursor_after_text();
            }
            assert_eq!(
                (fast.spans(), fast.modes(), fast.screen(), fast.cursor_line()),
                (slow.spans(), slow.modes(), slow.screen(), slow.cursor_line())
            );
            assert_eq!(replies, slow_replies);
        }
    });
}

#[test]
fn the_cursor_stays_on_the_screen_through_any_output_and_resizing() {
    seeds(500, |rng| {
        let mut terminal = Terminal::new(10, 5);
        for _ in 0..10 {
            terminal.feed(mix(rng, &[TEXT, COLOURS, EDITS, ODD, SCREEN], 60).as_bytes());
            terminal.resize(rng.u16(..12), rng.u16(..8));
            let screen = terminal.screen();
            assert!(screen.cursor.row < screen.rows && screen.cursor.col < screen.cols);
            assert!(!terminal.cursor_line().contains(char::is_control));
        }
    });
}
