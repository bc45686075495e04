//! The gateway's end of a sync.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::FileType;

use crate::pulse::Pulse;
use crate::scan::{Entry, scan, unreadable};
use crate::stamp::{UNSURE, add_to_sums, bucket, kind, mode, modified, read_through, size, stamp, version};
use crate::tree::Tree;
use crate::wire::{Change, Held, Names, Request, Synced, Thing, Wire};

/// How often a file that changes while it is read is tried.
const ATTEMPTS: usize = 3;

/// What a sync did. The names are the node's word.
#[derive(Debug)]
pub struct Pushed {
    /// Where the copy is.
    pub folder: String,
    /// What had been changed on the node, and now is as it is here.
    pub overwritten: Names,
    /// What had been changed on the node, and is gone here.
    pub deleted: Names,
    /// The new names of folders that held the node's own files, and had to make room.
    pub set_aside: Names,
    /// What may not be read.
    pub withheld: Names,
    /// What changed each time that it was read, and so was not sent.
    pub restless: Names,
}

/// Makes the agent's copy of `root`, which is a real path, like it.
pub fn push(
    stream: impl Read + Write,
    agent: &str,
    root: &Path,
    may_read: &dyn Fn(&Path) -> bool,
    pulse: &Pulse,
) -> io::Result<Pushed> {
    let mut wire = Wire::new(stream, pulse);
    // The node looks over its copy meanwhile.
    wire.send(&Request::Sync { agent: agent.into(), root: root.into() })?;
    wire.flush()?;
    // A confined agent may have swapped the folder for a link while its call waited for a slot or a pod.
    let mut tree = Tree::open_real(root)?;
    let (mut entries, withheld) = scan(root, may_read, pulse)?;

    // With this many, the sums take about as much room as the entries of one bucket.
    let buckets = entries.len().isqrt().next_power_of_two();
    let mut sums = vec![0; buckets];
    entries.iter().for_each(|entry| add_to_sums(&mut sums, entry.key, entry.version, 1));
    wire.send(&sums)?;
    let Held { buckets: differing, entries: held } = wire.hear()?;
    let differing: HashSet<_> = differing.into_iter().collect();
    let mut held: HashMap<_, _> = held.into_iter().map(|(key, version, digest)| (key, (version, digest))).collect();

    entries.retain(|entry| {
        let is_held = entry.version != UNSURE && held.get(&entry.key).is_some_and(|held| held.0 == entry.version);
        if is_held {
            held.remove(&entry.key);
        }
        !is_held && differing.contains(&bucket(entry.key, buckets))
    });
    let mut left: u64 = entries.iter().map(|entry| entry.bytes).sum();
    let mut restless = Names::default();
    for Entry { path, key, bytes, .. } in &entries {
        pulse.set_bytes_left(left);
        left -= bytes;
        let digest = held.get(key).and_then(|held| held.1);
        match send(&mut wire, &mut tree, path, digest)? {
            Sent::Gone => continue,
            Sent::Restless => restless.add(path),
            Sent::Whole => {}
        }
        held.remove(key);
    }
    pulse.set_bytes_left(0);
    held.into_keys().try_for_each(|key| wire.send(&Change::Remove(key)))?;
    wire.send(&Change::Commit)?;
    let Synced { folder, overwritten, deleted, set_aside } = wire.hear()?;
    Ok(Pushed { folder, overwritten, deleted, set_aside, withheld, restless })
}

enum Sent {
    Whole,
    Gone,
    Restless,
}

/// Sends what is at the path now. `held` is the digest of the node's file.
fn send(wire: &mut Wire<impl Read + Write>, tree: &mut Tree, path: &Path, held: Option<u64>) -> io::Result<Sent> {
    for _ in 0..ATTEMPTS {
        wire.pulse.step()?;
        let now = SystemTime::now();
        let Some(stat) = tree.stat(path).map_err(unreadable)? else { return Ok(Sent::Gone) };
        let thing = match kind(&stat) {
            FileType::Directory => Some(Thing::Folder { mode: mode(&stat) }),
            FileType::Symlink => tree.target(path)?.map(Thing::Link),
            FileType::RegularFile => {
                send_content(wire, tree, path, held)?.map(|digest| Thing::File { mode: mode(&stat), digest })
            }
            _ => return Ok(Sent::Gone),
        };
        let is_still = tree.stat(path)?.is_some_and(|after| stamp(&after) == stamp(&stat));
        if let Some(thing) = thing.filter(|_| is_still) {
            let version = version(&stat, now);
            wire.send(&Change::Put { path: path.into(), thing, version, modified: modified(&stat) })?;
            return Ok(Sent::Whole);
        }
        wire.send(&Change::Abandon)?;
    }
    Ok(Sent::Restless)
}

/// Sends a file's content unless the node has it, and returns its digest.
fn send_content(
    wire: &mut Wire<impl Read + Write>,
    tree: &mut Tree,
    path: &Path,
    held: Option<u64>,
) -> io::Result<Option<u64>> {
    let Some((mut file, stat)) = tree.read(path).map_err(unreadable)? else { return Ok(None) };
    if let Some(held) = held {
        if read_through(&file, size(&stat), wire.pulse, |_| Ok(()))? == held {
            return Ok(Some(held));
        }
        io::Seek::rewind(&mut file)?;
    }
    wire.send(&Change::Content)?;
    wire.send_content(&file, size(&stat)).map(Some)
}
