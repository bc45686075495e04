//! What the page can ask. None of it consumes an agent's output or events.

use std::sync::Arc;

use meanwhile_engine::hosting::Form;
use meanwhile_engine::{Action, Input, ProcessRequest, Refusal, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::access::Client;
use crate::gateway::Gateway;
use crate::link::reported;

/// Of the tasks, and of the jobs. The command line lists more.
const MAX_ROWS: usize = 500;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Ask {
    Sessions,
    Tasks,
    Nodes,
    Jobs,
    /// The terminal, once it differs from the revision that was seen.
    Screen {
        session_id: String,
        seen: Option<u64>,
    },
    /// Likewise the output since the follower, or else all that is retained.
    Text {
        session_id: String,
        seen: Option<u64>,
        #[serde(default)]
        follower: Value,
    },
    /// Keys, as a terminal would send them.
    Type {
        session_id: String,
        text: String,
    },
    /// The arguments of the `process` tool.
    Process(Value),
}

pub(super) async fn answer(gateway: &Arc<Gateway>, client: &Client, ask: Value) -> Result<Value, Refusal> {
    let request = match serde_json::from_value(ask).map_err(unknown)? {
        Ask::Sessions => return Ok(json!({"sessions": gateway.sessions(client).await})),
        Ask::Tasks => return Ok(reported(&gateway.report_tasks(client, MAX_ROWS).await?).clone()),
        Ask::Nodes => return Ok(reported(&gateway.list_nodes()).clone()),
        Ask::Jobs => {
            let list = json!({"action": "list", "limit": MAX_ROWS});
            return details(gateway.cron(client, &gateway.policy(&client.agent), list).await?);
        }
        Ask::Screen { session_id, seen } => ProcessRequest::new(session_id, Action::View { seen, form: Form::Spans }),
        Ask::Text { session_id, seen, follower } => {
            let follower = serde_json::from_value::<Option<_>>(follower).map_err(unknown)?.unwrap_or_default();
            ProcessRequest::new(session_id, Action::View { seen, form: Form::Text { follower, unfinished: true } })
        }
        Ask::Type { session_id, text } => {
            ProcessRequest::new(session_id, Action::Send(Input::Typed(text.into()), None))
        }
        Ask::Process(arguments) => ProcessRequest::from_json(arguments)?,
    };
    match request.action {
        Action::View { .. }
        | Action::Log(_)
        | Action::Send(_, None)
        | Action::Resize(..)
        | Action::Inspect
        | Action::Kill => details(gateway.onlook(client, request).await),
        _ => Err(Refusal::new("The page does not do that. Use the command line.")),
    }
}

fn unknown(error: serde_json::Error) -> Refusal {
    Refusal::new(format!("The page asks no such thing: {error}. Open it again with `meanwhile ui`."))
}

fn details(reply: Reply) -> Result<Value, Refusal> {
    match reply.details.error {
        Some(error) => Err(Refusal::new(error)),
        None => Ok(json!(reply.details)),
    }
}
