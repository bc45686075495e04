use meanwhile_term::keys::{bracketed_paste, encode};

fn list(items: &str) -> Vec<String> {
    items.split(' ').map(str::to_owned).collect()
}

/// Checks that each of the space-separated `keys` sends `expected`, with no warning.
#[track_caller]
fn check(keys: &str, application_cursor: bool, expected: &str) {
    for key in list(keys) {
        let encoded = encode("", &[], std::slice::from_ref(&key), application_cursor);
        assert_eq!((str::from_utf8(&encoded.bytes).unwrap(), encoded.warnings), (expected, vec![]), "{key}");
    }
}

#[test]
fn cursor_keys_follow_the_mode() {
    for (keys, normal, application) in [
        ("Up ArrowUp ARROWUP", "\x1b[A", "\x1bOA"),
        ("Down ArrowDown", "\x1b[B", "\x1bOB"),
        ("Right ArrowRight", "\x1b[C", "\x1bOC"),
        ("Left ArrowLeft", "\x1b[D", "\x1bOD"),
        ("Home", "\x1b[1~", "\x1bOH"),
        ("End", "\x1b[4~", "\x1bOF"),
    ] {
        check(keys, false, normal);
        check(keys, true, application);
    }
}

#[test]
fn other_keys_are_the_same_in_either_mode() {
    let table = [
        ("Enter Return ENTER C-Enter", "\r"),
        ("Tab", "\t"),
        ("BTab S-Tab Shift+Tab C-M-S-Tab", "\x1b[Z"),
        ("Escape Esc ^[ C-[", "\x1b"),
        ("Space C-Space", " "),
        ("BSpace Backspace ^? C-?", "\x7f"),
        ("Insert IC", "\x1b[2~"),
        ("Delete Del DC", "\x1b[3~"),
        ("PageUp PgUp PPage", "\x1b[5~"),
        ("PageDown PgDn NPage", "\x1b[6~"),
        ("^c ^C C-c c-C Ctrl-C ctrl+c CONTROL+c", "\x03"),
        ("C-@", "\0"),
        ("M-C-x C-M-x ctrl+alt+x", "\x1b\x18"),
        ("M-x Alt+x", "\x1bx"),
        ("M-Enter", "\x1b\r"),
        ("M-- alt+-", "\x1b-"),
        ("S-a A", "A"),
        ("C-1", "1"),
        ("C-Up ctrl+ArrowUp", "\x1b[1;5A"),
        ("C-Home", "\x1b[1;5~"),
        ("S-M-Del", "\x1b[3;4~"),
        ("", ""),
    ];
    for mode in [false, true] {
        table.iter().for_each(|(keys, expected)| check(keys, mode, expected));
        list("^1 C- c++ hello :wq é").iter().for_each(|text| check(text, mode, text));
        let keys = "F1 F2 F3 F4 KP0 KP1 KP2 KP3 KP4 KP5 KP6 KP7 KP8 KP9 KP/ KP* KP- KP+ KP. KPEnter";
        for (key, letter) in list(keys).iter().zip("PQRSpqrstuvwxyojmknM".chars()) {
            check(key, mode, &format!("\x1bO{letter}"));
        }
        for (key, number) in (5..).zip([15, 17, 18, 19, 20, 21, 23, 24]) {
            check(&format!("F{key}"), mode, &format!("\x1b[{number}~"));
        }
    }
}

#[test]
fn literal_comes_first_then_hex_then_keys() {
    let encoded = encode("a", &list("1B 0x7 0XfF zz 100 +1 0x"), &[" Enter ".into()], false);
    assert_eq!((encoded.bytes.as_slice(), encoded.warnings.len()), (b"a\x1b\x07\xff\r".as_slice(), 4));
}

#[test]
fn a_mistyped_key_is_typed_with_a_warning() {
    for (key, typed) in [("F13", "F13"), ("C-foo", "foo"), ("Page_Down", "Page_Down"), ("<Enter>", "<Enter>")] {
        let encoded = encode("", &[], &list(key), false);
        assert_eq!(encoded.bytes, typed.as_bytes());
        assert!(encoded.warnings[0].contains(key));
    }
    assert_eq!(encode("", &[], &vec!["F13".into(); 1000], false).warnings.len(), 11);
}

#[test]
fn pasted_text_cannot_close_the_bracket() {
    let plain = bracketed_paste("a~\n\x1b[1m");
    assert_eq!((plain.bytes.as_slice(), plain.warnings.len()), (b"\x1b[200~a~\n\x1b[1m\x1b[201~".as_slice(), 0));
    for text in ["a\x1b[201~b", "a\u{9b}201~b", "a\x1b[2\x1b[20\u{9b}201~1~01~b"] {
        let encoded = bracketed_paste(text);
        assert_eq!((encoded.bytes.as_slice(), encoded.warnings.len()), (b"\x1b[200~ab\x1b[201~".as_slice(), 1));
    }
}
