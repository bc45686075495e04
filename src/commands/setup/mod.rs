//! `setup`.

pub(super) mod proof;

use std::path::PathBuf;
use std::process::ExitCode;

use meanwhile_front::socket::Connector;
use meanwhile_gateway::{Check, Verdict};
use meanwhile_hosts::daemon::own_binary;
use meanwhile_setup::{Client, Place, Work, has_recorded_sandbox, recorded_clients};
use meanwhile_tools::Refusal;
use serde_json::json;

use super::Outcome;
use crate::cli::SetupOptions;
use crate::print;

pub fn place(connector: &Connector, config: Option<PathBuf>) -> Result<Place, Refusal> {
    let binary = own_binary().map_err(|error| Refusal::new(format!("Cannot tell where this program is: {error}.")))?;
    Place::new(binary, connector.home().path(), config)
}

pub async fn run(connector: &Connector, place: &Place, options: SetupOptions, json: bool) -> Outcome {
    let say = |text: &str| print::lines(if json { "" } else { text });
    // `None` stands for the sandbox.
    let mut clients: Vec<_> = chosen(place, &options)?.into_iter().map(Some).collect();
    if options.sandbox || (options.undo && options.clients.is_empty() && has_recorded_sandbox(place)?) {
        clients.push(None);
    }
    if connector.home().holds_this_process() && !options.dry_run {
        return Err(Refusal::new("An agent's command may not change its own set-up. Run this in your own terminal."));
    }
    let is_proved = !options.undo && !options.dry_run;
    let mut reports = Vec::new();
    let mut checks = Vec::new();
    for &client in &clients {
        let name = client.map_or("sandbox", Client::name);
        let (differences, notes, proofs) = match change(client, place, &options).await {
            Ok(work) if is_proved => (work.differences(), work.notes, prove(client, connector, place).await),
            Ok(work) => (work.differences(), work.notes, Vec::new()),
            Err(refusal) => (Vec::new(), Vec::new(), vec![Check::new(name, Verdict::Fault, refusal.to_string())]),
        };
        let has_failed = differences.is_empty() && notes.is_empty() && !proofs.is_empty();
        let headline = match (has_failed, differences.is_empty(), options.dry_run) {
            (true, ..) => "left as it was",
            (_, true, _) => "nothing to change",
            (_, _, true) => "would change",
            _ => "changed",
        };
        say(&format!("{name}: {headline}"));
        let is_shown = |line: &&String| options.dry_run || !line.starts_with(' ');
        differences.iter().filter(is_shown).chain(&notes).for_each(|line| say(&format!("  {line}")));
        proofs.iter().for_each(|check| say(&format!("  {}", line(check))));
        reports.push(json!({"client": name, "changes": differences, "notes": notes}));
        checks.extend(proofs);
    }
    let works = |check: &Check| check.verdict != Verdict::Fault;
    if is_proved && clients.iter().any(Option::is_some) && checks.iter().any(works) {
        let mut more = wakes(connector).await;
        if place.is_in_a_cache() {
            let message = "This binary is in a cache, which may be emptied. Install meanwhile, and run this again.";
            more.push(Check::new("binary", Verdict::Warning, message));
        }
        more.iter().for_each(|check| say(&line(check)));
        checks.extend(more);
        say("Start the client again to use the tools. `meanwhile setup --undo` takes all this back.");
    }
    if json {
        print::lines(&json!({"clients": reports, "checks": checks}).to_string());
    } else if reports.is_empty() {
        say("No client has been set up.");
    }
    Ok(if checks.iter().all(works) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn chosen(place: &Place, options: &SetupOptions) -> Result<Vec<Client>, Refusal> {
    let named = Client::ALL.into_iter().filter(|client| options.clients.iter().any(|name| name == client.name()));
    if !options.clients.is_empty() || options.sandbox {
        return Ok(named.collect());
    } else if options.undo {
        return recorded_clients(place);
    }
    let found: Vec<_> = Client::ALL.into_iter().filter(|client| client.is_found(place)).collect();
    if found.is_empty() {
        let names = Client::ALL.map(Client::name).join(", ");
        return Err(Refusal::new(format!(
            "No client was found. Name one of {names}, or have yours run `meanwhile mcp`."
        )));
    }
    Ok(found)
}

async fn prove(client: Option<Client>, connector: &Connector, place: &Place) -> Vec<Check> {
    match client {
        Some(client) => proof::check(client, place).await,
        None => doctors_checks(connector, "sandbox").await,
    }
}

async fn change(client: Option<Client>, place: &Place, options: &SetupOptions) -> Result<Work, Refusal> {
    let work = if options.undo { Work::undo(client, place) } else { Work::set_up(client, place) }?;
    if !options.dry_run {
        work.carry_out(place).await?;
    }
    Ok(work)
}

/// The gateway's checks of this name.
async fn doctors_checks(connector: &Connector, name: &str) -> Vec<Check> {
    let mut checks = super::doctor::gateways_checks(connector, name).await;
    checks.retain(|check| check.name == name);
    checks
}

/// Has the gateway try each wake. One that fails is only a warning here, since its client may not be running yet.
async fn wakes(connector: &Connector) -> Vec<Check> {
    let mut checks = doctors_checks(connector, "wake").await;
    for check in checks.iter_mut().filter(|check| check.verdict == Verdict::Fault) {
        check.verdict = Verdict::Warning;
        check.message += ". Once the client runs with its new settings, try `meanwhile doctor`.";
    }
    checks
}

fn line(check: &Check) -> String {
    let verdict = match check.verdict {
        Verdict::Ok | Verdict::Unused => "ok",
        Verdict::Warning => "warning",
        Verdict::Fault => "FAULT",
    };
    format!("{verdict}: {}", check.message)
}
