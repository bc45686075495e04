//! A command that cannot start within its call. It becomes a session with no host, and starts in the background.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use meanwhile_hosts::{Failure, Prepared, Progress};
use meanwhile_policy::{Admission, Target};
use meanwhile_session::clock::{millis, now_ms};
use meanwhile_session::{Caller, SessionId, StartError};
use meanwhile_tools::words::span;
use meanwhile_tools::{ExecRequest, FollowUp, HostKind, Profile, Refusal, Reply, Settings, Summary, plan, render};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Calls;
use super::state::InState;
use crate::client::{Client, Piece};
use crate::ledger::{Ledger, Origin};

/// How long a command waits for its host: as long as its own timeout, within these bounds.
const MIN_HOST_PATIENCE: Duration = Duration::from_secs(120);
const MAX_HOST_PATIENCE: Duration = Duration::from_secs(1800);

/// Even a call that asks for the background waits this long, so that a quick refusal is its own result.
const MIN_CALL_PATIENCE: Duration = Duration::from_secs(1);

/// What has become of a command by the time that its call would yield.
pub(super) enum Placement {
    Ready(Prepared),
    Yielded(Box<Reply>),
}

impl Calls {
    /// Gets a command's host ready. With `patience`, the call yields after that long, if the host has said why it is slow.
    pub(super) async fn place(
        self: &Arc<Self>,
        client: &Client,
        id: &SessionId,
        admission: Admission,
        request: &ExecRequest,
        patience: Option<Duration>,
    ) -> Result<Placement, Refusal> {
        let progress = Progress::default();
        let turn = client.turn.as_ref().map(|turn| &turn.ended);
        if !matches!(admission.target(), Target::Node { .. }) {
            return self.sessions.hosts.prepare(admission, &client.caller, turn, &progress).await.map(Placement::Ready);
        }
        let place = admission.target().place();
        let settings = admission.settings().clone();
        let mut prepare =
            self.clone().prepare(admission, client.caller.clone(), turn.cloned(), progress.clone()).boxed();
        let slow = async {
            let Some(patience) = patience else { return std::future::pending().await };
            sleep(patience.max(MIN_CALL_PATIENCE)).await;
            progress.after(None).await
        };
        let reason = tokio::select! {
            biased;
            prepared = &mut prepare => return prepared.map(Placement::Ready),
            never = tell_person(client, &progress) => match never {},
            reason = slow => reason,
        };
        let session = self.admit_unplaced(client, id, place, settings, request, None).await?;
        let session = self.sessions.change(|ledger| ledger.note_pending(id, &reason)).unwrap_or(session);
        let mut reply = render::host_pending(client.voice, &session);
        self.start_when_ready(client, session.profile, request, progress, prepare);
        reply.details.warnings.extend(self.record_task(id).await);
        Ok(Placement::Yielded(reply.into()))
    }

    /// Waits for the host, within a limit.
    pub(super) async fn prepare(
        self: Arc<Self>,
        admission: Admission,
        caller: Arc<Caller>,
        turn: Option<Arc<CancellationToken>>,
        progress: Progress,
    ) -> Result<Prepared, Refusal> {
        let limit = admission.spec().timeout.unwrap_or(MAX_HOST_PATIENCE).clamp(MIN_HOST_PATIENCE, MAX_HOST_PATIENCE);
        let prepared = timeout(limit, self.sessions.hosts.prepare(admission, &caller, turn.as_ref(), &progress)).await;
        prepared.unwrap_or_else(|_| {
            let why = progress.after(None).now_or_never().unwrap_or_else(|| "its host is not ready".into());
            Err(Refusal::new(format!("Nothing ran: after {}, {}.", span(millis(limit)), why.trim_end_matches('.'))))
        })
    }

    pub(super) async fn admit_unplaced(
        &self,
        client: &Client,
        id: &SessionId,
        (host, node): (HostKind, Option<String>),
        mut settings: Settings,
        request: &ExecRequest,
        approval: Option<&str>,
    ) -> Result<Summary, Refusal> {
        let labels = self.sessions.masks.labels(client, request, &settings).await;
        // Its agent cannot otherwise tell that it ran at all.
        settings.notify_on_exit = true;
        settings.notify_on_exit_empty_success = true;
        let profile = Profile { host, node, ..Profile::new(id.clone(), labels.as_ref().unwrap_or(request), settings) };
        self.sessions.change(|ledger| ledger.admit_unplaced(Origin::of(client), profile, approval, now_ms()))
    }

    /// Starts the session in the background once `prepare` gives it a host. If it is stopped first, `prepare` is dropped.
    pub(super) fn start_when_ready(
        self: &Arc<Self>,
        client: &Client,
        profile: Arc<Profile>,
        request: &ExecRequest,
        progress: Progress,
        prepare: impl Future<Output = Result<Prepared, Refusal>> + Send + 'static,
    ) {
        // Nobody takes its output as it comes.
        let client = Client { turn: None, live: None, questions: None, ..client.clone() };
        let this = self.clone();
        let request = request.clone();
        tokio::spawn(async move {
            let sessions = &this.sessions;
            let id = &profile.id;
            let is_given_up = |ledger: &Ledger| !ledger.get(id).is_some_and(|entry| entry.is_unplaced);
            let note_reasons = async {
                let mut reason = progress.after(None).await;
                loop {
                    sessions.change(|ledger| ledger.note_pending(id, &reason));
                    reason = progress.after(Some(&reason)).await;
                }
            };
            let started = tokio::select! {
                biased;
                () = sessions.until(is_given_up) => return,
                () = this.gate.leaving() => Err(StartError::Stopped),
                prepared = prepare => this.start_unplaced(&client, &profile, &request, prepared).await,
                never = note_reasons => never,
            };
            started.unwrap_or_else(|error| sessions.change(|ledger| ledger.fail_start(id, error)));
        });
    }

    async fn start_unplaced(
        &self,
        client: &Client,
        Profile { id, settings, .. }: &Profile,
        request: &ExecRequest,
        prepared: Result<Prepared, Refusal>,
    ) -> Result<(), StartError> {
        let sessions = &self.sessions;
        let refused = |refusal: Refusal| StartError::Refused(refusal.to_string());
        let host = prepared.map_err(refused)?;
        let mut at_once = ExecRequest::new("");
        at_once.background = true;
        let first = plan::exec(&at_once, settings, FollowUp::Asks).await.map_err(refused)?;
        let Some(profile) = sessions.change(|ledger| ledger.place(id, host.node.clone(), &host.notes)) else {
            return Ok(());
        };
        InState::begin(&sessions.states, client, request, &profile);
        let Err(Failure::Overloaded) = sessions.hosts.start(host, id, first, Duration::ZERO).await else {
            return Ok(());
        };
        sessions.states.lock().withdraw(id);
        Err(StartError::System("its worker is ending, or has too many calls open".into()))
    }
}

/// A person at the command line waits in the call, and would otherwise see nothing.
async fn tell_person(client: &Client, progress: &Progress) -> std::convert::Infallible {
    let Some(live) = &client.live else { return std::future::pending().await };
    let mut told = None;
    loop {
        // Most reasons pass before they are worth a line.
        sleep(2 * MIN_CALL_PATIENCE).await;
        let reason = progress.after(told.as_deref()).await;
        let _ = live.pieces.send(Piece::Pending(reason.clone())).await;
        told = Some(reason);
    }
}
