//! The grammar of escape sequences: where one ends, and what a control sequence says.

/// An escape that is still open after this many bytes is taken for text, so that it cannot swallow what follows.
pub const MAX_ESCAPE_BYTES: usize = 4096;

pub const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CANCEL: u8 = 0x18;
const SUBSTITUTE: u8 = 0x1a;

/// How far an escape reaches.
pub enum Extent {
    /// It is this many bytes long.
    Complete(usize),
    /// More bytes may complete it.
    Open,
    /// It was broken off: what follows its introducer is text.
    Abandoned,
}

/// Measures the escape that `bytes` starts with.
#[inline(always)]
pub fn measure(bytes: &[u8]) -> Extent {
    // The commonest colour changes need no loop.
    match bytes {
        [_, b'[', b'0'..=b'9', b'm', ..] => Extent::Complete(4),
        [_, b'[', b'0'..=b'9', b'0'..=b'9', b'm', ..] => Extent::Complete(5),
        _ => measure_any(bytes),
    }
}

#[inline]
fn measure_any(bytes: &[u8]) -> Extent {
    let bytes = bytes.get(..MAX_ESCAPE_BYTES).unwrap_or(bytes);
    let end_of = |from: usize, part: fn(u8) -> bool| {
        let mut at = from;
        while bytes.get(at).is_some_and(|&byte| part(byte)) {
            at += 1;
        }
        at
    };
    let (at, ends) = match bytes.get(1) {
        Some(b'[') => (end_of(2, |byte| matches!(byte, 0x20..=0x3f)), 0x40..=0x7e),
        Some(b']' | b'P' | b'X' | b'^' | b'_') => {
            let at = end_of(2, |byte| !matches!(byte, BEL | ESC | CANCEL | SUBSTITUTE | b'\n'));
            if bytes.get(at) == Some(&ESC) { (at + 1, b'\\'..=b'\\') } else { (at, BEL..=BEL) }
        }
        _ => (end_of(1, |byte| matches!(byte, 0x20..=0x2f)), 0x30..=0x7e),
    };
    match bytes.get(at) {
        Some(byte) if ends.contains(byte) => Extent::Complete(at + 1),
        None if at < MAX_ESCAPE_BYTES => Extent::Open,
        _ => Extent::Abandoned,
    }
}

/// What follows the introducer of an abandoned escape.
pub fn after_introducer(escape: &str) -> &str {
    let rest = escape.strip_prefix('\x1b').unwrap_or(escape);
    rest.strip_prefix(['[', ']']).unwrap_or(rest)
}

/// A control sequence with numeric parameters alone, such as `CSI 2 K` or `CSI ? 1 ; 25 h`.
pub struct Csi<'a> {
    pub private: bool,
    parameters: &'a str,
    pub action: u8,
}

impl<'a> Csi<'a> {
    pub fn parse(escape: &'a str) -> Option<Self> {
        let body = escape.strip_prefix("\x1b[")?;
        let action = *body.as_bytes().last()?;
        let body = body.get(..body.len() - 1)?;
        let parameters = body.strip_prefix('?').unwrap_or(body);
        let numeric = parameters.bytes().all(|byte| matches!(byte, b'0'..=b';'));
        numeric.then_some(Self { private: parameters.len() < body.len(), parameters, action })
    }

    /// The parameters, with 0 for one that is left out.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        self.parameters.split(';').map(|parameter| {
            let digits = parameter.bytes().take_while(u8::is_ascii_digit);
            digits.fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(usize::from(u16::MAX)))
        })
    }

    /// One parameter, where 0 stands for the default.
    pub fn number_or(&self, index: usize, default: usize) -> usize {
        self.numbers().nth(index).filter(|&number| number != 0).unwrap_or(default)
    }

    /// Whether this enters (true) or leaves (false) the alternate screen.
    pub fn alternate_screen(&self) -> Option<bool> {
        let sets_mode = self.private && matches!(self.action, b'h' | b'l');
        (sets_mode && self.numbers().any(|mode| matches!(mode, 47 | 1047 | 1049))).then_some(self.action == b'h')
    }
}
