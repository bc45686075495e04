//! A `sh` in a pod, over the WebSocket of Kubernetes' `exec`. Each message begins with the number of its channel.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::proxy::Proxy;

/// The server takes the first that it knows. They differ only in a way to close stdin alone, which a link never does.
const PROTOCOLS: &str = "v5.channel.k8s.io, v4.channel.k8s.io";

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const OUTCOME: u8 = 3;

/// Small, since each pod keeps its buffers.
const READ_BYTES: usize = 4 << 10;
const WRITE_BYTES: usize = 16 << 10;

/// Kubernetes sends 32 KiB at a time.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The way into one pod.
#[derive(Clone)]
pub(in crate::node) struct Exec {
    proxy: Arc<Proxy>,
    address: String,
}

impl Exec {
    pub(super) fn new(proxy: Arc<Proxy>, pod_path: &str, container: &str) -> Self {
        let address = format!("{pod_path}/exec?container={container}&command=sh&stdin=true&stdout=true&stderr=true");
        Self { proxy, address }
    }

    /// Joins the shell to these streams until it ends. What goes wrong is written to `stderr`, as a program would.
    pub async fn run(self, mut stdio: DuplexStream, mut stderr: DuplexStream) {
        if let Err(complaint) = self.carry(&mut stdio, &mut stderr).await {
            let _ = stderr.write_all(complaint.as_bytes()).await;
        }
    }

    async fn carry(&self, stdio: &mut DuplexStream, stderr: &mut DuplexStream) -> Result<(), String> {
        // It has to be 16 bytes in base64.
        let key: String = std::iter::repeat_with(fastrand::alphanumeric).take(21).chain("A==".chars()).collect();
        let request = Request::get(&self.address)
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, key)
            .header(SEC_WEBSOCKET_PROTOCOL, PROTOCOLS);
        let (response, _running) = Box::pin(self.proxy.get(request)).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(refusal(response).await);
        }
        let stream = TokioIo::new(hyper::upgrade::on(response).await.map_err(|error| error.to_string())?);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BYTES)
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            .max_message_size(Some(MAX_MESSAGE_BYTES));
        let (mut to_pod, mut from_pod) =
            WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await.split();
        let (mut stdin, mut stdout) = tokio::io::split(stdio);
        let send = async {
            let mut message = Vec::with_capacity(WRITE_BYTES);
            message.push(STDIN);
            while stdin.read_buf(&mut message).await.is_ok_and(|length| length > 0)
                && to_pod.send(Message::binary(message.clone())).await.is_ok()
            {
                message.truncate(1);
            }
            // The pod's last words may still be on their way.
            std::future::pending().await
        };
        let receive = async {
            while let Some(message) = from_pod.next().await {
                let Message::Binary(message) = message.map_err(|error| error.to_string())? else { continue };
                match message.split_first() {
                    Some((&STDOUT, bytes)) => stdout.write_all(bytes).await.map_err(|error| error.to_string())?,
                    Some((&STDERR, bytes)) => drop(stderr.write_all(bytes).await),
                    Some((&OUTCOME, status @ [_, ..])) => return failure(status).map_or(Ok(()), Err),
                    _ => {}
                }
            }
            Ok(())
        };
        tokio::select! {
            outcome = receive => outcome,
            never = send => never,
        }
    }
}

/// The cluster's own words, or those of whatever stands before it.
async fn refusal(response: Response<Incoming>) -> String {
    let status = response.status();
    let body = Limited::new(response.into_body(), MAX_MESSAGE_BYTES).collect().await;
    let body = body.map(|body| body.to_bytes()).unwrap_or_default();
    failure(&body).unwrap_or_else(|| format!("{} ({status})", String::from_utf8_lossy(&body).trim()))
}

/// The message of a `Status`. A shell that exits has said why by itself.
fn failure(status: &[u8]) -> Option<String> {
    let status: Value = serde_json::from_slice(status).ok()?;
    status["message"].as_str().filter(|_| status["reason"] != "NonZeroExitCode").map(Into::into)
}
