//! `ui`: a link to the page, and a browser on it.

use std::env::{args_os, var_os};
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, absolute};
use std::process::{Command, Stdio};

use meanwhile_front::socket::{Connector, Op};
use meanwhile_gateway::reported;
use meanwhile_hosts::Home;

use super::Outcome;
use super::gateway::show;
use crate::print;

const ON_MAC: bool = cfg!(target_os = "macos");
const OPENER: &str = if ON_MAC { "open" } else { "xdg-open" };

pub async fn run(
    connector: &Connector,
    port: Option<u16>,
    command: Option<String>,
    no_open: bool,
    json: bool,
) -> Outcome {
    let reply = connector.started().await?.ask(&Op::Page { port, command }).await;
    let code = show(&reply, json)?;
    let has_display = ON_MAC || ["DISPLAY", "WAYLAND_DISPLAY"].iter().filter_map(var_os).any(|name| !name.is_empty());
    if !has_display || no_open {
        return Ok(code);
    }
    if reported(&reply)["guarded"] != false {
        print::note("Open the link yourself. It answers approvals, so it is put in no file that a command could read.");
    } else if let Err(error) = open(&connector.home().path().join("open.html"), &reply.body) {
        print::note(&format!("meanwhile: cannot start a browser with {OPENER}: {error}. Open the link yourself."));
    }
    Ok(code)
}

/// What the page tells a person to run for a new link. There is none if a word of it is not text.
pub fn command(home: &Home, agent: Option<&str>, config: Option<&Path>, no_open: bool) -> Option<String> {
    let quote = |word: &str| shlex::try_quote(word).ok().map(String::from);
    let mut words = Vec::new();
    if var_os("MEANWHILE_HOME").is_some_and(|named| !named.is_empty()) {
        words.push(format!("MEANWHILE_HOME={}", quote(home.path().to_str()?)?));
    }
    let program = args_os().next()?.into_string().ok()?;
    let program = if program.contains('/') { absolute(program).ok()? } else { program.into() };
    words.push(format!("{} ui", quote(program.to_str()?)?));
    if let Some(agent) = agent {
        words.push(format!("--agent={}", quote(agent)?));
    }
    if let Some(config) = config {
        words.push(format!("--config={}", quote(config.to_str()?)?));
    }
    words.extend(no_open.then(|| "--no-open".into()));
    Some(words.join(" "))
}

/// Every user can read a command line, so the browser gets a private file that leads to the link.
fn open(file: &Path, url: &str) -> io::Result<()> {
    let forward = format!("<!doctype html><title>meanwhile</title><meta http-equiv=refresh content=\"0;url={url}\">\n");
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file)?.write_all(forward.as_bytes())?;
    // Not waited for, since the opener may last as long as the browser does.
    let mut opener = Command::new(OPENER);
    opener.arg(file).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
