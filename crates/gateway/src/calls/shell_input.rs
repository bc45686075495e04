//! Lines for a session that is itself a shell meet the same rules as a command.
//!
//! What is typed ahead reaches the shell once its child has ended, so a shell anywhere in the tree counts.

use std::sync::Arc;
use std::time::Duration;

use meanwhile_policy::{Decision, Policy, is_shell, simple_commands};
use meanwhile_proc::evidence::Process;
use meanwhile_session::threads::compute;
use meanwhile_session::{Answer, Content, Input, Read, Request};
use meanwhile_term::keys;
use meanwhile_tools::{Profile, Refusal, RefusalKind};
use tokio::time::timeout;

use super::Calls;
use super::codex_rules::CodexRules;
use crate::client::Client;
use crate::guard::Case;

/// Input cannot wait for later, as a command can: by then the shell may be doing something else.
const APPROVAL_PATIENCE: Duration = Duration::from_secs(45);

/// The most that is kept of a line or a construct that has not ended.
const MAX_UNENDED_BYTES: usize = 64 << 10;

const INTERRUPT: char = '\x03';
const END_OF_INPUT: char = '\x04';
const KILL_LINE: char = '\x15';

/// What a shell has been sent, and has not run.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unended {
    line: String,
    /// Earlier lines that were not understood, and may be the start of something longer.
    lines: String,
}

impl Calls {
    /// Refuses input that a shell in the session would run against the owner's rules.
    pub(super) async fn clear_input(
        &self,
        client: &Client,
        policy: &Policy,
        profile: &Profile,
        input: &Input,
    ) -> Result<(), Refusal> {
        let is_guarded = match client.followed_codex(policy) {
            Some(codex) if !policy.is_guarded() => CodexRules::exist(codex).await,
            _ => policy.is_guarded(),
        };
        // A person who types is the one whom the rules would ask.
        if !is_guarded || (client.may_approve && matches!(input, Input::Typed(_))) {
            return Ok(());
        }
        let id = &profile.id;
        let look = Request { read: Read::Processes, ..Request::default() };
        let Ok(Answer { content: Content::Processes { processes: Some(processes), .. }, snapshot, .. }) =
            self.sessions.hosts.ask(id, look, Duration::ZERO).await
        else {
            return Err(Refusal::of(
                RefusalKind::Unavailable,
                "Nothing was sent: its host is unreachable, or busy. Try again later.",
            ));
        };
        let is_one = |process: &&Process| is_shell(&process.command.split(' ').collect::<Vec<_>>());
        let shells: Vec<_> = processes.iter().filter(is_one).collect();
        let command = profile.command.clone();
        let starts_one = move || {
            simple_commands(&command).iter().any(|words| is_shell(&Vec::from_iter(words.iter().map(String::as_str))))
        };
        if shells.is_empty() && !compute(true, starts_one).await {
            return Ok(());
        }
        let has_child = |shell: &&Process| processes.iter().any(|process| process.parent == shell.pid);
        let is_for_a_child = !shells.is_empty() && shells.iter().all(has_child);

        let before = self.unended.lock().get(id).cloned().unwrap_or_default();
        let mut after = before.clone();
        let entered = after.take_in(input, snapshot.size.is_some())?;
        if entered.lines().any(recalls_history) {
            let message = "Nothing was sent: the rules cannot tell what a shell makes of ! or ^. Put it in single quotes, or use exec.";
            return Err(Refusal::of(RefusalKind::Forbidden, message));
        }
        let is_plain_answer = is_for_a_child
            && entered.split_whitespace().all(|word| {
                ["y", "n", "yes", "no"].contains(&&*word.to_lowercase())
                    || word.bytes().all(|byte| byte.is_ascii_digit())
            });
        if !entered.trim().is_empty() && !is_plain_answer {
            let case = |text| {
                let names = profile.settings.mask_secrets.more_names();
                let mut case =
                    Case::new(text, Default::default(), &client.caller, names, profile.host, profile.node.clone());
                case.is_private = is_for_a_child;
                Arc::new(case)
            };
            let mut case_of_lines = case(entered.clone());
            let objection = self.codex_objection(client, policy, &entered).await?;
            let mut judgement = self.judge_with(policy, &case_of_lines, objection).await?;
            after.lines += &entered;
            let mut is_understood = judgement.is_understood;
            if !before.lines.is_empty() {
                let whole = case(after.lines.clone());
                let objection = self.codex_objection(client, policy, &after.lines).await?;
                let of_whole = self.judge_with(policy, &whole, objection).await?;
                is_understood = of_whole.is_understood;
                if of_whole.decision == Decision::Deny && of_whole.is_understood {
                    case_of_lines = whole;
                    judgement = of_whole;
                }
            }
            if is_understood || after.lines.len() > MAX_UNENDED_BYTES {
                after.lines.clear();
            }
            let advice = |refusal: Refusal| {
                Refusal::of(
                    refusal.kind(),
                    format!("{refusal} Input for a shell is judged as a command in an unknown directory."),
                )
            };
            self.guard.enforce(policy, &case_of_lines, &judgement).await.map_err(advice)?;
            if judgement.decision == Decision::Ask {
                let pending =
                    self.guard.ask(client.questions.as_ref(), policy, Some(id.clone()), case_of_lines, judgement)?;
                let unanswered = |_| {
                    Refusal::of(
                        RefusalKind::Forbidden,
                        "Nothing was sent: it needs approval, and nobody answered in time. Run it with exec, which can wait.",
                    )
                };
                timeout(APPROVAL_PATIENCE, pending.decided()).await.map_err(unanswered)?;
                pending.conclude().await?;
            }
        }
        let mut unended = self.unended.lock();
        if unended.get(id).cloned().unwrap_or_default() != before {
            return Err(Refusal::new(
                "Nothing was sent: other input for this shell came first. Send one thing at a time.",
            ));
        }
        unended.insert(id.clone(), after);
        self.sessions.read(|ledger| {
            unended.retain(|id, it| *it != Unended::default() && ledger.get(id).is_some_and(|it| it.is_live()))
        });
        Ok(())
    }
}

/// Whether an interactive shell could put earlier text in this line's place.
fn recalls_history(line: &str) -> bool {
    let mut quote = None;
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\'' | '"', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) => drop(characters.next()),
            ('!', _) if characters.peek().is_some_and(|next| !" \t=".contains(*next) && quote != Some(*next)) => {
                return true;
            }
            _ => {}
        }
    }
    line.starts_with('^')
}

impl Unended {
    /// Adds input, and gives the lines that it ends. On a terminal, keys that edit a line are refused.
    fn take_in(&mut self, input: &Input, on_terminal: bool) -> Result<String, Refusal> {
        let text = match input {
            Input::Write { data, eof: true } | Input::Submit(data) => format!("{data}\n"),
            Input::Write { data: text, .. } | Input::Paste { text, .. } => text.clone(),
            Input::Keys { literal, hex, keys } => {
                String::from_utf8_lossy(&keys::encode(literal, hex, keys, false).bytes).into()
            }
            Input::Typed(bytes) => String::from_utf8_lossy(bytes).into(),
            _ => return Err(Refusal::new("Nothing was sent: the rules cannot judge such input.")),
        };
        let mut entered = String::new();
        for character in text.chars() {
            match character {
                '\n' | '\r' if self.line.ends_with('\\') => self.line.push('\n'),
                '\n' | '\r' => entered += &(std::mem::take(&mut self.line) + "\n"),
                // A terminal passes the line on as it is, and more may follow. On a pipe, these are only characters.
                END_OF_INPUT | INTERRUPT | KILL_LINE => {
                    entered += &format!("{}\n", self.line);
                    self.line.truncate(if character == END_OF_INPUT { usize::MAX } else { 0 });
                }
                _ if !character.is_control() || (character == '\t' && !on_terminal) => self.line.push(character),
                _ => {
                    let message = "Nothing was sent: the rules cannot tell what a shell makes of Tab, arrows or other editing keys. Send whole lines with submit, or start the program with exec.";
                    return Err(Refusal::of(RefusalKind::Forbidden, message));
                }
            }
        }
        // A line that is continued runs as it is if the input ends there.
        if self.line.ends_with('\n') {
            entered += &self.line;
        }
        if self.line.len() > MAX_UNENDED_BYTES {
            return Err(Refusal::new(
                "Nothing was sent: the line is too long for the rules to judge. Put it in a file.",
            ));
        }
        Ok(entered)
    }
}
