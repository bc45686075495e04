//! `exec` and `process`. A call takes one path, whichever host its session is on.

mod clearance;
mod codex;
mod codex_rules;
mod exec;
mod forward;
mod live;
mod process;
mod shell_input;
mod state;
mod sync;
mod unplaced;
mod wait_any;

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_hosts::Protected;
use meanwhile_session::SessionId;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::state::tell_of_session;
use crate::budget::Budget;
use crate::gate::Gate;
use crate::guard::Guard;
use crate::network::Network;
use crate::sessions::Sessions;
use crate::setup::Setup;
use crate::store::Store;
use crate::wakes::Wakes;

pub(crate) struct Calls {
    pub setup: Arc<Setup>,
    pub gate: Arc<Gate>,
    pub store: Arc<Store>,
    pub sessions: Arc<Sessions>,
    pub wakes: Arc<Wakes>,
    pub budget: Budget,
    pub guard: Arc<Guard>,
    pub network: Arc<Network>,
    pub codex_rules: codex_rules::CodexRules,
    /// For each session that is a shell, under rules.
    unended: Mutex<HashMap<SessionId, shell_input::Unended>>,
}

impl Calls {
    /// Builds all that a call needs. Nothing is read or started yet.
    pub fn new(setup: Setup) -> Arc<Self> {
        let setup = Arc::new(setup);
        let store = Arc::new(Store::new(setup.home.state()));
        let changed = Arc::new(Notify::new());
        let gate = Arc::new(Gate::new(changed.clone()));
        let protected = Protected::new(setup.home.path(), setup.config.path());
        let sessions = Sessions::new(protected, store.clone(), gate.clone(), changed);
        let wakes = Arc::new(Wakes::new(setup.clone(), store.clone(), sessions.clone()));
        let guard = Guard::new(setup.clone(), store.clone());
        Arc::new(Self {
            network: Network::new(setup.clone(), sessions.clone(), guard.clone()),
            guard,
            codex_rules: codex_rules::CodexRules::new(),
            unended: Mutex::default(),
            setup,
            gate,
            store,
            sessions,
            wakes,
            budget: Budget::default(),
        })
    }
}
