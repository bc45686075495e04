//! What happens when the owner, the helper or a keeper is stopped or killed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use meanwhile_proc::{Keepers, Launch, Ownership, Report, Signal};
use rustix::process::Signal as Raw;

use crate::support::*;

cases! {
    a_lost_tree_ends_with_those_that_left_its_group,
    a_keeper_killed_after_the_exit_is_not_a_loss,
    with_keeper_and_helper_dead_nothing_is_called_gone,
    dead_idle_supervisors_are_replaced,
    supervisors_shrug_off_signals,
    supervisors_leave_with_their_owner,
    idle_supervisors_do_not_wake,
    a_keeper_holds_nothing_of_the_others,
    a_keeper_that_follows_others_is_stood_in_for,
    a_command_is_scheduled_as_its_owner_is;
    each
    a_command_that_kills_its_keeper_harms_no_other,
    kill_zero_reaches_only_the_command,
    killing_the_owner_ends_every_tree,
    fixture_owner,
}

async fn a_command_that_kills_its_keeper_harms_no_other(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    let mut bystander = keepers.spawn(bash("read", PIPES)).await.unwrap();
    let directory = tempfile::tempdir().unwrap();
    for io in [PIPES, TERMINAL] {
        let command = "echo ran >>log; trap '' TERM HUP; kill -KILL $PPID; sleep 200";
        let launch = Launch { grace: SHORT_GRACE, cwd: directory.path().into(), ..bash(command, io) };
        let mut spawned = keepers.spawn(launch).await.unwrap();
        assert_eq!(spawned.tree.next().await, Report::Lost);
        while spawned.tree.next().await != Report::Gone {}
        assert_eq!(marked(), [bystander.pid]);
    }
    assert_eq!(std::fs::read_to_string(directory.path().join("log")).unwrap(), "ran\nran\n");
    write(&bystander, "\n");
    assert_eq!(bystander.tree.next().await, SUCCESS);
}

async fn a_lost_tree_ends_with_those_that_left_its_group() {
    let launch = Launch { grace: SHORT_GRACE, ..bash("trap '' TERM; (setsid sleep 200 &); read", PIPES) };
    let mut spawned = Keepers::new(Ownership::Auto).spawn(launch).await.unwrap();
    until_sleeping(1).await;
    kill(parent(spawned.pid), Raw::KILL);
    assert_eq!(spawned.tree.next().await, Report::Lost);
    assert_eq!(spawned.tree.next().await, Report::Gone);
    assert_eq!(marked(), NOBODY);
}

async fn a_keeper_killed_after_the_exit_is_not_a_loss() {
    let mut spawned = Keepers::new(Ownership::Auto).spawn(bash("sleep 200 &", PIPES)).await.unwrap();
    assert_eq!(spawned.tree.next().await, SUCCESS);
    until_sleeping(1).await;
    kill(parent(sleepers()[0]), Raw::KILL);
    assert_eq!(spawned.tree.next().await, Report::Gone);
    assert_eq!(marked(), NOBODY);
}

async fn with_keeper_and_helper_dead_nothing_is_called_gone() {
    let keepers = Keepers::new(Ownership::Auto);
    let mut doomed = keepers.spawn(bash("read", PIPES)).await.unwrap();
    let mut spared = keepers.spawn(bash("read", PIPES)).await.unwrap();
    let helper = helper();
    kill(helper, Raw::KILL);
    until(|| !is_alive(helper)).await;
    kill(parent(doomed.pid), Raw::KILL);
    assert_eq!(doomed.tree.next().await, Report::Lost);
    assert_eq!(doomed.tree.next().await, Report::Stuck(Vec::new()));
    assert!(is_alive(doomed.pid) && !doomed.tree.is_gone());
    // A keeper needs no helper to finish its own work.
    spared.tree.stop();
    assert_eq!(spared.tree.next().await, killed_by(Signal::TERM));
    assert_eq!(spared.tree.next().await, Report::Gone);
}

async fn dead_idle_supervisors_are_replaced() {
    let keepers = Keepers::new(Ownership::Auto);
    for (kill_keepers, kill_helper) in [(true, false), (false, true), (true, true), (false, false)] {
        assert_eq!(run(&keepers, bash("echo ok", PIPES)).await, (SUCCESS, "ok\n".into()));
        let helper = helper();
        until(|| children(helper).len() == 2).await;
        let victims = [(kill_keepers, children(helper)), (kill_helper, vec![helper])];
        for pid in victims.into_iter().filter(|(chosen, _)| *chosen).flat_map(|(_, pids)| pids) {
            kill(pid, Raw::KILL);
            until(|| !is_alive(pid)).await;
        }
    }
}

async fn supervisors_shrug_off_signals() {
    let keepers = Keepers::new(Ownership::Auto);
    keepers.warm().await;
    let helper = helper();
    let command =
        format!("for n in {{1..64}}; do ((n == 9 || n == 19)) || kill -$n $PPID {helper}; done; kill -STOP $PPID");
    assert_eq!(run(&keepers, bash(&command, PIPES)).await.0, SUCCESS);
    kill(helper, Raw::STOP);
    let mut sessions = Vec::new();
    for _ in 0..4 {
        sessions.push(keepers.spawn(bash("read", PIPES)).await.unwrap());
    }
    assert!(sessions.iter().all(|session| parent(parent(session.pid)) == helper));
}

async fn kill_zero_reaches_only_the_command(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    for io in [PIPES, TERMINAL] {
        assert_eq!(run(&keepers, bash("sleep 200 & kill -KILL 0", io)).await.0, killed_by(Signal::KILL));
    }
}

async fn fixture_owner(ownership: Ownership) {
    let keepers = Keepers::new(ownership);
    let prefix = if ownership.is_exact() { "setsid" } else { "" };
    let command = format!("trap '' TERM HUP; {prefix} sleep 200 & wait");
    let launch = |io| Launch { grace: SHORT_GRACE, ..bash(&command, io) };
    let _sessions = (keepers.spawn(launch(PIPES)).await.unwrap(), keepers.spawn(launch(TERMINAL)).await.unwrap());
    until_sleeping(2).await;
    println!("{}", helper());
    std::future::pending().await
}

async fn killing_the_owner_ends_every_tree(ownership: Ownership) {
    let role = format!("supervisors::fixture_owner::{ownership:?}").to_lowercase();
    let mut owner = crate::run_as(&role).stdout(Stdio::piped()).spawn().unwrap();
    let helper = BufReader::new(owner.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
    assert_eq!(marked_by(owner.id()).len(), 4);
    owner.kill().unwrap();
    owner.wait().unwrap();
    until(|| !is_alive(helper)).await;
    assert_eq!(marked_by(owner.id()), NOBODY);
}

async fn supervisors_leave_with_their_owner() {
    let keepers = Keepers::new(Ownership::Auto);
    keepers.warm().await;
    let (helper, keeper) = (helper(), children(helper())[0]);
    assert_eq!(status(keeper, "Name").unwrap(), "mw-keeper");
    assert_eq!(std::fs::read(format!("/proc/{helper}/environ")).unwrap(), b"");
    drop(keepers);
    until(|| !is_alive(helper) && !is_alive(keeper)).await;
}

async fn idle_supervisors_do_not_wake() {
    let keepers = Keepers::new(Ownership::Auto);
    let spawned = keepers.spawn(bash("read", PIPES)).await.unwrap();
    // The fifth argument of `pselect` is its timeout.
    let sleeps_for_good = |pid: u32| {
        let call = std::fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap();
        let fields: Vec<_> = call.split(' ').collect();
        fields.get(1) == Some(&"0x1") && fields.get(5) == Some(&"0x0")
    };
    until(|| sleeps_for_good(helper()) && sleeps_for_good(parent(spawned.pid))).await;
}

async fn a_keeper_holds_nothing_of_the_others() {
    let keepers = Keepers::new(Ownership::Auto);
    let mut sessions = Vec::new();
    for _ in 0..20 {
        sessions.push(keepers.spawn(bash("read", PIPES)).await.unwrap());
    }
    let sockets = |pid: u32| {
        let links = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        links.flat_map(|link| link.path().read_link()).filter(|to| to.to_string_lossy().starts_with("socket:")).count()
    };
    assert!(sessions.iter().all(|session| sockets(parent(session.pid)) == 1));
    // Each mapping of the helper's makes every fork slower.
    let mappings = std::fs::read_to_string(format!("/proc/{}/maps", helper())).unwrap();
    assert_eq!(mappings.matches(" rw-s ").count(), 1, "{mappings}");
}

async fn a_keeper_that_follows_others_is_stood_in_for() {
    let keepers = Keepers::new(Ownership::Auto);
    for is_killed in [false, true, false, true] {
        let mut sessions = Vec::new();
        for _ in 0..6 {
            sessions.push(keepers.spawn(bash("read", PIPES)).await.unwrap());
        }
        for mut session in sessions {
            if is_killed {
                kill(parent(session.pid), Raw::KILL);
            } else {
                write(&session, "\n");
            }
            assert_eq!(session.tree.next().await, if is_killed { Report::Lost } else { SUCCESS });
            assert_eq!(session.tree.next().await, Report::Gone);
            assert!(!is_alive(session.pid));
        }
        until(|| children(helper()).len() <= 2).await;
    }
}

async fn a_command_is_scheduled_as_its_owner_is() {
    let scheduling = |pid: u32| {
        let text = std::fs::read_to_string(format!("/proc/{pid}/sched")).unwrap_or_default();
        let lines = text.lines().filter(|line| ["se.slice", "policy", "prio"].iter().any(|it| line.starts_with(it)));
        lines.map(String::from).collect::<Vec<_>>()
    };
    let spawned = Keepers::new(Ownership::Auto).spawn(bash("read", PIPES)).await.unwrap();
    assert_eq!(scheduling(spawned.pid), scheduling(std::process::id()));
}
