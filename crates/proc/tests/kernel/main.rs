//! Runs real commands, and checks the crate's reports against what the kernel shows.
//!
//! Each test runs in a process of its own, so that it can count descriptors, change limits and take signals.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

/// Lists async tests by name. Those after `each` take an `Ownership`, and run once for each kind.
macro_rules! cases {
    ($($test:ident),* $(,)? $(; each $($owned:ident),* $(,)?)?) => {
        pub fn cases() -> Vec<crate::Case> {
            let name = |test: &str| format!("{}::{test}", module_path!().trim_start_matches("kernel::"));
            vec![
                $((name(stringify!($test)), || Box::pin($test())),)*
                $($(
                    (name(stringify!($owned)) + "::auto", || Box::pin($owned(Ownership::Auto))),
                    (name(stringify!($owned)) + "::group", || Box::pin($owned(Ownership::Group))),
                )*)?
            ]
        }
    };
}

mod bridge;
mod launch;
mod lifetimes;
mod own_process;
mod streams;
mod supervisors;
mod support;

use std::pin::Pin;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};

type Case = (String, fn() -> Pin<Box<dyn Future<Output = ()>>>);

/// Only ever fails a test.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs this program again as one test or fixture.
fn run_as(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--role", role]);
    command
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let role = arguments.get(1).filter(|_| arguments[0] == "--role");
    if role.is_none_or(|role| !role.ends_with("without_init")) {
        meanwhile_proc::init();
    }
    let modules =
        [bridge::cases, launch::cases, lifetimes::cases, own_process::cases, streams::cases, supervisors::cases];
    let cases: Vec<Case> = modules.iter().flat_map(|cases| cases()).collect();
    if let Some(role) = role {
        let (_, case) = cases.iter().find(|(name, _)| name == role).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { tokio::time::timeout(TIME_LIMIT, case()).await.expect("the test hung") });
        return ExitCode::SUCCESS;
    }
    let trials = cases.into_iter().filter(|(name, _)| !name.contains("::fixture_")).map(|(name, _)| {
        // The kernel's view is read from /proc.
        let cannot_run = !std::path::Path::new("/proc/self").exists()
            || (name.ends_with("as_root") && !rustix::process::geteuid().is_root());
        // These need busybox and unshare, which scripts/test installs.
        let needs_package = name.ends_with("behaves_as_a_short_one") || name.ends_with("are_compared_as_root");
        let trial = Trial::test(name.clone(), move || {
            let output = run_as(&name).stdin(Stdio::null()).output()?;
            let complaint = format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
            if output.status.success() { Ok(()) } else { Err(complaint.into()) }
        });
        trial.with_ignored_flag(cannot_run || needs_package)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
