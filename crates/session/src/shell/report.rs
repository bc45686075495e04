//! Reads what a shell reported: its directory and its exports, before the command and after it.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use meanwhile_proc::ReportFile;

use crate::shell_state::{MAX_STATE_BYTES, ShellState, Unreported};

/// What the shell keeps up itself, and what would carry its options over.
const OF_THE_SHELL: [&str; 5] = ["_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS"];

type Exports<'a> = BTreeMap<&'a [u8], Vec<u8>>;

/// What the command changed.
pub(crate) fn read_report(file: &ReportFile) -> Result<ShellState, Unreported> {
    match file.read() {
        Ok(report) => changes(&report),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(Unreported::TooLarge),
        Err(_) => Err(Unreported::Silent),
    }
}

fn changes(report: &[u8]) -> Result<ShellState, Unreported> {
    let parts: Vec<_> = report.splitn(5, |byte| *byte == 0).collect();
    let [first_cwd, first, last_cwd, last, _] = parts[..] else { return Err(Unreported::Silent) };
    let text = |bytes: &[u8]| String::from_utf8(bytes.into()).map_err(|_| Unreported::NotText);
    let (before, after) = if first == last { Default::default() } else { (exports(first), exports(last)) };
    let mut changes = ShellState::default();
    for name in before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)) {
        changes.variables.insert(text(name)?, after.get(name).map(|value| text(value)).transpose()?);
    }
    // A `cd` to where the call's `workdir` had put it shows only in OLDPWD.
    if first_cwd != last_cwd || changes.variables.get("OLDPWD").is_some_and(Option::is_some) {
        changes.cwd = Some(text(last_cwd.strip_suffix(b"\n").unwrap_or(last_cwd))?);
    }
    if changes.bytes() > MAX_STATE_BYTES { Err(Unreported::TooLarge) } else { Ok(changes) }
}

/// Reads lines such as `declare -x A="1"` and `export A='1'`. Arrays, and names without a value, are not exported.
fn exports(mut listing: &[u8]) -> Exports<'_> {
    let mut exports = Exports::new();
    while let Some(end) = listing.iter().position(|byte| b"=\n".contains(byte)) {
        let declaration = &listing[..end];
        let rest = &listing[end + 1..];
        let has_value = listing[end] == b'=';
        listing = rest;
        if has_value {
            let value = unquote(&mut listing);
            let name = declaration.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
            let is_ours = name.starts_with(b"_mw_") || OF_THE_SHELL.iter().any(|own| own.as_bytes() == name);
            if !is_ours && !rest.starts_with(b"(") {
                exports.insert(name, value);
            }
        }
    }
    exports
}

/// Takes a value, and the end of its line.
fn unquote(text: &mut &[u8]) -> Vec<u8> {
    let mut value = Vec::new();
    // `$` stands for the quotes of `$'…'`.
    let mut quote = None;
    while let Some(&byte) = text.split_off_first() {
        match (quote, byte) {
            (None, b'\n') => break,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'$') if text.starts_with(b"'") => quote = text.split_off_first().map(|_| b'$'),
            (Some(b'\'' | b'$'), b'\'') | (Some(b'"'), b'"') => quote = None,
            (None | Some(b'"'), b'\\') => value.extend(text.split_off_first()),
            (Some(b'$'), b'\\') => value.extend(unescape(text)),
            _ => value.push(byte),
        }
    }
    value
}

/// Takes what follows a backslash in `$'…'`.
fn unescape(text: &mut &[u8]) -> Option<u8> {
    let count = text.iter().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    Some(match text.split_off(..count.max(1))? {
        b"a" => 7,
        b"b" => 8,
        b"e" | b"E" => 27,
        b"f" => 12,
        b"n" => b'\n',
        b"r" => b'\r',
        b"t" => b'\t',
        b"v" => 11,
        [other] if count == 0 => *other,
        digits => digits.iter().fold(0, |value: u8, digit| value << 3 | (digit - b'0')),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_a_change() {
        let before = "declare -x GONE=\"1\"\ndeclare -x OLDPWD\ndeclare -x SAME=\"1\"\n";
        let after = concat!(
            "declare -x A=\"\\$x \\\"y\\\"\nz\"\ndeclare -rx B=$'\\303\\251\\n\\'\\E'\nexport C='it'\"'\"'s \\'\n",
            "declare -ax LIST=([0]=\"a\")\ndeclare -x PWD=\"/a\"\ndeclare -x SAME=\"1\"\n",
        );
        let changes = changes(format!("/a\n\0{before}\0/a\n\0{after}\0").as_bytes()).unwrap();
        let found: Vec<_> = changes.variables.iter().map(|(name, value)| (name.as_str(), value.as_deref())).collect();
        assert_eq!(
            found,
            [("A", Some("$x \"y\"\nz")), ("B", Some("é\n'\x1b")), ("C", Some("it's \\")), ("GONE", None)]
        );
        assert_eq!(changes.cwd, None);
    }

    #[test]
    fn a_report_that_cannot_be_used_says_why() {
        assert_eq!(changes(b"/a\n\0\0/b\n\0export A="), Err(Unreported::Silent));
        assert_eq!(changes(b"/a\n\0\0/\xff\n\0\0"), Err(Unreported::NotText));
        let large = format!("/a\n\0\0/a\n\0export A='{}'\n\0", "x".repeat(MAX_STATE_BYTES));
        assert_eq!(changes(large.as_bytes()), Err(Unreported::TooLarge));
    }
}
