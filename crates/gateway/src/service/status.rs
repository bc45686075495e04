//! The gateway's account of itself, for `meanwhile status`.

use meanwhile_engine::Reply;
use meanwhile_engine::hosting::{Shelf, label, table};
use serde_json::json;

use crate::VERSION;
use crate::access::Client;
use crate::calls::hidden_tools;
use crate::gateway::Gateway;
use crate::link::report;

const WEAKER: &str = "by process group. This guarantee is weaker: a process that leaves its group is not stopped";

impl Gateway {
    /// Anyone may ask, so a session is named only to a `client` that was let in, and is an admin or its owner.
    pub(crate) fn status(&self, agent: &str, client: Option<&Client>) -> Reply {
        let policy = self.policy(agent);
        let (settings, _) = policy.agent.settings(|_| None);
        let exact = settings.ownership.is_exact();
        let hidden = hidden_tools(&policy);
        let warnings: Vec<_> = policy.loaded.problem.iter().chain(policy.loaded.config.warnings()).cloned().collect();

        let directory = self.directory.lock();
        let (live, finished) = directory.live_and_finished();
        let removed = directory.all().filter(|entry| entry.standing.shelf == Shelf::Removed);
        let removed =
            removed.filter(|entry| client.is_some_and(|client| client.is_admin || client.may_see(&entry.owner)));
        let removed: Vec<_> = removed.map(|entry| &entry.standing.details).collect();

        let (pid, home, config) = (std::process::id(), self.home.path().display(), self.config.path().display());
        let mut rows = vec![
            ["gateway".into(), format!("running, version {VERSION}, pid {pid}")],
            ["home".into(), home.to_string()],
            ["config".into(), config.to_string()],
            ["ownership".into(), if exact { "whole process trees" } else { WEAKER }.into()],
            ["sessions".into(), format!("{live} live, {finished} finished")],
        ];
        let listen = self.http.address.get();
        rows.extend(listen.map(|address| ["listen".into(), address.to_string()]));
        for session in &removed {
            let (id, name) =
                (session.session_id.as_deref().unwrap_or_default(), session.name.as_deref().unwrap_or_default());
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
