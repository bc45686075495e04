//! The summaries of sessions that several engines hold.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use meanwhile_engine::Details;
use tokio::time::{Instant, timeout};

use super::hearsay;
use crate::gateway::Gateway;
use crate::worker::wire::Request;
use crate::worker::{Answer, Worker};

/// After this a listing shows what was last heard of a worker's sessions.
const LIST_PATIENCE: Duration = Duration::from_secs(2);

impl Gateway {
    /// The summaries of these sessions, in their order, from wherever they are.
    pub(crate) async fn summaries(&self, ids: &[String]) -> Vec<Details> {
        let mut by_worker: Vec<(Arc<Worker>, Vec<String>)> = Vec::new();
        for id in ids {
            let Some(worker) = self.directory.lock().get(id).and_then(|entry| entry.worker.clone()) else { continue };
            match by_worker.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &worker)) {
                Some((_, ids)) => ids.push(id.clone()),
                None => by_worker.push((worker, vec![id.clone()])),
            }
        }
        if by_worker.is_empty() {
            return self.engine.summaries(ids).await;
        }
        let heard =
            join_all(by_worker.into_iter().map(|(worker, ids)| async move { list_on(&worker, ids).await })).await;
        // Asked last, because a session that ends moves here.
        let local = self.engine.summaries(ids).await;
        let mut found: HashMap<_, _> =
            heard.into_iter().flatten().chain(local).map(|details| (details.session_id.clone(), details)).collect();
        let directory = self.directory.lock();
        let last_heard = |id: &str| {
            let entry = directory.get(id).filter(|entry| entry.is_listed())?;
            let mut details = hearsay(&entry.standing.details);
            details.unreachable = Some(!entry.worker.as_ref()?.is_reachable());
            Some(details)
        };
        ids.iter().filter_map(|id| found.remove(&Some(id.clone())).or_else(|| last_heard(id))).collect()
    }
}

async fn list_on(worker: &Worker, ids: Vec<String>) -> Vec<Details> {
    if !worker.is_reachable() {
        return Vec::new();
    }
    let Ok(Answer::Reply(reply)) = timeout(LIST_PATIENCE, worker.ask(Request::List(ids), Instant::now())).await else {
        return Vec::new();
    };
    let mut sessions = reply.details.sessions.unwrap_or_default();
    sessions.retain_mut(|details| worker.vouch(details));
    sessions
}
