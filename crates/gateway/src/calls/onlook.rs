//! Calls for a person who looks on or steps in. They consume none of an agent's output or events.

use std::time::Duration;

use meanwhile_engine::hosting::Form;
use meanwhile_engine::{Action, ProcessRequest, Reply};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::access::Client;
use crate::gateway::Gateway;

/// Between looks at a command's live output. Most commands end within the first, and need none.
const LIVE_PACE: Duration = Duration::from_millis(10);

/// For the last look to come back, once the command's call has answered.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// A caller who wants an `exec`'s output as it comes.
#[derive(Clone)]
pub(crate) struct LiveOutput {
    pub pieces: mpsc::Sender<String>,
    /// Whether it goes to a terminal, which can redraw an unfinished line.
    pub unfinished: bool,
}

impl Gateway {
    pub(crate) async fn onlook(&self, client: &Client, mut request: ProcessRequest) -> Reply {
        request.onlooker = true;
        let allowed = if client.is_admin { Ok(()) } else { self.policy(&client.agent).allow("process") };
        match allowed {
            Ok(()) => self.process(client, request).await.unwrap_or_else(Reply::from),
            Err(refusal) => refusal.into(),
        }
    }

    /// Makes the `exec` call for this session, and passes its output on until it answers.
    pub(super) async fn with_live_output<T>(
        &self,
        id: String,
        live: Option<&LiveOutput>,
        call: impl Future<Output = T>,
    ) -> T {
        let Some(live) = live else { return call.await };
        let answered = CancellationToken::new();
        let call = async {
            let _done = answered.clone().drop_guard();
            call.await
        };
        tokio::join!(call, self.pass_output(&id, live, &answered)).0
    }

    async fn pass_output(&self, id: &str, live: &LiveOutput, answered: &CancellationToken) {
        let mut seen = None;
        while answered.run_until_cancelled(sleep(LIVE_PACE)).await.is_some() {
            let action = Action::View { seen, form: Form::Live { unfinished: live.unfinished } };
            // A look has moved the session's place, so it is seen through even after the answer.
            let reply = tokio::select! {
                reply = self.ask_holder(ProcessRequest::new(id, action)) => reply,
                () = async { answered.cancelled().await; sleep(LAST_LOOK).await } => return,
            };
            let Some(view) = reply.ok().and_then(|reply| reply.details.view) else { continue };
            seen = Some(view.revision);
            if !view.text.is_empty() && live.pieces.send(view.text).await.is_err() {
                return;
            }
        }
    }
}
