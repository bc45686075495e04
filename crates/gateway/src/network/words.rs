//! What a result and the audit trail say of a blocked host. The proxy has parsed its name, so that is only a name.

use meanwhile_tools::{Reply, Voice};
use serde_json::{Value, json};

use super::reports::{Blocked, Reason};

pub(super) fn add(reply: &mut Reply, voice: Voice, blocked: &[Blocked], has_more: bool) {
    if blocked.is_empty() {
        return;
    }
    // Hosts with the same remedy share a note.
    let mut notes: Vec<(Vec<String>, String)> = Vec::new();
    for it in blocked {
        let host = it.destination.to_string();
        let remedy = remedy(it, voice);
        match notes.iter_mut().find(|(_, same)| *same == remedy) {
            Some((hosts, _)) => hosts.push(host),
            None => notes.push((vec![host], remedy)),
        }
    }
    let note = |(hosts, remedy): (Vec<_>, _)| format!("The sandbox blocked {}: {remedy}", hosts.join(", "));
    reply.notes.extend(notes.into_iter().map(note));
    reply.notes.extend(has_more.then(|| "It blocked more hosts, which `meanwhile audit` lists.".into()));
    reply.details.other.insert("blockedHosts".into(), blocked.iter().map(fields).collect());
}

fn remedy(Blocked { reason, section, .. }: &Blocked, voice: Voice) -> String {
    let can = voice.pick("Do not retry or get around it; the user can", "You can");
    match reason {
        Reason::Unlisted => format!("not listed. {can} add to {section}.allowedDomains."),
        Reason::Denied(entry) => format!("denied. {can} remove {entry} from {section}.deniedDomains."),
        Reason::SpecialAddress(address) => {
            format!("{address} is a local or private address. {can} add that address to {section}.allowedDomains.")
        }
        Reason::TooManyQuestions => {
            format!(
                "too many hosts have been asked about. {can} answer `meanwhile approvals`, or add to {section}.allowedDomains."
            )
        }
        Reason::Waits { approval_id: id, has_given_up } => format!(
            "it waits for a person's approval. {} `meanwhile approve {id}` (with --always to remember it) or `meanwhile deny {id}`. {}",
            voice.pick("Tell the user to run", "Run"),
            if *has_given_up {
                "The connection has given up; after an approval, run the command again."
            } else {
                "The connection then goes on."
            }
        ),
        Reason::Refused => {
            voice.pick("the user did not approve it. Do not retry or get around it.", "not approved.").into()
        }
        Reason::AllowedLate => "it was approved after the connection gave up. Run the command again.".into(),
    }
}

fn fields(Blocked { destination, reason, section }: &Blocked) -> Value {
    let (name, key) = match reason {
        Reason::Unlisted => ("unlisted", Some("allowedDomains")),
        Reason::Denied(_) => ("denied", Some("deniedDomains")),
        Reason::SpecialAddress(_) => ("special-address", Some("allowedDomains")),
        Reason::TooManyQuestions => ("too-many-questions", Some("allowedDomains")),
        Reason::Waits { .. } => ("approval-pending", None),
        Reason::Refused => ("not-approved", None),
        Reason::AllowedLate => ("approved-late", None),
    };
    let mut fields = json!({"host": destination.host.to_string(), "port": destination.port, "reason": name});
    if let Some(key) = key {
        fields["key"] = format!("{section}.{key}").into();
    }
    if let Reason::Waits { approval_id, .. } = reason {
        fields["approvalId"] = approval_id.as_str().into();
    }
    fields
}

/// What refused it, for the audit trail.
pub(super) fn rule(reason: &Reason) -> String {
    match reason {
        Reason::Denied(entry) => format!("deniedDomains: {entry}"),
        Reason::SpecialAddress(address) => format!("special address: {address}"),
        Reason::TooManyQuestions => "too many questions".into(),
        _ => "not in allowedDomains".into(),
    }
}
