//! Output is text as a person would have seen it.

use serde_json::json;

use crate::support::Place;

/// Each `printf` format is shown as its text, on pipes and on a terminal.
#[track_caller]
fn assert_shown(place: Place, cases: &[(&str, &str)]) {
    let agent = place.agent();
    for (format, shown) in cases {
        for pty in [false, true] {
            agent.exec(json!({"command": format!("printf '{format}'"), "pty": pty})).printed(shown);
        }
    }
}

fn moves_and_erases_act_within_the_line(place: Place) {
    assert_shown(
        place,
        &[
            (r"abcdef\rXY\n", "XYcdef\n"),
            (r"abc\b\bX\n", "aXc\n"),
            (r"long line\r\033[Kshort\n", "short\n"),
            (r"step 1/3\033[1Gstep 2/3\033[8Dstep 3/3\n", "step 3/3\n"),
            (r"one\r\ntwo\r\n", "one\ntwo\n"),
        ],
    );
}

fn other_escapes_are_removed(place: Place) {
    assert_shown(
        place,
        &[(r"\033[1;31mred\033[0m\n", "red\n"), (r"\033]0;title\007a\033Pdcs\033\\b\033(Bc\n", "abc\n")],
    );
}

fn odd_bytes_are_made_visible(place: Place) {
    assert_shown(place, &[(r"a\000b\001c\td\n", "a\\x00b\\x01c\td\n"), (r"a\377b\346\227", "a\u{fffd}b\u{fffd}")]);
}

fn joiners_and_direction_marks_stay(place: Place) {
    let text = "می\u{200c}خواهم 👩\u{200d}💻 \u{200f}x\n";
    assert_shown(place, &[(text, text)]);
}

fn a_progress_bar_leaves_its_last_frame(place: Place) {
    place.agent().run(r"for i in $(seq 500); do printf '\rstep %d/500' $i; done; echo").printed("step 500/500\n");
}

fn an_escape_that_never_ends_swallows_nothing(place: Place) {
    place.agent().run(r"printf '\033]0;title\nstill here\n'").says(&["still here"]);
}

fn a_character_split_around_the_other_stream_stays_whole(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background(r"printf '\346\227'; echo warn >&2; read x <gate; printf '\245\n'");
    agent.await_output(&id, "warn\n");
    gate.open();
    agent.finish(&id).printed("warn\n日\n");
}

fn the_streams_are_merged_in_order_of_arrival(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("echo one; read x <gate; echo two >&2; read x <gate; echo three");
    for line in ["one\n", "two\n"] {
        agent.await_output(&id, line);
        gate.open();
    }
    agent.await_exit(&id);
    agent.act("poll", &id).printed("one\ntwo\nthree\n");
}

fn a_binary_file_is_called_binary(place: Place) {
    let reply = place.agent().run("head -c 100000 /bin/ls").ok();
    assert!(!reply.text.contains('\0') && !reply.output().contains('\0'));
    assert!(reply.text.matches("binary").count() > reply.output().matches("binary").count(), "{reply}");
}

everywhere! {
    moves_and_erases_act_within_the_line,
    other_escapes_are_removed,
    odd_bytes_are_made_visible,
    joiners_and_direction_marks_stay,
    a_progress_bar_leaves_its_last_frame,
    an_escape_that_never_ends_swallows_nothing,
    a_character_split_around_the_other_stream_stays_whole,
    the_streams_are_merged_in_order_of_arrival,
    a_binary_file_is_called_binary,
}
