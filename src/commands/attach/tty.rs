//! The person's own terminal, which is put back as it was when this is dropped.

use std::io::{self, Write, stdin};

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use super::canvas::RESET_MODES;

/// Ctrl-]
pub const DETACH: u8 = 0x1d;
const CTRL_C: u8 = 0x03;

pub struct Tty {
    before: Termios,
    on_own_screen: bool,
}

impl Tty {
    /// For a session with a terminal: every key goes through, and it is drawn on the alternate screen.
    pub fn raw() -> io::Result<Self> {
        let tty = Self::change(true, Termios::make_raw)?;
        crate::print::escapes("\x1b[?1049h");
        Ok(tty)
    }

    /// For a session on pipes, which can neither echo nor edit a line: this terminal goes on doing both.
    pub fn lines() -> io::Result<Self> {
        Self::change(false, |modes| {
            // An echoed `^]` would stand before whatever is printed next.
            modes.local_modes.remove(LocalModes::ISIG | LocalModes::ECHOCTL);
            // As ends of a line, these keys are read at once.
            modes.special_codes[SpecialCodeIndex::VEOL] = DETACH;
            modes.special_codes[SpecialCodeIndex::VEOL2] = CTRL_C;
        })
    }

    /// Its columns and rows, unless it has gone.
    pub fn size() -> Option<(u16, u16)> {
        tcgetwinsize(stdin()).ok().map(|size| (size.ws_col, size.ws_row))
    }

    /// Its size, if a session can take that. A terminal that was never given one reports zeros.
    pub fn usable_size() -> Option<(u16, u16)> {
        Self::size().filter(|(cols, rows)| *cols > 1 && *rows > 0)
    }

    fn change(on_own_screen: bool, change: impl FnOnce(&mut Termios)) -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut modes = before.clone();
        change(&mut modes);
        tcsetattr(stdin(), OptionalActions::Now, &modes)?;
        Ok(Self { before, on_own_screen })
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        if self.on_own_screen {
            let _ =
                write!(io::stdout(), "{RESET_MODES}\x1b[0m\x1b[?7;25h\x1b[?1049l").and_then(|()| io::stdout().flush());
        }
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.before);
    }
}
