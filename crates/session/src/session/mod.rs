//! One command, from its start until it is released.
//!
//! A session is shared state behind one lock. Slow work takes the lock with it to another thread, so waiting for the
//! lock holds up nobody else. The supervisor alone signals the processes, and never waits for the lock to do so. A pump
//! for each stream and a prober keep the state up to date; requests read it, and wait for it to change.

mod act;
mod dialogue;
mod display;
mod masking;
mod output;
mod pace;
mod probe;
mod prompt_id;
mod read;
mod reserve;
mod state;
mod stdin;
mod supervise;
mod wait;

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use meanwhile_proc::{Keepers, Ownership};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};
use tokio::time::Instant;

pub use self::act::MAX_WATCHES;
use self::reserve::Claim;
use self::state::State;
use crate::caller::Caller;
use crate::ids::SessionId;
use crate::life::Cause;
use crate::record::Record;
use crate::secret::Secrets;
use crate::snapshot::{Change, Notice, Snapshot};
use crate::spec::Spec;
use crate::threads::compute;

/// What the sessions of a machine share.
pub(crate) struct Common {
    pub listener: Box<dyn Fn(Notice) + Send + Sync>,
    pub by_descent: Keepers,
    pub by_group: Keepers,
    /// Held for a turn by a stream that floods, so that calls get in after each such turn and not after all of them.
    pub floods: Mutex<()>,
    /// What all reserves hold.
    pub reserve_bytes: Arc<AtomicUsize>,
}

/// A command and its output.
pub struct Session {
    id: SessionId,
    common: Arc<Common>,
    state: Arc<Mutex<State>>,
    /// What its state says of that, for a stop, which does not wait for the lock.
    is_finished: AtomicBool,
    /// Wakes the requests that wait, after any change.
    changed: Notify,
    /// Tells the supervisor to stop the tree, for the first cause that was given.
    stop: Notify,
    stop_cause: OnceLock<Cause>,
    /// Tells the prober to look again soon.
    stir: Notify,
    /// How many open requests set its pace.
    pacers: AtomicUsize,
    /// Held for a search, so that a session has one thread and one copy of its output for all of them.
    searching: Arc<Mutex<()>>,
    /// Present if its command has any. They go when it finishes.
    secrets: Option<Weak<Secrets>>,
}

type Locked = OwnedMutexGuard<State>;

impl Common {
    pub fn keepers(&self, ownership: Ownership) -> &Keepers {
        if ownership == Ownership::Group { &self.by_group } else { &self.by_descent }
    }
}

impl Session {
    pub(crate) fn start(common: Arc<Common>, id: SessionId, spec: Spec, caller: Arc<Caller>) -> Arc<Self> {
        let claim = Claim::new(spec.reserve_bytes, common.reserve_bytes.clone());
        let session = Self::new(common, id, State::starting(&spec, claim, Secrets::of_spec(&spec, &caller)));
        tokio::spawn(supervise::run(session.clone(), spec, caller));
        session
    }

    pub(crate) fn restore(common: Arc<Common>, id: SessionId, record: Record) -> (Arc<Self>, Snapshot) {
        let state = State::restored(record);
        let snapshot = state.snapshot();
        (Self::new(common, id, state), snapshot)
    }

    fn new(common: Arc<Common>, id: SessionId, state: State) -> Arc<Self> {
        Arc::new(Self {
            id,
            common,
            secrets: state.masking.as_ref().map(|masking| Arc::downgrade(&masking.secrets)),
            is_finished: AtomicBool::new(state.life.is_finished()),
            state: Arc::new(Mutex::new(state)),
            changed: Notify::new(),
            stop: Notify::new(),
            stop_cause: OnceLock::new(),
            stir: Notify::new(),
            pacers: AtomicUsize::new(0),
            searching: Arc::default(),
        })
    }

    /// A copy of a session that has finished.
    pub async fn record(&self) -> Record {
        let state = self.lock().await;
        let is_slow = state.is_slow_to_read(usize::MAX);
        work_on(state, is_slow, |state| state.record()).await.1
    }

    pub(crate) fn stop(&self, cause: Cause) {
        self.stop_cause.get_or_init(|| cause);
        self.stop.notify_one();
    }

    /// How it stands, after renewing what was last known before `fresh_since`.
    pub(crate) async fn snapshot(&self, fresh_since: Option<Instant>) -> Snapshot {
        let mut state = self.lock().await;
        if fresh_since.is_some_and(|since| state.is_stale(since)) {
            drop(state);
            self.freshen().await;
            state = self.lock().await;
        }
        Snapshot { is_stopping: self.stop_cause.get().is_some() && !state.life.is_finished(), ..state.snapshot() }
    }

    /// Waits until it is known whether all its processes are gone, and says if they are.
    pub(crate) async fn cleaned_up(&self) -> bool {
        self.lock_when(|state| state.life.is_finished() || state.life.is_uncertain()).await.life.is_finished()
    }

    async fn lock(&self) -> Locked {
        self.state.clone().lock_owned().await
    }

    async fn lock_when(&self, holds: impl Fn(&State) -> bool) -> Locked {
        loop {
            let changed = self.changed.notified();
            let state = self.lock().await;
            if holds(&state) {
                return state;
            }
            drop(state);
            changed.await;
        }
    }

    /// Wakes its viewers, and the requests that wait.
    fn touch(&self, state: &mut State) {
        state.revision += 1;
        self.changed.notify_waiters();
    }

    /// Tells the listener of a change. The lock is held, so no answer can show that change first.
    fn announce(&self, state: &mut State, change: Change) {
        self.touch(state);
        (self.common.listener)(Notice { id: self.id.clone(), snapshot: state.snapshot(), change });
    }
}

/// Does work on a locked state: on another thread, if it `is_slow`.
async fn work_on<T: Send + 'static>(
    mut state: Locked,
    is_slow: bool,
    work: impl FnOnce(&mut State) -> T + Send + 'static,
) -> (Locked, T) {
    compute(is_slow, move || {
        let outcome = work(&mut state);
        (state, outcome)
    })
    .await
}
