//! How a pool learns of its pods: one `kubectl` watches them all, for as long as there are any.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::Pool;
use super::kubectl::explain;
use super::status::Status;
use super::template::POOL_LABEL;
use crate::channel::collect_complaints;
use crate::node::Node;
use crate::worker::Message;

/// Kubernetes stores no larger object.
const MAX_EVENT_BYTES: usize = 4 << 20;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// A watch can fall silent, or begin after a deletion. While a pod is not connected, a list makes up for that.
const LIST_INTERVAL: Duration = Duration::from_secs(10);

impl Pool {
    /// Keeps the pods' statuses current, and the node's word on whether the cluster answers.
    pub(in crate::node) async fn follow(self: &Arc<Self>, node: &Node) {
        tokio::join!(self.keep_listing(node), self.keep_watching(node));
    }

    fn selector(&self) -> String {
        format!("--selector={POOL_LABEL}={}", self.pairing.id)
    }

    async fn keep_listing(self: &Arc<Self>, node: &Node) {
        let mut pause = FIRST_RETRY;
        loop {
            let problem = self.list().await.err().map(|complaint| explain(&complaint));
            let answers = problem.is_none();
            if node.reachable.send_replace(answers) != answers {
                (self.roster.listener)(Message::HostsChanged);
            }
            node.problem.send_replace(problem);
            if answers {
                pause = FIRST_RETRY;
                while timeout(LIST_INTERVAL, node.wanted.notified()).await.is_err()
                    && self.all().iter().all(|pod| pod.machine.is_connected())
                {}
            } else {
                let _ = timeout(pause, node.wanted.notified()).await;
                pause = LAST_RETRY.min(pause * 2);
            }
        }
    }

    async fn list(self: &Arc<Self>) -> Result<(), String> {
        let began = Instant::now();
        let before: Vec<_> = self.all().into_iter().map(|pod| (pod.status.subscribe(), pod)).collect();
        let listed = self.kubectl.objects(&["get", "pods", &self.selector()], "").await?;
        let listed: HashMap<_, _> = listed.iter().map(|pod| (name_of(pod), Status::of(pod))).collect();
        // What the watch has said meanwhile may be newer than the list.
        for (_, pod) in before.iter().filter(|(status, _)| status.has_changed().is_ok_and(|changed| !changed)) {
            match listed.get(&*pod.name) {
                Some(status) => drop(pod.status.send_replace(status.clone())),
                None if pod.created.lock().is_some_and(|at| at < began) => pod.status.send_modify(Status::vanish),
                None => {}
            }
        }
        for (name, status) in listed {
            self.remove_if_left(name, status);
        }
        self.was_listed.store(true, std::sync::atomic::Ordering::Relaxed);
        Ok(())
    }

    async fn keep_watching(&self, node: &Node) {
        let mut pods = self.pods.subscribe();
        loop {
            let _ = pods.wait_for(|pods| !pods.is_empty()).await;
            tokio::select! {
                _ = async { pods.wait_for(|pods| pods.is_empty()).await.is_ok() } => continue,
                _ = self.watch() => {}
            }
            sleep(FIRST_RETRY).await;
            // The list says whether the cluster still answers, and which pods went unseen.
            let mut tries = node.problem.subscribe();
            node.wanted.notify_waiters();
            while tries.changed().await.is_ok() && !node.is_connected() {}
        }
    }

    async fn watch(&self) -> Option<()> {
        let words = ["get", "pods", &self.selector(), "--watch", "--output-watch-events", "--output=json"];
        let mut child = self.kubectl.spawn(&words).await.ok()?;
        let complaint = collect_complaints(child.stderr.take()?);
        let mut lines = FramedRead::new(child.stdout.take()?, LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
        while let Some(Ok(line)) = lines.next().await {
            let event: Value = serde_json::from_str(&line).ok()?;
            let Some(pod) = self.pods.borrow().get(name_of(&event["object"])).cloned() else { continue };
            let mut status = Status::of(&event["object"]);
            if event["type"] == "DELETED" {
                status.vanish();
            }
            pod.status.send_replace(status);
        }
        let complaint = complaint.await;
        tracing::info!("the watch on the pods of {} ended: {complaint}", self.pairing.node.name);
        Some(())
    }
}

fn name_of(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}
