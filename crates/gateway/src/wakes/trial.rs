//! `doctor`'s try of each wake.

use meanwhile_policy::AgentId;

use super::{command, webhook};
use crate::setup::Setup;

const TEXT: &str = "meanwhile: this is a trial of the wake. There is nothing to do.";

/// Tries the wakes of these agents, each once, and says how each came out.
pub(crate) async fn try_each(setup: &Setup, agents: &[AgentId]) -> Vec<Result<String, String>> {
    let mut outcomes = Vec::new();
    let mut webhooks = Vec::new();
    let mut commands = Vec::new();
    for agent in agents {
        let wake = setup.policy(agent).agent.wake().clone();
        let mut note = |outcome: Result<(), String>, success| {
            outcomes.push(outcome.map(|()| format!("{agent}: {success}")).map_err(|cause| format!("{agent}: {cause}")));
        };
        if let Some(hook) = wake.webhook.filter(|hook| !webhooks.contains(hook)) {
            webhooks.push(hook.clone());
            let addressee = hook.agent_id.clone().or_else(|| (!agent.is_main()).then(|| agent.to_string()));
            // In this mode it starts no turn of a model.
            note(webhook::post(hook, addressee, TEXT.into(), "next-heartbeat").await, "wake.webhook took a trial");
        }
        if let Some(argv) = wake.command.filter(|argv| !commands.contains(argv)) {
            let mut surroundings = command::environment(setup, agent, None, &[]);
            surroundings.set_var("MEANWHILE_TEXT", TEXT);
            surroundings.set_var("MEANWHILE_EVENT", "trial");
            note(command::run(&argv, surroundings).await, "wake.command took a trial");
            commands.push(argv);
        }
    }
    outcomes
}
