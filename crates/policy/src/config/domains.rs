//! The sandbox's keys for the hosts that it may reach.

use super::read::{Field, Result, Section, shown};
use crate::domains::{DomainEntry, Domains};

/// Reads them over those of the defaults. Returns a key that restricts, if the section has one.
pub(super) fn read<'a>(section: &Section<'a>, domains: &mut Domains) -> Result<Option<Field<'a>>> {
    let allowed = section.get("allowedDomains")?;
    let denied = section.get("deniedDomains")?;
    let ask = section.get("askForDomains")?;
    if let Some(field) = &allowed {
        domains.allowed = entries(field)?;
    }
    // An agent adds to what the defaults deny, and cannot lift it.
    if let Some(field) = &denied {
        domains.denied.extend(entries(field)?);
    }
    if let Some(field) = &ask {
        domains.ask = field.boolean()?;
    }
    let keys = [(allowed, !domains.allowed.is_empty()), (denied, !domains.denied.is_empty()), (ask, domains.ask)];
    if let Some((path, _)) = keys.iter().find_map(|(field, _)| field.as_ref()?.key_path().rsplit_once('.')) {
        domains.section = path.into();
    }
    Ok(keys.into_iter().find_map(|(field, restricts)| field.filter(|_| restricts)))
}

fn entries(list: &Field) -> Result<Vec<DomainEntry>> {
    let entry = |item: &Field| {
        let text = item.text()?;
        DomainEntry::parse(text.trim()).map_err(|remedy| item.fault(format_args!("is \"{}\"; {remedy}", shown(&text))))
    };
    list.items().iter().map(entry).collect()
}
