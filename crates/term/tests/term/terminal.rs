use meanwhile_term::{Cursor, Highlight, Terminal};
use serde_json::json;

fn showing(output: &str) -> Terminal {
    let mut terminal = Terminal::new(20, 6);
    terminal.feed(output.as_bytes());
    terminal
}

#[test]
fn queries_are_answered_truthfully() {
    for (output, reply) in [
        ("\x1b[5;9H\x1b[6n", "\x1b[5;9R"),
        ("one\r\n日本\x1b[6n", "\x1b[2;5R"),
        ("\x1b[5n\x1b[c", "\x1b[0n\x1b[?6c"),
        ("\x1b[18t\x1b[14t", "\x1b[8;6;20t\x1b[4;96;160t"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"),
        ("\x1b]4;67;?\x1b\\", "\x1b]4;67;rgb:5f5f/8787/afaf\x1b\\"),
        ("\x1b]10;#123456\x07\x1b]10;?\x07", "\x1b]10;rgb:1212/3434/5656\x07"),
        ("\x1b[?2004h\x1b[?2004$p", "\x1b[?2004;1$y"),
        ("\x1b]52;c;?\x07\x1b[21t", ""),
    ] {
        let mut terminal = showing("");
        let replies: Vec<u8> = output.bytes().flat_map(|byte| terminal.feed(&[byte])).collect();
        assert_eq!(str::from_utf8(&replies).unwrap(), reply);
    }
}

#[test]
fn modes_follow_the_program() {
    let modes = |output| {
        let terminal = showing(output);
        [terminal.application_cursor(), terminal.bracketed_paste(), terminal.alternate_screen()]
    };
    assert_eq!(modes(""), [false; 3]);
    assert_eq!(modes("\x1b[?1;25h"), [true, false, false]);
    assert_eq!(modes("\x1b[?2004h\x1b[?47h"), [false, true, true]);
    assert_eq!(modes("\x1b[?1;1049h\x1b[?1049;1l"), [false; 3]);
}

#[test]
fn the_cursor_line_joins_wrapped_rows() {
    let terminal = showing("earlier\r\nA question longer than a row? ");
    assert_eq!(terminal.cursor_line(), "A question longer than a row? ");
    assert!(terminal.cursor_after_text());
    assert_eq!(showing("exactly twenty long:").cursor_line(), "exactly twenty long:");
    assert!(!showing("done\r\n").cursor_after_text());
    assert!(!showing("50%\r").cursor_after_text());
}

#[test]
fn the_screen_tells_what_stands_out() {
    let screen =
        showing("\x1b[44m\x1b[2Jmenu\r\n\x1b[7m one \x1b[27m\r\n日\x1b[42mtwo\x1b[44m\t\x1b[8msecret").screen();
    assert_eq!(screen.lines, ["menu", " one", "日two", "", "", ""]);
    assert_eq!(screen.cursor, Cursor { row: 2, col: 14 });
    let highlight = |row: u16, col: u16, text: &str| -> Highlight {
        serde_json::from_value(serde_json::json!({"row": row, "col": col, "text": text})).unwrap()
    };
    assert_eq!(screen.highlighted, [highlight(1, 1, "one"), highlight(2, 2, "two")]);
    assert_eq!(json!(screen)["alternateScreen"], false);
}

#[test]
fn spans_carry_styles() {
    let spans = showing("a\x1b[1;91mb\x1b[0;4;48;5;196mc\x1b[0;38;2;1;2;3md").spans();
    let expected = json!([
        {"text": "a"},
        {"text": "b", "fg": "9", "bold": true},
        {"text": "c", "bg": "#ff0000", "underline": true},
        {"text": "d", "fg": "#010203"},
    ]);
    assert_eq!((json!(spans[0]), spans[1].len()), (expected, 0));
}

#[test]
fn modes_are_those_that_the_program_set() {
    assert_eq!(showing("").modes(), [25]);
    assert_eq!(showing("\x1b[?1;1000;2004h\x1b[?25l").modes(), [1, 1000, 2004]);
}

#[test]
fn resizing_wraps_anew_and_clamps() {
    let mut terminal = showing("a line that is longer than twenty");
    terminal.resize(40, 10);
    assert_eq!(terminal.screen().lines[0], "a line that is longer than twenty");
    terminal.resize(0, u16::MAX);
    assert_eq!((terminal.screen().cols, terminal.screen().rows), (2, 1000));
}

#[test]
fn hostile_output_is_cut_short() {
    assert_eq!(showing("\x1b[?2026hshown").cursor_line(), "shown");
    assert_eq!(showing(&format!("\x1b]0;{}\r\nshown", "x".repeat(100_000))).cursor_line(), "shown");
    assert_eq!(showing(&format!("\x1bP{}\r\nshown", "x".repeat(100_000))).cursor_line(), "shown");
    assert_eq!(showing(&format!("日{}", "\u{301}\x1b[3G".repeat(10_000))).cursor_line().chars().count(), 17);
    assert_eq!(showing(&format!("a\x1b]4;\x18{}\x07", "\u{301}".repeat(1000))).cursor_line().chars().count(), 19);
    assert_eq!(showing("x\x1b[65535b").cursor_line(), "x".repeat(21));
    assert_eq!(showing("abc\x1b[D\x1b[999P").cursor_line(), "ab");
    assert_eq!(showing("").feed("\x1b[5n".repeat(100_000).as_bytes()).len(), 16 * 1024);
}
