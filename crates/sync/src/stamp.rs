//! Numbers that stand for a path, a file's state and its content. They guard against chance, and not against an enemy.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{FileType, Stat};
use twox_hash::XxHash3_64;

use crate::pulse::Pulse;

pub const SECOND: i128 = 1_000_000_000;

/// The version of something that has to be compared by its content next time.
pub const UNSURE: u64 = 0;

pub const CHUNK_BYTES: usize = 64 << 10;

pub fn key(path: impl AsRef<Path>) -> u64 {
    XxHash3_64::oneshot(path.as_ref().as_os_str().as_bytes())
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Its permissions, with no set-ID or sticky bit. A folder stays open to its owner, who has to fill it.
pub fn mode(stat: &Stat) -> u16 {
    let owner = if kind(stat) == FileType::Directory { 0o700 } else { 0 };
    (u64::from(stat.st_mode) & 0o777) as u16 | owner
}

pub fn modified(stat: &Stat) -> i128 {
    i128::from(stat.st_mtime) * SECOND + i128::from(stat.st_mtime_nsec)
}

pub fn changed(stat: &Stat) -> i128 {
    i128::from(stat.st_ctime) * SECOND + i128::from(stat.st_ctime_nsec)
}

/// Differs after any change, unless that falls in the same tick of the clock as the one before.
pub fn stamp(stat: &Stat) -> u64 {
    let numbers = match kind(stat) {
        FileType::Directory => [0, 0, 0, 0, mode(stat).into()],
        _ => [stat.st_ino.into(), stat.st_size.into(), modified(stat), changed(stat), stat.st_mode.into()],
    };
    XxHash3_64::oneshot(numbers.map(i128::to_le_bytes).as_flattened())
}

/// Its stamp, unless it changed so shortly before `now` that it could change again and keep that.
pub fn version(stat: &Stat, now: SystemTime) -> u64 {
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
    let tick = if stat.st_ctime_nsec == 0 { 2 * SECOND } else { SECOND / 40 };
    let is_fresh = kind(stat) != FileType::Directory && (now - changed(stat)).abs() <= tick;
    if is_fresh { UNSURE } else { stamp(stat) }
}

/// Adds an entry to the sum of its bucket. One that is unsure counts differently at each end.
pub fn add_to_sums(sums: &mut [u64], key: u64, version: u64, unsure: u64) {
    let version = if version == UNSURE { unsure } else { version };
    if let Some(sum) = sums.get_mut(bucket(key, sums.len())) {
        *sum = sum.wrapping_add(XxHash3_64::oneshot([key, version].map(u64::to_le_bytes).as_flattened()));
    }
}

pub fn bucket(key: u64, buckets: usize) -> usize {
    key.checked_rem(buckets as u64).unwrap_or_default() as usize
}

/// Gives a file's content to `take`, and returns its digest. It stops at `size`, since a file can grow for ever.
pub fn read_through(
    file: &File,
    size: u64,
    pulse: &Pulse,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<u64> {
    let mut rest = file.take(size);
    let mut chunk = vec![0; size.min(CHUNK_BYTES as u64) as usize];
    let mut digest = XxHash3_64::new();
    loop {
        pulse.step()?;
        let length = rest.read(&mut chunk)?;
        if length == 0 {
            return Ok(digest.finish());
        }
        digest.write(&chunk[..length]);
        take(&chunk[..length])?;
    }
}

pub fn size(stat: &Stat) -> u64 {
    stat.st_size.try_into().unwrap_or_default()
}
