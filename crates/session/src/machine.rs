//! The sessions of one machine, by id.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_proc::evidence::sockets_from;
use meanwhile_proc::{Keepers, Ownership};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::answer::Answer;
use crate::caller::Caller;
use crate::error::Error;
use crate::ids::SessionId;
use crate::life::Cause;
use crate::record::Record;
use crate::request::Request;
use crate::session::{Common, Session};
use crate::snapshot::{Notice, Snapshot};
use crate::spec::Spec;

/// A listing takes a verdict on input that is younger than this as it is.
const FRESH_ENOUGH: Duration = Duration::from_millis(500);

/// Time spent renewing older ones. The next listing goes on where this one stopped.
const RENEWAL_BUDGET: Duration = Duration::from_millis(3);

/// How long a listing waits for sessions that are busy with slow work.
const LISTING_PATIENCE: Duration = Duration::from_millis(200);

/// Starts commands on this machine, and keeps each session until it is released.
pub struct Machine {
    common: Arc<Common>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    sessions: HashMap<SessionId, Arc<Session>>,
    is_closed: bool,
}

impl Machine {
    /// A machine that tells `listener` of each change.
    pub fn new(listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        let common = Common {
            listener: Box::new(listener),
            by_descent: Keepers::new(Ownership::Auto),
            by_group: Keepers::new(Ownership::Group),
            floods: tokio::sync::Mutex::default(),
            reserve_bytes: Arc::default(),
        };
        Self { common: Arc::new(common), table: Mutex::default() }
    }

    /// Gets a keeper and a thread ready, so that the first command does not wait for them.
    pub async fn warm(&self, ownership: Ownership) {
        crate::threads::keep_a_spare();
        self.common.keepers(ownership).warm().await;
    }

    /// Starts a session, unless there is one of this id. If the command cannot start, the session's life says why.
    pub fn start(&self, id: SessionId, spec: Spec, caller: Arc<Caller>) {
        let table = &mut *self.table.lock();
        table.sessions.entry(id.clone()).or_insert_with(|| {
            let session = Session::start(self.common.clone(), id, spec, caller);
            if table.is_closed {
                session.stop(Cause::Requested);
            }
            session
        });
    }

    /// Keeps a session that ended elsewhere, and says how it stands.
    pub fn adopt(&self, id: SessionId, record: Record) -> Snapshot {
        let (session, snapshot) = Session::restore(self.common.clone(), id.clone(), record);
        self.table.lock().sessions.insert(id, session);
        snapshot
    }

    pub fn session(&self, id: &SessionId) -> Result<Arc<Session>, Error> {
        self.table.lock().sessions.get(id).cloned().ok_or(Error::Unknown)
    }

    /// Answers a request. Dropping the future gives up whatever step has not been taken.
    pub async fn ask(&self, id: &SessionId, request: Request) -> Result<Answer, Error> {
        Ok(self.session(id)?.act(request).await?.await)
    }

    /// Asks for a session's whole tree to be stopped.
    pub fn stop(&self, id: &SessionId) {
        let _ = self.session(id).map(|session| session.stop(Cause::Requested));
    }

    /// Has a session let go of all but this much of its reserve.
    pub fn trim_reserve(&self, id: &SessionId, bytes: usize) {
        let _ = self.session(id).map(|session| tokio::spawn(session.trim_reserve(bytes)));
    }

    /// Forgets a session. Requests that it is answering go on.
    pub fn release(&self, id: &SessionId) {
        self.table.lock().sessions.remove(id);
    }

    /// How these sessions stand. One that is unknown, or too busy to say, is left out.
    pub async fn snapshots(&self, ids: &[SessionId]) -> Vec<(SessionId, Snapshot)> {
        let began = Instant::now();
        let fresh_since = began.checked_sub(FRESH_ENOUGH).unwrap_or(began);
        let mut snapshots = Vec::with_capacity(ids.len());
        for id in ids {
            let Ok(session) = self.session(id) else { continue };
            let renewing = (began.elapsed() < RENEWAL_BUDGET).then_some(fresh_since);
            // A snapshot that is to be had at once is taken even after the deadline.
            tokio::task::consume_budget().await;
            let snapshot = tokio::task::unconstrained(session.snapshot(renewing));
            snapshots.extend(timeout_at(began + LISTING_PATIENCE, snapshot).await.map(|it| (id.clone(), it)));
        }
        snapshots
    }

    /// The session that has a TCP connection from this local port.
    pub async fn connector(&self, port: u16) -> Option<SessionId> {
        let sockets: Arc<[u64]> = tokio::task::spawn_blocking(move || sockets_from(port)).await.ok()?.into();
        let sessions: Vec<_> = self.table.lock().sessions.clone().into_iter().collect();
        for (id, session) in sessions {
            let sockets = sockets.clone();
            if session.look(move |tree| tree.holds_any(&sockets)).await == Some(true) {
                return Some(id);
            }
        }
        None
    }

    /// Where to connect to a port that a session listens on. Empty if it does not.
    pub async fn addresses(&self, id: &SessionId, port: u16) -> Vec<SocketAddr> {
        let Ok(session) = self.session(id) else { return Vec::new() };
        session.look(move |tree| tree.addresses(port)).await.unwrap_or_default()
    }

    /// Stops every session for this cause, and starts no more. Returns those whose cleanup is uncertain.
    pub async fn shut_down(&self, cause: Cause) -> Vec<SessionId> {
        let sessions: Vec<_> = {
            let mut table = self.table.lock();
            table.is_closed = true;
            table.sessions.iter().map(|(id, session)| (id.clone(), session.clone())).collect()
        };
        sessions.iter().for_each(|(_, session)| session.stop(cause.clone()));
        let mut uncertain = Vec::new();
        for (id, session) in sessions {
            if !session.cleaned_up().await {
                uncertain.push(id);
            }
        }
        uncertain
    }
}
