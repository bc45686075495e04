//! What the page can ask. None of it consumes an agent's output or events.

use std::sync::Arc;

use meanwhile_gateway::{Client, Consent, Gateway, reported};
use meanwhile_session::{Form, Input};
use meanwhile_tools::{Action, ProcessRequest, Refusal, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::permissions;

/// Of the tasks, the jobs and the audit trail. The command line lists more.
const MAX_ROWS: u16 = 500;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum PageAsk {
    /// With the approvals that wait.
    Sessions,
    Ports,
    Answer {
        approval_id: String,
        consent: Consent,
    },
    Rules,
    RemoveRule {
        id: i64,
    },
    Audit,
    Tasks,
    Nodes,
    Jobs,
    /// The terminal, once it differs from the revision that was seen.
    Screen {
        session_id: String,
        seen: Option<u64>,
    },
    /// Likewise the output since the bookmark, or else all that is retained.
    Text {
        session_id: String,
        seen: Option<u64>,
        #[serde(default)]
        bookmark: Value,
    },
    /// Likewise the rows of the output around one place.
    Window {
        session_id: String,
        seen: Option<u64>,
        focus: Value,
    },
    /// Keys, as a terminal would send them.
    Type {
        session_id: String,
        text: String,
        prompt_id: Option<String>,
    },
    /// The arguments of the `process` tool.
    Process(Value),
}

pub(super) async fn answer(gateway: &Arc<Gateway>, client: &Client, ask: Value) -> Result<Value, Refusal> {
    let request = match serde_json::from_value(ask).map_err(unknown)? {
        PageAsk::Sessions => {
            let sessions = gateway.list_sessions(client).await;
            let approvals = permissions::approvals(gateway, client);
            return Ok(json!({"sessions": sessions, "approvals": approvals, "mayApprove": client.may_approve}));
        }
        PageAsk::Ports => return Ok(json!({"ports": gateway.list_ports(client).await})),
        PageAsk::Answer { approval_id, consent } => {
            return permissions::answer(gateway, client, &approval_id, consent).await;
        }
        PageAsk::Rules => return permissions::rules(gateway, client).await,
        PageAsk::RemoveRule { id } => return permissions::remove_rule(gateway, client, id).await,
        PageAsk::Audit => return Ok(reported(&gateway.list_audit(client, MAX_ROWS.into()).await?).clone()),
        PageAsk::Tasks => return Ok(reported(&gateway.report_tasks(client, MAX_ROWS.into()).await?).clone()),
        PageAsk::Nodes => return Ok(reported(&gateway.list_nodes()).clone()),
        PageAsk::Jobs => return details(gateway.list_jobs(client, MAX_ROWS.into()).await?),
        PageAsk::Screen { session_id, seen } => {
            ProcessRequest::new(session_id, Action::View { seen, form: Form::Spans })
        }
        PageAsk::Text { session_id, seen, bookmark } => {
            let bookmark = serde_json::from_value::<Option<_>>(bookmark).map_err(unknown)?.unwrap_or_default();
            ProcessRequest::new(session_id, Action::View { seen, form: Form::Text { bookmark, unfinished: true } })
        }
        PageAsk::Window { session_id, seen, focus } => {
            let form = Form::Window(serde_json::from_value(focus).map_err(unknown)?);
            ProcessRequest::new(session_id, Action::View { seen, form })
        }
        PageAsk::Type { session_id, text, prompt_id } => {
            ProcessRequest::new(session_id, Action::Send(Input::Typed(text.into()), None)).answering(prompt_id)
        }
        PageAsk::Process(arguments) => ProcessRequest::from_json(arguments)?,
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
    reply.refusal().map_or_else(|| Ok(json!(reply.details)), Err)
}
