//! The commands that seem to be in a text that is not understood. A shell may still run them, so a rule can deny them.

use super::Walk;
use super::command::Starter;
use crate::shell::arg::{Arg, HOLE};
use crate::shell::parse::is_name;
use crate::shell::part::{Act, Need, Run};

const KEYWORDS: [&str; 10] = ["{", "!", "if", "then", "elif", "else", "while", "until", "do", "coproc"];
const MAX_WORDS: usize = 64;
/// How many of a wrapper's arguments are tried as the program.
const MAX_STARTS: usize = 12;

impl Walk {
    pub(super) fn guess(&mut self, text: &str) {
        let text = text.replace("\\\n", "").replace(['\\', '\'', '"', HOLE], "");
        let mut last = "";
        for line in text.split([';', '&', '|', '(', ')', '`', '\n']) {
            if self.budget == 0 {
                return;
            }
            if std::mem::replace(&mut last, line) == line {
                continue;
            }
            let is_assignment = |word: &str| word.split_once('=').is_some_and(|(name, _)| is_name(name));
            let is_prefix = |word: &&str| KEYWORDS.contains(word) || is_assignment(word) || word.contains(['<', '>']);
            let words: Vec<_> = line.split_whitespace().skip_while(is_prefix).take(MAX_WORDS).map(Arg::of).collect();
            if !words.is_empty() {
                self.only_seeing(|walk| {
                    walk.nested(|walk| {
                        walk.source = line.trim().into();
                        walk.run(&words, Starter::Program);
                    });
                });
            }
        }
    }

    /// For a wrapper whose options we cannot read, any argument may be the program, or a text for a shell.
    pub(super) fn guess_among(&mut self, args: &[Arg]) {
        for (at, arg) in args.iter().enumerate().take(MAX_STARTS) {
            if arg.text.contains(' ') {
                let text = arg.shown();
                let value = text.strip_prefix("--").and_then(|long| Some(long.split_once('=')?.1));
                self.guess(value.or(text.strip_prefix("-S")).unwrap_or(text));
            } else if !arg.may_be_option() {
                let words = args[at..].iter().take(MAX_WORDS).cloned().collect();
                let run = Run { words, need: Need::Rule, is_wrapper: false, is_inline: false };
                self.only_seeing(|walk| walk.add(Act::Run(run)));
            }
        }
    }
}
