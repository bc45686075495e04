//! Retention, on a paused clock.

use std::time::Duration;

use tokio::time::sleep;

use super::life::Outcome;
use super::*;
use crate::job::{Job, Wake};
use crate::{ExecRequest, Settings};

#[tokio::test(start_paused = true)]
async fn a_session_expires_cleanup_ms_after_it_finished() {
    let registry = Registry::new(Arc::new(|_| {}));
    let settings = Settings { cleanup_ms: 60_000, ..Settings::default() };
    let request = ExecRequest::new("true");
    let job = Job { id: "old-oak".into(), owner: String::new(), request, settings, wake: Wake::OnRequest };
    let state = State::new(Life::Running, Shelf::Background, Transcript::new(1000, 1000, false), Display::None);
    let session = Session::new(&registry, job.facts(), state);
    registry.insert(session.clone());
    session.publish(&registry, session.lock());
    sleep(Duration::from_secs(600)).await;

    session.lock().life = Life::Finished(Outcome::new(Some(meanwhile_proc::Exit::Code(0)), None, 0));
    session.publish(&registry, session.lock());
    sleep(Duration::from_secs(59)).await;
    assert!(registry.get(&job.id).is_some());
    sleep(Duration::from_secs(2)).await;
    assert!(registry.get(&job.id).is_none());
}
