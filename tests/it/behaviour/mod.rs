//! One suite for every place where a command can run.
//!
//! A test is a function of a [`Place`](crate::support::Place), named in the `everywhere!` list that ends its file.
//! It keeps to POSIX `sh` and BusyBox's programs, or says what else it needs. It meets its commands through their
//! output and their working folder, and finds their processes by command line, never by a reported pid.

/// Makes each function a test in each place that has what it needs.
macro_rules! everywhere {
    ($($test:ident $(needs $need:ident)?,)*) => {
        mod host {
            $(on_host!($test $(needs $need)?);)*
        }
        mod bubblewrap {
            $(test_in!(Bubblewrap, #[ignore = "needs bubblewrap"] $test);)*
        }
        mod node {
            $(test_in!(Node, #[ignore = "needs sshd"] $test);)*
        }
        mod podman {
            $(in_podman!($test $(needs $need)?);)*
        }
    };
}

macro_rules! test_in {
    ($place:ident, $(#[$attribute:meta])? $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            super::$test(crate::support::Place::$place);
        }
    };
}

/// The host has bash. `scripts/test` installs the rest, which bubblewrap shows too.
macro_rules! on_host {
    ($test:ident $(needs bash)?) => {
        test_in!(Host, $test);
    };
    ($test:ident needs git) => {
        test_in!(
            Host,
            #[ignore = "needs git"]
            $test
        );
    };
    ($test:ident needs gdb) => {
        test_in!(
            Host,
            #[ignore = "needs gdb"]
            $test
        );
    };
    ($test:ident needs nano) => {
        test_in!(
            Host,
            #[ignore = "needs nano"]
            $test
        );
    };
    ($test:ident needs node) => {
        test_in!(
            Host,
            #[ignore = "needs node"]
            $test
        );
    };
    ($test:ident needs python3) => {
        test_in!(
            Host,
            #[ignore = "needs python3"]
            $test
        );
    };
    ($test:ident needs vim) => {
        test_in!(
            Host,
            #[ignore = "needs vim"]
            $test
        );
    };
}

/// The image has BusyBox and nothing else, not even a libc.
macro_rules! in_podman {
    ($test:ident) => {
        test_in!(
            Podman,
            #[ignore = "needs podman"]
            $test
        );
    };
    ($test:ident needs $need:ident) => {};
}

mod background;
mod caps;
mod cleaning;
mod conditions;
mod environment;
mod exec;
mod keys;
mod kill;
mod leftovers;
mod list;
mod log;
mod patterns;
mod poll;
mod programs;
mod retention;
mod screen;
mod terminal;
mod timeout;
mod wait_any;
mod wakes;
mod write;
