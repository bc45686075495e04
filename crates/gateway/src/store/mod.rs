//! `state.db`: what outlasts the gateway.
//!
//! SQLite has a thread of its own, which does all work in the order that it was asked for, so that no call waits for
//! the disk unless it must. Neither the thread nor the file exists until something is written.
//!
//! The thread reads the whole file for damage before it opens it to write. Start-up waits for that only if it is small.

mod format;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use meanwhile_hosts::FileId;
use meanwhile_session::clock::now_ms;
use meanwhile_tools::{Refusal, RefusalKind};
use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

pub use self::format::inspect;

/// A file up to this size is read for damage in a few milliseconds.
const INSPECTED_AT_START_BYTES: u64 = 1 << 20;

/// Room for every session to start and end at once. Beyond it the disk has stalled, and memory must not fill.
const MAX_QUEUED: usize = 16_384;

/// Far longer than a working disk takes, and short enough for a call to beat its client's timeout.
const BRIEFLY: Duration = Duration::from_secs(5);

/// It is given the database, or why that cannot be opened.
type Work = Box<dyn FnOnce(Result<&mut Connection, Refusal>) + Send>;

pub(crate) struct Store {
    path: PathBuf,
    /// The home that it started in. It is held open, so that no later folder can be taken for it.
    home: Option<(File, FileId)>,
    exists: AtomicBool,
    queue: Mutex<Option<mpsc::Sender<Work>>>,
    /// During start-up, a large file that has not been inspected, and is open only to read.
    uninspected: Mutex<Option<Connection>>,
}

impl Store {
    pub fn new(path: PathBuf) -> Self {
        let home = path.parent().and_then(|home| File::open(home).ok().zip(FileId::at(home).ok()));
        Self { exists: path.exists().into(), home, path, queue: Mutex::default(), uninspected: Mutex::default() }
    }

    /// Refuses a file that is newer, foreign, or small and damaged, and migrates an older one. It comes before any
    /// other use. From here until [`Self::begin_writing`], work must only read.
    pub async fn check(&self) -> Result<(), Refusal> {
        if self.path.metadata().is_ok_and(|file| file.len() > INSPECTED_AT_START_BYTES) {
            *self.uninspected.lock() = Some(format::glance(&self.path)?).filter(format::is_current);
        }
        self.read(|_| Ok(())).await
    }

    /// Ends start-up with this write, if there is a file. It is waited for, unless the inspection must come first.
    pub async fn begin_writing(&self, first: fn(&mut Connection) -> rusqlite::Result<()>) -> Result<(), Refusal> {
        if self.uninspected.lock().take().is_none() {
            return self.read(first).await;
        }
        self.post(first);
        Ok(())
    }

    /// Whether anything has ever been written, or is about to be.
    pub fn exists(&self) -> bool {
        self.exists.load(Ordering::Relaxed)
    }

    /// Does the work, and returns once what it wrote would survive a power cut. Dropping the future does not undo it.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.run_unsynced(|db| {
            db.pragma_update(None, "synchronous", "FULL")?;
            let result = work(db);
            db.pragma_update(None, "synchronous", "NORMAL")?;
            result
        })
        .await
    }

    /// Does the work, and returns once what it wrote would survive the gateway being killed.
    pub async fn run_unsynced<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        if let Some(db) = self.uninspected.lock().as_mut() {
            return work(db).map_err(|error| format::unreadable(&self.path, &error));
        }
        let (answer, answered) = oneshot::channel();
        let _ = self.queue()?.send(Box::new(|db| drop(answer.send(db.map(work))))).await;
        let outcome = answered.await.map_err(|_| format::unusable(&self.path, "its thread is not running"))?;
        outcome?.map_err(|error| format::unusable(&self.path, error))
    }

    /// As `run_unsynced`, for work that has nothing to do while there is no file: it then gives the default.
    pub async fn read<T: Default + Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.exists() { self.run_unsynced(query).await } else { Ok(T::default()) }
    }

    /// As `read`, for a call that has its answer without the disk, and must give it even if that has stalled.
    pub async fn read_briefly<T: Default + Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let stalled = || {
            Refusal::of(
                RefusalKind::Unavailable,
                format!("{} has not answered in {BRIEFLY:?}. Check its disk.", self.path.display()),
            )
        };
        timeout(BRIEFLY, self.read(query)).await.map_err(|_| stalled())?
    }

    /// As `run_unsynced`, for a call that must answer even if the disk has stalled. The write may then still be made.
    pub async fn write_briefly(
        &self,
        write: impl FnOnce(&mut Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<(), Refusal> {
        self.queue()?;
        self.read_briefly(write).await
    }

    /// Queues a write that nobody waits for. A failure is logged.
    pub fn post(&self, write: impl FnOnce(&mut Connection) -> rusqlite::Result<()> + Send + 'static) {
        let work: Work = Box::new(|db| {
            if let Err(cause) = db.and_then(|db| write(db).map_err(|error| Refusal::new(error.to_string()))) {
                tracing::warn!("a write to state.db failed: {cause}");
            }
        });
        let queue = self.queue().map_err(|refusal| refusal.to_string());
        if let Err(cause) = queue.and_then(|queue| queue.try_send(work).map_err(|error| error.to_string())) {
            tracing::warn!("a write to state.db was dropped: {cause}");
        }
    }

    /// Waits for what is queued, and moves it into the file itself, where no earlier version of a row remains.
    pub async fn flush(&self) {
        if let Err(cause) = self.read(checkpoint).await {
            tracing::warn!("{cause}");
        }
    }

    /// As `flush`, for a caller that does not wait.
    pub fn flush_later(&self) {
        self.post(checkpoint);
    }

    /// A thread that could not be started is tried again with the next work.
    fn queue(&self) -> Result<mpsc::Sender<Work>, Refusal> {
        let mut started = self.queue.lock();
        if let Some(queue) = &*started {
            return Ok(queue.clone());
        }
        let (queue, queued) = mpsc::channel(MAX_QUEUED);
        let path = self.path.clone();
        let home = self.home.as_ref().map(|(_, id)| *id);
        std::thread::Builder::new().name("store".into()).spawn(move || work(&path, home, queued)).map_err(|error| {
            Refusal::new(format!(
                "Cannot start the thread for state.db: {error}. End some processes, or raise the limit (ulimit -u)."
            ))
        })?;
        self.exists.store(true, Ordering::Relaxed);
        Ok(started.insert(queue).clone())
    }
}

/// The wall clock as rows hold it, in milliseconds since 1970.
pub(crate) fn now() -> i64 {
    now_ms().cast_signed()
}

/// A row of texts and whole numbers as results give it, with each field under its column's name.
pub(crate) fn fields(row: &Row) -> rusqlite::Result<Value> {
    let mut fields = Map::new();
    for (column, name) in row.as_ref().column_names().enumerate() {
        match row.get_ref(column)? {
            ValueRef::Null => None,
            ValueRef::Integer(number) => fields.insert(name.into(), number.into()),
            text => fields.insert(name.into(), text.as_str()?.into()),
        };
    }
    Ok(fields.into())
}

fn checkpoint(db: &mut Connection) -> rusqlite::Result<()> {
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
}

/// The store's thread. A file that could not be opened is tried again with the next work.
fn work(path: &Path, home: Option<FileId>, mut queued: mpsc::Receiver<Work>) {
    let mut db = Err(Refusal::new("not opened yet"));
    let mut file = None;
    while let Some(work) = queued.blocking_recv() {
        // A write to a deleted file would be acknowledged and lost, and a new file there is another gateway's.
        let is_ours = file.map_or_else(
            || home.zip(path.parent()).is_some_and(|(id, home)| id.is_at(home)),
            |id: FileId| id.is_at(path),
        );
        if !is_ours {
            let gone = format!(
                "{} was deleted or replaced under this gateway, so nothing can be stored. Restart it.",
                path.display()
            );
            work(Err(Refusal::of(RefusalKind::Unavailable, gone)));
            continue;
        }
        db = db.or_else(|_| format::open(path).inspect(|_| file = FileId::at(path).ok()));
        work(db.as_mut().map_err(|cause| cause.clone()));
    }
}
