//! The gateway's end of a link.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use meanwhile_engine::hosting::{Event, EventKind, label};
use meanwhile_engine::{Action, ProcessRequest, Refusal, Reply};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::admit::admit;
use super::{Answer, Ask, Hello, MAX_LINE_BYTES, MAX_OPEN_ASKS, Op, report};
use crate::VERSION;
use crate::access::tokens::UNKNOWN_TOKEN;
use crate::access::{Access, Client, MAIN};
use crate::calls::{LiveOutput, catalogue, hidden_tools};
use crate::events::{News, dropped, event_fields, heartbeat_fields};
use crate::gateway::Gateway;

/// Answers held for a client that is slow to read. Beyond them, its own calls wait.
const MAX_UNWRITTEN: usize = 16;

type Outgoing = (Answer, TaskTrackerToken);

/// One connection's client, or why it may do no more than ask for the status and stop the gateway.
struct Peer {
    agent: String,
    client: Result<Client, Refusal>,
    access: Option<Access>,
}

/// Where the answers to one ask go.
struct Responder {
    id: u64,
    answers: mpsc::Sender<Outgoing>,
    unanswered: TaskTrackerToken,
}

impl Responder {
    async fn send(&self, reply: Reply, more: bool) {
        let _ = self.answers.send((Answer { id: self.id, more, reply }, self.unanswered.clone())).await;
    }
}

/// Serves a client of the gateway's own user. A local one is in its namespaces too.
pub(crate) async fn serve(gateway: Arc<Gateway>, stream: UnixStream, is_local: bool) {
    let (reader, writer) = stream.into_split();
    let (answers, outgoing) = mpsc::channel(MAX_UNWRITTEN);
    tokio::select! {
        () = read_asks(&gateway, is_local, reader, answers) => {}
        () = write_answers(writer, outgoing) => {}
    }
}

/// Answers a client's `Hello` with a refusal.
pub(crate) async fn turn_away(stream: &mut UnixStream, refusal: Refusal) {
    let hello = FramedRead::new(&mut *stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES)).next().await;
    if let Some(Ok(line)) = hello
        && let Some(id) = id_of(&line)
    {
        let answer = json!(Answer { id, more: false, reply: refusal.into() });
        let _ = stream.write_all(format!("{answer}\n").as_bytes()).await;
    }
}

/// The id of an ask, whatever it asks.
fn id_of(line: &str) -> Option<u64> {
    serde_json::from_str::<Ask<IgnoredAny>>(line).ok().map(|ask| ask.id)
}

async fn write_answers(mut writer: OwnedWriteHalf, mut outgoing: mpsc::Receiver<Outgoing>) {
    while let Some((answer, _unanswered)) = outgoing.recv().await {
        let Ok(mut line) = serde_json::to_vec(&answer) else { return };
        line.push(b'\n');
        if writer.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn read_asks(gateway: &Arc<Gateway>, is_local: bool, reader: OwnedReadHalf, answers: mpsc::Sender<Outgoing>) {
    let connection = gateway.open_connection();
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let mut peer = Arc::new(Peer { agent: MAIN.into(), client: Err(Refusal::new("Say Hello first.")), access: None });
    // Dropped with the connection, which cancels every call.
    let mut calls = JoinSet::new();
    let mut open: HashMap<u64, AbortHandle> = HashMap::new();
    while let Some(Ok(line)) = lines.next().await {
        let (id, op) = match serde_json::from_str(&line) {
            Ok(Ask { id, op }) => (id, Some(op)),
            Err(_) => match id_of(&line) {
                Some(id) => (id, None),
                None => return,
            },
        };
        while let Some(finished) = calls.try_join_next() {
            open.remove(&finished.unwrap_or(u64::MAX));
        }
        let responder = Responder { id, answers: answers.clone(), unanswered: gateway.unanswered.token() };
        let refusal = match op {
            Some(Op::Cancel) => {
                open.remove(&id).inspect(|call| call.abort());
                continue;
            }
            Some(Op::Hello(hello)) => {
                let leaving = gives_way(gateway, &hello);
                let agent = hello.agent.clone().unwrap_or_else(|| MAIN.into());
                let admitted = admit(gateway, *hello, is_local).await;
                let access = admitted.as_ref().ok().map(|(_, access)| access.clone());
                let client = admitted.map(|(client, _)| Client { connection: Some(connection.id), ..client });
                peer = Arc::new(Peer { agent, client, access });
                responder.send(report("", json!({"leaving": leaving})), false).await;
                continue;
            }
            Some(_) if open.len() >= MAX_OPEN_ASKS => format!("{MAX_OPEN_ASKS} calls are open. Wait for one to end."),
            Some(op) => {
                open.insert(id, calls.spawn(answer(gateway.clone(), peer.clone(), op, responder)));
                continue;
            }
            None => format!("The gateway is version {VERSION}, and does not know this request. Restart it."),
        };
        responder.send(Refusal::new(refusal).into(), false).await;
    }
}

/// An idle gateway that a client started leaves, so that a client of another version can start its own.
fn gives_way(gateway: &Gateway, hello: &Hello) -> bool {
    let idle = *gateway.connections.borrow() == 1 && gateway.directory.lock().all().next().is_none();
    // A job's event has no session that would keep the gateway, and would end with it.
    let idle = idle && !gateway.events.holds(EventKind::Cron);
    let leaving =
        gateway.on_demand && hello.can_start && hello.version != VERSION && idle && !gateway.suspension.is_held();
    if leaving {
        gateway.begin_stopping();
    }
    leaving
}

/// Answers one ask, and returns its id.
async fn answer(gateway: Arc<Gateway>, peer: Arc<Peer>, op: Op, responder: Responder) -> u64 {
    let revoked = OptionFuture::from(peer.access.as_ref().map(Access::revoked));
    let reply = tokio::select! {
        biased;
        Some(()) = revoked => Refusal::new(UNKNOWN_TOKEN).into(),
        reply = last_reply(gateway, &peer, op, &responder) => reply,
    };
    responder.send(reply, false).await;
    responder.id
}

async fn last_reply(gateway: Arc<Gateway>, peer: &Peer, op: Op, responder: &Responder) -> Reply {
    match (op, &peer.client) {
        (Op::Status, _) => gateway.status(&peer.agent, peer.client.as_ref().ok()),
        (Op::Stop, _) => {
            gateway.begin_stopping();
            let stopped = crate::service::serve::uncertain_cleanup(&gateway.stopped().await);
            stopped.map_or_else(Reply::from, |()| report("The gateway has stopped.", json!({"running": false})))
        }
        (_, Err(refusal)) => refusal.clone().into(),
        (op, Ok(client))
            if !client.is_admin
                && let Some(what) = op.for_admins() =>
        {
            Refusal::new(format!("An agent's token may not {what}. Use an admin's.")).into()
        }
        (Op::Suspend { drain, force }, Ok(_)) => gateway.suspend(drain, force),
        (Op::Resume, Ok(_)) => gateway.resume(),
        (Op::Restart { deadline_ms, force }, Ok(_)) => {
            let restart = gateway.restart(Duration::from_millis(deadline_ms), force, |news| responder.send(news, true));
            restart.await.unwrap_or_else(Reply::from)
        }
        (Op::AwaitWake { conversation }, Ok(client)) => gateway.await_wake(client, &conversation).await,
        (Op::Tools, Ok(client)) => report("", catalogue(&hidden_tools(&gateway.policy(&client.agent))).into()),
        (Op::Call { tool, arguments, thread }, Ok(client)) => {
            gateway.call(&client.in_thread(thread.as_deref()), &tool, arguments).await
        }
        (Op::Tasks { limit }, Ok(client)) => gateway.report_tasks(client, limit).await.unwrap_or_else(Reply::from),
        (Op::LiveExec { arguments, unfinished }, Ok(client)) => {
            let (pieces, mut output) = mpsc::channel(1);
            let client = Client { live: Some(LiveOutput { pieces, unfinished }), ..client.clone() };
            let pass_on = async {
                while let Some(piece) = output.recv().await {
                    responder.send(Reply::saying(piece, Default::default()), true).await;
                }
            };
            tokio::join!(async move { gateway.call(&{ client }, "exec", arguments).await }, pass_on).0
        }
        // The request has not been through the tool's checks, so only what a viewer needs is taken from it.
        (Op::Onlook(request), Ok(client)) => match request.action {
            action @ (Action::View { .. } | Action::Resize(..) | Action::Send(_, None)) => {
                gateway.onlook(client, ProcessRequest::new(request.session_id, action)).await
            }
            _ => Refusal::new("An onlooker can view, resize and type. Call process for the rest.").into(),
        },
        (Op::Doctor, Ok(client)) => gateway.doctor(client).await.unwrap_or_else(Reply::from),
        (Op::Nodes(op), Ok(client)) => gateway.manage_nodes(client, op).await.unwrap_or_else(Reply::from),
        (Op::Page { port }, Ok(client)) => {
            gateway.link_to_page(client, peer.access.clone(), port).await.unwrap_or_else(Reply::from)
        }
        (Op::Token(op), Ok(_)) => gateway.manage_tokens(op).await.unwrap_or_else(Reply::from),
        (Op::Events { follow }, Ok(client)) => {
            tokio::select! {
                () = send_events(&gateway, client, follow, responder) => Reply::default(),
                _ = gateway.stopped() => Refusal::new("The gateway has stopped.").into(),
            }
        }
        (Op::Hello(_) | Op::Cancel, Ok(_)) => Reply::default(),
    }
}

async fn send_events(gateway: &Gateway, client: &Client, follow: bool, responder: &Responder) {
    let show = |agent: &str, event: &Event| {
        report(format!("{}: {}", label(agent, 200), label(&event.text, 2000)), event_fields(agent, event))
    };
    let (queued, mut news) = gateway.events.follow(client);
    for (agent, event) in &queued {
        responder.send(show(agent, event), true).await;
    }
    if !follow {
        return;
    }
    responder.send(Reply::default(), true).await;
    loop {
        let reply = match news.recv().await.as_deref() {
            Ok(News::Event { agent, event }) if client.may_see(agent) => show(agent, event),
            Ok(News::Heartbeat { agent }) if client.may_see(agent) => {
                report(format!("{}: heartbeat", label(agent, 200)), heartbeat_fields(agent))
            }
            Ok(_) => continue,
            Err(RecvError::Lagged(missed)) => show(&client.agent, &dropped(*missed).unwrap_or_default()),
            Err(RecvError::Closed) => return,
        };
        responder.send(reply, true).await;
    }
}
