//! `completions`: a script that teaches a shell the command line's grammar.

use std::process::ExitCode;

use clap_complete::Shell;

pub fn run(shell: Shell) -> ExitCode {
    // The generator panics when it cannot write, so it is kept away from stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(), "meanwhile", &mut script);
    crate::print::exactly(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

/// The grammar without its hidden subcommands, which the generator would offer too.
fn offered() -> clap::Command {
    let grammar = crate::cli::grammar();
    let subcommands = grammar.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    clap::Command::new("meanwhile")
        .version(meanwhile_gateway::VERSION)
        .args(grammar.get_arguments())
        .subcommands(subcommands)
}
