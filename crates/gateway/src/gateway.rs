//! The parts put together, for a transport. Nothing is decided here.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use meanwhile_hosts::{Home, SESSION_HOME_VARIABLE};
use meanwhile_policy::{AgentId, ConfigFile, Policy};
use meanwhile_session::{Caller, SessionId};
use meanwhile_tools::words::count;
use meanwhile_tools::{Details, Event, ExecRequest, HostKind, ProcessRequest, Refusal, Reply, Status, Summary};
use serde_json::Value;
use tokio::sync::broadcast;
use tokio::sync::futures::Notified;

use crate::access::{Access, Token, TokenOp, Tokens};
use crate::admin::{Admin, Blocker, NodeOp};
use crate::budget::Budget;
use crate::calls::{Calls, tell_of_session};
use crate::catalogue::{TOOLS, unknown_tool};
use crate::client::Client;
use crate::cron::Cron;
use crate::following::follow;
use crate::gate::Gate;
use crate::guard::{Consent, prune_audit};
use crate::ledger::{Ledger, Reader, Totals};
use crate::login::{Login, Logins};
use crate::notify::Notifier;
use crate::sessions::{Connection, Feed, Sessions};
use crate::setup::Setup;
use crate::store::{Store, now};
use crate::turns::Turns;
use crate::{reminders, tasks};

/// One home's gateway.
pub struct Gateway {
    setup: Arc<Setup>,
    gate: Arc<Gate>,
    store: Arc<Store>,
    sessions: Arc<Sessions>,
    calls: Arc<Calls>,
    cron: Arc<Cron>,
    admin: Admin,
    tokens: Tokens,
    turns: Turns,
    logins: Logins,
    has_met_client_rules: AtomicBool,
}

/// Its life.
impl Gateway {
    /// Reads what earlier gateways left: `state.db`, and the events from [`Self::pack_events`]. `own` is its surroundings.
    pub async fn open(
        home: Home,
        config: ConfigFile,
        own: Caller,
        earlier_events: Option<&[u8]>,
    ) -> Result<Arc<Self>, Refusal> {
        let calls = Calls::new(Setup { home, config, own });
        let setup = calls.setup.clone();
        let gate = calls.gate.clone();
        let store = calls.store.clone();
        let sessions = calls.sessions.clone();
        let admin =
            Admin { setup: setup.clone(), gate: gate.clone(), store: store.clone(), sessions: sessions.clone() };

        store.check().await?;
        if earlier_events.is_some_and(|packed| sessions.change(|ledger| ledger.unpack(packed)).is_err()) {
            tracing::warn!("this version cannot read the events from before the restart; they are lost");
        }
        for (agent, event) in store.read(tasks::lost_events).await? {
            sessions.change(|ledger| ledger.tell(&agent, event, None));
        }
        for (row, reminder) in store.read(reminders::waiting).await? {
            sessions.change(|ledger| ledger.tell(&reminder.agent.as_str().into(), reminder.event(now()), Some(row)));
        }
        sessions.hosts.warm(setup.policy(&AgentId::main()).agent.settings(|_| None).0.ownership).await;
        admin.load_nodes().await?;
        let cron = Cron::new(calls.clone());
        let tokens = Tokens::new(store.clone());
        Ok(Arc::new(Self {
            setup,
            gate,
            store,
            sessions,
            calls,
            cron,
            admin,
            tokens,
            turns: Turns::default(),
            logins: Logins::default(),
            has_met_client_rules: AtomicBool::new(false),
        }))
    }

    /// Begins to write and to wake. It comes last in a start, so that one which fails loses no news of lost tasks.
    pub async fn begin(&self) -> Result<(), Refusal> {
        self.store.begin_writing(tasks::mark_lost).await?;
        if self.store.exists() {
            self.store.post(prune_audit);
        }
        tokio::spawn(self.calls.wakes.clone().push());
        tokio::spawn(Notifier::new(self.setup.clone(), self.sessions.clone(), self.calls.guard.clone()).run());
        Ok(())
    }

    /// Fires jobs until it is dropped.
    pub async fn run_schedule(&self) {
        self.cron.run_schedule().await;
    }

    /// Stops every tree and writes what is left to write. Returns the sessions whose cleanup is uncertain.
    pub async fn shut_down(&self) -> Vec<SessionId> {
        self.gate.begin_stopping();
        let uncertain = self.sessions.hosts.shut_down().await;
        tasks::mark_stopped(&self.store, &uncertain);
        self.cron.finish().await;
        self.store.flush().await;
        uncertain
    }

    /// The events that wait, for the gateway that follows this one.
    pub fn pack_events(&self) -> Vec<u8> {
        self.sessions.read(Ledger::pack)
    }

    /// Whether nothing would be lost if it left now. Jobs and reminders are stored, and so do not count.
    pub fn is_idle(&self) -> bool {
        let holds_nothing =
            self.last_busy().is_some() && !self.sessions.read(Ledger::has_unstored_event) && self.turns.count() == 0;
        holds_nothing && self.sessions.hosts.is_idle() && !self.gate.has_open_exec() && !self.gate.is_suspended()
    }

    /// When its last session was forgotten, or it started, unless a state keeps it for longer. `None` while it has a
    /// session.
    pub fn last_busy(&self) -> Option<Instant> {
        let empty_since = self.sessions.read(Ledger::empty_since).filter(|_| !self.gate.has_open_exec())?;
        Some(empty_since).max(self.sessions.states.lock().wanted_until())
    }

    /// Whether leaving would miss a job, or a wake for what one had to say.
    pub async fn is_kept_by_jobs(&self) -> bool {
        self.cron.keeps_gateway().await
    }

    /// Ends at the next change of a session, an event or a link. It counts from when it is made.
    pub fn changed(&self) -> Notified<'_> {
        self.sessions.changed.notified()
    }
}

/// Its parts.
impl Gateway {
    pub fn home(&self) -> &Home {
        &self.setup.home
    }

    pub fn config(&self) -> &ConfigFile {
        &self.setup.config
    }

    /// The surroundings that the gateway itself was started in.
    pub fn own(&self) -> &Caller {
        &self.setup.own
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn budget(&self) -> &Budget {
        &self.calls.budget
    }

    pub fn turns(&self) -> &Turns {
        &self.turns
    }

    pub fn totals(&self) -> Totals {
        self.sessions.read(Ledger::totals)
    }
}

/// Who calls.
impl Gateway {
    pub fn policy(&self, agent: &AgentId) -> Policy {
        self.setup.policy(agent)
    }

    /// The tools as this agent is offered them now.
    pub fn catalogue(&self, agent: &AgentId) -> serde_json::Map<String, Value> {
        crate::catalogue::catalogue(Some(&self.policy(agent)), !self.sessions.hosts.nodes().all().is_empty())
    }

    /// For a caller who brings none: the gateway's environment, in the agent's workspace or else the user's home.
    pub fn default_surroundings(&self, policy: &Policy) -> Caller {
        let folder = self.own().expand(policy.agent.workspace().unwrap_or("~".as_ref()));
        Caller { cwd: Some(folder.into()), ..self.own().clone() }
    }

    /// The token with this secret, if there is one.
    pub async fn find_token(&self, secret: &str) -> Result<Option<Arc<Token>>, Refusal> {
        self.tokens.find(secret).await
    }

    /// The client that has this access, in these surroundings.
    pub fn client(&self, access: &Access, mut caller: Caller) -> Client {
        caller.set_var(SESSION_HOME_VARIABLE, self.home().path());
        Client {
            overseer: access.overseer,
            is_admin: access.is_admin(),
            ..Client::new(access.agent.clone(), Arc::new(caller))
        }
    }

    /// The login of an MCP client that has just connected. It is taken now if the agent's commands will need it.
    pub fn login(&self, agent: &AgentId, caller: &Caller) -> Option<Arc<Login>> {
        let login = self.logins.of(caller)?;
        let policy = self.policy(agent);
        let needs_it = policy.sandbox().is_none_or(|it| it.toolchains) && policy.agent.host() != HostKind::Node;
        if needs_it && policy.agent.takes_login_env() && policy.allow("exec").is_ok() {
            login.prepare();
        }
        Some(Arc::new(login))
    }

    pub fn connect(&self) -> Connection {
        self.sessions.connect()
    }
}

/// Calls and events.
impl Gateway {
    /// Makes a tool call, whose result brings the events that wait. Dropping the future cancels it.
    pub async fn call(&self, client: &Client, tool: &str, arguments: Value) -> Reply {
        client.thread.iter().for_each(|thread| self.sessions.change(|ledger| ledger.saw_thread(&client.agent, thread)));
        let mut reply = self.dispatch(client, tool, arguments).await.unwrap_or_else(Reply::from);
        tell_of_session(&mut reply, &self.sessions.states, client);
        let running = reply
            .details
            .session_id
            .as_deref()
            .filter(|_| reply.details.status == Status::Running)
            .map(SessionId::from);
        let (events, waiting) = self.sessions.change(|ledger| ledger.deliver(client, running.as_ref()));
        reply
            .notes
            .extend((waiting > 0).then(|| format!("{} will come with the next result.", count(waiting, "more event"))));
        reply.details.events = events;
        reply.notes.extend(self.sessions.change(|ledger| ledger.take_notes(&client.agent)));
        self.sessions.masks.explain(client, &mut reply);
        reply
    }

    async fn dispatch(&self, client: &Client, tool: &str, arguments: Value) -> Result<Reply, Refusal> {
        let settings = client.settings(self.home());
        self.calls.wakes.saw_client(&client.agent, settings.as_ref());
        let own = self.policy(&client.agent);
        // A sandboxed token cannot choose its workspace, and naming a client must not let it.
        let may_move = client.is_admin || own.sandbox().is_none();
        let was_guarded = own.is_guarded();
        let policy = follow(own, settings).await?;
        self.has_met_client_rules.fetch_or(policy.is_guarded() && !was_guarded, Ordering::Relaxed);
        let client = &*if may_move { client.in_workspace(&policy) } else { Cow::Borrowed(client) };
        if TOOLS.iter().any(|known| known.name == tool) {
            policy.allow(tool)?;
        }
        match tool {
            "exec" => self.calls.exec(client, &policy, ExecRequest::from_json(arguments)?, Reader::Owner).await,
            "process" => {
                Ok(self.calls.process(client, &policy, ProcessRequest::from_json(arguments)?, Reader::Owner).await)
            }
            "cron" => self.cron.call(client, &policy, arguments).await,
            _ => Err(unknown_tool(tool)),
        }
    }

    /// Makes a call for a person who looks on or steps in. It consumes none of an agent's output or events.
    pub async fn onlook(&self, client: &Client, request: ProcessRequest) -> Reply {
        let policy = match follow(self.policy(&client.agent), client.settings(self.home())).await {
            Ok(policy) => policy,
            Err(refusal) => return refusal.into(),
        };
        match policy.allow("process") {
            Err(refusal) if !client.is_admin => refusal.into(),
            _ => self.calls.process(client, &policy, request, Reader::Other).await,
        }
    }

    /// The listed sessions that the client may see, each with its `agent`. Asking tells no agent of an end.
    pub async fn list_sessions(&self, client: &Client) -> Vec<Details> {
        let name_owner = |(owner, session, mut details): (AgentId, Summary, Details)| {
            details.agent = Some(owner.to_string());
            let marks = [
                ("needsPerson", session.snapshot.needs_person()),
                ("stopping", session.snapshot.is_stopping),
                ("neverStarted", session.snapshot.life.start_error().is_some()),
            ];
            details
                .other
                .extend(marks.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| (name.into(), true.into())));
            details
        };
        self.sessions.rows(client, usize::MAX).await.0.into_iter().map(name_owner).collect()
    }

    /// The ports of each live session that the client may see, if it has any.
    pub async fn list_ports(&self, client: &Client) -> Vec<(SessionId, Vec<u16>)> {
        self.sessions.ports(client).await
    }

    pub async fn list_jobs(&self, client: &Client, limit: i64) -> Result<Reply, Refusal> {
        self.cron.list_jobs(client, limit).await
    }

    /// Waits for a wake for the conversation. The answer is empty if none can come, or a newer hook has taken over.
    pub async fn await_wake(&self, client: &Client, conversation: &str) -> Reply {
        self.calls.wakes.await_hook(&client.agent, conversation).await
    }

    /// The queued events that the client may see, oldest first, and all that follows them. Nothing is consumed.
    pub fn follow(&self, client: &Client) -> (Vec<(AgentId, Event)>, broadcast::Receiver<Arc<Feed>>) {
        (self.sessions.read(|ledger| ledger.peek(client)), self.sessions.subscribe())
    }

    pub fn newest_event(&self) -> u64 {
        self.sessions.read(Ledger::newest_event)
    }

    /// Consumes the agent's events that have these ids, and says how many. The count of dropped events has the id 0.
    pub fn acknowledge(&self, agent: &AgentId, ids: &BTreeSet<u64>) -> usize {
        self.sessions.change(|ledger| ledger.acknowledge(agent, ids))
    }
}

/// For people. The transport sees to it that only an admin asks for what manages the gateway.
impl Gateway {
    /// `client` is absent for a caller that was not let in. `listen` is the TCP address that is served.
    pub fn status(&self, agent: &AgentId, client: Option<&Client>, listen: Option<std::net::SocketAddr>) -> Reply {
        self.admin.status(agent, client, listen)
    }

    pub async fn doctor(&self, client: &Client) -> Result<Reply, Refusal> {
        self.admin.doctor(client).await
    }

    pub async fn report_tasks(&self, client: &Client, limit: usize) -> Result<Reply, Refusal> {
        tasks::list(&self.store, client.only_agent(), limit).await
    }

    pub async fn manage_tokens(&self, op: TokenOp) -> Result<Reply, Refusal> {
        self.tokens.manage(op, &self.setup).await
    }

    pub async fn manage_nodes(&self, client: &Client, op: NodeOp) -> Result<Reply, Refusal> {
        self.admin.manage_nodes(client, op).await
    }

    pub fn list_nodes(&self) -> Reply {
        self.admin.list_nodes()
    }

    /// Every tree whose end is not confirmed. `force` leaves out those whose end could not be established.
    pub fn blockers(&self, force: bool) -> Vec<Blocker> {
        self.admin.blockers(force)
    }

    /// Takes or renews the lease, if nothing blocks it or the blockers are to be drained.
    pub fn suspend(&self, drain: bool, force: bool) -> Reply {
        self.admin.suspend(drain, force)
    }

    pub fn resume(&self) -> Reply {
        self.admin.resume()
    }
}

/// Rules and approvals.
impl Gateway {
    /// Whether any agent is under rules: the configuration's, or those that its client has brought to a call.
    pub fn has_rules(&self) -> bool {
        self.config().current().config.has_rules()
            || self.has_met_client_rules.load(Ordering::Relaxed)
            || self.calls.codex_rules.have_been_met()
    }

    pub fn list_approvals(&self, client: &Client) -> Reply {
        self.calls.guard.list_approvals(client)
    }

    /// Takes a person's answer, if the client may give one. `by` says how it came, for the record.
    pub async fn answer_approval(
        &self,
        client: &Client,
        id: &str,
        consent: Consent,
        by: &str,
    ) -> Result<Reply, Refusal> {
        self.calls.guard.answer(client, id, consent, by).await
    }

    /// Ends once the approval no longer waits.
    pub async fn approval_settled(&self, id: &str) {
        self.calls.guard.settled(id).await;
    }

    pub async fn list_rules(&self, client: &Client) -> Result<Reply, Refusal> {
        self.calls.guard.list_rules(client.only_agent()).await
    }

    pub async fn remove_rule(&self, id: i64) -> Result<Reply, Refusal> {
        let (removed, reply) = self.calls.guard.remove_rule(id).await?;
        self.calls.network.withdraw(removed);
        Ok(reply)
    }

    /// Says how the rules would decide on an `exec` call with these arguments. Nothing runs.
    pub async fn check_rules(&self, client: &Client, arguments: Value) -> Result<Reply, Refusal> {
        self.calls.check(client, &self.policy(&client.agent), ExecRequest::from_json(arguments)?).await
    }

    pub async fn list_audit(&self, client: &Client, limit: usize) -> Result<Reply, Refusal> {
        self.calls.guard.list_audit(client.only_agent(), limit).await
    }
}
