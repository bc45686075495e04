//! How a daemon tells the next one whether it left any process behind.

use std::io;
use std::path::{Path, PathBuf};

/// A file that exists while processes may. It names the boot, since none outlasts that.
pub(super) struct Trace {
    path: PathBuf,
    unconfirmed: usize,
}

impl Trace {
    pub fn in_folder(folder: &Path) -> Self {
        Self { path: folder.join("busy"), unconfirmed: 0 }
    }

    fn boot() -> Vec<u8> {
        std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
    }

    /// Removes an earlier daemon's, and says whether its processes are certainly gone.
    pub fn clear(&self) -> bool {
        let earlier_boot = std::fs::read(&self.path);
        let _ = std::fs::remove_file(&self.path);
        earlier_boot.map_or(true, |boot| !boot.is_empty() && boot != Self::boot())
    }

    pub fn begin(&mut self) -> io::Result<()> {
        self.unconfirmed += 1;
        if self.unconfirmed == 1 { std::fs::write(&self.path, Self::boot()) } else { Ok(()) }
    }

    pub fn confirm(&mut self) {
        self.unconfirmed -= 1;
        if self.unconfirmed == 0 {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
