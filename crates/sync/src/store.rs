//! Where a node keeps its copies, and for how long.
//!
//! ```text
//! synced/AGENT/last              a link to the copy that was synced last
//! synced/AGENT/PATH/files/NAME   a copy, with its folder's own name
//! synced/AGENT/PATH/record       what syncs put there
//! synced/AGENT/PATH/lock         held, and touched, by each sync
//! synced/AGENT/PATH/incoming/    files that are not in place yet
//! trash/                         what is being deleted
//! ```

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::stamp::key;
use crate::tree::about;

/// A copy that has not been synced for this long is deleted.
const UNUSED_LIMIT: Duration = Duration::from_secs(14 * 24 * 3600);

/// The copies in a node's folder.
#[derive(Clone, Debug)]
pub struct Store(PathBuf);

/// One copy and what lies beside it, for as long as one sync has it.
pub(crate) struct Place {
    pub files: PathBuf,
    pub record: PathBuf,
    pub incoming: PathBuf,
    pub lock: File,
    last: PathBuf,
}

/// How the path of any copy of this local folder ends.
pub fn place_of(root: &Path) -> PathBuf {
    Path::new(&name_for(root)).join("files").join(&*root.file_name().unwrap_or_default().to_string_lossy())
}

fn name_for(text: impl AsRef<Path>) -> String {
    format!("{:016x}", key(text))
}

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    fn folder_of(&self, agent: &str) -> PathBuf {
        self.0.join("synced").join(name_for(agent))
    }

    /// Waits for any other sync of the same copy.
    pub(crate) fn take(&self, agent: &str, root: &Path) -> io::Result<Place> {
        let own = self.folder_of(agent);
        let folder = own.join(name_for(root));
        make(&folder)?;
        let lock = File::create(folder.join("lock")).map_err(about(&folder))?;
        lock.lock()?;
        let files = own.join(place_of(root));
        let incoming = folder.join("incoming");
        // A command may have put a link in the copy's own place.
        for folder in files.ancestors().take(2).filter(|folder| folder.is_symlink() || folder.is_file()) {
            fs::remove_file(folder)?;
        }
        make(&files)?;
        delete(&incoming);
        make(&incoming)?;
        Ok(Place { files, record: folder.join("record"), incoming, lock, last: own.join("last") })
    }

    pub(crate) fn last_synced(&self, agent: &str) -> Option<PathBuf> {
        fs::read_link(self.folder_of(agent).join("last")).ok()
    }

    /// Takes one agent's copies, or all, out of use at once. [`Self::tidy`] deletes them. Says whether there were any.
    pub fn discard(&self, agent: Option<&str>) -> bool {
        let folder = agent.map_or_else(|| self.0.join("synced"), |agent| self.folder_of(agent));
        folder.exists().then(|| self.throw_away(&folder)).is_some()
    }

    /// Deletes what was discarded, or has long been unused. Whatever it does not finish, the next call does.
    pub fn tidy(&self) {
        for own in children(&self.0.join("synced")) {
            for folder in children(&own).filter(|folder| !folder.is_symlink()) {
                let Ok(lock) = File::options().write(true).open(folder.join("lock")) else { continue };
                let unused = lock.metadata().and_then(|lock| lock.modified()).ok().and_then(|used| used.elapsed().ok());
                if unused > Some(UNUSED_LIMIT) && lock.try_lock().is_ok() {
                    self.throw_away(&folder);
                }
            }
            if own.join("last").is_symlink() && !own.join("last").exists() {
                let _ = fs::remove_file(own.join("last")).and_then(|()| fs::remove_dir(&own));
            }
        }
        children(&self.0.join("trash")).for_each(|folder| delete(&folder));
    }

    fn throw_away(&self, folder: &Path) {
        let trash = self.0.join("trash");
        let name = format!("{}-{}", name_for(folder), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        if make(&trash).and_then(|()| fs::rename(folder, trash.join(name))).is_err() {
            delete(folder);
        }
    }
}

impl Place {
    pub fn mark_as_last(&self) -> io::Result<()> {
        self.lock.set_modified(SystemTime::now())?;
        let draft = self.incoming.join("last");
        symlink(&self.files, &draft)?;
        fs::rename(draft, &self.last)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        delete(&self.incoming);
    }
}

fn make(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(about(folder))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Some caches, such as Go's, make their folders read-only.
fn delete(folder: &Path) {
    if fs::remove_dir_all(folder).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        let mut closed = vec![folder.to_owned()];
        while let Some(folder) = closed.pop() {
            let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
            closed.extend(children(&folder).filter(|child| !child.is_symlink() && child.is_dir()));
        }
        let _ = fs::remove_dir_all(folder);
    }
}
