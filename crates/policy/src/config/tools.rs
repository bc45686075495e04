//! Which tools an agent has, by OpenClaw's rules: the profile is the base, each later list can only take away, and
//! `deny` wins.

use super::read::{Field, Result, Section, is_slip};

/// One of our tools, as a list can name it.
struct Tool {
    /// What a wildcard is matched against; ours comes first.
    names: &'static [&'static str],
    aliases_and_groups: &'static [&'static str],
    /// Whether a sandboxed agent has it when `tools.sandbox.tools` does not say.
    in_sandbox: bool,
}

const TOOLS: &[Tool] = &[
    Tool { names: &["exec"], aliases_and_groups: &["bash", "group:runtime"], in_sandbox: true },
    Tool { names: &["process"], aliases_and_groups: &["group:runtime"], in_sandbox: true },
    Tool {
        names: &["cron", "automations"],
        aliases_and_groups: &["group:automation", "group:openclaw"],
        in_sandbox: false,
    },
];

/// Each profile, and whether it has our tools.
const PROFILES: &[(&str, bool)] = &[("minimal", false), ("coding", true), ("messaging", false), ("full", true)];

/// A list of tool names in lower case, and the key that it is under.
#[derive(Clone, Debug)]
struct List {
    key: String,
    patterns: Vec<String>,
}

impl List {
    fn read(field: &Field) -> Result<Self> {
        let mut patterns = Vec::new();
        for item in field.items() {
            let Some(pattern) = item.name()?.map(|name| name.to_lowercase()) else { continue };
            if pattern.contains([',', ' ']) {
                return Err(item.expected("one tool; write several as [\"exec\", \"process\"]"));
            }
            let mut ours = TOOLS.iter().flat_map(|tool| tool.names.iter().chain(tool.aliases_and_groups));
            if !pattern.contains('*')
                && let Some(meant) = ours.find(|name| **name != pattern && is_slip(&pattern, name))
            {
                item.warn(format_args!("names no tool of meanwhile; the nearest is {meant}"));
            }
            patterns.push(pattern);
        }
        Ok(Self { key: field.key_path().to_owned(), patterns })
    }

    fn has(&self, tool: &Tool) -> bool {
        self.patterns.iter().any(|pattern| {
            tool.aliases_and_groups.contains(&pattern.as_str()) || tool.names.iter().any(|name| matches(pattern, name))
        })
    }

    /// As an allow list, an empty one leaves nothing out.
    fn leaves_out(&self, tool: &Tool) -> bool {
        !self.patterns.is_empty() && !self.has(tool)
    }
}

/// Whether `name` fits `pattern`, in which `*` is any text.
fn matches(pattern: &str, name: &str) -> bool {
    crate::shell::fits(pattern.split('*').map(str::as_bytes), name.as_bytes())
}

#[derive(Clone, Debug, Default)]
pub(super) struct ToolPolicy {
    /// The key of a profile that has none of our tools.
    narrow_profile: Option<String>,
    also_allow: Option<List>,
    /// The global lists and the agent's, which all apply.
    allow: Vec<List>,
    deny: Vec<List>,
    /// Here each of the agent's lists replaces the global one.
    sandbox_allow: Option<List>,
    sandbox_also_allow: Option<List>,
    sandbox_deny: Option<List>,
}

impl ToolPolicy {
    pub fn read(&mut self, tools: &Section) -> Result<()> {
        tools.set("profile", &mut self.narrow_profile, |field| {
            Ok((!field.choice(PROFILES)?).then(|| field.key_path().to_owned()))
        })?;
        let allow = tools.get("allow")?.as_ref().map(List::read).transpose()?;
        tools.set_some("alsoAllow", &mut self.also_allow, |field| {
            let also = List::read(field)?;
            match allow.as_ref().filter(|allow| !allow.patterns.is_empty() && !also.patterns.is_empty()) {
                Some(allow) => Err(field.fault(format_args!("cannot stand beside {}; keep one of them", allow.key))),
                None => Ok(also),
            }
        })?;
        self.allow.extend(allow);
        self.deny.extend(tools.get("deny")?.as_ref().map(List::read).transpose()?);
        Ok(())
    }

    pub fn read_sandboxed(&mut self, tools: &Section) -> Result<()> {
        tools.set_some("allow", &mut self.sandbox_allow, List::read)?;
        tools.set_some("alsoAllow", &mut self.sandbox_also_allow, List::read)?;
        tools.set_some("deny", &mut self.sandbox_deny, List::read)
    }

    /// Takes these names out of the global `tools.deny`, once each.
    pub fn exempt(&mut self, names: &[String]) {
        let Some(deny) = self.deny.iter_mut().find(|deny| deny.key == "tools.deny") else { return };
        for name in names {
            if let Some(place) = deny.patterns.iter().position(|pattern| pattern == name) {
                deny.patterns.remove(place);
            }
        }
    }

    /// Whether OpenClaw keeps every tool of its MCP server of this name from the model.
    pub fn denies_server(&self, server: &str) -> bool {
        let denies = |name: String| {
            let mut patterns = self.deny.iter().flat_map(|deny| &deny.patterns);
            patterns.any(|pattern| matches!(&**pattern, "bundle-mcp" | "group:plugins") || matches(pattern, &name))
        };
        TOOLS.iter().filter_map(|tool| tool.names.first()).all(|name| denies(format!("{server}__{name}")))
    }

    pub fn hidden_by(&self, name: &str, sandboxed: bool) -> Option<&str> {
        let tool = TOOLS.iter().find(|tool| tool.names.contains(&name))?;
        if let Some(deny) = self.deny.iter().find(|deny| deny.has(tool)) {
            return Some(&deny.key);
        }
        if self.narrow_profile.is_some() && !self.also_allow.iter().any(|also| also.has(tool)) {
            return self.narrow_profile.as_deref();
        }
        if let Some(allow) = self.allow.iter().find(|allow| allow.leaves_out(tool)) {
            return Some(&allow.key);
        }
        if sandboxed { self.hidden_in_sandbox_by(tool) } else { None }
    }

    fn hidden_in_sandbox_by(&self, tool: &Tool) -> Option<&str> {
        if let Some(deny) = self.sandbox_deny.as_ref().filter(|deny| deny.has(tool)) {
            return Some(&deny.key);
        }
        if self.sandbox_allow.iter().chain(&self.sandbox_also_allow).any(|allow| allow.has(tool)) {
            return None;
        }
        match &self.sandbox_allow {
            Some(allow) if allow.leaves_out(tool) => Some(&allow.key),
            // The user has replaced both default lists, and neither hides it.
            Some(_) if self.sandbox_deny.is_some() => None,
            _ => (!tool.in_sandbox).then_some("tools.sandbox.tools.allow"),
        }
    }
}
