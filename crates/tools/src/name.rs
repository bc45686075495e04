//! The short name of a session: what its command does, and to what.

use crate::words::{label, shorten};

/// A name is found near the start, however long the command is.
const SCANNED_CHARS: usize = 2000;
const MAX_WORD_CHARS: usize = 48;

/// Verbs whose target is the next word but one: `npm run build`.
const RUNNERS: [&str; 5] = ["run", "run-script", "exec", "compose", "dlx"];

/// Options whose value is not the target, beyond those whose value is a number.
const OPTIONS_WITH_VALUE: [&str; 3] = ["-C", "-o", "--prefix"];

/// Programs that prepare for the work, if any follows them.
const PREPARATIONS: [&str; 14] = [
    "cd", "pushd", "mkdir", "rm", "touch", "chmod", "sleep", ".", "source", "export", "unset", "set", "umask", "ulimit",
];

/// Programs that say less about a command than its preparations do.
const ASIDES: [&str; 7] = ["echo", "printf", "exit", "true", "false", "wait", "}"];

/// The verb and target of a command, past any `VAR=x` and preparations such as `cd DIR &&`.
pub fn name_of(command: &str) -> String {
    let words = first_work(command);
    let Some((program, arguments)) = words.split_first() else { return label(command, MAX_WORD_CHARS) };
    let mut targets = targets(arguments);
    let first = targets.next();
    let second = first.filter(|verb| RUNNERS.contains(&verb.as_str())).and_then(|_| targets.next());
    let fallback = || arguments.iter().find(|word| !word.starts_with('-')).or(arguments.first());
    let parts = [Some(program), first.or_else(fallback), second];
    parts.into_iter().flatten().map(|word| label(word, MAX_WORD_CHARS)).collect::<Vec<_>>().join(" ")
}

/// The program's name alone, which holds no argument and so no secret.
pub fn program_of(command: &str) -> String {
    let words = first_work(command);
    let program = words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let plain = !program.is_empty() && program.chars().all(|c| c.is_alphanumeric() || "._+-:[".contains(c));
    if plain { shorten(program, MAX_WORD_CHARS) } else { "sh".into() }
}

fn targets(arguments: &[String]) -> impl Iterator<Item = &String> {
    let earlier = std::iter::once("").chain(arguments.iter().map(String::as_str));
    arguments.iter().zip(earlier).filter_map(|(word, earlier)| {
        let is_number = word.trim_start_matches('+').parse::<f64>().is_ok();
        let is_value = OPTIONS_WITH_VALUE.contains(&earlier) || (earlier.starts_with('-') && is_number);
        (!word.starts_with('-') && !is_value).then_some(word)
    })
}

/// The words of the first simple command that does more than prepare for the next.
fn first_work(command: &str) -> Vec<String> {
    let is_assignment = |word: &String| {
        word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    let commands = simple_commands(command).into_iter();
    let commands: Vec<Vec<String>> = commands
        .map(|words| words.into_iter().skip_while(|word| is_assignment(word) || word == "{").collect())
        .filter(|words: &Vec<String>| !words.is_empty())
        .collect();
    let runs = |words: &[String], programs: &[&str]| words.first().is_some_and(|it| programs.contains(&it.as_str()));
    let first = commands.iter().find(|words| !runs(words, &["cd"])).or(commands.first());
    let later = || commands.iter().find(|words| !runs(words, &PREPARATIONS) && !runs(words, &ASIDES));
    let work = first.filter(|words| runs(words, &PREPARATIONS)).and_then(|_| later());
    work.or(first).cloned().unwrap_or_default()
}

/// Splits at the shell's operators and blanks, outside quotes and substitutions. Comments and redirections are left
/// out. This only labels a command, so it need not agree with a shell on odd ones.
fn simple_commands(command: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut depth = 0_usize;
    let mut redirected = false;
    let mut chars = command.chars().take(SCANNED_CHARS).chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote != Some('\'') => word.extend(chars.next().filter(|next| *next != '\n')),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => word.push(c),
            '\'' | '"' | '`' => quote = Some(c),
            _ if depth > 0 || (matches!(c, '(' | '{') && word.ends_with(['$', '='])) => {
                depth = (depth + usize::from(matches!(c, '(' | '{'))).saturating_sub(matches!(c, ')' | '}').into());
                word.push(c);
            }
            '#' if word.is_empty() => while chars.next_if(|next| *next != '\n').is_some() {},
            ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>' => {
                let redirects = matches!(c, '<' | '>');
                let is_descriptor = redirects && word.len() == 1 && word.parse::<u8>().is_ok();
                let finished = std::mem::take(&mut word);
                if !finished.is_empty() && !std::mem::take(&mut redirected) && !is_descriptor {
                    words.push(finished);
                }
                if redirects {
                    redirected = true;
                    chars.next_if_eq(&'&');
                } else if !matches!(c, ' ' | '\t' | '\r') {
                    commands.push(std::mem::take(&mut words));
                }
            }
            _ => word.push(c),
        }
    }
    words.extend(Some(word).filter(|word| !word.is_empty()));
    commands.push(words);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_verb_and_target() {
        for (command, name) in [
            ("npm run build", "npm run build"),
            ("tail -n 5 app.log", "tail app.log"),
            ("FOO=1 BAR='a b' make test", "make test"),
            ("cd app && cargo build --release", "cargo build"),
            ("git -C repo status", "git status"),
            ("python3 -m http.server 8000", "python3 http.server"),
            ("sleep 5 && echo done", "sleep 5"),
            ("ls | wc -l", "ls"),
            ("ls -la", "ls -la"),
            ("make 2>&1 >log all", "make all"),
            ("# build it\n(make)", "make"),
            ("echo \"hello world\"", "echo hello world"),
            ("cd app", "cd app"),
            ("mkdir py && cd py && pip install x", "pip install"),
            ("sleep 1; make", "make"),
            ("set -e; . .venv/bin/activate; echo testing; pytest tests", "pytest tests"),
            ("cd app && mkdir out", "mkdir out"),
        ] {
            assert_eq!(name_of(command), name, "{command}");
        }
    }

    #[test]
    fn a_program_name_holds_no_argument() {
        for (command, program) in [
            ("TOKEN=$(cat my secret) /usr/bin/curl -H secret", "curl"),
            ("TOKEN=secret", "sh"),
            ("'echo secret", "sh"),
            ("# secret", "sh"),
        ] {
            assert_eq!(program_of(command), program, "{command}");
        }
    }
}
