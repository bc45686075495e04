//! No key is lost without a warning, and no text can close a paste. The input has one key on each line.

#![no_main]

use meanwhile_term::keys::{bracketed_paste, encode};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let keys: Vec<String> = text.lines().map(Into::into).collect();
    for application_cursor in [false, true] {
        let mut one_by_one = Vec::new();
        for key in &keys {
            let pressed = encode("", &[], std::slice::from_ref(key), application_cursor);
            assert!(key.trim().is_empty() || !pressed.bytes.is_empty() || !pressed.warnings.is_empty(), "{key:?}");
            one_by_one.extend(pressed.bytes);
        }
        assert_eq!(encode("", &[], &keys, application_cursor).bytes, one_by_one);
    }
    let hex = encode("", &keys, &[], false);
    assert_eq!(hex.bytes.len() == keys.len(), hex.warnings.is_empty());

    let paste = String::from_utf8(bracketed_paste(&text).bytes).unwrap();
    let body = paste.strip_prefix("\x1b[200~").and_then(|rest| rest.strip_suffix("\x1b[201~")).unwrap();
    assert!(!body.contains("\x1b[201~") && !body.contains("\u{9b}201~"));
});
