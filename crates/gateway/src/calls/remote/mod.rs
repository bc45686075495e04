//! Calls about sessions that a worker holds, and what they answer while its link is down.

mod exec;
mod list;
mod process;
mod unpolled;

use meanwhile_engine::hosting::{Notice, Shelf, Standing, now_ms};
use meanwhile_engine::{Details, Refusal, Reply};

use crate::gateway::Gateway;

const UNREACHABLE: &str = "Its node is unreachable. Nothing was stopped for that, and the link is being retried.";

impl Gateway {
    /// Changes what is known of a session that cannot be asked, and answers with that.
    fn amend(&self, id: &str, change: impl FnOnce(&mut Standing)) -> Reply {
        let Some(mut standing) = self.directory.lock().get(id).map(|entry| entry.standing.clone()) else {
            return Refusal::new(format!("Session {id} has ended.")).into();
        };
        change(&mut standing);
        let mut reply = Reply::saying("", hearsay(&standing.details));
        reply.details.tail = None;
        if standing.shelf != Shelf::Foreground {
            self.hear(Notice::Changed(Box::new(standing)));
        }
        reply
    }
}

/// What was last heard of a session, without the parts that change by the moment.
fn hearsay(details: &Details) -> Details {
    let mut details = details.clone();
    details.unreachable = Some(true);
    details.runtime_ms = details.duration_ms.or(details.started_at.map(|started| now_ms().saturating_sub(started)));
    (details.input, details.prompt, details.secret, details.idle_ms, details.waiting_for_input) = Default::default();
    details
}
