//! A pool's one `kubectl proxy`, which adds the user's credentials to the streams of all its pods.

use std::sync::{Arc, Weak};
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper::header::HOST;
use hyper::http::request::Builder;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdin;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::kubectl::Kubectl;
use crate::channel::collect_complaints;
use crate::home::Home;
use crate::node::pairing::Cluster;

/// Runs `kubectl` until stdin ends, which it does however the gateway ends. Only `kubectl` keeps stdout and stderr.
const GUARD: &str = r#"home=$1 socket=$2; shift 2
"$@" 3<"$home" &
exec >/dev/null 2>&1
trap '' TERM
read -r _
kill -s TERM 0; kill -s CONT 0; wait
rm -f "$home/$socket""#;

/// Where `kubectl` finds the home, if its path is too long for a socket's.
const OPEN_HOME: &str = "/proc/self/fd/3";

/// For an answer that needs no word from the cluster.
const OWN_ANSWER_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Proxy {
    kubectl: Kubectl,
    /// Only the user can enter it, and no sandbox of ours may hold it.
    home: Home,
    /// How the path of each of the pool's pods begins. A number follows.
    accepted: String,
    current: Mutex<Weak<Running>>,
}

/// One run of the program. It ends when the last stream lets go of it.
pub(super) struct Running {
    home: Home,
    socket: String,
    _lifeline: ChildStdin,
}

impl Proxy {
    pub fn new(kubectl: Kubectl, home: Home, accepted: String) -> Self {
        Self { kubectl, home, accepted, current: Mutex::default() }
    }

    /// `kubectl proxy` dials each stream directly, whatever proxy stands before the cluster.
    pub fn can_reach(cluster: &Cluster) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        !cluster.has_proxy_url && !["HTTPS_PROXY", "https_proxy"].into_iter().any(is_set)
    }

    /// The cluster's answer, and the run that carries it.
    pub async fn get(&self, request: Builder) -> Result<(Response<Incoming>, Arc<Running>), String> {
        let running = self.running().await?;
        let response = running.get(request).await.map_err(|error| format!("kubectl proxy failed: {error}"))?;
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            // It read the kubeconfig when it started, and the user may have logged in again since.
            *self.current.lock().await = Weak::new();
        }
        Ok((response, running))
    }

    async fn running(&self) -> Result<Arc<Running>, String> {
        let mut current = self.current.lock().await;
        if let Some(running) = current.upgrade()
            && running.answers().await
        {
            return Ok(running);
        }
        *current = Weak::new();
        let running = Arc::new(self.start().await?);
        *current = Arc::downgrade(&running);
        Ok(running)
    }

    async fn start(&self) -> Result<Running, String> {
        // An earlier run may yet remove its own socket, so each has another name.
        let socket = format!("pool-{:08x}.sock", fastrand::u32(..));
        let address = self.home.direct_address(&socket).unwrap_or_else(|| format!("{OPEN_HOME}/{socket}").into());
        let words = [
            "proxy",
            &format!("--unix-socket={}", address.display()),
            &format!("--accept-paths=^{}[0-9]+/exec$", self.accepted),
            // By default it rejects every `exec`.
            "--reject-paths=^$",
            "--reject-methods=^[^G]",
            "--append-server-path",
        ];
        let guard = ["/bin/sh", "-c", GUARD, "sh", &self.home.path().to_string_lossy(), &socket];
        let mut command = self.kubectl.command(&guard, &words).await?;
        let mut child = command.spawn().map_err(|error| format!("/bin/sh: {error}"))?;
        let (Some(stdin), Some(mut stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("kubectl has no pipes".into());
        };
        let complaint = collect_complaints(stderr);
        // It prints a line once it listens.
        if stdout.read_u8().await.is_err() {
            return Err(format!("kubectl proxy did not start: {}", complaint.await));
        }
        // A write to a closed pipe would end it, so both are read for as long as it runs.
        tokio::spawn(async move {
            let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
            let complaint = complaint.await;
            tracing::info!("a kubectl proxy ended. {complaint}");
            let _ = child.wait().await;
        });
        Ok(Running { home: self.home.clone(), socket, _lifeline: stdin })
    }
}

impl Running {
    /// Whether it is neither dead nor stuck. It refuses this path by itself.
    async fn answers(&self) -> bool {
        matches!(timeout(OWN_ANSWER_PATIENCE, self.get(Request::get("/"))).await, Ok(Ok(_)))
    }

    async fn get(&self, request: Builder) -> Result<Response<Incoming>, Box<dyn std::error::Error + Send + Sync>> {
        let request = request.header(HOST, "localhost").body(Empty::<Bytes>::new())?;
        let stream = TokioIo::new(self.home.connect_to(&self.socket).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }
}
