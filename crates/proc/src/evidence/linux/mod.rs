//! Evidence from Linux's `/proc`. Any entry may vanish or be refused at any moment.

mod call;
mod connections;
mod descriptor;
mod filters;
mod pinentry;
mod ports;
mod processes;
mod reading;
mod sets;
mod thread;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::PathBuf;

pub use connections::{holds_any, sockets_from};
pub use filters::filters;
pub use ports::listeners;
pub use processes::processes;
pub use reading::reading;

/// The most threads looked at in one probe, which keeps it to about a tenth of a second.
const MAX_THREADS: usize = 4096;

/// Hashes each thread's id, time on a processor and number of turns there.
pub fn activity(pids: &[i32]) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    let mut counted = false;
    for (count, (tid, folder)) in threads(pids).enumerate() {
        if count == MAX_THREADS {
            return None;
        }
        // Three 64-bit numbers in decimal.
        let mut line = [0; 64];
        let read = folder.and_then(|folder| File::open(folder.join("schedstat"))?.read(&mut line));
        // A kernel that keeps no such counts has no file, or gives zeros.
        counted |= read.is_ok() && !line.starts_with(b"0 0 0");
        (tid, line).hash(&mut hasher);
    }
    counted.then(|| hasher.finish())
}

/// The id and `/proc` folder of every thread. A process whose threads cannot be listed gives one error.
fn threads(pids: &[i32]) -> impl Iterator<Item = (i32, io::Result<PathBuf>)> {
    pids.iter().flat_map(|&pid| match fs::read_dir(format!("/proc/{pid}/task")) {
        Ok(entries) => (entries.flatten().take(MAX_THREADS + 1))
            .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, Ok(entry.path()))))
            .collect(),
        Err(error) => vec![(pid, Err(error))],
    })
}
