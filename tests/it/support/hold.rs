//! Holds a call at a named point in the gateway, which only a debug build has.

use std::fs;
use std::io::Read;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use super::{Gateway, Home, PATIENCE, wait_for};

impl Gateway {
    /// With this as its `config.json5`, and heeding each [`Point`].
    #[track_caller]
    pub fn holdable(config: impl ToString) -> Self {
        let mut home = Home::new();
        home.configure(config);
        home.env.push(("MEANWHILE_TEST_HOLDS", home.user.path().into()));
        Self::from_command(home.command(&["serve"]), home)
    }
}

/// A point at which the next call will stop.
pub struct Point(UnixListener, PathBuf);

/// A call that has stopped there. Dropping this lets it go on.
pub struct Held(UnixStream);

impl Point {
    pub fn set(gateway: &Gateway, name: &str) -> Self {
        let path = gateway.user.path().join(name);
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener, path)
    }

    /// Waits for a call to arrive. Later ones pass.
    #[track_caller]
    pub fn reached(self) -> Held {
        let (call, _) = wait_for(&format!("a call at {}", self.1.display()), || self.0.accept().ok());
        fs::remove_file(&self.1).unwrap();
        Held(call)
    }
}

impl Held {
    /// Waits until the gateway has given the call up, where it stands.
    #[track_caller]
    pub fn await_abandoned(mut self) {
        self.0.set_nonblocking(false).unwrap();
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        assert_eq!(self.0.read(&mut [0]).expect("the call was not given up"), 0);
    }
}
