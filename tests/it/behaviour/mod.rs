//! One suite for every place where a command can run.
//!
//! A test is a function of a [`Place`](crate::support::Place), named in the `everywhere!` list that ends its file.
//! It keeps to POSIX `sh` and BusyBox's programs, or says there what else it needs: `a_test: "needs git"`. It meets
//! its commands through their output and their working folder, and finds their processes by command line, never by a
//! reported pid.

/// Makes each function a test in each place that has what it needs.
macro_rules! everywhere {
    ($($test:ident $(: $needs:tt)?,)*) => {
        mod host {
            $(on_host!($test $($needs)?);)*
        }
        mod bubblewrap {
            $(test_in!(Bubblewrap, $test, "needs bubblewrap");)*
        }
        mod node {
            $(test_in!(Node, $test, "needs sshd");)*
        }
        mod pool {
            $(test_in!(Pool, $test, "needs the cluster of scripts/cluster");)*
        }
        mod podman {
            $(in_podman!($test $($needs)?);)*
        }
    };
}

macro_rules! test_in {
    ($place:ident, $test:ident $(, $needs:literal)?) => {
        #[test]
        $(#[ignore = $needs])?
        fn $test() {
            super::$test(crate::support::Place::$place);
        }
    };
}

/// The host has bash. `scripts/test` installs the rest, which bubblewrap shows too.
macro_rules! on_host {
    ($test:ident $("needs bash")?) => {
        test_in!(Host, $test);
    };
    ($test:ident $needs:literal) => {
        test_in!(Host, $test, $needs);
    };
}

/// The image has BusyBox and nothing else, not even a libc.
macro_rules! in_podman {
    ($test:ident) => {
        test_in!(Podman, $test, "needs podman");
    };
    ($test:ident $needs:literal) => {};
}

mod approvals;
mod background;
mod caps;
mod cleaning;
mod conditions;
mod cutting;
mod environment;
mod exec;
mod filters;
pub mod forward;
mod keys;
mod kill;
mod leftovers;
mod list;
mod log;
mod news;
mod patterns;
mod poll;
mod programs;
mod prompts;
mod reserve;
mod retention;
mod rules;
mod screen;
mod secrets;
mod shell;
mod states;
mod terminal;
mod timeout;
mod wait_any;
mod wakes;
mod write;
