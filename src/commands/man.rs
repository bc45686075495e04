//! `man`: one manual page for the whole command line, made from its grammar.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use meanwhile_tools::Refusal;

const ENVIRONMENT: &[(&str, &str)] = &[
    ("MEANWHILE_HOME", "The gateway's home, in place of ~/.meanwhile. One gateway runs for each home."),
    ("MEANWHILE_TOKEN", "A token that lets a client in another mount or network namespace act as one agent."),
];

const FILES: &[(&str, &str)] = &[
    ("~/.meanwhile/config.json5", "The configuration. It need not exist."),
    ("~/.meanwhile/gateway.sock", "Where the gateway answers its own user."),
    ("~/.meanwhile/gateway.log", "The gateway's log. It holds no command lines and no output."),
    ("~/.meanwhile/state.db", "Scheduled jobs, tokens and the record of background work."),
    ("/usr/share/doc/meanwhile/", "The manual, where the Debian package installs it."),
];

pub fn run() -> super::Outcome {
    let page = page().map_err(|error| Refusal::new(format!("cannot make the manual page: {error}")))?;
    crate::print::exactly(&String::from_utf8_lossy(&page));
    Ok(ExitCode::SUCCESS)
}

fn page() -> io::Result<Vec<u8>> {
    let grammar = crate::cli::grammar();
    let mut page = Vec::new();
    // The generator drops an empty date, which would move the fields after it.
    let man = Man::new(grammar.clone().subcommand_value_name("COMMAND")).title("MEANWHILE").date("\"\"");
    man.render_title(&mut page)?;
    // A flag that is hyphenated or padded cannot be searched for.
    page.write_all(b".nh\n.ad l\n")?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    after_help(&grammar).to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(&mut page)?;
    subcommands(&grammar, grammar.get_name(), &mut page)?;
    glossary("ENVIRONMENT", ENVIRONMENT).to_writer(&mut page)?;
    glossary("FILES", FILES).to_writer(&mut page)?;
    Ok(page)
}

/// Writes a subsection for each command below `parent`, whose own words are `path`.
fn subcommands(parent: &Command, path: &str, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name());
        let alone = command.clone().bin_name(&path).subcommand_value_name("COMMAND");
        let man = Man::new(alone.disable_help_flag(true));
        let about = command.get_about().map(|about| format!("{about}.")).unwrap_or_default();
        Roff::new().control("SS", [path.as_str()]).to_writer(page)?;
        without_heading(page, |section| man.render_synopsis_section(section))?;
        Roff::new().control("PP", []).text([roman(about)]).to_writer(page)?;
        without_heading(page, |section| man.render_options_section(section))?;
        after_help(command).to_writer(page)?;
        subcommands(command, &path, page)?;
    }
    Ok(())
}

/// The generator makes a page for each command, so its headings would end our subsection.
fn without_heading(page: &mut Vec<u8>, render: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut section = Vec::new();
    render(&mut section)?;
    let mut lines = section.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.starts_with(b".SH "));
    lines.try_for_each(|line| page.write_all(line))
}

/// The text that ends a command's `--help`. Its indented lines are examples, and keep their shape.
fn after_help(command: &Command) -> Roff {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut roff = Roff::new();
    for paragraph in text.split_terminator("\n\n") {
        roff.control("PP", []);
        for line in paragraph.lines() {
            if line.starts_with(' ') {
                roff.control("nf", []).text([roman(line)]).control("fi", []);
            } else {
                roff.text([roman(line)]);
            }
        }
    }
    roff
}

fn glossary(heading: &str, entries: &[(&str, &str)]) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for (term, meaning) in entries {
        roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
    }
    roff
}
