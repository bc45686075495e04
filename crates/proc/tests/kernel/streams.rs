//! Pipes and terminals.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::task::{Context, Waker};

use meanwhile_proc::{Input, Keepers, Output, Ownership, Read, Report, Signal, Spawned, StdinId};

use crate::support::*;

cases! {
    outputs_are_apart_and_can_be_opened_by_name,
    all_output_is_there_at_the_exit,
    a_read_asks_the_kernel_and_clears_readiness,
    a_flood_arrives_whole,
    dropping_the_input_ends_it,
    a_full_pipe_blocks_and_a_closed_one_breaks,
    a_terminal_tells_its_mode_size_and_backlog,
    a_terminal_is_the_controlling_one,
    the_keeper_outlives_a_hang_up,
    identity_is_that_of_stdin,
}

async fn start(command: &str, io: meanwhile_proc::Io) -> Spawned {
    Keepers::new(Ownership::Auto).spawn(bash(command, io)).await.unwrap()
}

fn input(spawned: &Spawned) -> &Input {
    spawned.input.as_ref().unwrap()
}

fn drain(output: &Output) -> (usize, Read) {
    let mut total = 0;
    loop {
        match output.try_read(&mut [0; 1024]) {
            Read::Data(count) => total += count,
            last => return (total, last),
        }
    }
}

fn is_pending(future: impl Future) -> bool {
    std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

async fn outputs_are_apart_and_can_be_opened_by_name() {
    let spawned = start("echo out >/dev/stdout; echo err >/dev/stderr", PIPES).await;
    assert_eq!(read_to_end(&spawned.outputs[0]).await, "out\n");
    assert_eq!(read_to_end(&spawned.outputs[1]).await, "err\n");
}

async fn all_output_is_there_at_the_exit() {
    let keepers = Keepers::new(Ownership::Auto);
    for io in [PIPES, TERMINAL].repeat(50) {
        for (rest, last) in [("", Read::End), ("; sleep 200 &", Read::Empty)] {
            let mut spawned = keepers.spawn(bash(&format!("printf %3000s{rest}"), io)).await.unwrap();
            assert_eq!(spawned.tree.next().await, SUCCESS);
            assert!(spawned.outputs[0].has_unread());
            assert_eq!(drain(&spawned.outputs[0]), (3000, last));
            assert!(!spawned.outputs[0].has_unread());
        }
    }
}

async fn a_read_asks_the_kernel_and_clears_readiness() {
    let spawned = start("cat", PIPES).await;
    let output = &spawned.outputs[0];
    write(&spawned, "a");
    output.readable().await;
    assert_eq!(drain(output), (1, Read::Empty));
    assert!(is_pending(output.readable()));
    // The runtime gets no turn here, so it never learns of the data.
    write(&spawned, "b");
    let start = std::time::Instant::now();
    while drain(output).0 == 0 {
        assert!(start.elapsed() < crate::TIME_LIMIT);
    }
}

async fn a_flood_arrives_whole() {
    // The second burst fits only in a pipe that has grown, since nothing reads it before the exit.
    let mut spawned = start("printf %5000000s end; read; printf %300000s", PIPES).await;
    assert_eq!(read_until(&spawned.outputs[0], "end").await.len(), 5_000_000);
    write(&spawned, "\n");
    assert_eq!(spawned.tree.next().await, SUCCESS);
    assert_eq!(drain(&spawned.outputs[0]), (300_000, Read::End));
}

async fn dropping_the_input_ends_it() {
    let mut spawned = start("sort", PIPES).await;
    write(&spawned, "b\na\n");
    spawned.input = None;
    assert_eq!(read_to_end(&spawned.outputs[0]).await, "a\nb\n");
}

async fn a_full_pipe_blocks_and_a_closed_one_breaks() {
    let mut spawned = start("trap 'exec sleep 200 <&-' INT; sleep 200", PIPES).await;
    let input = spawned.input.take().unwrap();
    until_sleeping(1).await;
    let sent = input.try_write(&vec![0; 8 << 20]).unwrap();
    assert_eq!(input.try_write(b"x").unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(is_pending(input.writable()));
    assert_eq!((input.unread(), input.is_closed(), input.terminal_mode()), (sent, false, None));
    spawned.tree.signal(Signal::INT);
    input.writable().await;
    assert!(input.is_closed());
    assert_eq!(input.try_write(b"x").unwrap_err().kind(), ErrorKind::BrokenPipe);
}

async fn a_terminal_tells_its_mode_size_and_backlog() {
    let mut spawned = start("stty -a; echo ready; read; stty raw -echo; stty size; sleep 200", TERMINAL).await;
    let settings = read_until(&spawned.outputs[0], "ready\r\n").await;
    assert!(settings.contains("rows 30; columns 120") && settings.contains(" iutf8"), "{settings}");
    let mode = input(&spawned).terminal_mode().unwrap();
    assert_eq!((mode.canonical, mode.echo, mode.eof, mode.line_limit), (true, true, 4, 4095));
    input(&spawned).resize(50, 10).unwrap();
    write(&spawned, "\r");
    read_until(&spawned.outputs[0], "10 50\n").await;
    let mode = input(&spawned).terminal_mode().unwrap();
    assert_eq!((mode.canonical, mode.echo, input(&spawned).unread()), (false, false, 0));
    write(&spawned, "abc");
    assert_eq!((input(&spawned).unread(), input(&spawned).is_closed()), (3, false));
    spawned.tree.stop();
    while spawned.tree.next().await != Report::Gone {}
    assert_eq!(input(&spawned).try_write(b"x").unwrap_err().kind(), ErrorKind::BrokenPipe);
    assert_eq!(drain(&spawned.outputs[0]).1, Read::End);
}

async fn a_terminal_is_the_controlling_one() {
    let keepers = Keepers::new(Ownership::Auto);
    let reopen = "exec <&- >&- 2>&-; printf back >/dev/tty";
    assert_eq!(run(&keepers, bash(reopen, TERMINAL)).await, (SUCCESS, "back".into()));
    assert_ne!(run(&keepers, bash(reopen, PIPES)).await.0, SUCCESS);
    let mut spawned = keepers.spawn(bash("sleep 200", TERMINAL)).await.unwrap();
    until_sleeping(1).await;
    write(&spawned, "\x03");
    assert_eq!(spawned.tree.next().await, killed_by(Signal::INT));
}

async fn the_keeper_outlives_a_hang_up() {
    let keepers = Keepers::new(Ownership::Auto);
    let Spawned { pid, mut tree, outputs, input } = keepers.spawn(bash("read; exit 0", TERMINAL)).await.unwrap();
    let keeper = parent(pid);
    drop((outputs, input));
    assert_eq!(tree.next().await, SUCCESS);
    assert_eq!(run(&keepers, bash("printf $PPID >/dev/tty", TERMINAL)).await, (SUCCESS, keeper.to_string()));
}

async fn identity_is_that_of_stdin() {
    for io in [PIPES, TERMINAL] {
        let spawned = start("read", io).await;
        let stdin = std::fs::metadata(format!("/proc/{}/fd/0", spawned.pid)).unwrap();
        let expected =
            if io == PIPES { StdinId::Pipe { inode: stdin.ino() } } else { StdinId::Terminal { device: stdin.rdev() } };
        assert_eq!(input(&spawned).identity(), expected);
    }
}
