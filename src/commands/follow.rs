//! `log --follow`, and the frames of a session that it and `attach` show. Looking on consumes nothing.

use std::process::ExitCode;
use std::time::Duration;

use meanwhile_front::socket::{Connector, GatewaySocket, Op};
use meanwhile_session::{Form, View};
use meanwhile_term::Bookmark;
use meanwhile_tools::{Action, Cleanup, Details, ProcessRequest, Refusal, Reply};
use tokio::time::{Instant, sleep, sleep_until};

use super::Outcome;
use crate::print;

/// The least time between frames, so that a flood does not keep gateway and viewer busy with more than eyes can see.
const FRAME: Duration = Duration::from_millis(5);

/// Between tries while the session's node is unreachable.
const RETRY: Duration = Duration::from_millis(500);

/// A person's way to one session.
pub struct Onlooker<'a> {
    pub socket: &'a GatewaySocket,
    pub id: &'a str,
}

pub async fn run(connector: &Connector, id: &str) -> Outcome {
    let socket = connector.started().await?;
    let last = Onlooker { socket: &socket, id }.follow_text().await?;
    print::note(&last.remarks());
    Ok(ExitCode::SUCCESS)
}

impl Onlooker<'_> {
    pub async fn ask(&self, action: Action) -> Result<Reply, Refusal> {
        self.ask_at(None, action).await
    }

    /// The same, for input that only this prompt may have.
    pub async fn ask_at(&self, prompt_id: Option<String>, action: Action) -> Result<Reply, Refusal> {
        let request = ProcessRequest::new(self.id, action).answering(prompt_id);
        let reply = self.socket.ask(&Op::Onlook(Box::new(request))).await;
        reply.refusal().map_or(Ok(reply), Err)
    }

    /// Shows frames until the session's last process has ended, and returns the result that says so.
    /// `show` gets `None` once each time that the session's node becomes unreachable.
    pub async fn watch(&self, mut form: Form, mut show: impl FnMut(Option<View>, &Details)) -> Result<Reply, Refusal> {
        let mut seen = None;
        let mut is_reachable = true;
        loop {
            let next_frame = Instant::now() + FRAME;
            let mut reply = self.ask(Action::View { seen, form: form.clone() }).await?;
            let Some(view) = reply.details.view.take() else {
                if is_reachable {
                    show(None, &reply.details);
                }
                // So that the next frame comes at once, even if nothing has changed.
                seen = None;
                is_reachable = false;
                sleep(RETRY).await;
                continue;
            };
            let has_more = view.has_more;
            seen = Some(view.revision).filter(|_| !has_more);
            is_reachable = true;
            if let Form::Text { bookmark, .. } = &mut form {
                bookmark.clone_from(&view.bookmark);
            }
            show(Some(*view), &reply.details);
            if has_more {
                continue;
            }
            if matches!(reply.details.cleanup, Some(Cleanup::Confirmed | Cleanup::Uncertain)) {
                return Ok(reply);
            }
            if next_frame > Instant::now() {
                sleep_until(next_frame).await;
            }
        }
    }

    /// Prints its output from the start, as it comes.
    pub async fn follow_text(&self) -> Result<Reply, Refusal> {
        let show = |view: Option<View>, _: &Details| match view {
            Some(view) => print::exactly(&view.text),
            None => print::note("[Its node is unreachable. The output goes on when that is back.]"),
        };
        self.watch(Form::Text { bookmark: Bookmark::default(), unfinished: print::is_terminal() }, show).await
    }
}
