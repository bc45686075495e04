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
    };
}

/// The host has bash. `scripts/test` installs the rest.
macro_rules! on_host {
    ($test:ident needs bash) => { on_host!($test); };
    ($test:ident needs git) => { on_host!(#[ignore = "needs git"] $test); };
    ($test:ident needs gdb) => { on_host!(#[ignore = "needs gdb"] $test); };
    ($test:ident needs nano) => { on_host!(#[ignore = "needs nano"] $test); };
    ($test:ident needs node) => { on_host!(#[ignore = "needs node"] $test); };
    ($test:ident needs python3) => { on_host!(#[ignore = "needs python3"] $test); };
    ($test:ident needs vim) => { on_host!(#[ignore = "needs vim"] $test); };
    ($(#[$attribute:meta])? $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            super::$test(crate::support::Place::Host);
        }
    };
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
