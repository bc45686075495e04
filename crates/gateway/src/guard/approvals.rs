//! Commands and connections that wait for a person. The first answer wins, and each is decided once.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_policy::{AgentId, Decision, Judgement, Policy};
use meanwhile_session::SessionId;
use meanwhile_session::clock::{millis, now_ms};
use meanwhile_session::threads::return_memory_soon;
use meanwhile_tools::words::{label, span};
use meanwhile_tools::{Refusal, RefusalKind, Reply};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use super::{Case, Guard, audit, denial};
use crate::access::random_hex;
use crate::client::{Client, Question};
use crate::following::follow;
use crate::hold::hold;
use crate::report::report;

/// After this, `askFallback` decides.
const EXPIRY: Duration = Duration::from_secs(1800);

/// An agent that asks in a loop must not bury the others' questions.
const MAX_FOR_AGENT: usize = 32;
const MAX_PENDING: usize = 512;

/// Nobody can be said to have read more.
const MAX_SHOWN_BYTES: usize = 100_000;

/// A longer command, with its copies and its listings, leaves enough freed memory to be worth giving back.
const LONG_COMMAND_BYTES: usize = 10_000;

/// A person's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Consent {
    Once,
    /// Also stores the rules that cover it.
    Always,
    Deny,
}

/// Those that wait, oldest first.
pub(super) type Table = Vec<Arc<Approval>>;

pub(super) struct Approval {
    id: String,
    /// Absent for a connection that could not be traced.
    session_id: Option<SessionId>,
    policy: Policy,
    case: Arc<Case>,
    judgement: Judgement,
    expires_at: Instant,
    resolution: watch::Sender<Resolution>,
}

#[derive(Clone, PartialEq)]
enum Resolution {
    Open,
    /// What a person said, and by which way.
    Answered(Consent, String),
    /// Nobody answered, so `askFallback` decides.
    Expired,
    Withdrawn,
}

/// The asker's hold on an approval. Dropping it withdraws the question.
pub(crate) struct Pending {
    guard: Arc<Guard>,
    approval: Arc<Approval>,
    /// Whether the audit trail has been given the row that follows the `ask`.
    is_recorded: bool,
}

impl Guard {
    /// Puts a question to whoever may answer, and to the client itself if it can pass it on.
    pub fn ask(
        self: &Arc<Self>,
        questions: Option<&mpsc::Sender<Question>>,
        policy: &Policy,
        session_id: Option<SessionId>,
        case: Arc<Case>,
        judgement: Judgement,
    ) -> Result<Pending, Refusal> {
        if case.command.len() + case.env.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
            > MAX_SHOWN_BYTES
        {
            return Err(Refusal::new(
                "Nothing ran: it needs approval, and is too long for a person to read. Split it up.",
            ));
        }
        if case.hides_something() {
            return Err(Refusal::new(
                "Nothing ran: it needs approval, and holds the value of a secret variable, which a person would not see. Write $NAME in its place.",
            ));
        }
        let mut table = self.approvals.lock();
        if table.len() >= MAX_PENDING || table.iter().filter(|it| it.policy.id == policy.id).count() >= MAX_FOR_AGENT {
            return Err(Refusal::of(
                RefusalKind::TooMany,
                "Nothing ran: too many commands wait for approval. Wait for those, or kill them.",
            ));
        }
        let expires_at = Instant::now() + EXPIRY;
        let resolution = watch::Sender::new(Resolution::Open);
        let approval = Arc::new(Approval {
            id: random_hex::<4>()?,
            session_id,
            policy: policy.clone(),
            case,
            judgement,
            expires_at,
            resolution,
        });
        table.push(approval.clone());
        self.asked.notify_waiters();
        if let Some(questions) = questions {
            let _ = questions.try_send(approval.question());
        }
        Ok(Pending { guard: self.clone(), approval, is_recorded: false })
    }

    /// The agent, the session and the id of each approval that waits.
    pub fn waiting(&self) -> Vec<(AgentId, SessionId, String)> {
        let session = |it: &Approval| it.session_id.clone().unwrap_or("".into());
        self.approvals.lock().iter().map(|it| (it.policy.id.clone(), session(it), it.id.clone())).collect()
    }

    pub fn list_approvals(&self, client: &Client) -> Reply {
        let mut open = self.approvals.lock().clone();
        open.retain(|approval| client.may_see(&approval.policy.id));
        let entry = |approval: &Arc<Approval>| {
            let left = span(millis(approval.expires_at.saturating_duration_since(Instant::now())));
            format!("{}  for {left} more\n{}", approval.id, approval.message())
        };
        let text = open.iter().map(entry).collect::<Vec<_>>().join("\n\n");
        let fields: Vec<_> = open.iter().map(|approval| approval.fields()).collect();
        report(if open.is_empty() { "Nothing waits for approval.".into() } else { text }, json!({"approvals": fields}))
    }

    /// Takes a person's answer. `by` says how it came, for the record.
    pub async fn answer(&self, client: &Client, id: &str, consent: Consent, by: &str) -> Result<Reply, Refusal> {
        if !client.may_approve {
            let message = "A process inside a session, or an agent's token, cannot answer an approval. A person has to, from their own terminal.";
            return Err(Refusal::of(RefusalKind::Forbidden, message));
        }
        let approval = self.find(id.trim()).ok_or_else(|| {
            let message = format!(
                "No approval {:?} waits: it was answered, withdrawn or has expired. `meanwhile approvals` lists them.",
                label(id, 60)
            );
            Refusal::of(RefusalKind::NotFound, message)
        })?;
        let rules = if consent == Consent::Always { approval.judgement.always.clone() } else { Vec::new() };
        self.close(&approval, Resolution::Answered(consent, by.into()));
        let done = if consent == Consent::Deny { "Denied" } else { "Approved" };
        let fields =
            json!({"approvalId": approval.id, "sessionId": approval.session_id, "consent": consent, "rules": rules});
        let mut reply = report(format!("{done} {}.", approval.id), fields);
        if !rules.is_empty() {
            let named: Vec<_> = rules.iter().map(|rule| approval.case.show(rule)).collect();
            match self.remember(approval.policy.id.clone(), approval.case.scope(), rules).await {
                Ok(()) => {
                    let may = if approval.case.connects_for.is_some() { "may" } else { "may run" };
                    reply.body += &format!(" From now on this agent {may}, in that directory: {}", named.join(", "))
                }
                Err(cause) => reply.details.warnings.push(format!("it runs once, but no rule was stored. {cause}")),
            }
        } else if consent == Consent::Always {
            reply.details.warnings.push("it runs once: no rule can cover a command like this".into());
        }
        Ok(reply)
    }

    /// Ends once the approval no longer waits.
    pub async fn settled(&self, id: &str) {
        if let Some(approval) = self.find(id) {
            let _ = approval.resolution.subscribe().wait_for(|resolution| *resolution != Resolution::Open).await;
        }
    }

    fn find(&self, id: &str) -> Option<Arc<Approval>> {
        self.approvals.lock().iter().find(|approval| approval.id == id).cloned()
    }

    /// Does nothing unless it is still open.
    fn close(&self, approval: &Arc<Approval>, resolution: Resolution) {
        let was_open = self.approvals.lock().extract_if(.., |open| Arc::ptr_eq(open, approval)).count() > 0;
        if was_open {
            approval.resolution.send_replace(resolution);
        }
    }
}

impl Approval {
    fn question(&self) -> Question {
        Question {
            approval_id: self.id.clone(),
            message: self.message(),
            can_remember: !self.judgement.always.is_empty(),
        }
    }

    fn message(&self) -> String {
        let agent = label(&self.policy.id, 200);
        let why = label(&self.case.show(&self.judgement.reason), 500);
        let line = |name: &str, text: &String| format!("\n{name:11}{}", label(&self.case.show(text), 2000));
        let others = self.judgement.asked.iter().filter(|part| Some(*part) != self.judgement.part.as_ref());
        let more = others
            .map(|part| line("and for", part))
            .chain(self.judgement.always.iter().map(|rule| line("always", rule)));
        let deed = if self.case.connects_for.is_some() { &self.case.command } else { "run" };
        format!(
            "The agent {agent} wants to {deed}:\n{}\nbecause    {why}{}",
            self.case.description(),
            more.collect::<String>()
        )
    }

    fn fields(&self) -> Value {
        let Self { id, session_id, policy, case, judgement, expires_at, .. } = self;
        let env: Map<_, _> = case.env.iter().map(|(name, value)| (case.show(name), case.show(value).into())).collect();
        json!({
            "approvalId": id,
            "sessionId": session_id,
            "agent": *policy.id,
            "command": case.show(&case.command),
            "connectsFor": case.connects_for.as_ref().map(|command| case.show(command)),
            "cwd": case.show(&case.directory()),
            "sync": case.synced.as_ref().map(|root| case.show(&root.to_string_lossy())),
            "host": case.host,
            "node": case.node,
            "env": env,
            "part": judgement.part.as_ref().map(|part| case.show(part)),
            "parts": judgement.asked.iter().map(|part| case.show(part)).collect::<Vec<_>>(),
            "reason": case.show(&judgement.reason),
            "always": judgement.always.iter().map(|rule| case.show(rule)).collect::<Vec<_>>(),
            "expiresAtMs": now_ms() + millis(expires_at.saturating_duration_since(Instant::now())),
        })
    }
}

impl Pending {
    pub fn id(&self) -> &str {
        &self.approval.id
    }

    /// Why it needs a person.
    pub fn reason(&self) -> &str {
        &self.approval.judgement.reason
    }

    /// Ends once it has been answered, or has expired. Dropping the future loses nothing.
    pub async fn decided(&self) {
        if timeout_at(self.approval.expires_at, self.guard.settled(self.id())).await.is_err() {
            self.guard.close(&self.approval, Resolution::Expired);
        }
    }

    pub fn question(&self) -> Question {
        self.approval.question()
    }

    /// Records a step, and does not wait for the disk.
    pub fn note(&self, decision: Decision, by: Option<&str>) {
        let Approval { policy, case, judgement, .. } = &*self.approval;
        self.guard.store.post(audit::entry(policy, case, judgement, decision, by));
    }

    /// Records and gives a person's answer about a connection. `askFallback` has no say in one.
    pub fn note_answer(&mut self) -> Option<Consent> {
        self.is_recorded = true;
        match &*self.approval.resolution.borrow() {
            Resolution::Answered(consent, by) => {
                self.note(if *consent == Consent::Deny { Decision::Deny } else { Decision::Allow }, Some(by));
                Some(*consent)
            }
            _ => {
                self.note(Decision::Deny, Some("expired"));
                None
            }
        }
    }

    /// Records what was decided, and refuses unless the command may run. A deny rule that has come since still holds.
    pub async fn conclude(mut self) -> Result<(), Refusal> {
        let Approval { policy, case, judgement, resolution, .. } = &*self.approval;
        let (is_allowed, by, why_not) = match resolution.borrow().clone() {
            Resolution::Answered(consent, by) => (consent != Consent::Deny, by, "it was denied"),
            Resolution::Expired => {
                (judgement.fallback_allows, "askFallback".into(), "nobody approved it in 30 minutes")
            }
            Resolution::Open | Resolution::Withdrawn => return Err(denial("nobody approved it")),
        };
        if !is_allowed {
            self.is_recorded = true;
            let _ = self.guard.record(policy, case, judgement, Decision::Deny, Some(&by)).await;
            return Err(denial(why_not));
        }
        hold("approval-given").await;
        let policy = follow(self.guard.setup.policy(&policy.id), policy.clients.clone()).await?;
        policy.allow("exec")?;
        policy.allow_for_client(case.host)?;
        let now = self.guard.judge(&policy, case).await?;
        self.is_recorded = true;
        match now.decision {
            Decision::Deny => self.guard.enforce(&policy, case, &now).await,
            _ => self.guard.record(&policy, case, judgement, Decision::Allow, Some(&by)).await,
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.guard.close(&self.approval, Resolution::Withdrawn);
        // It can be given up even after its answer, until that has been acted on.
        if !self.is_recorded {
            self.note(Decision::Deny, Some("withdrawn"));
        }
        if self.approval.case.command.len() > LONG_COMMAND_BYTES {
            return_memory_soon();
        }
    }
}
