//! Reaching the gateway, and starting one when none runs.

use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use meanwhile_engine::Refusal;
use meanwhile_engine::hosting::Caller;
use tokio::time::{sleep, timeout};

use super::{Hello, Link, Op, reported};
use crate::VERSION;
use crate::home::Home;
use crate::service::daemon::{own_binary, start_detached};

/// Long enough for an earlier gateway to stop its trees and let go of the home.
const PATIENCE: Duration = Duration::from_secs(20);

/// Between tries while another gateway holds the home and does not answer yet, or any more.
const RETRY: Duration = Duration::from_millis(25);

/// All that a gateway inherits from the client that happens to start it. Commands get their own caller's.
const GATEWAY_VARIABLES: [&str; 6] = ["HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ"];

/// Makes links to one home's gateway, for one client.
pub struct Connector {
    home: Home,
    hello: Hello,
}

impl Connector {
    /// A client in this process's surroundings. With no `agent` it is a person, who oversees every agent.
    pub fn new(home: Home, agent: Option<String>, config: Option<PathBuf>) -> Self {
        let token = std::env::var("MEANWHILE_TOKEN").ok().filter(|token| !token.is_empty());
        let hello =
            Hello { version: VERSION.into(), agent, config, token, caller: Caller::current(), can_start: false };
        Self { home, hello }
    }

    /// The home that it connects to.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// A link to the gateway, if one runs.
    pub async fn running(&self) -> Result<Option<Link>, Refusal> {
        self.patiently(self.connect(false)).await
    }

    /// A link to the gateway, which is started if need be.
    pub async fn started(&self) -> Result<Link, Refusal> {
        let can_start = !self.home.holds_this_process();
        self.patiently(async {
            let mut pause = Duration::ZERO;
            loop {
                if let Some(link) = self.connect(can_start).await? {
                    return Ok(link);
                }
                if !can_start {
                    return Err(Refusal::new(
                        "This command's own gateway has gone, and a new one would end with the command. \
                         Set MEANWHILE_HOME to another folder, or run it outside the session.",
                    ));
                }
                if !pause.is_zero() {
                    sleep(pause).await;
                }
                pause += RETRY;
                self.start().await?;
            }
        })
        .await
    }

    /// A link to the gateway that a restart brings. `None` once nothing holds the home.
    pub async fn successor(&self) -> Result<Option<Link>, Refusal> {
        self.patiently(async {
            loop {
                match self.connect(false).await? {
                    None if self.home.is_claimed() => sleep(RETRY).await,
                    link => return Ok(link),
                }
            }
        })
        .await
    }

    async fn patiently<T>(&self, work: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        timeout(PATIENCE, work).await.unwrap_or_else(|_| {
            let log = self.home.log();
            Err(Refusal::new(format!("The gateway did not answer in {PATIENCE:?}. See {}.", log.display())))
        })
    }

    async fn connect(&self, can_start: bool) -> Result<Option<Link>, Refusal> {
        let link = match self.home.connect().await {
            Ok(stream) => Link::new(stream),
            // A reset means that the gateway ended before it accepted this connection.
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset) => return Ok(None),
            Err(error) => {
                let place = self.home.path().display();
                return Err(Refusal::new(format!(
                    "Cannot reach the gateway in {place}: {error}. Check MEANWHILE_HOME."
                )));
            }
        };
        let welcome = link.ask(Op::Hello(Box::new(Hello { can_start, ..self.hello.clone() }))).await;
        if reported(&welcome)["leaving"] == true {
            link.closed().await;
        }
        match welcome.details.error {
            _ if link.is_closed() => Ok(None),
            Some(error) => Err(Refusal::new(error)),
            None => Ok(Some(link)),
        }
    }

    /// Starts a gateway, and waits until it serves, or has found that another holds the home.
    async fn start(&self) -> Result<(), Refusal> {
        let failed = |error| Refusal::new(format!("Cannot start a gateway: {error}. Try `meanwhile serve`."));
        let mut command = Command::new(own_binary().map_err(failed)?);
        command.args(["serve", "--on-demand"]).current_dir("/").env_clear().env("MEANWHILE_HOME", self.home.path());
        command.envs(GATEWAY_VARIABLES.iter().filter_map(|name| Some((name, self.hello.caller.var(name)?))));
        if let Some(config) = &self.hello.config {
            command.arg("--config").arg(config);
        }
        start_detached(command).await.map_err(|error| Refusal::new(format!("The gateway could not start. {error}")))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_gateway_that_dies_before_it_accepts_is_not_running() {
        let folder = tempfile::tempdir().unwrap();
        let connector = Connector::new(Home::at(folder.path().into()), None, None);
        let listener = connector.home.listen().unwrap();
        let mut running = std::pin::pin!(connector.running());
        assert!(running.as_mut().now_or_never().is_none(), "the client should be waiting in the backlog");
        drop(listener);
        assert!(running.await.unwrap().is_none());
    }
}
