//! Whether output ends in a question, by its look alone. That is never enough to say that a program waits for input,
//! but it tells a program that asks from one that merely listens for keys.

/// A menu's heading is looked for this many lines up.
const MENU_LINES: usize = 30;

/// A longer line is output, whatever it ends in.
const MAX_LINE_BYTES: usize = 500;

/// The words that a request for input starts with.
const REQUESTS: &[&str] = &["enter", "type", "choose", "select", "pick", "input", "please", "what", "which"];

/// The line that asks, if `text` ends in a question. `cursor_line` is the line that the cursor is on.
pub fn asked<'a>(text: &'a str, cursor_line: &str) -> Option<&'a str> {
    let mut lines: Vec<_> = text.trim_end().rsplit('\n').take(MENU_LINES).collect();
    lines.reverse();
    let unfinished = text.rsplit('\n').next().filter(|line| !line.trim().is_empty());
    let at_cursor =
        || lines.iter().copied().rfind(|line| line.starts_with("? ") && cursor_line.trim_end() == line.trim_end());
    let last = || match unfinished {
        Some(line) => Some(line).filter(|line| is_prompt(line)),
        None => lines.last().copied().filter(|line| is_request(line.trim())),
    };
    framed(&lines).or_else(|| menu(&lines)).or_else(at_cursor).or_else(last).filter(|line| line.len() <= MAX_LINE_BYTES)
}

/// The question that `text` ends in, if it is plainly one that was left open. Ordinary output must not pass for one.
pub fn left_open(text: &str) -> Option<&str> {
    let line = text.strip_suffix('\n').unwrap_or(text).rsplit('\n').next()?;
    let words = line.strip_suffix("Abort.").unwrap_or(line).strip_suffix(' ')?.trim_end();
    let has_choices = words.ends_with([']', ')', ':']) && (has_question_mark(words) || offers_yes_or_no(words));
    let is_field = !text.ends_with('\n') && words.ends_with(':') && !tells_of_work(words);
    (ends_in_question_mark(words) || has_choices || is_field).then_some(words)
}

/// Whether `line` is where a shell or an interpreter takes its next command, which may be half typed. `text` ends in it.
pub fn is_command_prompt(text: &str, line: &str) -> bool {
    /// As in `(venv) [me@host folder]$`.
    const PROMPT_WORDS: usize = 3;
    let line = line.trim();
    if line == ">" {
        return !text.trim_end().rsplit('\n').nth(1).is_some_and(|above| is_request(above.trim()));
    }
    let is_mark = |word: &str| {
        let is_percentage = word.strip_suffix('%').is_some_and(|number| number.parse::<f32>().is_ok());
        word.ends_with(['$', '#', '%', '>', '❯', '➜', 'λ']) && !is_percentage
    };
    let mut words = line.split_whitespace();
    let has_mark = words.clone().take(PROMPT_WORDS).any(is_mark) || words.next_back().is_some_and(is_mark);
    has_mark && !is_request(line) && !has_question_mark(line) && !offers_yes_or_no(line) && !line.ends_with(':')
}

/// A question in a frame, as clack draws it. One that has been answered has another mark.
fn framed<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let (last, above) = lines.split_last()?;
    let heading = above.iter().rfind(|line| !line.starts_with('│'))?;
    (last.starts_with('└') && heading.starts_with(['◆', '▲'])).then_some(heading)
}

/// The heading of a list in which one item is pointed at, and under which there is at most a hint.
fn menu<'a>(lines: &[&'a str]) -> Option<&'a str> {
    const HINT_LINES: usize = 3;
    let is_pointed = |line: &str| ["❯", "›", "▸", "> "].iter().any(|mark| line.trim_start().starts_with(mark));
    let is_item = |line: &str| is_pointed(line) || line.starts_with(' ');
    let pointed = lines.iter().rposition(|line| is_pointed(line))?;
    let (above, below) = lines.split_at(pointed);
    let heading = above.iter().rfind(|line| !is_item(line) || is_pointed(line))?;
    let hints = below.iter().skip_while(|line| is_item(line)).filter(|line| !line.trim().is_empty()).count();
    // Any other list needs a second item, or a shell's `> ` under a line of output would be one.
    let has_items = below.get(1).is_some_and(|line| is_item(line)) || above.last().is_some_and(|line| is_item(line));
    let asks = heading.starts_with("? ") || (has_items && !is_pointed(heading) && is_request(heading.trim()));
    (asks && hints <= HINT_LINES).then_some(heading)
}

/// Whether a line that has no newline yet waits for an answer on it.
fn is_prompt(line: &str) -> bool {
    let words = line.trim();
    if words.starts_with("? ") || has_question_mark(words) || is_request(words) {
        return true;
    }
    if tells_of_work(words) {
        return false;
    }
    let has_gap = line.ends_with(' ');
    let (before, bracketed) = words.split_at(words.rfind(['(', '[']).unwrap_or(words.len()));
    match words.chars().next_back() {
        Some(':' | '›' | '»' | '❯') => true,
        // A progress bar can end in these too.
        Some('>' | '$' | '#') => !words.contains("==") && !words.contains("##"),
        // A default after a field's name, or a debugger's prompt.
        Some(')' | ']') => {
            before.trim_end().ends_with(':') || (before.is_empty() && has_gap && !bracketed.contains(char::is_numeric))
        }
        // A field's bare name, or the mark of a continued line.
        Some(last) => has_gap && (last.is_alphabetic() || matches!(words, "..." | "|" | "%")),
        None => false,
    }
}

/// Whether these words ask for input even as a whole line.
fn is_request(words: &str) -> bool {
    const FIELD_WORDS: usize = 3;
    let lower = words.to_lowercase();
    let is_field = words.ends_with(':') && words.split_whitespace().count() <= FIELD_WORDS && !tells_of_work(words);
    let names_a_key = [" to quit", " to exit", " to stop", "help"].iter().any(|use_| lower.contains(use_));
    let has_request = lower.split_whitespace().next().is_some_and(|first| REQUESTS.contains(&first))
        && !lower.contains("wait")
        && (words.ends_with(':') || !names_a_key);
    let pauses = lower.starts_with("press ") && lower.contains(" to continue");
    let has_choices = words.ends_with([']', ')', ':']) && (has_question_mark(words) || offers_yes_or_no(words));
    ends_in_question_mark(words) || has_choices || is_field || has_request || pauses
}

/// Not as in "for help, press ?".
fn ends_in_question_mark(words: &str) -> bool {
    words.strip_suffix(['?', '？']).is_some_and(|before| !before.is_empty() && !before.ends_with([' ', '?']))
}

fn has_question_mark(words: &str) -> bool {
    words.split(' ').any(ends_in_question_mark)
}

fn offers_yes_or_no(words: &str) -> bool {
    let lower = words.to_lowercase();
    lower.contains("y/n") || lower.contains("yes/no")
}

/// As in "Running tests:".
fn tells_of_work(words: &str) -> bool {
    let first = words.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty());
    first.is_some_and(|word| word.len() > "string".len() && word.ends_with("ing"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(text: &str) -> Option<&str> {
        asked(text, text.rsplit('\n').next().unwrap())
    }

    #[test]
    fn a_shell_at_its_prompt_asks_nothing() {
        for line in ["$ ", "bash-5.2# ", "(venv) [me@host api]$ git sta", "host% ", ">>> ", "> ", "➜  api git:(main) "]
        {
            assert!(is_command_prompt(&format!("done\n{line}"), line), "{line}");
        }
        for line in ["", "10%", "Name: ", "Enter a name> ", "Pay 3$ now? ", "#? ", "Go on [y/N] > "] {
            assert!(!is_command_prompt(line, line), "{line}");
        }
        assert!(!is_command_prompt("What is your name?\n> ", "> "));
    }

    #[test]
    fn prompts_are_questions() {
        let prompts = ["Name: ", "Age? ", "> ", "jshell> ", "   ...> ", "... ", "(gdb) ", "name: (app) ", "Your name "];
        for prompt in prompts.into_iter().chain(["? Name (app)", "Go on [y/N]", "Press Enter to continue..."]) {
            assert_eq!(question(&format!("Welcome:\n{prompt}")), Some(prompt));
        }
        for line in ["What is your name?", "Name:", "Enter a number", "Overwrite it? (y/n)"] {
            assert_eq!(question(&format!("Welcome\n{line}\n")), Some(line));
        }
    }

    #[test]
    fn a_menu_or_a_frame_asks_by_its_heading() {
        assert_eq!(question("◇  Name:\n│  a\n│\n◆  Framework:\n│  ● Vue\n│  ○ Lit\n└\n"), Some("◆  Framework:"));
        assert_eq!(question("? Manager\n  npm\n❯ yarn\n\n↑↓ navigate • ⏎ select"), Some("? Manager"));
        assert_eq!(question("Which one?\n> a\n  b\n"), Some("Which one?"));
    }

    #[test]
    fn hints_and_progress_are_no_questions() {
        let texts = [
            "",
            "> app@1 dev\n> vite\n\n  ➜  Local:   http://localhost:5173/\n  ➜  press h + enter to show help\n",
            " ❯ a.test.js (1 test | 1 failed)\n\n FAIL  Tests failed. Watching...\n       press q to quit\n",
            "Watch Usage\n › Press a to run all tests.\n › Press q to quit watch mode.\n",
            "◇  Name:\n│  a\n│\n└  Done.\n",
            "Press Enter to stop the server",
            "Type q to quit\n",
            "For help, press ?\n",
            "Please wait\n",
            "Running tests:\n",
            "Compiling... ",
            "Building ",
            "[====>",
            "[1/3] ",
            "45% ",
            "GET /?a=1",
        ];
        for text in texts {
            assert_eq!(question(text), None, "{text:?}");
        }
    }

    #[test]
    fn only_a_plain_question_was_left_open() {
        for text in ["+b\nStage this hunk [y,n,?]? \n", "rm: remove 'f'? ", "Go on? [Y/n] Abort.\n", "Name: "] {
            assert!(left_open(text).is_some(), "{text:?}");
        }
        for text in ["", "hi\n", "Why?\n", "key: \n", "Sure? \ndone\n", "a ? \n", "> "] {
            assert_eq!(left_open(text), None, "{text:?}");
        }
    }
}
