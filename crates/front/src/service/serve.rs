//! The gateway's life: claim the home, serve until told to stop or left idle, then stop every tree.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use meanwhile_gateway::{Gateway, Stage, inspect_state};
use meanwhile_hosts::daemon::{release_starter, stop_signal};
use meanwhile_hosts::{Home, VERSION};
use meanwhile_policy::ConfigFile;
use meanwhile_proc::{Confinement, Handoff};
use meanwhile_session::Caller;
use meanwhile_tools::Refusal;
use tokio::time::{Instant, sleep, timeout};

use super::accept::accept;
use super::leaving::{last_clients_served, left_idle, socket_lost};
use super::log;
use crate::clients::{Clients, stop_outcome};
use crate::http::{Address, Api};
use crate::page::Page;
use crate::restart::start_again;
use crate::socket::{Connector, Occupant, SocketServer};

/// Between the tries of `serve` to get a home that a client's gateway holds.
const TAKEOVER_PAUSE: Duration = Duration::from_millis(250);

/// How long `serve` waits for a holder of the home that does not answer.
const SILENCE: Duration = Duration::from_secs(20);

/// How long clients get to take their last answers.
const FAREWELL: Duration = Duration::from_secs(1);

/// How a gateway is run.
#[derive(Debug)]
pub struct ServeOptions {
    /// The configuration file, if not the home's.
    pub config: Option<PathBuf>,
    /// The TCP address to serve HTTP on, if not the configured one.
    pub listen: Option<String>,
    /// For a gateway that a client started: how long it stays with nothing to do.
    pub idle_exit: Option<Duration>,
    /// Whether only to check that it could start.
    pub check: bool,
}

/// Runs a gateway until it is stopped. It is an error if any cleanup was uncertain.
pub async fn serve(home: Home, options: ServeOptions) -> Result<(), Refusal> {
    let place = home.path().display().to_string();
    let unusable = unusable(&place);
    let on_demand = options.idle_exit.is_some();
    let named = options.config.is_some();
    let config = ConfigFile::open(options.config.unwrap_or_else(|| home.config()), named)?;
    let tcp = Address::resolve(options.listen.as_deref(), &config.current().config).await?;
    if options.check {
        inspect_state(&home.state())?;
        for warning in config.current().config.warnings() {
            let _ = writeln!(std::io::stderr(), "meanwhile: warning: {warning}");
        }
        return Ok(());
    }
    let (claim, notes) = match Handoff::take().map_err(&unusable)? {
        Some(Handoff { file, notes }) => (Some(file), Some(notes)),
        None if on_demand => (home.claim().map_err(&unusable)?, None),
        None => (Some(take_over(&home, &place).await?), None),
    };
    // Of clients that race to start a gateway, the losers use the winner's.
    let Some(claim) = claim else { return Ok(()) };
    let own = Caller::current();
    meanwhile_proc::raise_descriptor_limit();
    // A client that starts a gateway takes anything on its stderr for the reason that it failed.
    log::start(&home.log(), !on_demand).map_err(&unusable)?;
    let mut told_to_stop = Box::pin(stop_signal().map_err(&unusable)?);
    let mut notes = notes.iter().flat_map(|notes| notes.splitn(2, |byte| *byte == b'\n'));
    let earlier_events = notes.next();
    let earlier_results = notes.next();
    let gateway = Gateway::open(home, config, own, earlier_events).await?;

    let clients = Arc::<Clients>::default();
    let api = Api::new(gateway.clone(), clients.clone());
    api.unpack_results(earlier_results.unwrap_or_default());
    // A client over TCP could not start another gateway.
    let idle_exit = options.idle_exit.filter(|_| tcp.is_none());
    if let Some(address) = tcp {
        api.listen(address).await?;
    }
    // Not earlier, or a start that fails would take the news of lost tasks with it.
    gateway.begin().await?;
    let page = Page::new(gateway.clone(), clients.clone());
    let inheritance = on_demand.then(Confinement::current);
    let server = Arc::new(SocketServer { gateway: gateway.clone(), clients: clients.clone(), api, page, inheritance });
    let (listener, socket) = gateway.home().listen().map_err(&unusable)?;
    if on_demand {
        release_starter().map_err(&unusable)?;
    }
    tracing::info!("meanwhile {VERSION} is serving {place}");
    gateway.config().current().config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));

    let until_stranded = async {
        tokio::select! {
            () = gateway.run_schedule() => {}
            () = socket_lost(gateway.home(), socket) => {}
        }
        tracing::warn!("the socket in {place} was deleted, so the gateway leaves after its last clients");
        // The jobs and the ports are a successor's from now on.
        clients.no_more.cancel();
        last_clients_served(&gateway, &clients).await;
    };
    let mut outcome = Ok(());
    tokio::select! {
        () = accept(&server, &listener) => {}
        () = &mut told_to_stop => gateway.gate().begin_stopping(),
        () = left_idle(&gateway, &clients, idle_exit) => {}
        () = until_stranded => {
            outcome = Err(Refusal::new(format!("The gateway stopped, since its socket in {place} was deleted.")));
        }
        () = gateway.gate().leaving() => {}
    }
    gateway.home().remove_socket(socket);
    drop(listener);
    let kept_claim = claim.try_clone().ok().filter(|_| gateway.gate().stage() == Stage::Restarting);
    let stopped = stop(&gateway, &clients, claim).await;
    match kept_claim {
        // A supervisor's SIGTERM in the meantime still means stop.
        Some(claim) if told_to_stop.now_or_never().is_none() => {
            Err(start_again(&gateway, claim, &server.api.pack_results()))
        }
        _ => stopped.and(outcome),
    }
}

/// Claims the home. A gateway that a client started there is waited for, until it is idle and gives way.
async fn take_over(home: &Home, place: &str) -> Result<File, Refusal> {
    let mut last_heard = Instant::now();
    let mut has_said_so = false;
    loop {
        if let Some(claim) = home.claim().map_err(unusable(place))? {
            return Ok(claim);
        }
        match Connector::new(home.clone(), None, None).take_over().await? {
            Occupant::Silent if !home.is_claimed() => continue,
            Occupant::Silent if last_heard.elapsed() < SILENCE => {}
            Occupant::Busy => {
                last_heard = Instant::now();
                if !std::mem::replace(&mut has_said_so, true) {
                    let plan = "This one takes over once that has no session or event left, or after `meanwhile stop`";
                    let _ =
                        writeln!(std::io::stderr(), "meanwhile: A client's gateway already runs in {place}. {plan}.");
                }
            }
            _ => return Err(Refusal::new(format!("A gateway already runs in {place}. `meanwhile stop` ends it."))),
        }
        sleep(TAKEOVER_PAUSE).await;
    }
}

async fn stop(gateway: &Gateway, clients: &Clients, claim: File) -> Result<(), Refusal> {
    let uncertain = gateway.shut_down().await;
    tracing::info!("stopped");
    clients.no_more.cancel();
    drop(claim);
    let outcome = stop_outcome(&uncertain);
    gateway.gate().mark_stopped(uncertain);
    let _ = timeout(FAREWELL, clients.connections.subscribe().wait_for(|open| *open == 0)).await;
    outcome
}

fn unusable(place: &str) -> impl Fn(std::io::Error) -> Refusal {
    move |error| Refusal::new(format!("Cannot use {place}: {error}. Set MEANWHILE_HOME to a folder of your own."))
}
