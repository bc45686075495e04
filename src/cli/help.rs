//! What `--help` says of the tools' subcommands, where their definitions speak to a model.

use meanwhile_tools::{Field, PROCESS};

/// The text that ends a subcommand's help.
pub fn examples(subcommand: &str) -> Option<&'static str> {
    Some(match subcommand {
        "exec" => {
            "It exits with the command's code, 128+n for a signal, 124 for a timeout, 75 if the command still runs \
or waits for approval, and 125 for an error of its own. The command does not read this program's stdin.

Examples:
  meanwhile exec 'cargo build && cargo test'
  meanwhile exec --background --timeout 0 --until listening python3 -m http.server 0
  meanwhile exec --pty python3"
        }
        "log" => {
            "Examples:
  meanwhile log lucky-dune --follow
  meanwhile log lucky-dune --pattern '(?i)error' --context 3"
        }
        "write" => "Example:\n  meanwhile write lucky-dune \"$(cat input.txt)\" --eof",
        "send-keys" => "Example:\n  meanwhile send-keys lucky-dune Down Down Enter",
        "submit" => "Example:\n  meanwhile submit lucky-dune '6*7' --until input",
        "kill" => {
            "Examples:
  meanwhile kill lucky-dune
  meanwhile kill lucky-dune --signal HUP"
        }
        "wait" => {
            "Examples:
  meanwhile wait                                  for the next end, prompt or watched pattern
  meanwhile wait lucky-dune --pattern 'ready in'  for a line of one session"
        }
        "watch" => "Example:\n  meanwhile watch lucky-dune --pattern Traceback",
        "forward" => "Example:\n  meanwhile forward lucky-dune --port 3000",
        "cron" => {
            "Examples:
  meanwhile cron add --at 20m --text 'Check the deploy'
  meanwhile cron add --expr '0 9 * * 1-5' --tz Europe/Berlin --command 'make report'"
        }
        _ => return None,
    })
}

/// What a field means to this subcommand. Its description covers every action at once.
pub fn meaning(subcommand: &str, field: &Field) -> String {
    let text = match (subcommand, field.name) {
        ("log", "pattern") => "Show only the lines that match this regular expression",
        ("watch", "pattern") => "The regular expression",
        (_, "pattern") => "Wait until this regular expression matches new output",
        ("poll", "timeoutMs") => "Wait this many ms for output or the exit (default 0, at most 30000)",
        (_, "timeoutMs") => "Longest wait in ms (default 50000, at most 3600000)",
        ("forward", "port") => "The port that it listens on, if it has several",
        ("list", "limit") => "Show at most this many sessions, the newest first",
        ("list", "maxChars") => "Show as many sessions as fit in this many characters",
        (_, "until") => "Wait until it ends, needs input, goes quiet, or listens on a TCP port",
        (_, "quietMs") => "The silence that --until quiet waits for (default 1000)",
        (_, "keepStdin") => "Without --pty, keep its stdin open for input (default: as --background)",
        (_, "node") => "Run it on this node",
        _ => without_actions(field.description),
    };
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

/// `write, submit: the text` as `the text`.
fn without_actions(description: &str) -> &str {
    let is_action = |word: &str| PROCESS.verbs.iter().any(|verb| verb.name == word);
    match description.split_once(": ") {
        Some((actions, rest)) if actions.split([' ', ',']).next().is_some_and(is_action) => rest,
        _ => description,
    }
}

/// What stands for a text field's value.
pub fn placeholder(field: &Field) -> &'static str {
    match field.name {
        "workdir" => "DIR",
        "pattern" => "REGEX",
        "node" | "signal" | "name" | "state" => "NAME",
        "at" => "TIME",
        "tz" => "ZONE",
        _ => "TEXT",
    }
}
