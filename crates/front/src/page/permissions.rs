//! Approvals and stored rules. A page changes only those that it is shown, and only if a person made its link.

use meanwhile_gateway::{Client, Consent, Gateway, reported};
use meanwhile_tools::{Refusal, RefusalKind};
use serde_json::{Value, json};

/// Who answered, in the audit trail.
const BY_PAGE: &str = "page";

pub(super) fn approvals(gateway: &Gateway, client: &Client) -> Value {
    reported(&gateway.list_approvals(client))["approvals"].clone()
}

pub(super) async fn answer(gateway: &Gateway, client: &Client, id: &str, consent: Consent) -> Result<Value, Refusal> {
    check_is_person(client)?;
    if !has(&approvals(gateway, client), "approvalId", id.into()) {
        let message = "That approval no longer waits: it was answered, withdrawn or has expired.";
        return Err(Refusal::of(RefusalKind::NotFound, message));
    }
    let reply = gateway.answer_approval(client, id, consent, BY_PAGE).await?;
    Ok(json!({"warnings": reply.details.warnings}))
}

pub(super) async fn rules(gateway: &Gateway, client: &Client) -> Result<Value, Refusal> {
    Ok(json!({"rules": reported(&gateway.list_rules(client).await?)["rules"], "mayApprove": client.may_approve}))
}

pub(super) async fn remove_rule(gateway: &Gateway, client: &Client, id: i64) -> Result<Value, Refusal> {
    check_is_person(client)?;
    if !has(&rules(gateway, client).await?["rules"], "id", id.into()) {
        return Err(Refusal::of(RefusalKind::NotFound, "That rule is no longer stored."));
    }
    Ok(reported(&gateway.remove_rule(id).await?).clone())
}

fn check_is_person(client: &Client) -> Result<(), Refusal> {
    let message = "This page's link was made inside a session, so it cannot answer approvals or remove rules. Run \
        `meanwhile ui` at a terminal outside any session.";
    if client.may_approve { Ok(()) } else { Err(Refusal::of(RefusalKind::Forbidden, message)) }
}

fn has(rows: &Value, field: &str, value: Value) -> bool {
    rows.as_array().is_some_and(|rows| rows.iter().any(|row| row[field] == value))
}
