//! The decision.

use std::sync::Arc;

use super::case::{Case, Miss};
use super::guard::{Ask, Guard, Security, Setting};
use super::judgement::{Decision, Judgement, Subject};
use super::rule::Rule;
use crate::shell::{Act, Arg, Dialect, Part, TOO_LARGE, analyse};

const MAX_PART_CHARS: usize = 200;
const MAX_PARTS: usize = 16;
const MAX_PROGRAMS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
/// More rules than a person reads before saying "always".
const MAX_REMEMBERED: usize = 8;

impl Guard {
    pub fn judge(&self, subject: &Subject, dialect: Dialect) -> Judgement {
        let mut parts = analyse(subject.command, dialect);
        parts.extend(subject.env.iter().map(|(name, value)| Part {
            // The value may be a secret.
            source: format!("{name}=…").into(),
            act: Act::Set { name: name.clone(), value: Arg::of(value), is_exported: true },
            is_only_seen: false,
            whole: None,
        }));
        let mut judgement = self.decide(&Case::new(self, subject, &parts), &parts);
        judgement.programs = programs(&parts);
        judgement.is_understood = !parts.iter().any(|part| matches!(part.act, Act::Unclear(_)));
        judgement
    }

    fn decide(&self, case: &Case, parts: &[Part]) -> Judgement {
        if self.security.value == Security::Deny {
            return by_setting(Decision::Deny, &self.security, "No command may run");
        }
        if let Some((part, rule)) = first_covered(case, &self.denied, parts) {
            return by_part(Decision::Deny, part, &rule.text, &format!("matches the deny rule `{}`", rule.text));
        }

        let is_listing = self.security.value == Security::Allowlist;
        let mut misses = Vec::new();
        let mut allowed = None;
        for part in parts.iter().filter(|_| is_listing || self.ask.value == Ask::Always) {
            match case.allowance(part) {
                Ok(rule) => allowed = allowed.or(rule.map(|rule| (part, rule))),
                Err(miss) => misses.push((part, miss)),
            }
        }
        // What an ask rule covers is for a person to decide, but it does not carry the rest past the allowlist.
        let is_refused = |(part, _): &&(&Part, Miss)| case.restriction(&self.asked, part).is_none();
        if let Some(miss) = misses.iter().filter(|_| is_listing && self.ask.value == Ask::Off).find(is_refused) {
            return self.by_miss(Decision::Deny, miss);
        }

        let judgement = self.ask_or_allow(case, parts, &misses, allowed);
        if judgement.decision != Decision::Ask {
            return judgement;
        }
        // A person who is shown only the first would take the rest for allowed.
        let is_missed = |part: &Part| misses.iter().any(|(missed, _)| std::ptr::eq(*missed, part));
        let needs_consent = |part: &&Part| {
            self.is_strictly_inline(part) || case.restriction(&self.asked, part).is_some() || is_missed(part)
        };
        let mut asked: Vec<_> = parts.iter().filter(needs_consent).take(MAX_PARTS + 1).map(excerpt).collect();
        asked.iter_mut().skip(MAX_PARTS).for_each(|last| *last = "…".into());
        asked.dedup();
        Judgement { asked, ..judgement }
    }

    fn is_strictly_inline(&self, part: &Part) -> bool {
        self.strict_inline.is_some() && matches!(&part.act, Act::Run(run) if run.is_inline)
    }

    /// Decides on a command that nothing denies. `allowed` is the first part that a rule allows.
    fn ask_or_allow(
        &self,
        case: &Case,
        parts: &[Part],
        misses: &[(&Part, Miss)],
        allowed: Option<(&Part, &Rule)>,
    ) -> Judgement {
        let falls_open = self.fallback == Some(Security::Full);
        if let Some(key) = &self.strict_inline
            && let Some(part) = parts.iter().find(|part| self.is_strictly_inline(part))
        {
            return by_part(Decision::Ask, part, key, &format!("runs code from its arguments, and {key} is true"));
        }
        if let Some((part, rule)) = first_covered(case, &self.asked, parts) {
            let judgement = by_part(Decision::Ask, part, &rule.text, &format!("matches the ask rule `{}`", rule.text));
            return Judgement { fallback_allows: falls_open, ..judgement };
        }
        if self.ask.value == Ask::Always {
            let fallback_allows = falls_open || (self.fallback == Some(Security::Allowlist) && misses.is_empty());
            return Judgement {
                fallback_allows,
                ..by_setting(Decision::Ask, &self.ask, "Every command needs approval")
            };
        }
        if let Some(miss) = misses.first() {
            return Judgement {
                fallback_allows: falls_open,
                always: always(misses),
                ..self.by_miss(Decision::Ask, miss)
            };
        }
        // Padding must not get a command past a rule.
        if let Some(rule) = self.denied.iter().chain(&self.asked).next()
            && let Some(part) = parts.iter().find(|part| matches!(part.act, Act::Unclear(TOO_LARGE)))
        {
            let why = format!("is too long or too deeply nested to be checked against rules such as `{}`", rule.text);
            return Judgement { fallback_allows: falls_open, ..by_part(Decision::Ask, part, &rule.text, &why) };
        }
        match allowed {
            Some((part, rule)) => {
                by_part(Decision::Allow, part, &rule.text, &format!("matches the allow rule `{}`", rule.text))
            }
            None if self.security.value == Security::Allowlist => {
                Judgement::new(Decision::Allow, "No part of it needs a rule.".to_owned())
            }
            None => Judgement::new(Decision::Allow, "No rule stands against it, and the mode is full.".to_owned()),
        }
    }

    fn by_miss(&self, decision: Decision, (part, miss): &(&Part, Miss)) -> Judgement {
        let Setting { key, word, .. } = &self.security;
        by_part(decision, part, key, &format!("{} ({key} is \"{word}\")", miss.why))
    }
}

fn first_covered<'a>(case: &Case, rules: &'a [Arc<Rule>], parts: &'a [Part]) -> Option<(&'a Part, &'a Rule)> {
    parts.iter().find_map(|part| Some((part, case.restriction(rules, part)?)))
}

fn by_setting<T>(decision: Decision, Setting { key, word, .. }: &Setting<T>, effect: &str) -> Judgement {
    Judgement { rule: Some(key.clone()), ..Judgement::new(decision, format!("{effect}, because {key} is \"{word}\".")) }
}

fn excerpt(part: &Part) -> String {
    let mut text: String = part.source.chars().take(MAX_PART_CHARS).collect();
    if text.len() < part.source.len() {
        // Half of a secret would not be masked.
        text.truncate(text.rfind(char::is_whitespace).unwrap_or_default());
        text.push('…');
    }
    text
}

fn by_part(decision: Decision, part: &Part, rule: &str, predicate: &str) -> Judgement {
    let text = excerpt(part);
    // The sentence is shown on terminals.
    let visible = |char: char| if "'\"\\".contains(char) { char.to_string() } else { char.escape_debug().to_string() };
    let reason = format!("`{}` {predicate}.", text.chars().map(visible).collect::<String>());
    Judgement { part: Some(text), rule: Some(rule.to_owned()), ..Judgement::new(decision, reason) }
}

fn always(misses: &[(&Part, Miss)]) -> Vec<String> {
    let mut rules = Vec::new();
    for (_, miss) in misses {
        let Some(remedy) = miss.remedy.as_ref().filter(|remedy| remedy.len() <= MAX_REMEMBERED) else {
            return Vec::new();
        };
        for rule in remedy {
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
        if rules.len() > MAX_REMEMBERED {
            return Vec::new();
        }
    }
    rules
}

fn programs(parts: &[Part]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    // A guess may be any text, which the audit trail must not keep.
    let is_guess = parts.iter().any(|part| matches!(part.act, Act::Unclear(_)));
    for part in parts.iter().filter(|part| !(is_guess && part.is_only_seen)) {
        if let Act::Run(run) = &part.act
            && let Some(name) = run.words.first().filter(|program| program.known().is_some()).map(Arg::base_name)
            && (1..=MAX_NAME_BYTES).contains(&name.len())
            && !name.contains(|char: char| char.is_whitespace() || char.is_control())
            && names.len() < MAX_PROGRAMS
            && !names.iter().any(|known| known == name)
        {
            names.push(name.to_owned());
        }
    }
    names
}
