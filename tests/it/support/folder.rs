//! A folder that a test shares with its commands, and the handshakes that go through it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, mkfifoat};

use super::wait_until;

/// Commands may know it by another path, so they name its files relative to their working directory.
pub struct Folder(PathBuf);

impl Folder {
    pub fn create(path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self::create(self.0.join(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Waits for a command's `touch NAME`.
    #[track_caller]
    pub fn await_file(&self, name: &str) {
        wait_until(&format!("the file {name}"), || self.has(name));
    }

    /// Makes the FIFO `gate`, at which a command waits with `read x <gate`.
    pub fn gate(&self) -> Gate {
        let path = self.0.join("gate");
        mkfifoat(CWD, &path, Mode::from_raw_mode(0o666)).unwrap();
        // Holding both ends lets the test open the gate before or after the command arrives.
        Gate(File::options().read(true).write(true).open(path).unwrap())
    }
}

pub struct Gate(File);

impl Gate {
    /// Lets one `read` through.
    pub fn open(&self) {
        self.open_for(1);
    }

    pub fn open_for(&self, reads: usize) {
        (&self.0).write_all(&b"\n".repeat(reads)).unwrap();
    }
}
