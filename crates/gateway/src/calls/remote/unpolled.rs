//! Output that a worker gave to a call which nobody heard any more. It is kept here, and leads the next poll or wait.

use meanwhile_engine::hosting::{NO_NEW_OUTPUT, Pattern, shorten};
use meanwhile_engine::{Action, Condition, ProcessRequest, Refusal, Reply, Wait, WokeOn};

use crate::gateway::Gateway;
use crate::worker::wire::{MAX_CHARS, consumes};

const MAX_UNPOLLED_BYTES: usize = 4 * MAX_CHARS;

impl Gateway {
    pub(crate) fn keep_unpolled(&self, id: &str, output: &str) {
        if let Some(entry) = self.directory.lock().get_mut(id) {
            if entry.unpolled.len() + output.len() <= MAX_UNPOLLED_BYTES {
                entry.unpolled += output;
            } else {
                entry.unpolled = "[output for cancelled calls was left out here; the action log has it]\n".into();
            }
        }
        self.changed.notify_waiters();
    }

    /// Asks about a session that is on a worker, or has output kept from when it was.
    pub(crate) async fn ask_remote(&self, request: ProcessRequest) -> Result<Reply, Refusal> {
        let id = request.session_id.clone();
        if !consumes(&request) {
            return self.ask_engine(request).await;
        }
        let mut reply = tokio::select! {
            biased;
            reply = self.ask_engine(request.clone()) => reply?,
            matched = self.unpolled_answers(&request) => {
                let mut poll = request.clone();
                poll.action = Action::Poll(0);
                let mut reply = self.ask_engine(poll).await?;
                if let Some(text) = matched {
                    reply.notes.insert(0, format!("Matched {:?}.", shorten(&text, 120)));
                    (reply.details.woke_on, reply.details.matched) = (Some(WokeOn::Pattern), Some(text));
                }
                reply
            }
        };
        // An answer for a node that is out of reach has no output of its own.
        let takes_output = reply.details.output.is_some() || reply.details.unreachable.is_some();
        if takes_output
            && reply.details.tail.is_none()
            && let Some(entry) = self.directory.lock().get_mut(&id).filter(|entry| !entry.unpolled.is_empty())
        {
            lead_with(std::mem::take(&mut entry.unpolled), &mut reply, request.max_chars);
        }
        Ok(reply)
    }

    /// Ends once output that is kept here is what a poll or wait is waiting for. Gives the text that its pattern matched.
    async fn unpolled_answers(&self, request: &ProcessRequest) -> Option<String> {
        loop {
            let changed = self.changed.notified();
            if let Some(entry) = self.directory.lock().get(&request.session_id).filter(|it| !it.unpolled.is_empty()) {
                match &request.action {
                    Action::Poll(1..) => return None,
                    Action::Wait(Wait { condition: Condition::Pattern(source), .. }) => {
                        if let Some(found) = Pattern::new(source).ok().and_then(|it| it.find(&entry.unpolled)) {
                            return Some(found.into());
                        }
                    }
                    _ => {}
                }
            }
            changed.await;
        }
    }
}

/// Puts kept output before a result's own, as far as there is room.
fn lead_with(mut kept: String, reply: &mut Reply, max_chars: usize) {
    let details = &mut reply.details;
    let output = details.output.get_or_insert_default();
    if let Some((cut, _)) = kept.char_indices().nth(max_chars.saturating_sub(output.chars().count())) {
        let omitted = kept.split_off(cut).chars().count() as u64;
        if !kept.is_empty() && !kept.ends_with('\n') {
            kept.push('\n');
        }
        kept += &format!("[{omitted} characters omitted, still in the log]\n");
        details.omitted_chars = Some(details.omitted_chars.unwrap_or_default().saturating_add(omitted));
        (details.truncated, details.dropped_chars) = (Some(true), details.dropped_chars.or(Some(0)));
    }
    output.insert_str(0, &kept);
    reply.body.insert_str(0, &kept);
    reply.notes.retain(|note| note != NO_NEW_OUTPUT);
}
