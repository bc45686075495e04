//! A tool call, from any front end: the policy before it, and the events that leave with its result.

mod catalogue;
mod exec;
mod onlook;
mod process;
mod remote;
mod route;
mod wait_any;

use std::sync::Arc;

use meanwhile_engine::hosting::{EventKind, Shelf, count};
use meanwhile_engine::{Details, ExecRequest, ProcessRequest, Reading, Refusal, Reply};
use serde_json::Value;

pub use self::catalogue::TOOLS;
pub(crate) use self::catalogue::{catalogue, description, hidden_tools, unknown_tool};
pub(crate) use self::onlook::LiveOutput;
pub(crate) use self::route::route;
use crate::access::Client;
use crate::gateway::Gateway;

impl Gateway {
    /// Makes a call. Dropping the future cancels it.
    pub async fn call(self: &Arc<Self>, client: &Client, tool: &str, arguments: Value) -> Reply {
        client.thread.iter().for_each(|thread| self.events.saw_thread(&client.agent, thread));
        let mut reply = self.dispatch(client, tool, arguments).await.unwrap_or_else(Reply::from);
        // What happens while the disk is awaited is newer than the result, and waits for the next.
        let newest = self.events.newest();
        if tool == "exec" {
            self.await_task(&mut reply).await;
        }
        // Not before the last await: the result of a call that is cancelled reports nothing.
        self.withdraw_reported(client, newest, &reply.details);
        self.append_events(client, newest, &mut reply);
        reply
    }

    async fn dispatch(self: &Arc<Self>, client: &Client, tool: &str, arguments: Value) -> Result<Reply, Refusal> {
        let policy = self.policy(&client.agent);
        if TOOLS.iter().any(|known| known.name == tool) {
            policy.allow(tool)?;
        }
        match tool {
            "exec" => self.exec(client, &policy, ExecRequest::from_json(arguments)?).await,
            "process" => self.process(client, ProcessRequest::from_json(arguments)?).await,
            "cron" => self.cron(client, &policy, arguments).await,
            _ => Err(unknown_tool(tool)),
        }
    }

    /// Withdraws the events that would only repeat what this result says of its session.
    fn withdraw_reported(&self, client: &Client, newest: u64, details: &Details) {
        let Some(id) = details.session_id.as_deref() else { return };
        let ended = details.exit_reason.is_some();
        match self.directory.lock().get_mut(id) {
            Some(entry) if entry.owner != client.agent => return,
            Some(entry) => entry.end_reported |= ended,
            None => {}
        }
        let prompt_is_known = details.input == Some(Reading::Blocked) || details.bytes_written.is_some();
        self.events.withdraw(&client.agent, |event| {
            let repeats =
                (ended && event.is(EventKind::Exit, id)) || (prompt_is_known && event.is(EventKind::Input, id));
            repeats && event.id <= newest
        });
    }

    fn append_events(&self, client: &Client, newest: u64, reply: &mut Reply) {
        let (mut events, waiting) = self.events.take(client, newest);
        let mut directory = self.directory.lock();
        for event in &mut events {
            let Some(id) = event.session_id.as_deref() else { continue };
            match directory.get_mut(id).filter(|entry| entry.standing.shelf != Shelf::Removed) {
                Some(entry) => entry.end_reported |= event.kind == EventKind::Exit,
                None => event.text += "\nThe session's log is gone.",
            }
        }
        if waiting > 0 {
            reply.notes.push(format!("{} will come with the next result.", count(waiting, "more event")));
        }
        reply.details.events = events;
    }
}
