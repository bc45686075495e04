//! What a program with an event loop wants. The kernel shows only that it watches its input, so its output has to say
//! whether it is asking, and whether it has answered.

use std::time::Duration;

use meanwhile_term::{Bookmark, question};

use super::state::State;
use crate::snapshot::Question;

/// The silence after which a program that watches its input among other things is taken to want some.
const READY_SILENCE: Duration = Duration::from_millis(250);

/// The same after a line of input, if it has not prompted again and so may still be at work on that line.
const DOUBTFUL_SILENCE: Duration = Duration::from_secs(5);

/// How much of the output's end, and of a line of input, is looked at. It holds a menu.
const LOOK_CHARS: usize = 3000;

#[derive(Default)]
pub(super) struct Dialogue {
    /// How often input has been sent.
    inputs: u64,
    /// Where the output stood at the last input that ended in Enter.
    entered_at: Bookmark,
    /// That input, while no other has followed it.
    entered: Option<Entered>,
}

struct Entered {
    /// What a terminal would echo of it.
    echo: String,
    /// The cursor's line, which it answered.
    prompt: String,
    was_asked: bool,
}

impl Entered {
    /// A line that was typed ahead shows again behind the prompt that takes it, and its answer is still to come.
    fn is_repeated_last(&self, reply: &str) -> bool {
        let last = filled_lines(reply).last().zip(filled_lines(&self.echo).last());
        let prompt = last.and_then(|(line, sent)| line.strip_suffix(sent));
        prompt.is_some_and(|prompt| prompt.ends_with(' ') && question::is_command_prompt("", prompt))
    }
}

impl State {
    pub fn note_input(&mut self, bytes: &[u8]) {
        let entered = matches!(bytes.last(), Some(b'\r' | b'\n')).then(|| {
            let echoed = if self.display.terminal().is_some() { bytes.len().min(LOOK_CHARS) } else { 0 };
            Entered {
                echo: String::from_utf8_lossy(&bytes[..echoed]).into_owned(),
                prompt: self.transcript.unfinished_line(),
                was_asked: self.question().is_some(),
            }
        });
        if entered.is_some() {
            self.dialogue.entered_at = self.transcript.end();
        }
        self.dialogue.entered = entered;
        self.dialogue.inputs += 1;
    }

    /// The question that its output ends in, if it could still be answered.
    pub fn question(&self) -> Option<Question> {
        if self.stdin.input().is_none() || self.display.is_full_screen() {
            return None;
        }
        let reply = self.reply()?;
        let line = question::asked(&reply, &self.transcript.unfinished_line())?;
        Some(Question { line: line.into(), inputs: self.dialogue.inputs })
    }

    /// The silence after which it is ready for more input. There is none while it owes an answer.
    pub fn silence_until_ready(&self) -> Option<Duration> {
        let Some(entered) = self.dialogue.entered.as_ref().filter(|_| !self.display.is_full_screen()) else {
            return Some(READY_SILENCE);
        };
        let Some(reply) = self.reply() else { return (!entered.was_asked).then_some(DOUBTFUL_SILENCE) };
        if entered.is_repeated_last(&reply) {
            return Some(DOUBTFUL_SILENCE);
        }
        let prompts_again = !entered.prompt.is_empty() && reply.ends_with(&entered.prompt);
        let is_ready = !entered.was_asked || prompts_again || self.question().is_some();
        Some(if is_ready { READY_SILENCE } else { DOUBTFUL_SILENCE })
    }

    /// The end of its output since the last line of input, unless that is only the echo.
    fn reply(&self) -> Option<String> {
        let text = self.transcript.unread_tail(&self.dialogue.entered_at, LOOK_CHARS);
        let echo = self.dialogue.entered.as_ref().map_or("", |entered| &entered.echo);
        let mut sent = filled_lines(echo);
        let is_echo = filled_lines(&text).all(|line| sent.next().is_some_and(|sent| line.ends_with(sent)));
        (!is_echo).then_some(text)
    }
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty())
}
