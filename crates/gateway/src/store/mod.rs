//! `state.db`: what outlasts the gateway.
//!
//! SQLite has a thread of its own, which does all work in the order that it was asked for, so that no call waits for
//! the disk unless it must. Neither the thread nor the file exists until something is written.

mod format;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::now_ms;
use rusqlite::Connection;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

/// Room for every session to start and end at once. Beyond it the disk has stalled, and memory must not fill.
const MAX_QUEUED: usize = 16_384;

/// It is given the database, or why that cannot be opened.
type Work = Box<dyn FnOnce(Result<&mut Connection, String>) + Send>;

pub(crate) struct Store {
    path: PathBuf,
    exists: AtomicBool,
    queue: OnceLock<mpsc::Sender<Work>>,
}

impl Store {
    pub fn new(path: PathBuf) -> Self {
        Self { exists: path.exists().into(), path, queue: OnceLock::new() }
    }

    /// Refuses a file that is newer, foreign or damaged, and migrates an older one. It comes before any other use.
    pub async fn check(&self) -> Result<(), Refusal> {
        if self.exists() {
            format::inspect(&self.path)?;
        }
        self.read(|_| Ok(())).await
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
        let (answer, answered) = oneshot::channel();
        let work: Work = Box::new(|db| drop(answer.send(db.and_then(|db| work(db).map_err(|e| e.to_string())))));
        let _ = self.queue().send(work).await;
        answered.await.unwrap_or_else(|_| Err("its thread is not running".into())).map_err(|cause| {
            let path = self.path.display();
            Refusal::new(format!("Cannot use {path}: {cause}. Check that its disk has room and can be written to."))
        })
    }

    /// Answers a query, or gives the default while there is no file. It never creates one.
    pub async fn read<T: Default + Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.exists() { self.run_unsynced(query).await } else { Ok(T::default()) }
    }

    /// Queues a write that nobody waits for. A failure is logged.
    pub fn post(&self, write: impl FnOnce(&mut Connection) -> rusqlite::Result<()> + Send + 'static) {
        let work: Work = Box::new(|db| {
            if let Err(cause) = db.and_then(|db| write(db).map_err(|error| error.to_string())) {
                tracing::warn!("a write to state.db failed: {cause}");
            }
        });
        if let Err(cause) = self.queue().try_send(work) {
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
    pub fn scrub_later(&self) {
        self.post(checkpoint);
    }

    fn queue(&self) -> &mpsc::Sender<Work> {
        self.queue.get_or_init(|| {
            self.exists.store(true, Ordering::Relaxed);
            let (path, (queue, queued)) = (self.path.clone(), mpsc::channel(MAX_QUEUED));
            if let Err(error) = std::thread::Builder::new().name("store".into()).spawn(move || work(&path, queued)) {
                tracing::warn!("cannot start the thread for state.db: {error}");
            }
            queue
        })
    }
}

/// The wall clock as rows hold it, in milliseconds since 1970.
pub(crate) fn now() -> i64 {
    now_ms().cast_signed()
}

/// A row's fields as results give them: those that do not apply are absent.
pub(crate) fn without_nulls(mut fields: Value) -> Value {
    if let Value::Object(fields) = &mut fields {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}

fn checkpoint(db: &mut Connection) -> rusqlite::Result<()> {
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
}

/// The store's thread. A file that could not be opened is tried again with the next work.
fn work(path: &Path, mut queued: mpsc::Receiver<Work>) {
    let mut db = Err(String::new());
    while let Some(work) = queued.blocking_recv() {
        db = db.or_else(|_| format::open(path).map_err(|error| error.to_string()));
        work(db.as_mut().map_err(|cause| cause.clone()));
    }
}
