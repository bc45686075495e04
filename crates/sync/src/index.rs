//! Git's index, read as data. Git itself is never run, since its configuration can name programs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

pub const MAX_INDEX_BYTES: u64 = 256 << 20;

/// The length that an index gives for every name too long to be a path.
const LONG_NAME: usize = 0xfff;

/// The start of a regular file. A FIFO in its place holds nobody up.
pub fn read_start(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    path.is_file().then_some(())?;
    let mut bytes = Vec::new();
    File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?).take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Gives each path in an index, and whether it is a submodule.
pub fn walk_index(index: &[u8], mut visit: impl FnMut(&Path, bool)) {
    // The index does not say whether its hashes are SHA-1 or SHA-256.
    for hash_bytes in [20, 32] {
        walk(index, hash_bytes, &mut visit);
    }
}

/// Stops at the first entry that makes no sense.
fn walk(index: &[u8], hash_bytes: usize, visit: &mut impl FnMut(&Path, bool)) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let is_compressed = number(4)? == 4;
    let mut name = Vec::new();
    let mut entry = 12;
    for _ in 0..number(8)? {
        let flags = u16::from_be_bytes(*index.get(entry + 40 + hash_bytes..)?.first_chunk()?);
        let mut at = entry + 42 + hash_bytes + if flags & 0x4000 == 0 { 0 } else { 2 };
        let mut dropped = name.len();
        if is_compressed {
            dropped = usize::from(index.get(at)? & 0x7f);
            while index.get(at)? & 0x80 != 0 {
                at += 1;
                dropped = dropped.checked_add(1)?.checked_mul(128)? | usize::from(index.get(at)? & 0x7f);
            }
            at += 1;
        }
        let rest = index.get(at..)?.split(|byte| *byte == 0).next()?;
        name.truncate(name.len().checked_sub(dropped)?);
        name.extend(rest);
        (name.len().min(LONG_NAME) == usize::from(flags) & LONG_NAME).then_some(())?;
        if name.len() < LONG_NAME {
            visit(OsStr::from_bytes(&name).as_ref(), number(entry + 24)? & 0o170000 == 0o160000);
        }
        at += rest.len() + 1;
        entry = if is_compressed { at } else { entry + (at - entry).next_multiple_of(8) };
    }
    Some(())
}
