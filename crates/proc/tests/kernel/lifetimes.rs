//! A tree is reported gone when it is gone, and a stop reaches all of it.

use std::task::{Context, Waker};

use meanwhile_proc::{Exit, Keepers, Launch, Ownership, Report, Signal};
use rustix::process::Signal as Raw;

use crate::support::*;

cases! {
    stop_reaches_those_that_leave_the_group,
    a_group_does_not_hold_those_that_leave_it,
    stop_reaches_job_control_groups,
    stop_ends_an_interactive_shell,
    stop_beats_a_fork_storm,
    what_may_not_be_signalled_is_stuck_as_root,
    a_view_never_shows_the_next_command,
    sessions_leave_no_descriptors_or_zombies;
    each
    a_clean_exit_is_gone_at_once,
    leftovers_are_named_and_can_be_stopped,
    stop_continues_a_stopped_child,
    a_stopped_shell_runs_no_further_command,
    a_handler_may_tidy_up_during_the_grace,
    a_signal_is_only_that_signal,
    death_by_signal_keeps_the_output,
    dropping_the_tree_stops_it,
    a_cancelled_spawn_leaves_nothing,
}

async fn a_clean_exit_is_gone_at_once(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    for io in [PIPES, TERMINAL, TERMINAL, PIPES] {
        let mut tree = keepers.spawn(bash("true | cat; exit 3", io)).await.unwrap().tree;
        assert_eq!(tree.next().await, Report::Exited(Exit::Code(3)));
        assert!(tree.is_gone());
        assert_eq!(tree.next().await, Report::Gone);
        assert!(std::pin::pin!(tree.next()).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
}

async fn leftovers_are_named_and_can_be_stopped(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    for (command, io) in [("sleep 200 & echo ready", PIPES), ("nohup sleep 200 &>/dev/null &", TERMINAL)] {
        let mut spawned = keepers.spawn(bash(command, io)).await.unwrap();
        assert_eq!(spawned.tree.next().await, SUCCESS);
        until_sleeping(1).await;
        assert!(!spawned.tree.is_gone());
        let survivors = spawned.tree.view().survivors();
        assert_eq!(survivors.len(), 1);
        assert_eq!((survivors[0].pid, &*survivors[0].command), (sleepers()[0], "sleep 200"));
        spawned.tree.stop();
        assert_eq!(spawned.tree.next().await, Report::Gone);
        assert_eq!(marked(), NOBODY);
    }
}

const ESCAPERS: &str = "(trap '' TERM; sleep 200) & setsid sleep 200 & (setsid sleep 200 &); echo part; wait";

async fn stop_reaches_those_that_leave_the_group() {
    let launch = Launch { grace: SHORT_GRACE, ..bash(ESCAPERS, PIPES) };
    let mut spawned = Keepers::new(Ownership::Auto).spawn(launch).await.unwrap();
    read_until(&spawned.outputs[0], "part\n").await;
    until_sleeping(3).await;
    spawned.tree.stop();
    assert_eq!(spawned.tree.next().await, killed_by(Signal::TERM));
    assert_eq!(spawned.tree.next().await, Report::Gone);
    assert_eq!(marked(), NOBODY);
}

/// The control for the test above.
async fn a_group_does_not_hold_those_that_leave_it() {
    assert!(Ownership::Auto.is_exact() && !Ownership::Group.is_exact());
    let launch = Launch { grace: SHORT_GRACE, ..bash(ESCAPERS, PIPES) };
    let mut spawned = Keepers::new(Ownership::Group).spawn(launch).await.unwrap();
    until_sleeping(3).await;
    spawned.tree.stop();
    while spawned.tree.next().await != Report::Gone {}
    let escaped = marked();
    escaped.iter().for_each(|&pid| kill(pid, Raw::KILL));
    assert_eq!(escaped.len(), 2);
}

async fn stops_without_kill(ownership: Ownership, launch: Launch, prepare: impl AsyncFnOnce()) {
    let mut spawned = Keepers::new(ownership).spawn(launch).await.unwrap();
    until_sleeping(1).await;
    prepare().await;
    spawned.tree.stop();
    assert!(matches!(spawned.tree.next().await, Report::Exited(_)));
    assert_eq!(spawned.tree.next().await, Report::Gone);
    assert_eq!(marked(), NOBODY);
    assert!(!read_to_end(&spawned.outputs[0]).await.contains("NEXT"));
}

async fn stop_reaches_job_control_groups() {
    for io in [PIPES, TERMINAL] {
        stops_without_kill(Ownership::Auto, bash("set -m; sleep 200 & wait", io), async || {}).await;
    }
}

async fn stop_ends_an_interactive_shell() {
    let launch = bash("bash --norc +o history -ic 'sleep 200; echo NEXT'; echo NEXT", TERMINAL);
    stops_without_kill(Ownership::Auto, launch, async || {}).await;
}

async fn stop_continues_a_stopped_child(ownership: Ownership) {
    let suspend = async || {
        let sleeper = sleepers()[0];
        kill(sleeper, Raw::STOP);
        until(|| status(sleeper, "State").unwrap().starts_with('T')).await;
    };
    stops_without_kill(ownership, bash("sleep 200 & wait", PIPES), suspend).await;
}

async fn a_stopped_shell_runs_no_further_command(ownership: Ownership) {
    // A group is gone only once init has reaped it, which some do just once a second.
    for io in [PIPES, TERMINAL].repeat(if ownership.is_exact() { 20 } else { 1 }) {
        stops_without_kill(ownership, bash("sleep 200; echo NEXT", io), async || {}).await;
    }
    // The control: when the child goes first, the shell does go on.
    let spawned = Keepers::new(ownership).spawn(bash("sleep 200; echo NEXT", PIPES)).await.unwrap();
    until_sleeping(1).await;
    kill(sleepers()[0], Raw::TERM);
    read_until(&spawned.outputs[0], "NEXT\n").await;
}

async fn a_handler_may_tidy_up_during_the_grace(ownership: Ownership) {
    let command = "trap 'echo asked; head -n 1; exit 5' TERM; sleep 200; :";
    let mut spawned = Keepers::new(ownership).spawn(bash(command, PIPES)).await.unwrap();
    until_sleeping(1).await;
    spawned.tree.stop();
    read_until(&spawned.outputs[0], "asked\n").await;
    spawned.tree.stop();
    write(&spawned, "tidy\n");
    assert_eq!(read_to_end(&spawned.outputs[0]).await, "tidy\n");
    assert_eq!(spawned.tree.next().await, Report::Exited(Exit::Code(5)));
}

async fn a_signal_is_only_that_signal(ownership: Ownership) {
    let command = "trap 'echo tidy' INT; sleep 200; read; exit 7";
    let launch = Launch { grace: std::time::Duration::ZERO, ..bash(command, PIPES) };
    let mut spawned = Keepers::new(ownership).spawn(launch).await.unwrap();
    until_sleeping(1).await;
    spawned.tree.signal(Signal::INT);
    read_until(&spawned.outputs[0], "tidy\n").await;
    write(&spawned, "\n");
    assert_eq!(spawned.tree.next().await, Report::Exited(Exit::Code(7)));
}

async fn death_by_signal_keeps_the_output(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    for io in [PIPES, TERMINAL] {
        for name in ["KILL", "RTMIN+3"] {
            let ending = run(&keepers, bash(&format!("printf partial; kill -{name} $$"), io)).await;
            assert_eq!(ending, (killed_by(name.parse().unwrap()), "partial".into()));
        }
    }
}

async fn stop_beats_a_fork_storm() {
    let command =
        "trap '' TERM; for i in 1 2 3 4; do setsid bash -c 'while :; do (setsid sleep 200 &); done' & done; wait";
    let launch = Launch { grace: SHORT_GRACE, ..bash(command, PIPES) };
    let mut tree = Keepers::new(Ownership::Auto).spawn(launch).await.unwrap().tree;
    until(|| sleepers().len() > 100).await;
    tree.stop();
    assert_eq!(tree.next().await, killed_by(Signal::KILL));
    while tree.next().await != Report::Gone {}
    assert_eq!(marked(), NOBODY);
}

async fn what_may_not_be_signalled_is_stuck_as_root() {
    // Without this capability, root's keeper is as powerless over another user's process as a user's is over `sudo`.
    let program = std::env::current_exe().unwrap().into();
    meanwhile_proc::set_own_command(vec!["/usr/bin/setpriv".into(), "--bounding-set=-kill".into(), program]);
    let launch = Launch { grace: SHORT_GRACE, ..bash("setpriv --reuid 65534 sleep 200 & wait", PIPES) };
    let mut tree = Keepers::new(Ownership::Auto).spawn(launch).await.unwrap().tree;
    until_sleeping(1).await;
    let pid = sleepers()[0];
    tree.stop();
    assert_eq!(tree.next().await, killed_by(Signal::TERM));
    let stuck = tree.next().await;
    kill(pid, Raw::KILL);
    let survivors = serde_json::from_value(serde_json::json!([{"pid": pid, "command": "sleep 200"}])).unwrap();
    assert_eq!(stuck, Report::Stuck(survivors));
    assert_eq!(tree.next().await, Report::Gone);
}

async fn dropping_the_tree_stops_it(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    let launch = Launch { grace: SHORT_GRACE, ..bash("trap '' TERM; sleep 200 & wait", PIPES) };
    let spawned = keepers.spawn(launch).await.unwrap();
    until_sleeping(1).await;
    drop(spawned.tree);
    until(|| marked().is_empty()).await;
}

async fn a_cancelled_spawn_leaves_nothing(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    keepers.warm().await;
    {
        let mut spawn = std::pin::pin!(keepers.spawn(bash("sleep 200", PIPES)));
        assert!(spawn.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        until_sleeping(1).await;
    }
    until(|| marked().is_empty()).await;
}

async fn a_view_never_shows_the_next_command() {
    let keepers = Keepers::new(Ownership::Auto);
    let mut first = keepers.spawn(bash("read", PIPES)).await.unwrap();
    let (view, keeper) = (first.tree.view(), parent(first.pid));
    assert_eq!(view.survivors().len(), 1);
    first.tree.stop();
    while first.tree.next().await != Report::Gone {}
    let second = keepers.spawn(bash("read", PIPES)).await.unwrap();
    assert_eq!(parent(second.pid), keeper, "the keeper is used again");
    assert_eq!(view.survivors(), []);
    assert_eq!(second.tree.view().survivors().len(), 1);
}

async fn sessions_leave_no_descriptors_or_zombies() {
    let keepers = Keepers::new(Ownership::Auto);
    run(&keepers, bash("true", PIPES)).await;
    let before = descriptors(std::process::id());
    for _ in 0..20 {
        let mut sessions = Vec::new();
        for _ in 0..10 {
            sessions.push(keepers.spawn(bash("sleep 200; :", TERMINAL)).await.unwrap());
            keepers.spawn(Launch { cwd: "/missing".into(), ..bash("true", TERMINAL) }).await.unwrap_err();
        }
        assert!(descriptors(std::process::id()) > before);
        for mut session in sessions {
            session.tree.stop();
            while session.tree.next().await != Report::Gone {}
        }
    }
    assert_eq!(descriptors(std::process::id()), before);
    assert_eq!(marked(), NOBODY);
    until(|| children(helper()).len() == 2 && descriptors(helper()) == 3 + 2).await;
    for keeper in children(helper()) {
        // Its standard streams, and the file of its OOM score.
        assert_eq!((children(keeper), descriptors(keeper)), (Vec::new(), 3 + 1));
    }
}
