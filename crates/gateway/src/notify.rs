//! `notify.command`: tells the person, with no page open, that something needs them.
//!
//! Its text may go through a push service, so it is built from fixed words and the gateway's own ids.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use meanwhile_policy::AgentId;
use meanwhile_session::{Caller, SessionId, Snapshot};
use meanwhile_tools::words::count;
use tokio::time::{Instant, sleep, sleep_until};

use crate::guard::Guard;
use crate::ledger::Entry;
use crate::sessions::Sessions;
use crate::setup::Setup;
use crate::user_program;

const KEY: &str = "notify.command";

/// Between looks. What arrives together is told together.
const PACE: Duration = Duration::from_millis(500);

/// The agent answers most questions itself, and gets this long to do so.
const AGENTS_TURN: Duration = Duration::from_secs(10);

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

const MAX_NAMED: usize = 5;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Need {
    agent: AgentId,
    session: SessionId,
    kind: Kind,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Approval(String),
    /// With the number of its prompt.
    Password(u64),
    /// With its text, and how often input had been sent by then. Drawing it again does not make it another.
    Question(String, u64),
    /// A read that no text announces as a question, with the number of its prompt.
    Input(u64),
}

pub(crate) struct Notifier {
    setup: Arc<Setup>,
    sessions: Arc<Sessions>,
    guard: Arc<Guard>,
    /// When each need is to be told. `None` once it has been, or was found to have passed.
    needs: HashMap<Need, Option<Instant>>,
    /// The last try's failure, and the pause after it.
    failure: Option<(String, Duration)>,
}

impl Notifier {
    pub fn new(setup: Arc<Setup>, sessions: Arc<Sessions>, guard: Arc<Guard>) -> Self {
        Self { setup, sessions, guard, needs: HashMap::new(), failure: None }
    }

    /// Tells of each need once, for as long as the gateway runs.
    pub async fn run(mut self) {
        let sessions = self.sessions.clone();
        let guard = self.guard.clone();
        loop {
            let changed = sessions.changed.notified();
            let asked = guard.asked.notified();
            self.take_stock();
            self.tell_what_is_due().await;
            let next = self.needs.values().flatten().min().copied();
            tokio::select! {
                () = changed => sleep(PACE).await,
                () = asked => sleep(PACE).await,
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
        }
    }

    fn take_stock(&mut self) {
        let mut needs: Vec<_> = self.sessions.read(|ledger| {
            let need = |entry: &Entry| {
                let kind = Kind::of(&entry.session.snapshot).filter(|_| entry.retention.is_listed())?;
                Some(Need { agent: entry.origin.agent.clone(), session: entry.id().clone(), kind })
            };
            ledger.all().filter_map(need).collect()
        });
        let approvals = self.guard.waiting().into_iter();
        needs.extend(approvals.map(|(agent, session, id)| Need { agent, session, kind: Kind::Approval(id) }));
        let with_time = |need: Need| {
            let delay =
                if matches!(need.kind, Kind::Question(..) | Kind::Input(_)) { AGENTS_TURN } else { Duration::ZERO };
            let time = self.needs.get(&need).copied().unwrap_or(Some(Instant::now() + delay));
            (need, time)
        };
        self.needs = needs.into_iter().map(with_time).collect();
    }

    async fn tell_what_is_due(&mut self) {
        let is_due = |time: &mut Instant| *time <= Instant::now();
        let mut due: Vec<_> =
            self.needs.iter_mut().filter_map(|(need, time)| time.take_if(is_due).map(|_| need.clone())).collect();
        if due.is_empty() {
            return;
        }
        let config = self.setup.config.current().config;
        let Some(argv) = config.notify_command() else { return };
        // No notice says that a prompt has been answered.
        let sessions: Vec<_> = due.iter().map(|need| need.session.clone()).collect();
        let fresh = self.sessions.hosts.snapshots(&sessions).await;
        due.retain(|need| {
            matches!(need.kind, Kind::Approval(_))
                || fresh.get(&need.session).is_none_or(|now| Kind::of(now).as_ref() == Some(&need.kind))
        });
        due.sort_by_key(|need| !matches!(need.kind, Kind::Approval(_)));
        let Some(first) = due.first() else { return };

        let mut surroundings = surroundings(&self.setup, first.kind.name(), &text(&due));
        surroundings.set_var("MEANWHILE_AGENT", first.agent.entry());
        surroundings.set_var("MEANWHILE_SESSION_ID", &*first.session);
        surroundings.set_var("MEANWHILE_APPROVAL_ID", if let Kind::Approval(id) = &first.kind { id } else { "" });
        surroundings.set_var("MEANWHILE_EVENT_COUNT", due.len().to_string());
        let last = self.failure.take();
        let Err(failure) = user_program::run(KEY, argv, surroundings).await else { return };
        if last.as_ref().is_none_or(|(last, _)| *last != failure) {
            tracing::warn!("cannot notify: {failure}. Trying again while something needs a person");
        }
        let pause = last.map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(pause * 2));
        self.needs.extend(due.into_iter().map(|need| (need, Some(Instant::now() + pause))));
        self.failure = Some((failure, pause));
    }
}

impl Kind {
    fn of(snapshot: &Snapshot) -> Option<Self> {
        if !snapshot.needs_person() {
            return None;
        }
        Some(match (&snapshot.prompt, &snapshot.question) {
            (Some(prompt), _) if prompt.is_secret => Self::Password(prompt.number),
            (_, Some(question)) => Self::Question(question.line.clone(), question.inputs),
            (prompt, None) => Self::Input(prompt.as_ref()?.number),
        })
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Approval(_) => "approval",
            Self::Password(_) => "password",
            Self::Question(..) | Self::Input(_) => "question",
        }
    }
}

/// `doctor`'s try of the command, if there is one.
pub(crate) async fn try_once(setup: &Setup) -> Option<Result<(), String>> {
    let config = setup.config.current().config;
    let surroundings = surroundings(setup, "trial", "This is a trial of notify.command. There is nothing to do.");
    Some(user_program::run(KEY, config.notify_command()?, surroundings).await)
}

fn surroundings(setup: &Setup, event: &str, text: &str) -> Caller {
    let mut own = user_program::surroundings(setup);
    own.set_var("MEANWHILE_EVENT", event);
    own.set_var("MEANWHILE_TEXT", text);
    // `notify-send` finds the desktop's bus there, and the client that started the gateway may have passed on nothing.
    let usual = format!("/run/user/{}", rustix::process::geteuid().as_raw());
    if own.var("XDG_RUNTIME_DIR").is_none() && Path::new(&usual).is_dir() {
        own.set_var("XDG_RUNTIME_DIR", usual);
    }
    own
}

fn text(needs: &[Need]) -> String {
    let clause = |Need { session, kind, .. }: &Need| match kind {
        Kind::Approval(id) => format!("Approval {id} waits for your answer."),
        Kind::Password(_) => format!("Session {session} asks for a password."),
        Kind::Question(..) | Kind::Input(_) => format!("Session {session} asks a question."),
    };
    let mut clauses: Vec<_> = needs.iter().take(MAX_NAMED).map(clause).collect();
    if needs.len() > MAX_NAMED {
        clauses.push(format!("And {}.", count((needs.len() - MAX_NAMED) as u64, "other")));
    }
    format!("{} Open `meanwhile ui`.", clauses.join(" "))
}
