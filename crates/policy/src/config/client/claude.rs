//! Claude Code's settings: its permission rules, and whether its sandbox is on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use meanwhile_session::Caller;
use serde::{Deserialize, Serialize};

use super::limits::{Limits, disconnect};
use super::with_file;
use crate::config::read::{Result, Section};
use crate::config::{Sandbox, WorkspaceAccess};
use crate::rules::{Ask, ClientGuard, Decision, Guard, Rule, Security, Subject};
use crate::shell::Dialect;

const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

const NO_SANDBOX: &str = "and this agent has no sandbox in meanwhile. Use Claude Code's Bash tool, or have the user set \
    agents.defaults.sandbox to { mode: \"all\", workspaceAccess: \"rw\" } in meanwhile's configuration";

/// The folders of one Claude Code's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaudeCode {
    pub managed: PathBuf,
    pub user: PathBuf,
    pub project: Option<PathBuf>,
}

/// What Claude Code would do with a command for its own shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Its rules allow it, or it only reads.
    Allowed,
    /// No rule covers it.
    Unlisted,
    /// An ask rule covers it, for this reason.
    Asked(String),
    /// A deny rule covers it, for this reason.
    Denied(String),
}

/// All the files together.
#[derive(Default)]
struct Merged {
    restrictions: Guard,
    managed_allowed: Vec<Arc<Rule>>,
    other_allowed: Vec<Arc<Rule>>,
    allows_only_managed: bool,
    /// The place that turns its sandbox on.
    sandbox: Option<String>,
}

impl ClaudeCode {
    /// By the variables that Claude Code gives its servers and its hooks.
    pub fn of(caller: &Caller) -> Self {
        let user = caller.var("CLAUDE_CONFIG_DIR").map_or(Path::new("~/.claude"), Path::new);
        let project = caller.var("CLAUDE_PROJECT_DIR").or(caller.cwd.as_deref()).map(PathBuf::from);
        let user = project.clone().unwrap_or_default().join(caller.expand(user));
        Self { managed: MANAGED.into(), user, project }
    }

    /// Decides as Claude Code would. While it only plans, its allow rules do not count.
    pub fn permission(&self, subject: &Subject, is_planning: bool) -> Result<Permission> {
        let Merged { restrictions, mut managed_allowed, other_allowed, allows_only_managed, .. } = self.read()?;
        let judgement = guard(restrictions.clone()).judge(subject, Dialect::Bash);
        match judgement.decision {
            Decision::Deny => return Ok(Permission::Denied(judgement.reason)),
            Decision::Ask => return Ok(Permission::Asked(judgement.reason)),
            Decision::Allow => {}
        }
        managed_allowed.extend(other_allowed.into_iter().filter(|_| !allows_only_managed));
        let mut listing = Guard { allowed: if is_planning { Vec::new() } else { managed_allowed }, ..restrictions };
        listing.security.value = Security::Allowlist;
        listing.ask.value = Ask::OnMiss;
        let is_allowed = listing.judge(subject, Dialect::Bash).decision == Decision::Allow;
        Ok(if is_allowed { Permission::Allowed } else { Permission::Unlisted })
    }

    pub(super) fn tighten(&self, limits: &mut Limits, own: Option<&Sandbox>, workspace: Option<&Path>) -> Result<()> {
        let merged = self.read()?;
        limits.guards.push(guard(merged.restrictions));
        match (merged.sandbox, own) {
            (None, _) => {}
            (Some(place), None) => limits.refuse(&format!("Claude Code's sandbox is on ({place}), {NO_SANDBOX}")),
            (Some(place), Some(own)) => {
                limits.confine(self.sandbox(own, workspace), &format!("Claude Code's sandbox is on ({place})"));
            }
        }
        Ok(())
    }

    /// Claude Code's sandbox reaches only some domains, and does not let a command change the project's settings.
    fn sandbox(&self, own: &Sandbox, workspace: Option<&Path>) -> Sandbox {
        let mut sandbox = own.clone();
        sandbox.protect_settings = true;
        disconnect(&mut sandbox);
        if let Some(project) = &self.project
            && let folder = project.join(".claude")
            && let Ok(inside) = folder.strip_prefix(workspace.unwrap_or(project))
            && sandbox.workspace_access == WorkspaceAccess::ReadWrite
            && folder.is_dir()
        {
            let inside = Path::new(&sandbox.docker.workdir).join(inside);
            sandbox.docker.binds.push(format!("{}:{}:ro", folder.display(), inside.display()));
        }
        sandbox
    }

    fn read(&self) -> Result<Merged> {
        let drop_ins = self.managed.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
        let mut managed: Vec<_> = drop_ins.map(|entry| entry.path()).collect();
        managed.retain(|path| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            name.ends_with(b".json") && !name.starts_with(b".")
        });
        managed.sort();
        managed.push(self.managed.join("managed-settings.json"));

        let mut others = vec![self.user.join("settings.json")];
        if let Some(project) = &self.project {
            others.extend([".claude/settings.json", ".claude/settings.local.json"].map(|name| project.join(name)));
            // What a person decides in a dialog is saved for the whole repository.
            let repository = project.ancestors().find(|folder| folder.join(".git").exists());
            others
                .extend(repository.filter(|root| root != project).map(|root| root.join(".claude/settings.local.json")));
        }
        let mut merged = Merged::default();
        for (files, is_managed) in [(managed, true), (others, false)] {
            for file in files {
                with_file(&file, |root| merged.add(root, is_managed))?;
            }
        }
        Ok(merged)
    }
}

fn guard(guard: Guard) -> ClientGuard {
    ClientGuard { owner: "Claude Code's settings".into(), guard, programs: None }
}

impl Merged {
    fn add(&mut self, root: &Section, is_managed: bool) -> Result<()> {
        let permissions = root.section("permissions")?;
        let rules = |key, decision| -> Result<Vec<Arc<Rule>>> {
            let texts = permissions.get(key)?.map(|field| field.texts()).transpose()?.unwrap_or_default();
            Ok(texts.iter().filter_map(|text| Rule::of_claude_code(text, decision)).map(Arc::new).collect())
        };
        self.restrictions.denied.extend(rules("deny", Decision::Deny)?);
        self.restrictions.asked.extend(rules("ask", Decision::Ask)?);
        let allowed = if is_managed { &mut self.managed_allowed } else { &mut self.other_allowed };
        allowed.extend(rules("allow", Decision::Allow)?);
        if let Some(field) = root.get("allowManagedPermissionRulesOnly")?.filter(|_| is_managed) {
            self.allows_only_managed |= field.boolean()?;
        }
        // No file turns it off again, since a command may have written that file.
        if let Some(field) = root.section("sandbox")?.get("enabled")?
            && field.boolean()?
        {
            self.sandbox.get_or_insert(field.message("is true"));
        }
        Ok(())
    }
}
