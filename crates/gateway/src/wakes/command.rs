//! `wake.command`: what the user's program is told of the events.

use meanwhile_session::Caller;
use meanwhile_tools::Event;
use serde_json::json;

use super::message;
use crate::setup::Setup;
use crate::user_program;

pub(super) const THREAD_VARIABLE: &str = "MEANWHILE_THREAD_ID";

pub(super) fn environment(setup: &Setup, agent: &str, thread: Option<&str>, events: &[Event]) -> Caller {
    let mut own = user_program::surroundings(setup);
    let newest = events.last().cloned().unwrap_or_default();
    for (name, value) in [
        ("MEANWHILE_TEXT", message::text(events)),
        ("MEANWHILE_AGENT", agent.into()),
        (THREAD_VARIABLE, thread.unwrap_or_default().into()),
        ("MEANWHILE_EVENT_COUNT", events.len().to_string()),
        ("MEANWHILE_EVENT", json!(newest.kind).as_str().unwrap_or_default().into()),
        ("MEANWHILE_SESSION_ID", newest.session_id.unwrap_or_default()),
        ("MEANWHILE_JOB_ID", newest.job_id.unwrap_or_default()),
        ("MEANWHILE_EXIT_CODE", newest.exit_code.map(|code| code.to_string()).unwrap_or_default()),
    ] {
        own.set_var(name, value);
    }
    own
}

pub(super) async fn run(argv: &[String], surroundings: Caller) -> Result<(), String> {
    user_program::run("wake.command", argv, surroundings).await
}
