//! What the gateway does for each ask.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use meanwhile_gateway::{Access, Client, Feed, Gateway, LiveOutput, Piece, TokenOp, UNKNOWN_TOKEN, report};
use meanwhile_policy::AgentId;
use meanwhile_session::threads::compute;
use meanwhile_tools::words::label;
use meanwhile_tools::{Action, Event, ProcessRequest, Refusal, RefusalKind, Reply, render};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{ApprovalNotice, Op, Response, SocketServer};
use crate::approver::{BY_ELICITATION, check_may_delegate, name_of, question_or_reply};
use crate::clients::stop_outcome;
use crate::feed::{event_fields, heartbeat_fields};
use crate::json::{self, QUICK_BYTES};
use crate::lines::{MAX_UNSENT_BYTES, Outbox, to_line};
use crate::restart::restart;

/// One connection's client, or why it may do no more than ask for the status and stop the gateway.
pub(super) struct Asker {
    pub agent: AgentId,
    pub admitted: Result<(Client, Access), Refusal>,
    /// Whether the gateway gives way to it, once it is idle.
    pub is_freer: bool,
}

/// Where the responses to one ask go.
pub(super) struct Responder {
    pub id: u64,
    pub gateway: Arc<Gateway>,
    pub asker: Arc<Asker>,
    pub outbox: Outbox,
    pub unanswered: TaskTrackerToken,
}

impl Responder {
    /// Sends a response that is not the last, once the client has room for it.
    async fn send_part(&self, reply: Reply) {
        self.outbox.drained_to(MAX_UNSENT_BYTES).await;
        self.queue(reply, true).await;
    }

    /// Sends the last response. Its reply is in memory already, so waiting would only leave that uncounted.
    pub async fn finish(self, reply: Reply) {
        self.queue(reply, false).await;
    }

    async fn queue(&self, reply: Reply, more: bool) {
        let mut share = self.gateway.budget().share(Some(&self.asker.agent));
        let body_bytes = reply.body.len();
        share.force(body_bytes);
        let response = Response { id: self.id, more, reply };
        let line = compute(body_bytes > QUICK_BYTES, move || to_line(&response)).await;
        share.force(line.len().saturating_sub(body_bytes));
        self.outbox.push(line, (share, self.unanswered.clone()));
    }
}

pub(super) async fn answer(server: &SocketServer, op: Op, responder: Responder) {
    let revoked = OptionFuture::from(responder.asker.admitted.as_ref().ok().map(|(_, access)| access.revoked()));
    let reply = tokio::select! {
        biased;
        Some(()) = revoked => Err(Refusal::of(RefusalKind::Unauthorized, UNKNOWN_TOKEN)),
        reply = last_reply(server, op, &responder) => reply,
    };
    responder.finish(reply.unwrap_or_else(Reply::from)).await;
}

async fn last_reply(server: &SocketServer, op: Op, responder: &Responder) -> Result<Reply, Refusal> {
    let Responder { gateway, asker, .. } = responder;
    let listen = server.api.address.get().copied();
    let (client, access) = match (&op, &asker.admitted) {
        (Op::Status, admitted) => {
            return Ok(gateway.status(&asker.agent, admitted.as_ref().ok().map(|(client, _)| client), listen));
        }
        (Op::Stop, _) => {
            gateway.gate().begin_stopping();
            stop_outcome(&gateway.gate().stopped().await)?;
            return Ok(report("The gateway has stopped.", json!({"running": false})));
        }
        (_, admitted) => admitted.as_ref().map_err(Refusal::clone)?,
    };
    if let Some(what) = op.for_admins().filter(|_| !client.is_admin) {
        return Err(Refusal::of(RefusalKind::Forbidden, format!("An agent's token may not {what}. Use an admin's.")));
    }
    if matches!(op, Op::Page { .. } | Op::Token(TokenOp::Create(None))) {
        check_may_delegate(gateway, client)?;
    }
    match op {
        Op::Suspend { drain, force } => Ok(gateway.suspend(drain, force)),
        Op::Resume => Ok(gateway.resume()),
        Op::Restart { deadline_ms, force } => {
            restart(gateway, listen, Duration::from_millis(deadline_ms), force, |news| responder.send_part(news)).await
        }
        Op::AwaitWake { conversation } => Ok(gateway.await_wake(client, &conversation).await),
        Op::Tools => Ok(report("", gateway.catalogue(&client.agent).into())),
        Op::Call { tool, arguments, origin, with_questions } => {
            let client = client.calling_from(&origin);
            let arguments = read(arguments).await?;
            Ok(call(client, &tool, arguments, with_questions, responder).await)
        }
        Op::Tasks { limit } => gateway.report_tasks(client, limit).await,
        Op::LiveExec { arguments, unfinished } => {
            let arguments = read(arguments).await?;
            let (pieces, mut output) = mpsc::channel(1);
            let client = Client { live: Some(LiveOutput { pieces, unfinished }), ..client.clone() };
            let pass_on = async {
                while let Some(piece) = output.recv().await {
                    let mut part = Reply::default();
                    match piece {
                        Piece::Output(text) => part.body = text,
                        Piece::Pending(reason) => part.details.pending = Some(reason),
                    }
                    responder.send_part(part).await;
                }
            };
            Ok(tokio::join!(call(client, "exec", arguments, true, responder), pass_on).0)
        }
        // The request has not been through the tool's checks, so only what a viewer needs is taken from it.
        Op::Onlook(request) => match request.action {
            action @ (Action::View { .. } | Action::Resize(..) | Action::Send(_, None)) => Ok(gateway
                .onlook(client, ProcessRequest::new(request.session_id, action).answering(request.prompt_id))
                .await),
            _ => Err(Refusal::new("An onlooker can view, resize and type. Call process for the rest.")),
        },
        Op::Doctor => gateway.doctor(client).await,
        Op::Nodes(op) => gateway.manage_nodes(client, op).await,
        Op::Page { port, command } => server.page.link(client, access, port, command).await,
        Op::Token(op) => gateway.manage_tokens(op).await,
        Op::Events { follow } => tokio::select! {
            () = send_events(gateway, client, follow, responder) => Ok(Reply::default()),
            _ = gateway.gate().stopped() => Err(Refusal::of(RefusalKind::Unavailable, "The gateway has stopped.")),
        },
        Op::Approvals => Ok(gateway.list_approvals(client)),
        Op::Answer { id, consent, was_elicited } => {
            let by = if was_elicited { BY_ELICITATION.into() } else { name_of(access, "command line") };
            gateway.answer_approval(client, &id, consent, &by).await
        }
        Op::AwaitAnswer { id } => tokio::select! {
            () = gateway.approval_settled(&id) => Ok(Reply::default()),
            _ = gateway.gate().stopped() => Ok(Reply::default()),
        },
        Op::Rules => gateway.list_rules(client).await,
        Op::RemoveRule { id } => gateway.remove_rule(id).await,
        Op::CheckRules { arguments } => gateway.check_rules(client, read(arguments).await?).await,
        Op::Audit { limit } => gateway.list_audit(client, limit).await,
        Op::Hello(_) | Op::Cancel | Op::Confined(_) | Op::Status | Op::Stop => Ok(Reply::default()),
    }
}

async fn call(client: Client, tool: &str, arguments: Value, with_questions: bool, responder: &Responder) -> Reply {
    let (sender, mut questions) = mpsc::channel(1);
    let client = Client { questions: with_questions.then_some(sender), ..client };
    // A call's state is many kilobytes, which would be copied by each future around it.
    let call = Box::pin(responder.gateway.call(&client, tool, arguments));
    let (question, reply) = question_or_reply(call, &mut questions).await;
    if let Some(question) = question {
        responder.queue(ApprovalNotice { question, may_approve: client.may_approve }.into_part(), true).await;
    }
    reply.await
}

async fn read(arguments: Box<RawValue>) -> Result<Value, Refusal> {
    json::read(Box::<str>::from(arguments).into_boxed_bytes().into()).await
}

async fn send_events(gateway: &Gateway, client: &Client, follow: bool, responder: &Responder) {
    let show = |agent: &AgentId, event: &Event| {
        report(format!("{}: {}", label(agent, 200), label(&event.text, 2000)), event_fields(agent, event))
    };
    let (queued, mut news) = gateway.follow(client);
    for (agent, event) in &queued {
        responder.send_part(show(agent, event)).await;
    }
    if !follow {
        return;
    }
    responder.send_part(Reply::default()).await;
    loop {
        let reply = match news.recv().await.as_deref() {
            Ok(Feed::Event { agent, event }) if client.may_see(agent) => show(agent, event),
            Ok(Feed::Heartbeat { agent }) if client.may_see(agent) => {
                report(format!("{}: heartbeat", label(agent, 200)), heartbeat_fields(agent))
            }
            Ok(_) => continue,
            Err(RecvError::Lagged(missed)) => show(&client.agent, &render::dropped(*missed).unwrap_or_default()),
            Err(RecvError::Closed) => return,
        };
        responder.send_part(reply).await;
    }
}
