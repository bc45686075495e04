//! `log --follow`, and the frames of a session that it and `attach` show. Looking on consumes nothing.

use std::process::ExitCode;
use std::time::Duration;

use meanwhile_engine::hosting::{Follower, Form, View};
use meanwhile_engine::{Action, Cleanup, ProcessRequest, Refusal, Reply};
use meanwhile_gateway::link::{Connector, Link, Op};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Outcome, advice};
use crate::print;

/// The least time between frames, so that a flood does not keep gateway and viewer busy with more than eyes can see.
const FRAME: Duration = Duration::from_millis(5);

/// Between tries while the session's node is unreachable.
const RETRY: Duration = Duration::from_millis(500);

/// A person's way to one session.
pub struct Onlooker<'a> {
    pub link: &'a Link,
    pub id: &'a str,
}

pub async fn run(connector: &Connector, id: &str) -> Outcome {
    let link = connector.started().await?;
    let last = Onlooker { link: &link, id }.follow_text().await?;
    print::note(&advice::remarks(&last));
    Ok(ExitCode::SUCCESS)
}

impl Onlooker<'_> {
    pub async fn ask(&self, action: Action) -> Result<Reply, Refusal> {
        let reply = self.link.ask(Op::Onlook(Box::new(ProcessRequest::new(self.id, action)))).await;
        reply.details.error.clone().map_or(Ok(reply), |error| Err(advice::refusal(&error, Some(self.id))))
    }

    /// Shows frames until the session's last process has ended, and returns the result that says so.
    /// `show` gets `None` once each time that the session's node becomes unreachable.
    pub async fn watch(&self, mut form: Form, mut show: impl FnMut(Option<View>)) -> Result<Reply, Refusal> {
        let (mut seen, mut is_reachable) = (None, true);
        loop {
            let next_frame = Instant::now() + FRAME;
            let mut reply = self.ask(Action::View { seen, form: form.clone() }).await?;
            let Some(view) = reply.details.view.take() else {
                if is_reachable {
                    show(None);
                }
                // So that the next frame comes at once, even if nothing has changed.
                (seen, is_reachable) = (None, false);
                sleep(RETRY).await;
                continue;
            };
            (seen, is_reachable) = (Some(view.revision), true);
            if let Form::Text { follower, .. } = &mut form {
                follower.clone_from(&view.follower);
            }
            show(Some(*view));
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
        let show = |view: Option<View>| match view {
            Some(view) => print::exactly(&view.text),
            None => print::note("[Its node is unreachable. The output goes on when that is back.]"),
        };
        self.watch(Form::Text { follower: Follower::default(), unfinished: print::is_terminal() }, show).await
    }
}
