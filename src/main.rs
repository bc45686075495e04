//! The `meanwhile` binary: the command line, and MCP on stdio. It only translates; the gateway decides.

mod cli;
mod commands;
mod print;

use std::process::ExitCode;
use std::time::Duration;

/// They read the kernel's evidence, which is quick.
const BLOCKING_THREADS: usize = 4;

fn main() -> ExitCode {
    meanwhile_proc::init();
    meanwhile_proc::keep_heaps_small();
    let invocation = match cli::parse() {
        Ok(invocation) => invocation,
        Err(code) => return code,
    };
    if matches!(invocation.command, cli::Command::Own(cli::Own::Serve { on_demand: true, .. })) {
        // It outlives its client, and must keep neither the pipes nor the priority of whoever started that.
        meanwhile_proc::close_inherited_descriptors();
        meanwhile_proc::shed_inherited_resources();
    }
    let failure = invocation.failure_code();
    // One thread serves every session: a call then costs no hand-over between threads.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // A blocking thread is kept, because the system may have no room for a new one when it is next needed.
    runtime.enable_all().max_blocking_threads(BLOCKING_THREADS).thread_keep_alive(Duration::from_secs(u32::MAX.into()));
    let outcome =
        runtime.build().map_err(|error| meanwhile_tools::Refusal::new(error.to_string())).and_then(|runtime| {
            let outcome = runtime.block_on(commands::run(invocation));
            // Dropping it would wait for a read of stdin, and close connections before the process has ended.
            std::mem::forget(runtime);
            outcome
        });
    outcome.unwrap_or_else(|refusal| {
        print::note(&format!("meanwhile: {refusal}"));
        failure
    })
}
