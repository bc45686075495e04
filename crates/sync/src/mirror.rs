//! The node's end of a sync.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::pulse::Pulse;
use crate::stamp::{SECOND, UNSURE, add_to_sums, bucket, changed, key, kind, mode, read_through, size, stamp};
use crate::store::Place;
use crate::tree::{Tree, about, permissions};
use crate::wire::{Change, Held, Names, Synced, Thing, Wire};

/// The coarsest file systems count in two seconds.
const MAX_TICK_MS: usize = 2100;

/// Something that a sync put in the copy.
#[derive(Serialize, Deserialize)]
struct Placed {
    thing: Thing,
    /// The gateway's word for the original.
    version: u64,
    stamp: u64,
}

struct Put {
    thing: Thing,
    version: u64,
    modified: i128,
    /// Absent if the node had the content already.
    content: Option<PathBuf>,
}

struct Mirror<'a> {
    place: &'a Place,
    tree: Tree,
    /// In this order a folder comes before what it holds.
    record: BTreeMap<OsString, Placed>,
    is_record_stale: bool,
    synced: Synced,
    pulse: &'a Pulse,
}

pub fn receive(wire: &mut Wire<impl Read + Write>, place: &Place) -> io::Result<Synced> {
    // With no record nothing is deleted, and files are compared by their content.
    let record = fs::read(&place.record).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default();
    let folder = place.files.to_string_lossy().into();
    let synced =
        Synced { folder, overwritten: Names::default(), deleted: Names::default(), set_aside: Names::default() };
    let tree = Tree::open(&place.files)?;
    let mut mirror = Mirror { place, tree, record, is_record_stale: false, synced, pulse: wire.pulse };

    let mut entries = mirror.survey()?;
    let theirs: Vec<u64> = wire.receive()?;
    let mut sums = vec![0; theirs.len()];
    entries.iter().for_each(|(key, version, _)| add_to_sums(&mut sums, *key, *version, 2));
    let differs = |bucket: &usize| sums.get(*bucket) != theirs.get(*bucket);
    entries.retain(|(key, ..)| differs(&bucket(*key, sums.len())));
    wire.answer(&Held { buckets: (0..sums.len()).filter(differs).collect(), entries })?;

    let mut puts = BTreeMap::new();
    let mut removed = HashSet::new();
    let mut content = None;
    for number in 0_u64.. {
        match wire.receive()? {
            Change::Content => {
                let draft = content.insert(place.incoming.join(number.to_string()));
                wire.receive_content(&File::create(&*draft).map_err(about(draft))?, &mut { u64::MAX })?;
            }
            Change::Put { path, thing, version, modified } => {
                puts.insert(path, Put { thing, version, modified, content: content.take() });
            }
            Change::Abandon => content.take().iter().try_for_each(fs::remove_file)?,
            Change::Remove(key) => drop(removed.insert(key)),
            Change::Commit => break,
        }
    }
    let outcome = mirror.commit(puts, &removed);
    mirror.save()?;
    outcome?;
    place.mark_as_last()?;
    Ok(mirror.synced)
}

impl Mirror<'_> {
    /// How each entry of the record stands, as `Held` gives it.
    fn survey(&mut self) -> io::Result<Vec<(u64, u64, Option<u64>)>> {
        let mut entries = Vec::with_capacity(self.record.len());
        for (path, placed) in &mut self.record {
            let found = look(&mut self.tree, path.as_ref(), Some(placed), self.pulse)?;
            let mut version = UNSURE;
            if let Some((_, stamp)) = found.as_ref().filter(|(thing, _)| thing.as_ref() == Some(&placed.thing)) {
                self.is_record_stale |= placed.stamp != *stamp;
                placed.stamp = *stamp;
                version = placed.version;
            }
            entries.push((key(path), version, found.and_then(|(thing, _)| digest(&thing?))));
        }
        Ok(entries)
    }

    fn commit(&mut self, puts: BTreeMap<OsString, Put>, removed: &HashSet<u64>) -> io::Result<()> {
        if puts.is_empty() && removed.is_empty() {
            return Ok(());
        }
        self.is_record_stale = true;
        let gone: Vec<_> = self.record.keys().rev().filter(|path| removed.contains(&key(path))).cloned().collect();
        gone.iter().try_for_each(|path| self.remove(path.as_ref()))?;

        // What changed is newer than all that was built before, by this disk's own clock. Among themselves the files
        // keep their order, so that one which was generated from another is not made again.
        let start = self.await_tick()?;
        let mut times: Vec<_> = puts.values().map(|put| put.modified).collect();
        times.sort_unstable();
        let times: HashMap<_, _> = times.into_iter().zip(start..).collect();
        for (path, put) in puts {
            let time = times.get(&put.modified).copied().unwrap_or(start);
            self.put(path.as_ref(), put, time)?;
        }
        // From here on any edit changes a stamp, and whatever is built is newer than its sources.
        self.await_tick().map(drop)
    }

    fn remove(&mut self, path: &Path) -> io::Result<()> {
        let Some(placed) = self.record.get(path.as_os_str()) else { return Ok(()) };
        let was_folder = matches!(placed.thing, Thing::Folder { .. });
        match look(&mut self.tree, path, Some(placed), self.pulse)? {
            // A folder stays for as long as it holds something of the node's own.
            Some((Some(Thing::Folder { .. }), _)) if was_folder => drop(self.unlink(path, AtFlags::REMOVEDIR)),
            Some((thing, _)) if !was_folder && !matches!(thing, Some(Thing::Folder { .. })) => {
                if thing.as_ref() != Some(&placed.thing) {
                    self.synced.deleted.add(path);
                }
                self.unlink(path, AtFlags::empty())?;
            }
            _ => {}
        }
        self.record.remove(path.as_os_str());
        Ok(())
    }

    fn put(&mut self, path: &Path, Put { thing, version, content, .. }: Put, time: i128) -> io::Result<()> {
        let placed = self.record.get(path.as_os_str());
        let found = look(&mut self.tree, path, placed, self.pulse)?.map(|(thing, _)| thing);
        let is_in_place = found.as_ref().is_some_and(|found| found.as_ref() == Some(&thing));
        let is_edited = found != placed.map(|placed| Some(placed.thing.clone()));
        let has_folder = matches!(found, Some(Some(Thing::Folder { .. })));
        let is_folder = matches!(thing, Thing::Folder { .. });
        if is_edited && !is_in_place && !has_folder && (found.is_some() || !is_folder) {
            self.synced.overwritten.add(path);
        }
        match (&thing, content) {
            _ if is_in_place => {}
            (Thing::Folder { mode }, _) => {
                if !has_folder {
                    found.iter().try_for_each(|_| self.unlink(path, AtFlags::empty()))?;
                    self.tree.at(path, |folder, name| rustix::fs::mkdirat(folder, name, permissions(0o700)))?;
                }
                self.tree.set_mode(path, *mode)?;
            }
            (Thing::File { mode, .. }, _) if found.flatten().as_ref().and_then(digest) == digest(&thing) => {
                self.tree.set_mode(path, *mode)?;
            }
            (Thing::File { mode, .. }, Some(draft)) => {
                rustix::fs::chmod(&draft, permissions(*mode))?;
                self.move_in(&draft, path, time, has_folder)?;
            }
            (Thing::File { .. }, None) => {
                return Err(about(path)(io::Error::other("a command changed it during the sync. Try again")));
            }
            (Thing::Link(target), _) => {
                let draft = self.place.incoming.join("link");
                std::os::unix::fs::symlink(target, &draft)?;
                self.move_in(&draft, path, time, has_folder)?;
            }
        }
        let stamp = self.tree.stat(path)?.as_ref().map_or(UNSURE, stamp);
        self.record.insert(path.into(), Placed { thing, version, stamp });
        Ok(())
    }

    fn move_in(&mut self, draft: &Path, path: &Path, time: i128, has_folder: bool) -> io::Result<()> {
        if has_folder && self.unlink(path, AtFlags::REMOVEDIR).is_err() {
            let aside = path.with_added_extension(format!("remote-{}", time / 1_000_000));
            let new_name = aside.file_name().unwrap_or_default();
            self.tree.at(path, |folder, name| rustix::fs::renameat(folder, name, folder, new_name))?;
            self.synced.set_aside.add(&aside);
        }
        let time = Timespec { tv_sec: (time / SECOND) as _, tv_nsec: (time % SECOND) as _ };
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, draft, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        self.tree.at(path, |folder, name| rustix::fs::renameat(CWD, draft, folder, name))
    }

    fn unlink(&mut self, path: &Path, flags: AtFlags) -> io::Result<()> {
        self.tree.at(path, |folder, name| match rustix::fs::unlinkat(folder, name, flags) {
            Err(Errno::NOENT) => Ok(()),
            outcome => outcome,
        })
    }

    /// Waits until the disk's clock has moved on, and returns its time.
    fn await_tick(&self) -> io::Result<i128> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let read = || {
            rustix::fs::futimens(&self.place.lock, &Timestamps { last_access: now, last_modification: now })?;
            rustix::fs::fstat(&self.place.lock).map(|stat| changed(&stat))
        };
        let before = read()?;
        for _ in 0..MAX_TICK_MS {
            std::thread::sleep(Duration::from_millis(1));
            if read()? > before {
                break;
            }
        }
        Ok(read()?)
    }

    fn save(&self) -> io::Result<()> {
        if !self.is_record_stale {
            return Ok(());
        }
        let draft = self.place.incoming.join("record");
        fs::write(&draft, postcard::to_stdvec(&self.record).map_err(io::Error::other)?).map_err(about(&draft))?;
        fs::rename(draft, &self.place.record)
    }
}

/// What is at the path, and its stamp. Something that no sync could have put there, or that cannot be read, is no thing.
fn look(
    tree: &mut Tree,
    path: &Path,
    placed: Option<&Placed>,
    pulse: &Pulse,
) -> io::Result<Option<(Option<Thing>, u64)>> {
    pulse.step()?;
    let Some(stat) = tree.stat(path)? else { return Ok(None) };
    let stamp = stamp(&stat);
    let thing = match (placed.filter(|placed| placed.stamp == stamp), kind(&stat)) {
        (Some(placed), _) => Some(placed.thing.clone()),
        (_, FileType::Directory) => Some(Thing::Folder { mode: mode(&stat) }),
        (_, FileType::Symlink) => tree.target(path)?.map(Thing::Link),
        (_, FileType::RegularFile) => {
            let file = tree.read(path).ok().flatten();
            let digest = file.map(|(file, stat)| read_through(&file, size(&stat), pulse, |_| Ok(()))).transpose()?;
            digest.map(|digest| Thing::File { mode: mode(&stat), digest })
        }
        _ => None,
    };
    Ok(Some((thing, stamp)))
}

fn digest(thing: &Thing) -> Option<u64> {
    if let Thing::File { digest, .. } = thing { Some(*digest) } else { None }
}
