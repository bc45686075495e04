//! A person's terminal: a shell in a tmux server of the test's own.

use super::{BINARY, Home, Program, wait_for};

pub struct Tmux<'a>(&'a Home);

impl<'a> Tmux<'a> {
    /// With `meanwhile` as `$M`.
    pub fn start(home: &'a Home, cols: u16, rows: u16) -> Self {
        let tmux = Self(home);
        let (cols, rows, binary) = (cols.to_string(), rows.to_string(), format!("M={BINARY}"));
        let session = ["new-session", "-d", "-x", &cols, "-y", &rows, "env", &binary, "PS1=ready> ", "sh"];
        tmux.run(&[&["-f", "/dev/null"], &session[..]].concat());
        tmux.await_text("ready>");
        tmux
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let socket = self.0.user.path().join("tmux");
        Program::run(self.0.program("tmux").arg("-S").arg(socket).args(arguments)).exits(0).stdout
    }

    pub fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line, ";", "send-keys", "Enter"]);
    }

    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    /// Waits until the screen shows the text, and returns the screen with its colours as escapes.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        wait_for(text, || Some(self.run(&["capture-pane", "-p", "-e", "-J"])).filter(|screen| screen.contains(text)))
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.0.program("tmux").arg("-S").arg(self.0.user.path().join("tmux")).arg("kill-server").output();
    }
}
