//! The gateway's account of itself, for `meanwhile status`.

use std::net::SocketAddr;

use meanwhile_hosts::VERSION;
use meanwhile_policy::AgentId;
use meanwhile_tools::words::{label, table};
use meanwhile_tools::{Reply, Retention, render};
use serde_json::json;

use super::Admin;
use crate::catalogue::hidden_tools;
use crate::client::Client;
use crate::ledger::{Entry, Ledger, Totals};
use crate::report::report;

const WEAKER: &str = "by process group. This guarantee is weaker: a process that leaves its group is not stopped";

impl Admin {
    /// Anyone may ask, so a session is named only to a `client` that was let in, and is an admin or its owner.
    pub fn status(&self, agent: &AgentId, client: Option<&Client>, listen: Option<SocketAddr>) -> Reply {
        let policy = self.setup.policy(agent);
        let (settings, _) = policy.agent.settings(|_| None);
        let exact = settings.ownership.is_exact();
        let hidden = hidden_tools(&policy);
        let warnings: Vec<_> = policy.loaded.problem.iter().chain(policy.loaded.config.warnings()).cloned().collect();

        let Totals { live, finished, .. } = self.sessions.read(Ledger::totals);
        let is_named = |entry: &&Entry| {
            entry.retention == Retention::Removed
                && client.is_some_and(|it| it.is_admin || it.may_see(&entry.origin.agent))
        };
        let removed: Vec<_> =
            self.sessions.read(|ledger| ledger.all().filter(is_named).map(|it| it.session.clone()).collect());
        let removed: Vec<_> =
            removed.iter().map(|session| render::row(session, self.sessions.last_known(session))).collect();

        let pid = std::process::id();
        let home = self.setup.home.path().display();
        let config = self.setup.config.path().display();
        let mut rows = vec![
            ["gateway".into(), format!("running, version {VERSION}, pid {pid}")],
            ["home".into(), home.to_string()],
            ["config".into(), config.to_string()],
            ["ownership".into(), if exact { "whole process trees" } else { WEAKER }.into()],
            ["sessions".into(), format!("{live} live, {finished} finished")],
        ];
        rows.extend(listen.map(|address| ["listen".into(), address.to_string()]));
        for session in &removed {
            let id = session.session_id.as_deref().unwrap_or_default();
            let name = session.name.as_deref().unwrap_or_default();
            rows.push(["removed".into(), format!("{id} ({name}) is not yet confirmed gone")]);
        }
        for (tool, key) in &hidden {
            rows.push(["hidden".into(), format!("{tool}, by {}", key.as_str().unwrap_or_default())]);
        }
        rows.extend(warnings.iter().map(|warning| ["warning".into(), label(warning, 1000)]));
        let fields = json!({
            "running": true,
            "pid": pid,
            "version": VERSION,
            "home": home.to_string(),
            "config": config.to_string(),
            "listen": listen,
            "ownership": if exact { "subreaper" } else { "group" },
            "guarantee": if exact { "whole tree" } else { "weaker" },
            "sessions": {"live": live, "finished": finished},
            "removed": removed,
            "hiddenTools": hidden,
            "warnings": warnings,
        });
        report(table(&rows), fields)
    }
}
