//! Fixtures. Each one ends what it started when it is dropped, and each wait fails the test when it runs out.

mod folder;
mod gateway;
mod hold;
mod home;
mod internet;
pub mod kernel;
mod mcp;
mod place;
pub mod podman;
pub mod pods;
mod program;
mod receiver;
mod reply;
pub mod sshd;
mod tmux;
mod tools;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use folder::Folder;
pub use gateway::Gateway;
pub use hold::Point;
pub use home::{BINARY, Home};
pub use internet::Internet;
pub use kernel::Sleeper;
pub use mcp::Mcp;
pub use place::{Agent, Place};
pub use program::{Ended, Program};
pub use receiver::Receiver;
pub use reply::{Reply, assert_has, assert_mentions};
pub use tmux::Tmux;

/// How long any one wait may take. It is below the longest `poll`, so a call that waits that out fails.
pub const PATIENCE: Duration = Duration::from_secs(25);

/// For a wait that covers seconds of computing, which a busy machine stretches many times over.
pub const LONG_PATIENCE: Duration = Duration::from_secs(180);

/// Asks until `probe` has an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_to_succeed(limit, what, || probe().ok_or_else(|| "it did not come".into()))
}

/// Asks until `probe` succeeds. A wait that runs out shows its last error.
#[track_caller]
pub fn wait_to_succeed<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match probe() {
            Ok(found) => return found,
            Err(error) => assert!(began.elapsed() < limit, "gave up waiting for {what}: {error}"),
        }
        // On a busy machine, asking takes the processor from what is waited for.
        sleep((began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(50)));
    }
}

/// Asks until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// What `seq FIRST LAST` prints.
pub fn seq(first: usize, last: usize) -> String {
    (first..=last).map(|number| format!("{number}\n")).collect()
}

/// A connection to a port of this machine, on which a read that never ends fails the test.
pub fn connect(port: usize) -> std::net::TcpStream {
    let connection = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection
}
