//! The owner's handle on one command's processes. It turns a keeper's events into reports, in a fixed order.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::evidence::Activity;
use crate::keepers::Helper;
use crate::link::Link;
use crate::members::{self, Members};
use crate::wire::{Event, Request};
use crate::{Signal, Survivor};

/// How a shell ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(Signal),
}

/// A fact about a tree. Exactly one of `Exited` and `Lost` comes before `Gone`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// The shell has ended. Its descendants may live on.
    Exited(Exit),
    /// The keeper was killed before the shell's end was known. The tree is being stopped.
    Lost,
    /// These still live 2 s after KILL, or, with an empty list, the tree's end cannot be established.
    /// The other reports may still follow.
    Stuck(Vec<Survivor>),
    /// The kernel says that no process of the tree is left. This is the last report.
    Gone,
}

/// A shell and all that descends from it. Dropping it stops them.
#[derive(Debug)]
pub struct Tree {
    state: State,
    reports: VecDeque<Report>,
    /// Whether `Exited` or `Lost` has been queued.
    shell_ended: bool,
    view: TreeView,
    cwd: Option<PathBuf>,
    /// Takes the keeper back afterwards. It is empty if the keeper is not fit for another command.
    pool: Weak<Helper>,
}

#[derive(Debug)]
enum State {
    Live(Link),
    Gone,
    /// Keeper and helper are both dead, so nobody can tell.
    Unknowable,
}

impl Tree {
    pub(crate) fn new(link: Link, members: Option<Members>, cwd: Option<PathBuf>, pool: Weak<Helper>) -> Self {
        let view = TreeView(Arc::new(View { members, valid: AtomicBool::new(true), last_activity: Mutex::default() }));
        Self { state: State::Live(link), reports: VecDeque::new(), shell_ended: false, view, cwd, pool }
    }

    /// A tree that the helper has already taken over.
    pub(crate) fn lost(link: Link) -> Self {
        let mut tree = Self::new(link, None, None, Weak::new());
        tree.lose_keeper();
        tree
    }

    /// The real path of the directory in which the shell started, unless the keeper was killed before it could say.
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }

    /// The next report. It never resolves once there can be no more. Cancel-safe.
    pub async fn next(&mut self) -> Report {
        loop {
            if let Some(report) = self.reports.pop_front() {
                return report;
            }
            let State::Live(link) = &mut self.state else { return std::future::pending().await };
            match link.next().await {
                Some(Event::Exited { exit, gone }) => {
                    self.shell_ended = true;
                    self.reports.push_back(Report::Exited(exit));
                    if gone {
                        self.finish();
                    }
                }
                Some(Event::Gone) => self.finish(),
                Some(Event::Stuck(survivors)) => self.reports.push_back(Report::Stuck(survivors)),
                Some(Event::KeeperDied { .. }) => self.lose_keeper(),
                None | Some(Event::Ready | Event::NoKeeper(_) | Event::Started { .. } | Event::Failed(_)) => {
                    self.lose_keeper();
                    self.state = State::Unknowable;
                    self.reports.push_back(Report::Stuck(Vec::new()));
                }
            }
        }
    }

    /// Whether the tree is known to be gone. If the shell left nothing behind, that is so once `Exited` is returned.
    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Gone)
    }

    /// Sends one signal to every process of the tree, and does no more.
    pub fn signal(&mut self, signal: Signal) {
        if let State::Live(link) = &self.state {
            // A keeper that takes no requests is dead, which `next` reports, or has hundreds of signals to send.
            let _ = link.post(&Request::Signal(signal));
        }
    }

    /// Sends TERM and CONT, with HUP on a terminal, parents first; then KILL after the grace, until all are gone.
    pub fn stop(&mut self) {
        if let State::Live(link) = &self.state
            && link.post(&Request::Stop).is_err()
        {
            link.hang_up();
            self.pool = Weak::new();
        }
    }

    /// A handle for looking at the tree from any thread.
    pub fn view(&self) -> TreeView {
        self.view.clone()
    }

    fn lose_keeper(&mut self) {
        self.view.close();
        self.pool = Weak::new();
        if !std::mem::replace(&mut self.shell_ended, true) {
            self.reports.push_back(Report::Lost);
        }
    }

    fn finish(&mut self) {
        self.view.close();
        self.reports.push_back(Report::Gone);
        if let State::Live(link) = std::mem::replace(&mut self.state, State::Gone)
            && let Some(pool) = self.pool.upgrade()
        {
            pool.put_keeper(link);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.view.close();
    }
}

/// Looks at a tree's processes, with blocking reads. It shows none once the tree is gone, lost or dropped.
#[derive(Clone, Debug)]
pub struct TreeView(Arc<View>);

#[derive(Debug)]
struct View {
    members: Option<Members>,
    /// Cleared before the keeper can take another command, whose processes must never show here.
    valid: AtomicBool,
    last_activity: Mutex<Activity>,
}

impl TreeView {
    /// The processes that live now, parents first. Zombies are left out.
    pub fn survivors(&self) -> Vec<Survivor> {
        members::describe(self.pids()).collect()
    }

    /// The ids of the processes that live now, parents first.
    pub(crate) fn pids(&self) -> Vec<i32> {
        let members = || self.0.members.as_ref().filter(|_| self.0.valid.load(Ordering::SeqCst));
        let pids = members().map(Members::living);
        pids.filter(|_| members().is_some()).unwrap_or_default()
    }

    pub(crate) fn last_activity(&self) -> &Mutex<Activity> {
        &self.0.last_activity
    }

    fn close(&self) {
        self.0.valid.store(false, Ordering::SeqCst);
    }
}
