//! Each agent's live masks. Output is masked beside its command; this is the part that spans sessions.

use std::collections::{HashMap, VecDeque};

use meanwhile_policy::{AgentId, Policy};
use meanwhile_session::masks_in;
use meanwhile_session::threads::compute;
use meanwhile_tools::{Action, ExecRequest, MaskSecrets, Masks, Refusal, Reply, Settings, masked_labels, secrets_of};
use parking_lot::Mutex;
use serde_json::Value;

use crate::client::Client;
use crate::jobs::{Job, Work};

/// An agent that is forgotten is still refused the masks of its command's own secrets.
const MAX_AGENTS: usize = 1024;
const MAX_CONVERSATIONS: usize = 64;

#[derive(Default)]
pub(crate) struct LiveMasks(Mutex<HashMap<AgentId, OfAgent>>);

#[derive(Default)]
struct OfAgent {
    masks: Masks,
    /// The connections and threads that have been told what a mask is. An agent outlasts a model's memory.
    told: VecDeque<(Option<u64>, Option<String>)>,
}

impl LiveMasks {
    pub fn learn(&self, agent: &AgentId, masks: &[String]) {
        let mut agents = self.0.lock();
        let is_full = agents.len() >= MAX_AGENTS && !agents.contains_key(agent);
        if let Some(other) = agents.keys().next().filter(|_| is_full).cloned() {
            agents.remove(&other);
        }
        agents.entry(agent.clone()).or_default().masks.learn(masks.iter().map(String::as_str));
    }

    /// Settles whether this client's command is masked, and refuses one that holds a mask.
    pub fn check_exec(
        &self,
        client: &Client,
        request: &ExecRequest,
        mut settings: Settings,
    ) -> Result<Settings, Refusal> {
        // Scripts redirect the command line's output, and a mask would spoil the file.
        if client.is_command_line && settings.mask_secrets == MaskSecrets::Unset {
            settings.mask_secrets = MaskSecrets::Off;
        }
        self.with(client, |masks| masks.check_exec(request, &settings, &client.caller))?;
        Ok(settings)
    }

    /// Refuses the arguments of a job whose command holds a mask.
    pub fn check_job(&self, client: &Client, policy: &Policy, arguments: &Value) -> Result<(), Refusal> {
        let mut request = ExecRequest::new(arguments["command"].as_str().unwrap_or_default());
        let variables = arguments["env"].as_object().into_iter().flatten();
        request.env = variables.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))).collect();
        self.with(client, |masks| masks.check_exec(&request, &policy.agent.settings(|_| None).0, &client.caller))
    }

    /// Refuses input that holds a mask, for a session with these settings.
    pub fn check_input(&self, client: &Client, action: &Action, settings: &Settings) -> Result<(), Refusal> {
        self.with(client, |masks| masks.check_input(action, settings))
    }

    /// What to make the session's profile of, if the request itself would show a secret.
    pub async fn labels(&self, client: &Client, request: &ExecRequest, settings: &Settings) -> Option<ExecRequest> {
        let (labels, masks) = masked_labels(request, secrets_of(request, settings, &client.caller)).await?;
        self.learn(&client.agent, &masks);
        Some(labels)
    }

    /// Masks the secrets that stand in these jobs' commands, for a listing.
    pub async fn mask_jobs(&self, client: &Client, policy: &Policy, mut jobs: Vec<Job>) -> Vec<Job> {
        let settings = policy.agent.settings(|_| None).0;
        let caller = client.caller.clone();
        let mask_all = move || {
            let mut masks = Vec::new();
            for job in &mut jobs {
                let Work::Command(work) = &mut job.definition.work else { continue };
                let masked = secrets_of(&work.request(), &settings, &caller).mask(&work.command);
                masks.extend(masks_in(&masked).filter(|mask| !work.command.contains(mask)).map(String::from));
                work.command = masked;
            }
            (jobs, masks)
        };
        let (jobs, masks) = compute(true, mask_all).await;
        self.learn(&client.agent, &masks);
        jobs
    }

    /// Says what a mask is, in a conversation's first result that has one.
    pub fn explain(&self, client: &Client, reply: &mut Reply) {
        let mut agents = self.0.lock();
        let Some(OfAgent { masks, told }) = agents.get_mut(&client.agent) else { return };
        let conversation = (client.connection, client.thread.clone());
        if !told.contains(&conversation) && masks.explain(reply) {
            told.push_front(conversation);
            told.truncate(MAX_CONVERSATIONS);
        }
    }

    fn with<T>(&self, client: &Client, look: impl FnOnce(&Masks) -> T) -> T {
        look(self.0.lock().get(&client.agent).map_or(&Masks::default(), |agent| &agent.masks))
    }
}
