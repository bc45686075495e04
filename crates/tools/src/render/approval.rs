//! The results for a command that has not started: it waits for a person, or for its host.

use super::Voice;
use super::fields::last_known;
use crate::profile::Summary;
use crate::reply::Reply;

/// `reason` is given once, by the `exec` call.
pub fn approval_pending(voice: Voice, Summary { profile, snapshot }: &Summary, reason: Option<&str>) -> Reply {
    let id = &profile.id;
    let approval = snapshot.approval.as_deref().unwrap_or_default();
    let why = reason.map(|reason| format!(": {}", reason.trim_end_matches('.'))).unwrap_or_default();
    let waits = format!("Session {id} has not started. It waits for a person's approval{why}.");
    let way = voice.pick(
        format!(
            "Tell the user to run `meanwhile approve {approval}` or `meanwhile deny {approval}`. It then runs once, in the \
             background; call process wait, and do not run it again."
        ),
        format!("`meanwhile approve {approval}` runs it in the background, and `meanwhile deny {approval}` does not."),
    );
    Reply { body: String::new(), notes: vec![waits, way], details: last_known(profile, snapshot) }
}

/// The result for a command whose host is not ready.
pub fn host_pending(voice: Voice, Summary { profile, snapshot }: &Summary) -> Reply {
    let id = &profile.id;
    let why = snapshot.pending.as_deref().unwrap_or_default();
    let waits = format!("Session {id} has not started: {}.", why.trim_end_matches('.'));
    let way = voice.pick(
        "It starts by itself when it can. Call process wait, or kill; do not run it again.".to_owned(),
        format!("It starts by itself when it can. `meanwhile kill {id}` gives it up."),
    );
    Reply { body: String::new(), notes: vec![waits, way], details: last_known(profile, snapshot) }
}
