//! What a worker says, as the gateway takes it in. A sandboxed command may have taken the worker over, so it is believed
//! only about its own sessions, and never about whose they are or where they run.

use meanwhile_engine::hosting::{Event, EventKind, Facts, Notice, Record, Shelf, Standing, shorten};
use meanwhile_engine::{Action, Cleanup, Details, ExitReason, ProcessRequest, Reply, Status};

use super::Worker;
use super::calls::OpenCall;
use super::wire::{Request, Up};
use crate::gateway::Gateway;

/// Notices are kept, so they may not be as large as a frame. This holds the leftovers of a fork storm.
const MAX_NOTICE_BYTES: usize = 2 << 20;
const MAX_EVENT_CHARS: usize = 2000;
const MAX_SIGNAL_CHARS: usize = 20;

impl Worker {
    pub(super) fn take_in(&self, gateway: &Gateway, frame: &[u8]) -> Result<(), String> {
        match serde_json::from_slice(frame).map_err(|_| "it sent garbage")? {
            Up::Alive => {}
            Up::Notice(_) if frame.len() > MAX_NOTICE_BYTES => return Err("it sent an oversized notice".into()),
            Up::Notice(notice) => self.take_notice(gateway, notice),
            Up::Record(record) => self.take_record(gateway, *record)?,
            Up::Answer(call, reply) => {
                let open = self.state.lock().calls.remove(&call).ok_or("it answered a call that was not made")?;
                self.take_answer(gateway, open, reply.map(|reply| *reply));
                self.changed.notify_waiters();
            }
        }
        Ok(())
    }

    /// Makes details that came from it agree with what the gateway knows. False if they are of no session of its own.
    pub fn vouch(&self, details: &mut Details) -> bool {
        let facts = details.session_id.as_deref().and_then(|id| self.facts(id));
        facts.inspect(|facts| correct(details, facts)).is_some()
    }

    fn facts(&self, id: &str) -> Option<Facts> {
        self.state.lock().sessions.get(id).cloned()
    }

    fn release(&self, id: &str) {
        let mut state = self.state.lock();
        state.sessions.remove(id);
        state.answered_early.remove(id);
        self.changed.notify_waiters();
    }

    fn was_answered_early(&self, id: &str) -> bool {
        self.state.lock().answered_early.contains(id)
    }

    fn take_notice(&self, gateway: &Gateway, notice: Notice) {
        match notice {
            Notice::Changed(standing) => {
                let Standing { mut shelf, mut details } = *standing;
                if shelf != Shelf::Foreground && self.vouch(&mut details) {
                    let id = details.session_id.as_deref().unwrap_or_default();
                    if is_removed(gateway, id) {
                        shelf = Shelf::Removed;
                    } else if shelf == Shelf::Overflow && self.was_answered_early(id) {
                        shelf = Shelf::Background;
                    }
                    gateway.hear(Notice::Changed(Box::new(Standing { shelf, details })));
                }
            }
            Notice::Event(mut event) => {
                let Some(facts) = event.session_id.as_deref().and_then(|id| self.facts(id)) else { return };
                if matches!(event.kind, EventKind::Exit | EventKind::Input | EventKind::Match) {
                    (event.name, event.job_id, event.dropped) = (Some(facts.name), None, None);
                    event.text = shorten(&event.text, MAX_EVENT_CHARS);
                    // The worker backgrounded it too, and so speaks for it from here on.
                    self.state.lock().answered_early.remove(&facts.id);
                    if let Some(start) = self.state.lock().start_of(&facts.id) {
                        start.was_announced = true;
                    }
                    if !is_removed(gateway, &facts.id) {
                        gateway.hear(Notice::Event(event));
                    }
                }
            }
            Notice::Forgotten(id) => {
                // Its output is in the answer that follows, and the link may break before that.
                if let Some(start) = self.state.lock().start_of(&id) {
                    start.was_forgotten = true;
                    return;
                }
                if self.facts(&id).is_some() {
                    self.release(&id);
                    gateway.hear(Notice::Forgotten(id));
                }
            }
        }
    }

    fn take_record(&self, gateway: &Gateway, mut record: Record) -> Result<(), String> {
        let Some(facts) = self.facts(&record.facts.id) else { return Ok(()) };
        if !record.is_sound(&facts) {
            return Err("it sent a record that no engine makes".into());
        }
        let Facts { cwd, pid, started_at, .. } = record.facts;
        record.facts = Facts { cwd, pid, started_at, ..facts };
        let unannounced = self.was_answered_early(&record.facts.id);
        if unannounced {
            record.shelf = Shelf::Background;
        }
        if let Some(event) = self.hand_over(gateway, record).filter(|_| unannounced) {
            gateway.hear(Notice::Event(Box::new(event)));
        }
        Ok(())
    }

    /// Moves a session to the gateway's own engine.
    pub(super) fn hand_over(&self, gateway: &Gateway, mut record: Record) -> Option<Event> {
        self.release(&record.facts.id);
        if is_removed(gateway, &record.facts.id) {
            record.shelf = Shelf::Removed;
        }
        gateway.directory.lock().get_mut(&record.facts.id)?.worker = None;
        gateway.engine.adopt(record)
    }

    fn take_answer(&self, gateway: &Gateway, open: OpenCall, mut reply: Option<Reply>) {
        let id = open.session.unwrap_or_default();
        if let Some(details) = reply.as_mut().map(|reply| &mut reply.details) {
            (details.events, details.other, details.agent) = Default::default();
            details.session_id = details.session_id.as_ref().map(|_| id.clone());
            if !id.is_empty() {
                details.sessions = None;
            }
        }
        let unheard = reply.and_then(|reply| open.reply.send(reply).err());
        match unheard {
            Some(reply) if open.starts_it && self.was_answered_early(&id) => self.take_late_start(gateway, &id, reply),
            // The worker backgrounded it before the cancellation got there.
            Some(reply) if open.is_foreground && reply.details.status == Status::Running => {
                let _ = self.begin(Request::Process(Box::new(ProcessRequest::new(id.clone(), Action::Remove))));
            }
            // The worker has consumed this output, so the next poll has to give it.
            Some(Reply { details: Details { output: Some(output), tail: None, .. }, .. }) if open.consumes => {
                gateway.keep_unpolled(&id, &output);
            }
            _ => {}
        }
        let never_started =
            || gateway.directory.lock().get(&id).is_none_or(|entry| entry.standing.shelf == Shelf::Foreground);
        if open.starts_it && (open.was_forgotten || never_started()) {
            self.take_notice(gateway, Notice::Forgotten(id));
        }
    }

    /// The real answer to an `exec` that the gateway has already said to be running.
    fn take_late_start(&self, gateway: &Gateway, id: &str, reply: Reply) {
        let (mut details, Some(facts)) = (reply.details, self.facts(id)) else { return };
        if details.status == Status::Running {
            self.state.lock().answered_early.remove(id);
        } else if details.session_id.is_none() {
            if let Some(error) = details.error.take() {
                // As a shell ends when it cannot run its command.
                (details.output, details.exit_code, details.exit_reason) =
                    (Some(error), Some(126), Some(ExitReason::Exit));
            }
            let cleanup = details.cleanup.unwrap_or(Cleanup::Confirmed);
            let record = Record::from_hearsay(facts, Shelf::Background, &details, cleanup);
            if let Some(event) = self.hand_over(gateway, record) {
                gateway.hear(Notice::Event(Box::new(event)));
            }
        } else if details.cleanup == Some(Cleanup::Pending) {
            // Its record comes only when its leftovers end, which may be never.
            self.state.lock().answered_early.remove(id);
            if facts.settings.notify_on_exit {
                let event = Event::about(&details, EventKind::Exit, "ended, and left processes running.");
                self.take_notice(gateway, Notice::Event(Box::new(event)));
            }
        }
    }
}

/// Its owner may have removed it while the link was down, ahead of what the worker says.
pub(super) fn is_removed(gateway: &Gateway, id: &str) -> bool {
    gateway.directory.lock().get(id).is_some_and(|entry| entry.standing.shelf == Shelf::Removed)
}

fn correct(details: &mut Details, facts: &Facts) {
    (details.name, details.command) = (Some(facts.name.clone()), Some(facts.command.clone()));
    (details.host, details.node) = (Some(facts.host), facts.node.clone());
    (details.events, details.other, details.agent, details.sessions, details.output) = Default::default();
    // It is stored with the task.
    details.exit_signal = details.exit_signal.as_deref().map(|name| shorten(name, MAX_SIGNAL_CHARS));
}
