//! Just enough of the shell's syntax to split text into commands. Whatever is in doubt is not split.

use meanwhile_proc::LONG_SCRIPT_BYTES;

const MAX_NESTING: usize = 32;

/// Keywords and builtins that return at once and run nothing else.
const QUICK: &str = ": [ cd echo exit export false printf pwd test true unset";

/// The other keywords and builtins of bash and zsh that could not be, or must not be taken for, a program.
const OF_THE_SHELL: &str = ". alias autoload bg bind break builtin caller case chdir command compgen complete compopt \
    continue coproc declare dirs disown do done elif else emulate enable end esac eval exec fc fg fi for function \
    getopts hash help history if in jobs kill let local logout mapfile nocorrect noglob popd print pushd read readarray \
    readonly repeat return select set setopt shift shopt source suspend then time times trap type typeset ulimit umask \
    unalias unsetopt until wait while";

/// Variables that `export` would not simply hand to a program, since the shell computes them or acts on them.
const SPECIAL_VARIABLES: &str = "BASHPID DIRSTACK EPOCHREALTIME EPOCHSECONDS FUNCNAME GROUPS HISTCMD LINENO OPTIND \
    PIPESTATUS RANDOM SECONDS SHLVL SRANDOM";

/// The text between two operators.
#[derive(Debug, Default)]
struct Command<'a> {
    start: usize,
    /// As written, with their quotes.
    words: Vec<&'a str>,
    /// Whether it is redirected, in a pipeline, or in the background.
    is_attached: bool,
}

/// Whether the text runs one program and does nothing else, so that it cannot change the shell's state.
pub fn is_lone_program(text: &str) -> bool {
    matches!(split(text).as_deref(), Some([only]) if only.name().is_some_and(is_program))
}

/// Whether the text does nothing but what ends with its shell.
pub fn only_changes_state(text: &str) -> bool {
    let changes_state = |command: &Command| match command.words[..] {
        ["cd" | "pushd" | "unset", ..] | ["nvm", "use", ..] | ["conda", "activate", ..] => true,
        ["export", first, ..] => first != "-p",
        ["eval", first, ..] => first.trim_start_matches('"').starts_with("$("),
        ["." | "source", file] => ["activate", "env", "rc"].iter().any(|end| file.trim_matches('"').ends_with(end)),
        _ => false,
    };
    split(text).is_some_and(|commands| !commands.is_empty() && commands.iter().all(changes_state))
}

/// Whether bash, given this text, at once becomes a program or ends.
pub(super) fn leaves_no_shell(text: &str) -> bool {
    let is_brief = |name: &str| is_program(name) || is_among(QUICK, name);
    let is_simple = |command: &Command| !command.is_attached && command.name().is_some_and(is_brief);
    !text.contains("$(") && !text.contains('`') && matches!(split(text).as_deref(), Some([only]) if is_simple(only))
}

/// Where the last command starts, and the assignments that it begins with, if the shell would become its program.
pub(super) fn last_program(text: &str) -> Option<(usize, Vec<&str>)> {
    let commands = split(text)?;
    let last = commands.last()?;
    // These could tell that the program is started in two steps.
    let would_notice = |command: &Command| {
        let traces = |word: &&str| word.starts_with('-') && word.contains(['x', 'v']) || *word == "xtrace";
        command.words.iter().any(|word| ["trap", "alias"].contains(word))
            || command.words.contains(&"set") && command.words.iter().any(traces)
    };
    let closes = last.words.iter().any(|word| ["]]", "}"].contains(word));
    let name = last.name()?;
    let assignments: Vec<_> = last.words.iter().copied().take_while(|word| *word != name).collect();
    // Each is then one word wherever it stands, and nothing runs to expand it.
    let are_literal = !assignments.iter().any(|word| {
        word.starts_with(|it: char| it == '=' || it.is_ascii_digit()) || word.contains(|it| "$`~*?[({\n".contains(it))
    });
    // Earlier text may have made one an array or a number.
    let are_ordinary = assignments.iter().filter_map(|word| word.split_once('=')).all(|(variable, _)| {
        let is_special =
            is_among(SPECIAL_VARIABLES, variable) || ["BASH_", "LC_"].iter().any(|it| variable.starts_with(it));
        !is_special
            && !text[..last.start].split(|it: char| !it.is_ascii_alphanumeric() && it != '_').any(|it| it == variable)
    });
    let is_plain = !last.is_attached && !closes && is_program(name) && are_literal && are_ordinary;
    (is_plain && !commands.iter().any(would_notice)).then_some((last.start, assignments))
}

/// Whether the text is only plain commands joined by `&&`, `||` or `;`, in which no shell could find a fault.
pub(super) fn is_surely_valid(text: &str) -> bool {
    let is_plain = |command: &str| {
        command.chars().all(|it| it.is_alphanumeric() || " _-./~=:,+@*".contains(it))
            && command.split_whitespace().next().is_some_and(|it| it == "." || !is_among(OF_THE_SHELL, it))
    };
    text.split("&&").flat_map(|part| part.split("||")).flat_map(|part| part.split(';')).all(is_plain)
}

/// Whether the text could define a function, or run other text that does so or sets a trap.
pub(super) fn may_define(text: &str) -> bool {
    let defines = |command: &Command| {
        let is_known = command.name().is_none_or(|name| is_program(name) || is_among(QUICK, name));
        !is_known || command.words.iter().any(|word| word.starts_with('('))
    };
    split(text).is_none_or(|commands| commands.iter().any(defines))
}

/// Whether any of these words is in the text, be it in quotes.
pub(super) fn mentions(text: &str, words: &[&str]) -> bool {
    text.split(|it: char| it.is_whitespace() || ";&|(){}'\"".contains(it)).any(|word| words.contains(&word))
}

impl Command<'_> {
    /// Its first word that is no assignment.
    fn name(&self) -> Option<&str> {
        let is_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        self.words.iter().copied().find(|word| !word.split_once('=').is_some_and(|(name, _)| is_name(name)))
    }
}

fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

fn is_program(word: &str) -> bool {
    word.chars().all(|it| it.is_alphanumeric() || "_-./+~@".contains(it))
        && !is_among(QUICK, word)
        && !is_among(OF_THE_SHELL, word)
}

fn split(text: &str) -> Option<Vec<Command<'_>>> {
    let bytes = Some(text.as_bytes()).filter(|bytes| bytes.len() < LONG_SCRIPT_BYTES)?;
    let mut commands = Vec::new();
    let mut command = Command::default();
    let mut here_documents = Vec::new();
    let mut at = 0;
    while let Some(rest @ [first, ..]) = bytes.get(at..) {
        match rest {
            [b' ' | b'\t', ..] => at += 1,
            [b'\\', b'\n', ..] => at += 2,
            [b'#', ..] => at = find(bytes, at, b'\n').unwrap_or(bytes.len()),
            [b'<', b'<', next, ..] if *next != b'<' => {
                let start = at + 2 + usize::from(*next == b'-');
                let start = text.len() - text.get(start..)?.trim_start_matches([' ', '\t']).len();
                at = word_end(bytes, start)?;
                here_documents.push((text.get(start..at)?.replace(['\'', '"', '\\'], ""), *next == b'-'));
                command.is_attached = true;
            }
            [b'<' | b'>', ..] => {
                at += rest.iter().take_while(|byte| b"<>&|".contains(byte)).count();
                command.is_attached = true;
            }
            [b'\n' | b';' | b'&' | b'|', ..] => {
                let is_list = matches!(rest, [b'&', b'&', ..] | [b'|', b'|', ..]);
                at += 1 + usize::from(is_list);
                // A pipeline goes on over the end of a line.
                if !command.words.is_empty() {
                    command.is_attached |= !is_list && b"&|".contains(first);
                    let next = Command { is_attached: !is_list && *first == b'|', ..Command::default() };
                    commands.push(std::mem::replace(&mut command, next));
                }
                if *first == b'\n' {
                    for (delimiter, is_indented) in here_documents.drain(..) {
                        at = here_document_end(text, at, &delimiter, is_indented)?;
                    }
                }
            }
            _ => {
                let end = word_end(bytes, at)?;
                if command.words.is_empty() {
                    command.start = at;
                }
                command.words.push(text.get(at..end)?);
                at = end;
            }
        }
    }
    let is_whole = here_documents.is_empty() && !(command.words.is_empty() && command.is_attached);
    commands.extend(Some(command).filter(|command| !command.words.is_empty()));
    is_whole.then_some(commands)
}

fn here_document_end(text: &str, mut at: usize, delimiter: &str, is_indented: bool) -> Option<usize> {
    for line in text.get(at..)?.split_inclusive('\n') {
        at += line.len();
        if line.trim_end_matches('\n').trim_start_matches(|it| is_indented && it == '\t') == delimiter {
            return Some(at);
        }
    }
    None
}

fn find(bytes: &[u8], from: usize, wanted: u8) -> Option<usize> {
    Some(from + bytes.get(from..)?.iter().position(|byte| *byte == wanted)?)
}

fn word_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(byte) = bytes.get(at).filter(|byte| !b" \t\n;&|<>".contains(byte)) {
        at = piece_end(bytes, at, 0).filter(|_| *byte != b')')?;
    }
    Some(at)
}

/// The end of the character, quotation, expansion or parenthesis that starts here.
fn piece_end(bytes: &[u8], at: usize, depth: usize) -> Option<usize> {
    let closed_by = |mut at: usize, closer: u8, nests: fn(&[u8]) -> bool| loop {
        match bytes.get(at..).filter(|_| depth < MAX_NESTING)? {
            [] => return None,
            [byte, ..] if *byte == closer => return Some(at + 1),
            rest if rest[0] == b'\\' || nests(rest) => at = piece_end(bytes, at, depth + 1)?,
            _ => at += 1,
        }
    };
    let has_any = |end: usize, doubts: &[&str]| {
        doubts.iter().any(|doubt| bytes[at + 1..end].windows(doubt.len()).any(|it| it == doubt.as_bytes()))
    };
    match bytes.get(at..)? {
        [b'\\'] => None,
        [b'\\', ..] => Some(at + 2),
        [b'\'', ..] => Some(find(bytes, at + 1, b'\'')? + 1),
        [b'$', b'\'', ..] => closed_by(at + 2, b'\'', |_| false),
        [b'`', ..] => closed_by(at + 1, b'`', |_| false),
        [b'"', ..] => closed_by(at + 1, b'"', |rest| matches!(rest, [b'`', ..] | [b'$', b'(' | b'{', ..])),
        [b'$', b'{', ..] => {
            Some(find(bytes, at, b'}')? + 1).filter(|end| !has_any(*end, &["'", "\"", "`", "\\", "(", "${"]))
        }
        [b'$', b'(', ..] => piece_end(bytes, at + 1, depth),
        [b'(', ..] => closed_by(at + 1, b')', |_| true).filter(|end| !has_any(*end, &["case", "<<", "#"])),
        _ => Some(at + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_program_is_found_only_where_the_shell_would_become_it() {
        for (text, last) in [
            ("make && ./a.out 'x; y' \"$(a \"b\")\"", Some("./a.out 'x; y' \"$(a \"b\")\"")),
            ("a | b;c # d; e", Some("c # d; e")),
            ("cat >f <<-'E'\nit's; a\n\tE\nfor x in a; do b; done\n./f\n", Some("./f\n")),
            ("f() { a; }; (b; c) || größe \\\n x", Some("größe \\\n x")),
            ("cat <<E\na; b\nE", None),
            ("cat <<E\na; b", None),
            ("a |\n b", None),
            ("a |& b", None),
            ("a; b &", None),
            ("a; b 2>&1", None),
            ("a; b; >f", None),
            ("a; cd b", None),
            ("a; A=1", None),
            ("a; A=1 B='x y' b", Some("A=1 B='x y' b")),
            ("a; A=$(c) b", None),
            ("a; $b", None),
            ("[[ a && b ]]", None),
            ("if a; then b; fi", None),
            ("echo a\\; b", None),
            ("echo 'a; b", None),
            ("echo ${a:-; b}", None),
            ("echo \"$(case a in a) echo \"; b \";; esac)\"", None),
            ("set -ex; b", None),
            ("trap a EXIT; b", None),
        ] {
            assert_eq!(last_program(text).map(|(start, _)| &text[start..]), last, "{text}");
        }
    }

    #[test]
    fn commands_are_told_apart() {
        for (text, is_lone, leaves_none, only_changes) in [
            ("A=1 npm run dev", true, true, false),
            ("npm run dev >log", true, false, false),
            ("ls $(pgrep -f x)", true, false, false),
            ("read line", false, false, false),
            ("cd sub", false, true, true),
            ("cd sub && . .venv/bin/activate && export A=1", false, false, true),
            ("eval \"$(ssh-agent)\"", false, false, true),
            ("cd sub && make", false, false, false),
            (". ./build.sh", false, false, false),
            ("# nothing", false, false, false),
        ] {
            let found = (is_lone_program(text), leaves_no_shell(text), only_changes_state(text));
            assert_eq!(found, (is_lone, leaves_none, only_changes), "{text}");
        }
    }

    #[test]
    fn any_text_can_be_split_or_is_given_up() {
        let pieces = ["a", "é", " ", "\n", "\\", "'", "\"", "`", "$", "(", ")", "{", "}", "<", "-", "&", "|", ";", "#"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text: String = (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(last_program(&text).is_none_or(|(start, _)| text.is_char_boundary(start)), "{text}");
        }
        assert_eq!(last_program(&"(".repeat(100_000)), None);
    }
}
