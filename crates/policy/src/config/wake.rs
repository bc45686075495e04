//! `wake`: where an idle agent is told of its events.

use std::fmt;

use super::read::{Field, Result, Section};
use crate::agent_id::AgentId;

/// Where wakes are pushed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WakeSettings {
    /// An endpoint that speaks OpenClaw's `/hooks/wake`.
    pub webhook: Option<Webhook>,
    /// A program and its arguments; never empty.
    pub command: Option<Vec<String>>,
}

/// An endpoint for wakes.
#[derive(Clone, PartialEq, Eq)]
pub struct Webhook {
    /// Its `http` or `https` address.
    pub url: String,
    /// Its bearer token, which is fit for a header.
    pub token: Option<String>,
    /// The receiver's agent that it wakes.
    pub agent_id: Option<String>,
}

impl fmt::Debug for Webhook {
    /// Leaves out the token, and the address, which can hold one.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Webhook").finish_non_exhaustive()
    }
}

impl WakeSettings {
    /// `main@DIR` shares its settings with `main`, but is another client's agent, which a webhook for one agent spares.
    pub fn webhook_for(&self, agent: &AgentId) -> Option<&Webhook> {
        self.webhook.as_ref().filter(|webhook| webhook.agent_id.is_none() || agent.entry() == &**agent)
    }

    pub(super) fn read(&mut self, wake: &Section) -> Result<()> {
        // An agent's webhook replaces the global one whole, so a token goes to no address but its own.
        wake.set_some("webhook", &mut self.webhook, webhook)?;
        wake.set("command", &mut self.command, command)?;
        wake.warn_of_unknown();
        Ok(())
    }
}

fn webhook(field: &Field) -> Result<Webhook> {
    if !field.is_object() {
        return Ok(Webhook { url: url(field)?, token: None, agent_id: None });
    }
    let section = field.section()?;
    let url = url(&section.get("url")?.ok_or_else(|| field.fault("has no url; add one"))?)?;
    let mut token = None;
    section.set("token", &mut token, |field| match field.name()? {
        Some(token) if !token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => {
            Err(field.expected("one line of ASCII"))
        }
        token => Ok(token),
    })?;
    let mut agent_id = None;
    section.set("agentId", &mut agent_id, |field| field.name())?;
    section.warn_of_unknown();
    Ok(Webhook { url, token, agent_id })
}

fn url(field: &Field) -> Result<String> {
    let is_http = |url: &String| {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        ["http", "https"].contains(&scheme.to_lowercase().as_str())
            && !rest.is_empty()
            && !rest.contains(|char: char| char.is_whitespace() || char.is_control())
    };
    field.name()?.filter(is_http).ok_or_else(|| field.expected("an address that starts with http:// or https://"))
}

pub(super) fn command(field: &Field) -> Result<Option<Vec<String>>> {
    let mut argv = field.texts()?;
    match argv.as_slice() {
        [] => return Ok(None),
        [program] if program.is_empty() => return Ok(None),
        [program] if program.contains(' ') => {
            field.warn("is taken as one program's name, since no shell runs it; write [\"program\", \"argument\"]");
        }
        _ => {}
    }
    if let (Some(program), Some(item)) = (argv.first_mut(), field.items().first()) {
        *program = item.path()?.ok_or_else(|| item.expected("a program"))?.to_string_lossy().into_owned();
    }
    Ok(Some(argv))
}
