//! The top-level help, with the subcommands grouped by what the reader is doing. clap has only one heading for them.

use clap::Command;

const GROUPS: [(&str, &[&str]); 8] = [
    ("Get started", &["setup", "doctor", "ui"]),
    ("Run and read", &["exec", "list", "wait", "poll", "log", "watch", "screen", "inspect", "events", "tasks", "cron"]),
    ("Type into a session", &["attach", "submit", "write", "send-keys", "paste", "resize"]),
    ("End a session", &["kill", "clear", "remove"]),
    ("Approve and confine", &["approvals", "approve", "deny", "rules", "audit"]),
    ("Use other machines", &["node", "env", "forward"]),
    ("Operate the gateway", &["status", "serve", "stop", "restart", "suspend", "resume", "token"]),
    ("Connect other programs", &["mcp", "call", "hook", "bridge", "completions", "man"]),
];

/// Gives the root its layout.
pub fn lay_out(root: Command) -> Command {
    let names = || GROUPS.iter().flat_map(|(_, names)| *names);
    let width = names().map(|name| name.len()).max().unwrap_or_default();
    let row = |name: &&str| Some(format!("  {name:width$}  {}\n", root.find_subcommand(name)?.get_about()?));
    let group = |(heading, names): &(&str, &[&str])| {
        format!("{heading}:\n{}\n", names.iter().filter_map(row).collect::<String>())
    };
    let groups: String = GROUPS.iter().map(group).collect();
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}Options:\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subcommand_is_in_one_group() {
        let root = crate::cli::grammar();
        let mut shown: Vec<_> = root.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(shown, grouped);
    }
}
