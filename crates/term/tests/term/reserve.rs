//! The reserve, against the plain text that was written.

use meanwhile_term::{Bookmark, Stream, Transcript};

use crate::ALL;

#[test]
fn all_is_kept_but_for_one_gap_of_the_stated_size() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (max_chars, max_bytes) = (rng.u64(50_000..400_000), rng.usize(50_000..800_000));
        let (mut transcript, mut written) = (Transcript::new(20_000, 3000, false), String::new());
        transcript.keep_reserve(max_chars, max_bytes, String::with_capacity);
        for _ in 0..rng.usize(..300) {
            let lines = format!("é{}\n", written.len()).repeat(rng.usize(1..400));
            transcript.feed(if rng.u8(..4) == 0 { Stream::Stderr } else { Stream::Stdout }, lines.as_bytes());
            written += &lines;
            if rng.u8(..100) == 0 {
                transcript.trim_reserve(rng.usize(..50_000));
            }
            assert!(transcript.reserve_bytes() <= max_bytes && transcript.reserve_chars() as u64 <= max_chars);
        }
        if rng.bool() {
            transcript.finish();
            assert!(transcript.retained_chars() - transcript.reserve_chars() <= 20_000, "seed {seed}");
        }
        let text = transcript.follow(&mut Bookmark::default(), true);
        let (start, rest) = text.split_once('[').unwrap_or((&text, "]\n"));
        let end = rest.split_once("]\n").unwrap().1;
        // The marker starts on a line of its own.
        let start = if written.starts_with(start) { start } else { &start[..start.len() - 1] };
        assert!(written.starts_with(start) && written.ends_with(end), "seed {seed}");
        let missing = written.chars().count() - start.chars().count() - end.chars().count();
        assert!(missing.abs_diff(transcript.whole(ALL).dropped_chars as usize) <= 1, "seed {seed}");
        assert_eq!(transcript.whole(ALL).dropped_chars as usize + transcript.retained_chars(), written.chars().count());
    }
}
