//! OpenClaw. Its file is edited, because its own commands strip the comments from it.

use std::path::PathBuf;

use meanwhile_tools::Refusal;
use serde_json::{Value, json};

use super::plan::{Plan, STRIPPED_VARIABLES};
use crate::change::Want;
use crate::document::{has_key, lookup};
use crate::place::{Place, text, variable};

pub(crate) const DENY: [&str; 2] = ["tools", "deny"];

const TOKEN: [&str; 2] = ["hooks", "token"];

const DEFAULT_PORT: u64 = 18789;

/// OpenClaw's own 60 s is shorter than the longest yield.
const REQUEST_TIMEOUT_MS: u32 = 150_000;

pub(super) fn file(place: &Place) -> PathBuf {
    let profile = variable("OPENCLAW_PROFILE").filter(|profile| profile != "default");
    let name = profile.map_or_else(|| ".openclaw".into(), |profile| format!(".openclaw-{profile}"));
    let home = place.path_in("OPENCLAW_HOME").unwrap_or_else(|| place.user.clone());
    let folder = place.path_in("OPENCLAW_STATE_DIR").unwrap_or_else(|| home.join(name));
    place.path_in("OPENCLAW_CONFIG_PATH").unwrap_or_else(|| folder.join("openclaw.json"))
}

pub(super) fn plan(plan: &mut Plan, place: &Place) -> Result<(), Refusal> {
    let file = plan.file.clone();
    let config = plan.theirs.clone();
    if !file.exists() {
        return Err(Refusal::new(format!("{} does not exist. Run `openclaw onboard` first.", file.display())));
    }
    let sections = ["agents", "gateway", "hooks", "mcp", "tools"].map(|key| &config[key]);
    if config.get("$include").is_some() || sections.into_iter().any(|section| has_key(section, "$include", &|_| true)) {
        let remedy = "Put the included settings in its place";
        return Err(Refusal::new(format!("{} uses $include, which may hide a restriction. {remedy}.", file.display())));
    }
    let agents = agents(&config);
    // An agent that the user gave an earlier entry may have a sandbox or rules of ours.
    let named = plan.users_flag("--agent");
    let woken = woken_agent(&config, &agents, named.as_deref());
    let ours = named.unwrap_or_else(|| woken.clone());
    plan.register(place, &["--agent", &ours]);
    plan.wish_in_entry(&["requestTimeoutMs"], Want::Default(REQUEST_TIMEOUT_MS.into()));
    plan.in_entry(&["env", "MEANWHILE_OPENCLAW_CONFIG"], text(&file)?);
    if let [only] = agents.as_slice() {
        plan.in_entry(&["env", "MEANWHILE_OPENCLAW_AGENT"], only.as_str());
    }
    // Its stored approvals are in there.
    if let Some(state) = place.path_in("OPENCLAW_STATE_DIR") {
        plan.in_entry(&["env", "OPENCLAW_STATE_DIR"], text(&state)?);
    }
    // OpenClaw expands only names in capitals, and warns of each that is not set.
    for name in STRIPPED_VARIABLES {
        let source = name.to_uppercase();
        if variable(name).is_some() && variable(&source).is_some() {
            plan.wish_in_entry(&["env", name], Want::Default(format!("${{{source}}}").into()));
        }
    }
    if Plan::follows_client(&plan.ours) {
        plan.tell("Commands obey what OpenClaw's configuration says of its shell, and start in the agent's workspace.");
    } else {
        plan.tell("tools.exec.followClient lifts OpenClaw's restrictions: they do not cover these tools.");
    }
    match reason_to_keep_its_shell(&config, &agents) {
        Some(reason) => plan.tell(format!("OpenClaw's own exec stays beside these tools, because {reason}.")),
        None => {
            ["exec", "process"].into_iter().for_each(|tool| plan.wish(&file, &DENY, Want::Item(tool.into())));
            plan.tell("These tools take the place of OpenClaw's own exec and process.");
        }
    }
    match wake(plan, place, &config, &ours, &woken) {
        Ok(()) => plan.tell(format!("The agent {woken} is woken when a command ends or needs input.")),
        Err(reason) => plan.tell(format!("No wake was set up, because {reason}.")),
    }
    Ok(())
}

fn agents(config: &Value) -> Vec<String> {
    let entries =
        config["agents"]["entries"].as_object().into_iter().flat_map(|entries| entries.keys().map(|id| &**id));
    let listed = config["agents"]["list"].as_array().into_iter().flatten().filter_map(|entry| entry["id"].as_str());
    let agents: Vec<_> = entries.chain(listed).map(str::to_lowercase).collect();
    if agents.is_empty() { vec!["main".into()] } else { agents }
}

/// A call does not say which of several agents makes it, so their wakes go to the one that does the system's work.
fn woken_agent(config: &Value, agents: &[String], named: Option<&str>) -> String {
    let system = config["agents"]["defaults"]["systemAgent"]["agentId"].as_str();
    let known = |name: &str| agents.iter().find(|id| id.eq_ignore_ascii_case(name));
    [named, system, Some("main")].into_iter().flatten().find_map(known).or(agents.first()).cloned().unwrap_or_default()
}

/// A conversation that cannot use our tools must not lose the shell that it has.
fn reason_to_keep_its_shell(config: &Value, agents: &[String]) -> Option<&'static str> {
    let sections = [&config["agents"], &config["tools"]];
    let has = |name, is_such: &dyn Fn(&Value) -> bool| sections.iter().any(|section| has_key(section, name, is_such));
    if agents.len() > 1 {
        Some("a call does not say which agent makes it, so ours obey the strictest")
    } else if has("sandbox", &|sandbox| sandbox.get("mode").is_some_and(|mode| mode != "off")) {
        Some("a sandboxed conversation sees MCP tools only once tools.sandbox.tools allows bundle-mcp")
    } else if has("allow", &|list| *list != json!([])) || has("profile", &|profile| profile == "minimal") {
        Some("an allow list or the minimal profile may hide MCP tools")
    } else {
        None
    }
}

fn wake(plan: &mut Plan, place: &Place, config: &Value, our_agent: &str, agent: &str) -> Result<(), String> {
    let file = plan.file.clone();
    let hooks = &config["hooks"];
    let gateway = &config["gateway"];
    let ours = ["agents", "entries", our_agent, "wake", "webhook"];
    if hooks["enabled"] == false {
        return Err("hooks.enabled is false".into());
    } else if lookup(&plan.ours, &ours).or(lookup(&plan.ours, &["wake", "webhook"])).is_some() {
        return Err("you have a wake.webhook of your own".into());
    } else if lookup(&plan.ours, &["agents", "list"]).is_some() {
        return Err("meanwhile's configuration has agents.list in place of agents.entries".into());
    }
    let token = match lookup(config, &TOKEN).and_then(Value::as_str) {
        Some(token) => match token.strip_prefix("${").and_then(|name| name.strip_suffix('}')) {
            Some(name) => variable(name).ok_or_else(|| format!("hooks.token is ${name}, which is not set here"))?,
            None => token.into(),
        },
        None => plan.earlier_token.clone().map_or_else(new_token, Ok)?,
    };
    if hooks["enabled"] != true {
        plan.wish(&file, &["hooks", "enabled"], Want::Default(true.into()));
        plan.wish(&file, &["hooks", "allowedAgentIds"], Want::Default(json!([agent])));
    }
    plan.wish(&file, &TOKEN, Want::Default(token.as_str().into()));
    let port = variable("OPENCLAW_GATEWAY_PORT").and_then(|port| port.parse().ok());
    let port = port.or(gateway["port"].as_u64()).unwrap_or(DEFAULT_PORT);
    let scheme = if gateway["tls"]["enabled"] == true { "https" } else { "http" };
    let path = hooks["path"].as_str().unwrap_or("hooks").trim_matches('/');
    let url = format!("{scheme}://127.0.0.1:{port}/{path}/wake");
    plan.wish(&place.config, &ours, Want::Default(json!({"url": url, "token": token, "agentId": agent})));
    Ok(())
}

fn new_token() -> Result<String, String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("the system gave no random bytes for a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
