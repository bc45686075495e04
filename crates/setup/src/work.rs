//! Setting one client up, or taking that back: first in memory, then in its files.

use meanwhile_tools::Refusal;
use serde_json::Value;

use crate::change::{Change, Want};
use crate::clients::{Client, Plan, claude, openclaw};
use crate::document::{Document, lookup};
use crate::files::Files;
use crate::place::{Place, program};
use crate::record::{self, Record};
use crate::sandbox;

/// Edits that have been worked out, and not yet written.
pub struct Work {
    /// `None` is the sandbox.
    client: Option<Client>,
    files: Files,
    /// What to record in the place of the client's earlier record.
    record: Option<Record>,
    /// What the agent has afterwards, in sentences.
    pub notes: Vec<String>,
}

/// The clients that were set up from this home.
pub fn recorded_clients(place: &Place) -> Result<Vec<Client>, Refusal> {
    let records = record::load(&place.home)?;
    Ok(Client::ALL.into_iter().filter(|client| records.contains_key(client.name())).collect())
}

/// Whether `setup --sandbox` was run from this home.
pub fn has_recorded_sandbox(place: &Place) -> Result<bool, Refusal> {
    Ok(record::load(&place.home)?.contains_key(sandbox::NAME))
}

fn name(client: Option<Client>) -> &'static str {
    client.map_or(sandbox::NAME, Client::name)
}

/// The files as they would be without these changes.
fn without(changes: &[Change]) -> Result<Files, Refusal> {
    let mut files = Files::default();
    changes.iter().rev().try_for_each(|change| change.undo(&mut files))?;
    Ok(files)
}

impl Work {
    /// For a client, or with `None` for the sandbox.
    pub fn set_up(client: Option<Client>, place: &Place) -> Result<Self, Refusal> {
        let earlier = record::load(&place.home)?.remove(name(client)).unwrap_or_default().changes;
        // A plan is made from the user's own settings, so that ours of last time are not taken for a choice.
        // The entry itself stays, with whatever the user has changed in it since.
        let values: Vec<_> = earlier.iter().filter(|change| change.wish.want != Want::Entry).cloned().collect();
        let (file, (wishes, notes)) = match client {
            Some(client) => {
                let Plan { file, wishes, notes, .. } = client.plan(place, &mut without(&values)?)?;
                (file, (wishes, notes))
            }
            None => (place.config.clone(), sandbox::plan(place, &mut without(&values)?)?),
        };
        let is_wanted = |change: &Change| change.wish.want == Want::Holder || wishes.contains(&change.wish);
        let (mut changes, stale): (Vec<_>, Vec<_>) = earlier.into_iter().partition(is_wanted);
        let mut files = without(&stale)?;
        wishes.iter().try_for_each(|wish| wish.grant(&mut files, &mut changes))?;
        // What held only stale changes goes with them.
        let mut holders = changes.iter().rev().filter(|it| it.wish.want == Want::Holder && !it.wish.path.is_empty());
        holders.try_for_each(|holder| holder.undo(&mut files))?;
        changes.retain(|change| change.wish.is_met(&mut files).unwrap_or(true));
        let denied = |change: &Change| match &change.wish.want {
            Want::Item(Value::String(tool)) if change.wish.path == openclaw::DENY => Some(tool.clone()),
            _ => None,
        };
        let record = Record { config: file, added_deny: changes.iter().filter_map(denied).collect(), changes };
        Ok(Self { client, files, record: Some(record), notes })
    }

    pub fn undo(client: Option<Client>, place: &Place) -> Result<Self, Refusal> {
        let earlier = record::load(&place.home)?.remove(name(client)).unwrap_or_default();
        let mut files = without(&earlier.changes)?;
        // A gateway keeps the last configuration of a file that has gone.
        files.open(&place.config)?.is_disposable = false;
        Ok(Self { client, files, record: None, notes: Vec::new() })
    }

    /// Each file that changes, followed by its differences.
    pub fn differences(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for document in self.files.changed() {
            lines.push(document.path().display().to_string());
            compare("", document.original(), document.value(), &mut lines);
        }
        lines
    }

    /// Writes every file and the record, or else leaves all as it was.
    pub async fn carry_out(&self, place: &Place) -> Result<(), Refusal> {
        let mut written = Vec::new();
        let outcome = async {
            for document in self.files.changed() {
                self.write(place, document, false).await?;
                written.push(document);
            }
            let earlier = record::load(&place.home)?;
            let mut records = earlier.clone();
            records.remove(name(self.client));
            records.extend(self.record.clone().map(|record| (name(self.client).into(), record)));
            if records == earlier { Ok(()) } else { record::save(&place.home, &records) }
        }
        .await;
        if outcome.is_err() {
            for document in written {
                self.write(place, document, true).await?;
            }
        }
        outcome
    }

    async fn write(&self, place: &Place, document: &Document, backwards: bool) -> Result<(), Refusal> {
        let is_claudes = self.client == Some(Client::Claude) && document.path() == Client::Claude.file(place);
        let old = lookup(document.original(), Client::Claude.entry());
        let new = document.get(Client::Claude.entry());
        match (program("claude").filter(|_| is_claudes), backwards) {
            (Some(claude), false) => claude::replace_entry(&claude, old, new).await,
            (Some(claude), true) => claude::replace_entry(&claude, new, old).await,
            (None, false) => document.save(),
            (None, true) => document.restore(),
        }
    }
}

/// Adds a line for each key that loses or gains something. A `null` is an absent key.
fn compare(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    if old == new {
        return;
    }
    if [old, new].iter().all(|value| value.is_object() || value.is_null()) {
        let keys = |value: &Value| value.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect::<Vec<_>>();
        for key in keys(old).into_iter().chain(keys(new).into_iter().filter(|key| old.get(key).is_none())) {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            compare(&path, &old[&key], &new[&key], lines);
        }
        return;
    }
    for (sign, value, other) in [('-', old, new), ('+', new, old)] {
        let shown = match (value, other) {
            (Value::Null, _) => continue,
            _ if path.to_lowercase().ends_with("token") => "(secret)".into(),
            (Value::Array(items), Value::Array(others)) => {
                let own: Vec<_> = items.iter().filter(|item| !others.contains(item)).map(Value::to_string).collect();
                if own.is_empty() {
                    continue;
                }
                format!("[… {}]", own.join(", "))
            }
            _ => value.to_string(),
        };
        lines.push(format!("  {sign} {path} = {shown}"));
    }
}
