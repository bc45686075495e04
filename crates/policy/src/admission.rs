//! The one way in for a command.

use std::path::PathBuf;

use meanwhile_session::Spec;
use meanwhile_tools::{ExecRequest, FollowUp, HostKind, Refusal, Settings, check_exec, plan};

use crate::agent_id::AgentId;
use crate::codex::CodexSandbox;
use crate::config::Sandbox;
use crate::policy::Policy;
use crate::project::Project;
use crate::route::route;

/// The most that a session in a sandbox or on a node retains, or gives in one result.
pub const MAX_REMOTE_CHARS: usize = 5_000_000;

/// A command that the policy allows, with where and how it runs. Its fields can be read, and not changed.
#[derive(Debug)]
pub struct Admission {
    agent: AgentId,
    target: Target,
    spec: Spec,
    settings: Settings,
    project: Option<Project>,
}

/// A command that has its place and its settings, and has yet to pass the rules. It can be read, and not started.
#[derive(Debug)]
pub struct Application(Admission);

impl Application {
    /// The same command, to start in a copy of this folder.
    pub fn with_project(self, project: Project) -> Self {
        Self(Admission { project: Some(project), ..self.0 })
    }

    /// Spends it, once no rule is in force, or a rule or a person has allowed it and that has been recorded.
    pub fn cleared(self) -> Admission {
        self.0
    }
}

impl std::ops::Deref for Application {
    type Target = Admission;

    fn deref(&self) -> &Admission {
        &self.0
    }
}

/// Where an admitted command runs.
#[derive(Clone, Debug)]
pub enum Target {
    Here,
    Sandbox {
        config: Box<Sandbox>,
        /// The agent's workspace, if that is not the caller's directory.
        workspace: Option<PathBuf>,
    },
    /// This machine, in the sandbox of the Codex that calls.
    Codex(CodexSandbox),
    Node {
        /// The node that the call names.
        named: Option<String>,
        /// The one for calls that name none.
        configured: Option<String>,
    },
}

impl Target {
    /// Its kind of host, and its node if that has been named.
    pub fn place(&self) -> (HostKind, Option<String>) {
        match self {
            Self::Here => (HostKind::Gateway, None),
            Self::Sandbox { .. } | Self::Codex(_) => (HostKind::Sandbox, None),
            Self::Node { named, configured } => (HostKind::Node, named.clone().or_else(|| configured.clone())),
        }
    }
}

impl Policy {
    /// Admits a command under these settings. What had to be changed in the call is among its warnings.
    pub fn admit(
        &self,
        request: &mut ExecRequest,
        mut settings: Settings,
        follow_up: FollowUp,
    ) -> Result<Application, Refusal> {
        check_exec(request)?;
        let target = match route(self, request)? {
            HostKind::Node => {
                Target::Node { named: request.node.clone(), configured: self.agent.node().map(Into::into) }
            }
            HostKind::Gateway => Target::Here,
            HostKind::Sandbox | HostKind::Auto => {
                self.own_sandbox().or_else(|| self.codex.clone().map(Target::Codex)).ok_or_else(no_sandbox)?
            }
        };
        if !matches!(target, Target::Here) {
            limit_to_a_stream(request, &mut settings);
        }
        if follow_up == FollowUp::Never {
            plan::confine_to_foreground(request, &mut settings);
        }
        let mut spec = plan::spec(request, &settings);
        if let Target::Sandbox { config, .. } = &target {
            spec.env = config.docker.env.clone().into_iter().chain(spec.env).collect();
        }
        Ok(Application(Admission { agent: self.id.clone(), target, spec, settings, project: None }))
    }

    /// Admits one of `doctor`'s own commands, which tries this machine or this agent's sandbox whatever its `host` is.
    pub fn admit_trial(&self, request: &ExecRequest, in_sandbox: bool) -> Result<Admission, Refusal> {
        let target = if in_sandbox { self.own_sandbox().ok_or_else(no_sandbox)? } else { Target::Here };
        let mut settings = self.agent.settings(|_| None).0;
        plan::confine_to_foreground(&mut request.clone(), &mut settings);
        Ok(Admission { agent: self.id.clone(), target, spec: plan::spec(request, &settings), settings, project: None })
    }

    fn own_sandbox(&self) -> Option<Target> {
        Some(Target::Sandbox {
            config: Box::new(self.sandbox()?.clone()),
            workspace: self.agent.workspace().map(Into::into),
        })
    }
}

fn no_sandbox() -> Refusal {
    Refusal::new("This agent has no sandbox, so nothing ran.")
}

impl Admission {
    /// The `setupCommand` of the sandbox that this command is for, which the configuration itself admits.
    pub fn setup(&self) -> Option<Self> {
        let Target::Sandbox { config, .. } = &self.target else { return None };
        let mut request = ExecRequest::new(config.docker.setup_command.as_ref()?);
        request.env = config.docker.env.clone();
        let mut settings = self.settings.clone();
        plan::confine_to_foreground(&mut request, &mut settings);
        Some(Self {
            agent: self.agent.clone(),
            target: self.target.clone(),
            spec: plan::spec(&request, &settings),
            settings,
            project: None,
        })
    }

    pub fn agent(&self) -> &AgentId {
        &self.agent
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The folder that is synced to its node first.
    pub fn project(&self) -> Option<&Project> {
        self.project.as_ref()
    }

    /// Spends it on the command's start.
    pub fn into_spec(self) -> Spec {
        self.spec
    }
}

/// A finished session crosses its worker's stream in one frame.
fn limit_to_a_stream(request: &mut ExecRequest, settings: &mut Settings) {
    if settings.max_output_chars.max(request.max_chars) > MAX_REMOTE_CHARS {
        request.warnings.push(format!("output is limited to {MAX_REMOTE_CHARS} characters in a sandbox or on a node"));
    }
    for limit in [&mut settings.max_output_chars, &mut settings.pending_max_output_chars, &mut request.max_chars] {
        *limit = MAX_REMOTE_CHARS.min(*limit);
    }
}
