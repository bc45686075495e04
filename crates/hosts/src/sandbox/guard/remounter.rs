//! Protects a file again in a running sandbox, after the kernel has dropped its mount.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::survey::Stamp;

#[derive(Default)]
pub(in crate::sandbox) struct Remounter {
    /// The command line of the sandbox's first process.
    first: Vec<OsString>,
    /// Where the sandbox has each path.
    places: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// What has failed is not tried at every sweep.
    failed: BTreeMap<PathBuf, Stamp>,
}

impl Remounter {
    pub fn new(first: Vec<OsString>, places: BTreeMap<PathBuf, Vec<PathBuf>>) -> Self {
        Self { first, places, failed: BTreeMap::new() }
    }

    /// Whether the file with this stamp is now read-only inside.
    pub(super) fn remount(&mut self, path: &Path, now: Stamp) -> bool {
        let (Some(places), Some(((device, inode, _), _))) = (self.places.get(path), now) else { return false };
        if self.failed.get(path) == Some(&now) {
            return false;
        }
        let outcome =
            places.iter().try_for_each(|place| meanwhile_proc::remount_read_only(&self.first, place, (device, inode)));
        if let Err(error) = &outcome {
            tracing::warn!("{path:?} was replaced, and may be writable in a running sandbox: {error}");
            self.failed.insert(path.into(), now);
        }
        outcome.is_ok()
    }
}
