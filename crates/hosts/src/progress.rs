//! Why a command's host is not ready yet.

use tokio::sync::watch;

/// Where a host that may be slow to get ready says what it waits for.
#[derive(Clone, Default)]
pub struct Progress(watch::Sender<Option<String>>);

impl Progress {
    /// Gives the reason, as a clause: "its pod is pending". From the first on, the call may yield.
    pub fn say(&self, reason: impl Into<String>) {
        let reason = Some(reason.into());
        self.0.send_if_modified(|said| std::mem::replace(said, reason.clone()) != reason);
    }

    /// Waits for a reason other than this one.
    pub async fn after(&self, known: Option<&str>) -> String {
        let is_new = |said: &Option<String>| said.is_some() && said.as_deref() != known;
        self.0.subscribe().wait_for(is_new).await.ok().and_then(|said| said.clone()).unwrap_or_default()
    }
}
