//! Work that leaves the thread which answers calls.
//!
//! Each piece gets a thread of its own. In a pool, one agent's slow work would queue ahead of another's, whereas the
//! kernel shares the processors fairly between threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

/// This leaves time for a disk to spin up, or for an automatic mount.
pub const LOOK_UP_LIMIT: Duration = Duration::from_secs(15);

/// Sessions often go together, and one pass over the heap serves them all.
const RETURN_DELAY: Duration = Duration::from_millis(100);

/// A thread that waits for a hung mount cannot be ended, so their number is limited.
static LOOK_UPS: Semaphore = Semaphore::const_new(512);

/// Does work that computes. If it `is_slow`, that happens on a thread which gives way to commands and calls.
pub async fn compute<T: Send + 'static>(is_slow: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if !is_slow {
        return work();
    }
    let (sender, outcome) = oneshot::channel();
    let run = once(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work)))));
    let run_apart = run.clone();
    let started = std::thread::Builder::new().name("compute".into()).spawn(move || {
        meanwhile_proc::lower_thread_priority();
        run_apart()
    });
    // With the system out of processes, a late answer is better than none.
    if started.is_err() {
        run();
    }
    outcome.await.unwrap_or_else(|gone| Err(Box::new(gone))).unwrap_or_else(|panic| resume_unwind(panic))
}

/// Does work that touches paths which a caller chose. `None` if that has not ended within [`LOOK_UP_LIMIT`].
pub async fn look_up<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let look_up = async {
        let place = LOOK_UPS.acquire().await.ok()?;
        let (sender, outcome) = oneshot::channel();
        let run = once(move || drop((sender.send(work()), place)));
        // With the system out of processes, an agent must still get as far as killing what took them.
        if std::thread::Builder::new().name("look-up".into()).spawn(run.clone()).is_err() {
            tokio::task::spawn_blocking(run);
        }
        outcome.await.ok()
    };
    timeout(LOOK_UP_LIMIT, look_up).await.ok()?
}

/// The allocator would keep what has been freed, for as long as anything else lives above it in the heap.
pub fn return_memory_soon() {
    static IS_PLANNED: AtomicBool = AtomicBool::new(false);
    let work = || {
        std::thread::sleep(RETURN_DELAY);
        IS_PLANNED.store(false, Ordering::Relaxed);
        meanwhile_proc::release_memory();
    };
    if !IS_PLANNED.swap(true, Ordering::Relaxed) && std::thread::Builder::new().name("trim".into()).spawn(work).is_err()
    {
        IS_PLANNED.store(false, Ordering::Relaxed);
    }
}

/// Starts the thread that [`look_up`] falls back on. tokio panics if it has no blocking thread and can start none.
pub fn keep_a_spare() {
    drop(tokio::task::spawn_blocking(|| {}));
}

/// Work that the first of its clones to be called does. A thread that cannot start drops what it was given.
fn once(work: impl FnOnce() + Send + 'static) -> impl Fn() + Clone + Send + 'static {
    let work = Arc::new(Mutex::new(Some(work)));
    move || work.lock().take().map_or((), |work| work())
}
