//! Turns key names, hex bytes and pasted text into the bytes that a terminal would send.

use crate::text::split_chars;

/// A call can hold a million bad keys, and its warnings go to a model.
const MAX_WARNINGS: usize = 10;
/// How much of a bad key a warning quotes.
const MAX_QUOTED_CHARS: usize = 40;

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;
const MODIFIERS: [(&str, u8); 8] = [
    ("c", CTRL),
    ("ctrl", CTRL),
    ("control", CTRL),
    ("m", ALT),
    ("alt", ALT),
    ("meta", ALT),
    ("s", SHIFT),
    ("shift", SHIFT),
];

/// Bytes to send, and what the caller should know about them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    /// What to write to the command's input.
    pub bytes: Vec<u8>,
    /// What was skipped, changed or probably not meant.
    pub warnings: Vec<String>,
}

/// Encodes `literal`, then `hex`, then `keys`. Arrows, Home and End follow the program's cursor mode.
pub fn encode(literal: &str, hex: &[String], keys: &[String], application_cursor: bool) -> Encoded {
    let mut encoded = Encoded { bytes: literal.into(), warnings: Vec::new() };
    for item in hex {
        match hex_byte(item.trim()) {
            Some(byte) => encoded.bytes.push(byte),
            None => encoded.warn(item, "is not a hex byte and was skipped; give one byte per item, such as 1b"),
        }
    }
    for key in keys {
        encoded.press(key.trim(), application_cursor);
    }
    encoded
}

/// Wraps `text` as a bracketed paste, without any end-of-paste marker that it holds.
pub fn bracketed_paste(text: &str) -> Encoded {
    let mut body = String::with_capacity(text.len());
    let mut removed = 0;
    for part in text.split_inclusive('~') {
        body.push_str(part);
        // Looking at the end of what is kept also catches a marker that an earlier removal put together.
        if let Some(kept) = body.strip_suffix("\x1b[201~").or_else(|| body.strip_suffix("\u{9b}201~")) {
            body.truncate(kept.len());
            removed += 1;
        }
    }
    let warning = format!("Removed {removed} end-of-paste marker(s) (ESC[201~) from the text; use write to send one.");
    Encoded {
        bytes: format!("\x1b[200~{body}\x1b[201~").into(),
        warnings: (removed > 0).then_some(warning).into_iter().collect(),
    }
}

impl Encoded {
    fn press(&mut self, token: &str, application_cursor: bool) {
        if let Some(code) = token.strip_prefix('^').and_then(single_char).and_then(control_code) {
            return self.bytes.push(code);
        }
        let (modifiers, name) = split_modifiers(token);
        let sequence = if let Some(key) = named_key(&name.to_ascii_lowercase()) {
            key.sequence(modifiers, application_cursor)
        } else if let Some(typed) = single_char(name) {
            let typed = if modifiers & SHIFT != 0 { typed.to_ascii_uppercase() } else { typed };
            let control = control_code(typed).filter(|_| modifiers & CTRL != 0);
            format!("{}{}", alt_prefix(modifiers), control.map_or(typed, char::from))
        } else {
            if modifiers != 0 {
                self.warn(token, "names no key, so it was typed as text without its modifiers; use literal for text");
            } else if resembles_key(&name.to_ascii_lowercase()) {
                self.warn(token, "names no key and was typed as text; keys are like Enter, Up, PageDown, F12, C-c");
            }
            name.to_owned()
        };
        self.bytes.extend_from_slice(sequence.as_bytes());
    }

    fn warn(&mut self, item: &str, problem: &str) {
        match self.warnings.len() {
            ..MAX_WARNINGS => self.warnings.push(format!("{:?} {problem}.", split_chars(item, MAX_QUOTED_CHARS).0)),
            MAX_WARNINGS => self.warnings.push("More items have such problems.".to_owned()),
            _ => {}
        }
    }
}

enum Key {
    Tab,
    /// Its final letter.
    Arrow(char),
    /// Its number, and its letter in application cursor mode if it has one.
    Editing(u8, Option<char>),
    /// A key that Ctrl and Shift do not change.
    Fixed(String),
}

impl Key {
    fn sequence(self, modifiers: u8, application_cursor: bool) -> String {
        match self {
            Key::Tab if modifiers & SHIFT != 0 => "\x1b[Z".to_owned(),
            Key::Tab => format!("{}\t", alt_prefix(modifiers)),
            Key::Arrow(letter) if modifiers != 0 => format!("\x1b[1;{}{letter}", modifiers + 1),
            Key::Editing(number, _) if modifiers != 0 => format!("\x1b[{number};{}~", modifiers + 1),
            Key::Arrow(letter) | Key::Editing(_, Some(letter)) if application_cursor => format!("\x1bO{letter}"),
            Key::Arrow(letter) => format!("\x1b[{letter}"),
            Key::Editing(number, _) => format!("\x1b[{number}~"),
            Key::Fixed(sequence) => format!("{}{sequence}", alt_prefix(modifiers)),
        }
    }
}

fn named_key(name: &str) -> Option<Key> {
    let fixed = |sequence: &str| Key::Fixed(sequence.to_owned());
    let keypad = |letter: char| Key::Fixed(format!("\x1bO{letter}"));
    Some(match name {
        "enter" | "return" => fixed("\r"),
        "tab" => Key::Tab,
        "btab" => fixed("\x1b[Z"),
        "escape" | "esc" => fixed("\x1b"),
        "space" => fixed(" "),
        "bspace" | "backspace" => fixed("\x7f"),
        "up" | "arrowup" => Key::Arrow('A'),
        "down" | "arrowdown" => Key::Arrow('B'),
        "right" | "arrowright" => Key::Arrow('C'),
        "left" | "arrowleft" => Key::Arrow('D'),
        "home" => Key::Editing(1, Some('H')),
        "end" => Key::Editing(4, Some('F')),
        "insert" | "ic" => Key::Editing(2, None),
        "delete" | "del" | "dc" => Key::Editing(3, None),
        "pageup" | "pgup" | "ppage" => Key::Editing(5, None),
        "pagedown" | "pgdn" | "npage" => Key::Editing(6, None),
        "kpenter" => keypad('M'),
        _ => match *name.as_bytes() {
            // The keypad sends the key's own character, moved up by 64.
            [b'k', b'p', key @ (b'*' | b'+' | b'-'..=b'9')] => keypad(char::from(key + 64)),
            [b'f', digit @ b'1'..=b'4'] => keypad(char::from(b'P' + (digit - b'1'))),
            _ => {
                let index = ["f5", "f6", "f7", "f8", "f9", "f10", "f11", "f12"].iter().position(|key| *key == name)?;
                Key::Fixed(format!("\x1b[{}~", [15, 17, 18, 19, 20, 21, 23, 24][index]))
            }
        },
    })
}

/// Whether lower-case text that names no key was probably meant to: `f13`, `page_down`, `<enter>`, `cmd+c`.
fn resembles_key(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    let numbered = |prefix| letters.strip_prefix(prefix).is_some_and(|number: &str| number.parse::<u8>().is_ok());
    let modified = ["ctrl", "cmd", "alt+", "shift+", "super+", "option+", "<c-"].iter().any(|m| name.starts_with(m));
    let bare = letters.trim_end_matches("key").trim_end_matches("arrow");
    numbered("f") || numbered("kp") || modified || named_key(bare).is_some() || matches!(bare, "ins" | "pgdown")
}

fn split_modifiers(mut token: &str) -> (u8, &str) {
    let mut modifiers = 0;
    while let Some((prefix, rest)) = token.split_once(['-', '+'])
        && !rest.is_empty()
        && let Some((_, modifier)) = MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(prefix))
        // One letter takes only a hyphen, so that `c++` stays text.
        && (prefix.len() > 1 || token[prefix.len()..].starts_with('-'))
    {
        modifiers |= modifier;
        token = rest;
    }
    (modifiers, token)
}

fn alt_prefix(modifiers: u8) -> &'static str {
    if modifiers & ALT != 0 { "\x1b" } else { "" }
}

fn single_char(text: &str) -> Option<char> {
    text.parse().ok()
}

fn control_code(typed: char) -> Option<u8> {
    match typed {
        '?' => Some(0x7f),
        '@'..='_' | 'a'..='z' => Some(typed as u8 & 0x1f),
        _ => None,
    }
}

fn hex_byte(item: &str) -> Option<u8> {
    let digits = item.strip_prefix("0x").or_else(|| item.strip_prefix("0X")).unwrap_or(item);
    u8::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 2 && !digits.starts_with('+'))
}
